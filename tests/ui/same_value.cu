// flags: --grid 1 --block 64 --strict
// expect: same-value
__global__ void mark(int* seen) {
#ifdef FIXED
  if (threadIdx.x == 0)
#endif
  *seen = 1;
}
