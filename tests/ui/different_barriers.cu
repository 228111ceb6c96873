// flags: --grid 1 --block 64
// expect: different-barriers
__global__ void halves(int* left, float* right) {
#ifdef FIXED
  if (threadIdx.x < 32) left[threadIdx.x] = 1;
  __syncthreads();
#else
  if (threadIdx.x < 32) {
    left[threadIdx.x] = 1;
    __syncthreads();
    left[threadIdx.x + 32] = 2;
  } else {
    __syncthreads();
    right[threadIdx.x] = 3;
  }
#endif
}
