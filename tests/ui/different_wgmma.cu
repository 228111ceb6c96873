// flags: --arch sm_90a --block 128
// expect: different-wgmma
#include "async.cuh"

__global__ void product(float* out) {
  __shared__ alignas(128) uint4 tile[256];
  float d[4] = {};
  tile[threadIdx.x] = tile[threadIdx.x + 128] = {};
  PROXY_FENCE();
  __syncthreads();
  WGMMA_FENCE(d);
#ifdef FIXED
  WGMMA(d, DESCRIPTOR(tile));
#else
  WGMMA(d, DESCRIPTOR(tile + threadIdx.x / 64 * 128));
#endif
  WGMMA_WAIT(d);
  out[threadIdx.x] = d[0] + 1;
}
