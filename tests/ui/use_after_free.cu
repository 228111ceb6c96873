// flags: --grid 1 --block 1
// expect: use-after-free
__global__ void scratch(int* out) {
  volatile int* cell = static_cast<int*>(malloc(sizeof(int)));
  *cell = 1;
#ifndef FIXED
  free((void*)cell);
#endif
  *out = *cell;
}
