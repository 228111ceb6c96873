// flags: --grid 2 --block 1
// expect: waits-for-later-block
__device__ int ready;

__global__ void relay() {
#ifdef FIXED
  bool signals = blockIdx.x == 0;
#else
  bool signals = blockIdx.x == 1;
#endif
  if (signals) atomicExch(&ready, 1);
  else while (atomicAdd(&ready, 0) == 0) {}
}
