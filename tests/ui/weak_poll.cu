// flags: --grid 2 --block 1
// expect: unordered
__device__ int message, ready;

__global__ void pass_on(int* out) {
  if (blockIdx.x == 0) {
    message = 42;
    __threadfence();
    atomicExch(&ready, 1);
  } else {
#ifdef FIXED
    while (atomicAdd(&ready, 0) == 0) {}
#else
    while (__ldcg(&ready) == 0) __threadfence_block();
#endif
    __threadfence();
    *out = message;
  }
}
