// flags: --arch sm_90a --block 64
// expect: still-in-flight
#include "async.cuh"

__global__ void fetch(const int* in, int* out) {
  __shared__ int tile[64];
  COPY(&tile[threadIdx.x], in + threadIdx.x);
  WAIT_COPIES();
#ifdef FIXED
  __syncthreads();
#endif
  out[threadIdx.x] = tile[63 - threadIdx.x];
}
