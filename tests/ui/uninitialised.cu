// flags: --grid 1 --block 64
// expect: uninitialised
__global__ void count(int* out) {
  __shared__ int total;
#ifdef FIXED
  if (threadIdx.x == 0) total = 0;
  __syncthreads();
#endif
  atomicAdd(&total, 1);
  __syncthreads();
  if (threadIdx.x == 0) *out = total;
}
