// flags: --grid 1 --block 64
// expect: stale-read-only-load
__global__ void rotate(int* stage, int* out) {
  stage[threadIdx.x] = threadIdx.x;
  __syncthreads();
#ifdef FIXED
  out[threadIdx.x] = stage[63 - threadIdx.x];
#else
  out[threadIdx.x] = __ldg(&stage[63 - threadIdx.x]);
#endif
}
