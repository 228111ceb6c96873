// flags: --grid 1 --block 64 --arg trips=2
// expect: different-iterations
__global__ void take_turns(int* out, int trips) {
#pragma unroll 1
  for (int trip = 0; trip < trips; ++trip) {
    out[threadIdx.x] += trip;
#ifndef FIXED
    if (trip != threadIdx.x / 32) continue;
#endif
    __syncthreads();
  }
}
