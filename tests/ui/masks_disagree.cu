// flags: --grid 1 --block 32
// expect: masks-disagree
__global__ void two_masks(int* out) {
#ifdef FIXED
  unsigned mask = threadIdx.x < 16 ? 0x0000ffff : 0xffff0000;
#else
  unsigned mask = threadIdx.x < 16 ? 0x0000ffff : 0xffffffff;
#endif
  out[threadIdx.x] = __ballot_sync(mask, threadIdx.x & 1);
}
