// flags: --arch sm_90a --block 128
// expect: no-wgmma-fence
#include "async.cuh"

__global__ void product(float* out) {
  __shared__ alignas(128) uint4 tile[128];
  float d[4] = {};
  tile[threadIdx.x] = {};
  PROXY_FENCE();
  __syncthreads();
#ifdef FIXED
  WGMMA_FENCE(d);
#endif
  WGMMA(d, DESCRIPTOR(tile));
  WGMMA_WAIT(d);
  out[threadIdx.x] = d[0] + 1;
}
