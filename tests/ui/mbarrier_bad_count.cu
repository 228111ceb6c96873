// flags: --arch sm_90a --block 1
// expect: mbarrier-bad-count
#include "async.cuh"

__global__ void signal() {
  __shared__ uint64_t done;
#ifdef FIXED
  INIT(&done, 4);
#else
  INIT(&done, 2);
#endif
  ASM("mbarrier.arrive.shared.b64 _, [%0], 4;" ::AT(&done));
}
