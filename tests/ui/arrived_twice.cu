// flags: --grid 1 --block 96
// expect: arrived-twice
__global__ void eager_producer() {
  if (threadIdx.x < 32) {
    asm volatile("bar.arrive 1, 96;");
#ifndef FIXED
    asm volatile("bar.arrive 1, 96;");
#endif
  } else {
    asm volatile("bar.sync 1, 96;");
  }
}
