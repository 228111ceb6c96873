// flags: --grid 1 --block 64 --arg out=[60] --arg n=60
// expect: outside
__global__ void fill(float* out, int n) {
#ifdef FIXED
  if (threadIdx.x < n) out[threadIdx.x] = 1;
#else
  if (threadIdx.x <= n) out[threadIdx.x] = 1;
#endif
}
