// flags: --arch sm_90a --block 1
// expect: phase-not-seen
#include "async.cuh"

__global__ void fetch_two(const int4* in, int* out) {
  __shared__ int4 stage[2];
  __shared__ uint64_t full;
  INIT(&full, 1);
  EXPECT(&full, 16);
  BULK_LOAD(&stage[0], in, 16, &full);
#ifdef FIXED
  WAIT(&full, 0);
#endif
  EXPECT(&full, 16);
  BULK_LOAD(&stage[1], in + 1, 16, &full);
  WAIT(&full, 1);
  *out = stage[0].x + stage[1].x;
}
