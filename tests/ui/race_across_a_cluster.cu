// flags: --arch sm_90a --grid 2 --block 1
// expect: unordered
#include <cooperative_groups.h>

__global__ void __cluster_dims__(2) share(int* out) {
  __shared__ int value;
  auto cluster = cooperative_groups::this_cluster();
  cluster.sync();
  value = blockIdx.x;
#ifdef FIXED
  cluster.sync();
#endif
  out[blockIdx.x] = *cluster.map_shared_rank(&value, blockIdx.x ^ 1);
  cluster.sync();
}
