// flags: --arch sm_90a --block 32
// expect: still-in-flight
#include "async.cuh"

__global__ void fetch(const int* in, int* out) {
  __shared__ int stages[2][32];
  COPY(&stages[1][threadIdx.x], in + threadIdx.x);
#ifdef FIXED
  WAIT_COPIES();
#endif
  out[threadIdx.x] = stages[1][threadIdx.x];
}
