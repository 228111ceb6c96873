// flags: --grid 1 --block 96
// expect: different-counts
__global__ void hand_over() {
#ifdef FIXED
  if (threadIdx.x < 32) asm volatile("bar.arrive 1, 96;");
#else
  if (threadIdx.x < 32) asm volatile("bar.arrive 1, 64;");
#endif
  else asm volatile("bar.sync 1, 96;");
}
