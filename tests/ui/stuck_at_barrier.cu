// flags: --grid 1 --block 64
// expect: stuck-at-barrier
__global__ void too_many() {
#ifdef FIXED
  asm volatile("bar.sync 1, 64;");
#else
  asm volatile("bar.sync 1, 96;");
#endif
}
