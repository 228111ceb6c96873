// flags: --grid 2 --block 1
// expect: unordered
__device__ int message, ready;

__global__ void pass_on(int* out) {
  if (blockIdx.x == 0) {
    message = 42;
    __threadfence();
#ifdef FIXED
    atomicExch(&ready, 1);
#else
    ready = 1;
#endif
  } else {
    while (atomicAdd(&ready, 0) == 0) {}
    __threadfence();
    *out = message;
  }
}
