// flags: --grid 1 --block 32
// expect: unordered
__global__ void swap_pairs(int* out) {
  __shared__ int slot[32];
  slot[threadIdx.x] = out[threadIdx.x];
#ifdef FIXED
  __syncwarp();
#endif
  out[threadIdx.x] = slot[threadIdx.x ^ 1];
}
