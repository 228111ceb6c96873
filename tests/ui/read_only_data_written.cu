// flags: --grid 1 --block 64 --strict
// expect: read-only-data-written
__global__ void double_each(int* data) {
#ifdef FIXED
  int value = data[threadIdx.x];
#else
  int value = __ldg(&data[threadIdx.x]);
#endif
  data[threadIdx.x] = 2 * value;
}
