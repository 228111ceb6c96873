// flags: --grid 1 --block 64
// expect: unordered
__global__ void set_and_leave(int* out) {
  __shared__ int scale;
  if (threadIdx.x == 0) scale = out[64];
#ifndef FIXED
  if (threadIdx.x < 32) return;
#endif
  __syncthreads();
  out[threadIdx.x] = scale;
}
