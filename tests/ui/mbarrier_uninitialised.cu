// flags: --arch sm_90a --block 1
// expect: mbarrier-uninitialised
#include "async.cuh"

__global__ void signal() {
  __shared__ uint64_t done;
#ifdef FIXED
  INIT(&done, 1);
#endif
  ARRIVE(&done);
}
