// flags: --grid 1 --block 32
// expect: caller-not-in-mask
__global__ void lower_half(int* out) {
#ifdef FIXED
  if (threadIdx.x < 16)
#endif
  out[threadIdx.x] = __ballot_sync(0x0000ffff, threadIdx.x & 1);
}
