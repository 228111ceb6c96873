// flags: --grid 1 --block 64
// expect: endless-wait
__device__ int ready;

__global__ void wait_before_signal() {
#ifdef FIXED
  if (threadIdx.x == 32) atomicExch(&ready, 1);
#endif
  if (threadIdx.x == 0)
    while (atomicAdd(&ready, 0) == 0) {}
  __syncthreads();
  if (threadIdx.x == 32) atomicExch(&ready, 1);
}
