// flags: --arch sm_90a --block 1
// expect: stuck-at-mbarrier
#include "async.cuh"

__global__ void fetch(const int* in, int* out) {
  __shared__ alignas(16) int tile[4];
  __shared__ uint64_t full;
  INIT(&full, 1);
#ifdef FIXED
  EXPECT(&full, 16);
#else
  EXPECT(&full, 32);
#endif
  BULK_LOAD(tile, in, 16, &full);
  WAIT(&full, 0);
  *out = tile[2];
}
