// flags: --arch sm_90a --block 32
// expect: exit-during-copy
#include "async.cuh"

__global__ void flush(int* out) {
  __shared__ alignas(16) int tile[32];
  tile[threadIdx.x] = threadIdx.x;
  PROXY_FENCE();
  __syncthreads();
  if (threadIdx.x != 0) return;
  BULK_STORE(out, tile, 128);
#ifdef FIXED
  WAIT_BULK_STORES();
#endif
}
