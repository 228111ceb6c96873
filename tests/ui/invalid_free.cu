// flags: --grid 1 --block 1
// expect: invalid-free
__global__ void release(int** out) {
  int* cells = *out = static_cast<int*>(malloc(64));
#ifndef FIXED
  cells += 4;
#endif
  free(cells);
}
