// flags: --grid 1 --block 64 --strict
// expect: duplicate-indices
__global__ void tally(const int* keys, float* totals) {
#ifdef FIXED
  atomicAdd(&totals[keys[threadIdx.x]], 1.0f);
#else
  totals[keys[threadIdx.x]] += 1;
#endif
}
