// flags: --arch sm_90a --block 1 --strict
// expect: no-proxy-fence-after-read
#include "async.cuh"

__global__ void fetch(const int* in, int* out) {
  __shared__ alignas(16) int tile[4];
  __shared__ uint64_t full;
  INIT(&full, 1);
#pragma unroll 1
  for (int round = 0; round < 2; ++round) {
    EXPECT(&full, 16);
    BULK_LOAD(tile, in + 4 * round, 16, &full);
    WAIT(&full, round);
    out[round] = tile[2];
#ifdef FIXED
    PROXY_FENCE();
#endif
  }
}
