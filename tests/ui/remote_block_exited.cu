// flags: --arch sm_90a --grid 2 --block 1
// expect: remote-block-exited
#include <cooperative_groups.h>

__global__ void __cluster_dims__(2) share(int* out) {
  __shared__ int value;
  auto cluster = cooperative_groups::this_cluster();
  value = blockIdx.x;
  cluster.sync();
  out[blockIdx.x] = *cluster.map_shared_rank(&value, blockIdx.x ^ 1);
#ifdef FIXED
  cluster.sync();
#endif
}
