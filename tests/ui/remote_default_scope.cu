// flags: --arch sm_90a --grid 2 --block 1 --strict
// expect: remote-default-scope
#include <cooperative_groups.h>

#include "async.cuh"

__global__ void __cluster_dims__(2) signal() {
  __shared__ uint64_t done;
  auto cluster = cooperative_groups::this_cluster();
  INIT(&done, 1);
  cluster.sync();
  unsigned remote;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(remote) : AT(&done), "r"(blockIdx.x ^ 1));
#ifdef FIXED
  ASM("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];" ::"r"(remote));
#else
  ASM("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(remote));
#endif
  WAIT_AT("cluster", &done, 0);
  cluster.sync();
}
