#define OWN 1000
#include "common.cuh"

__device__ int counter = 3;
__constant__ int table[2] = {0, 20};
__managed__ int managed = 100;
__device__ int Shape::sides() const { return 40000; }
__device__ int negate(int value) { return -value; }
__device__ int (*operation)(int) = negate;

__device__ int callee(int* out, bool races) {
  if (threadIdx.x == 0) printf("callee\n");
  if (races) out[1] = threadIdx.x;
  return times<2>(managed) + own_value();
}
