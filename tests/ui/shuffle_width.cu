// flags: --grid 1 --block 32
// expect: shuffle-width
__global__ void first_of_each_row(int* data) {
#ifdef FIXED
  data[threadIdx.x] = __shfl_sync(0xffffffff, data[threadIdx.x], 0, 16);
#else
  data[threadIdx.x] = __shfl_sync(0xffffffff, data[threadIdx.x], 0, 12);
#endif
}
