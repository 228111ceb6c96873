// flags: --grid 1 --block 64
// expect: unordered
__global__ void reverse(int* data) {
  int t = threadIdx.x;
  int mirrored = data[63 - t];
#ifdef FIXED
  __syncthreads();
#endif
  data[t] = mirrored;
}
