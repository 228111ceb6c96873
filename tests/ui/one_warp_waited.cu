// flags: --arch sm_90a --block 128 --strict
// expect: one-warp-waited
#include "async.cuh"

__global__ void product(const uint4* next, float* out) {
  __shared__ uint64_t full, empty;
  if (threadIdx.x == 0) {
    INIT(&full, 1);
    INIT(&empty, 1);
  }
  __shared__ alignas(128) uint4 tile[128];
  float d[4] = {};
  tile[threadIdx.x] = {};
  PROXY_FENCE();
  __syncthreads();
  WGMMA_FENCE(d);
  WGMMA(d, DESCRIPTOR(tile));
  WGMMA_WAIT(d);
#ifdef FIXED
  __syncthreads();
#endif
  if (threadIdx.x == 0) {
    ARRIVE(&empty);
    WAIT(&empty, 0);
    EXPECT(&full, 16);
    BULK_LOAD(tile, next, 16, &full);
  }
  WAIT(&full, 0);
  out[threadIdx.x] = d[0] + 1;
}
