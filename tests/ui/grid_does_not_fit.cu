// flags: --grid 3 --block 1024 --multiprocessors 1
// expect: grid-does-not-fit
__device__ unsigned arrived;

__global__ void meet() {
  if (threadIdx.x == 0) {
    atomicAdd(&arrived, 1);
#ifndef FIXED
    while (atomicAdd(&arrived, 0) < gridDim.x) {}
#endif
  }
  __syncthreads();
}
