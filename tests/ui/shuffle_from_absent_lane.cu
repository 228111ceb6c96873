// flags: --grid 1 --block 32
// expect: shuffle-from-absent-lane
__global__ void next_value(int* data) {
  if (threadIdx.x >= 16) return;
  int next = __shfl_down_sync(0x0000ffff, data[threadIdx.x], 1);
#ifdef FIXED
  if (threadIdx.x < 15)
#endif
  data[threadIdx.x] = next;
}
