// flags: --grid 1 --block 64
// expect: read-only-data-overwritten
__global__ void reverse(int* data) {
#ifdef FIXED
  int value = data[63 - threadIdx.x];
#else
  int value = __ldg(&data[63 - threadIdx.x]);
#endif
  __syncthreads();
  data[threadIdx.x] = value;
}
