// flags: --arch sm_90a --block 1
// expect: stuck-at-mbarrier
#include "async.cuh"

__global__ void fetch(const int* in, int* out) {
  __shared__ alignas(16) int tile[4];
  __shared__ uint64_t full;
  INIT(&full, 1);
  EXPECT(&full, 16);
  BULK_LOAD(tile, in, 16, &full);
  WAIT(&full, 0);
#ifndef FIXED
  WAIT(&full, 1);
#endif
  *out = tile[2];
}
