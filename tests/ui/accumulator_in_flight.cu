// flags: --arch sm_90a --block 128
// expect: accumulator-in-flight
#include "async.cuh"

__global__ void product(float* out) {
  __shared__ alignas(128) uint4 tile[128];
  float d[4] = {};
  tile[threadIdx.x] = {};
  PROXY_FENCE();
  __syncthreads();
  WGMMA_FENCE(d);
  WGMMA(d, DESCRIPTOR(tile));
#ifdef FIXED
  WGMMA_WAIT(d);
#endif
  out[threadIdx.x] = d[0] + 1;
  WGMMA_WAIT(d);
}
