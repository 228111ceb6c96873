// flags: --grid 2 --block 1
// expect: unordered
__global__ void count(int* total) {
#ifdef FIXED
  atomicAdd(total, 1);
#else
  atomicAdd_block(total, 1);
#endif
}
