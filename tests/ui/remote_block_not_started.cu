// flags: --arch sm_90a --grid 2 --block 1
// expect: remote-block-not-started
#include <cooperative_groups.h>

__global__ void __cluster_dims__(2) share(int* out) {
  __shared__ int value;
  auto cluster = cooperative_groups::this_cluster();
#ifdef FIXED
  cluster.sync();
#endif
  *cluster.map_shared_rank(&value, blockIdx.x ^ 1) = 1;
  cluster.sync();
  out[blockIdx.x] = value;
}
