// Kernels whose arguments need the user's help, or test what warpsan makes up.
#include <cassert>
#include <cstdio>

__global__ void show(signed char tiny, unsigned long long wide, double real, bool flag, const short* counts,
                     const float* noise) {
  printf("%d %llu %g %d %d %g\n", tiny, wide, real, flag, counts[2], noise[1]);
}

__global__ void optional(const float* bias, float* out) { out[threadIdx.x] = bias[threadIdx.x]; }

__global__ void far_apart(float* data, long gap) { data[threadIdx.x * gap] = data[-1 - threadIdx.x * gap]; }

struct Node {
  int* payload;
};

__global__ void linked(Node* nodes) { *nodes[threadIdx.x].payload = 1; }

__global__ void scatter(const int* targets, int* out) { out[targets[threadIdx.x]] = threadIdx.x; }

__global__ void picky(int n) { assert(n == 12345); }

__global__ void __launch_bounds__(128) off_by_one(int* out) {
  __shared__ int tile[128];
  tile[threadIdx.x + 1] = 1;
  __syncthreads();
  out[threadIdx.x] = tile[1];
}

__global__ void no_halo(int* data) {
  __shared__ int tile[128];
  tile[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = tile[threadIdx.x + 1];
}
