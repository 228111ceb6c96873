// One block hands a value to the next. The fence is too narrow, which a GPU rarely shows.
//   warpsan check examples/mailbox.cu --grid 2 --block 32
__device__ int message, ready;

__global__ void mailbox(int* out) {
  if (threadIdx.x != 0) return;
  if (blockIdx.x == 0) {
    message = 42;
#ifdef FIXED
    __threadfence();
#else
    __threadfence_block();
#endif
    atomicExch(&ready, 1);
  } else {
    while (atomicAdd(&ready, 0) == 0) {}
    __threadfence();
    out[blockIdx.x] = message;
  }
}
