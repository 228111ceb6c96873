// flags: --grid 1 --block 64 --arg count=48
// expect: invalid-barrier
__global__ void meet(int count) {
#ifdef FIXED
  count = (count + 31) / 32 * 32;
#endif
  asm volatile("bar.sync 1, %0;" ::"r"(count));
}
