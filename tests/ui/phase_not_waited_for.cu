// flags: --arch sm_90a --block 1
// expect: still-in-flight
#include "async.cuh"

__global__ void fetch(const int* in, int* out) {
  __shared__ alignas(16) int tile[4];
  __shared__ uint64_t full;
  INIT(&full, 1);
  EXPECT(&full, 16);
  BULK_LOAD(tile, in, 16, &full);
#ifdef FIXED
  WAIT(&full, 0);
#endif
  *out = tile[2];
  WAIT(&full, 0);
}
