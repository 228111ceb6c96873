// flags: --grid 1 --block 64
// expect: mixed-reduction
__global__ void count_some(int* out) {
  int count = 0;
#ifndef FIXED
  if (threadIdx.x < 32) asm volatile("barrier.sync 0;");
  else
#endif
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; barrier.red.popc.u32 %0, 0, p; }" : "=r"(count) : "r"(threadIdx.x));
  out[threadIdx.x] = count;
}
