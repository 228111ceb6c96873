// flags: --grid 2 --block 1
// expect: unordered
__global__ void total(const int* in, int* sum) {
#ifdef FIXED
  atomicAdd(sum, in[blockIdx.x + 1]);
#else
  *sum += in[blockIdx.x + 1];
#endif
}
