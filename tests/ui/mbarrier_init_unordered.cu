// flags: --arch sm_90a --block 64
// expect: unordered
#include "async.cuh"

__global__ void signal() {
  __shared__ uint64_t done;
  if (threadIdx.x == 0) INIT(&done, 1);
#ifdef FIXED
  __syncthreads();
#endif
  if (threadIdx.x == 32) ARRIVE(&done);
}
