// flags: --grid 1 --block 32
// expect: lane-never-arrives
__global__ void some_vote(int* out) {
  if (threadIdx.x < 16) {
#ifdef FIXED
    out[threadIdx.x] = __ballot_sync(0x0000ffff, threadIdx.x & 1);
#else
    out[threadIdx.x] = __ballot_sync(0xffffffff, threadIdx.x & 1);
#endif
  }
  __syncthreads();
}
