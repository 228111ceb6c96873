// flags: --grid 1 --block 64 --arg n=40 --strict
// expect: exit-before-barrier
__global__ void early_return(int* out, int n) {
#ifndef FIXED
  if (threadIdx.x >= n) return;
#endif
  __syncthreads();
  if (threadIdx.x < n) out[threadIdx.x] = 1;
}
