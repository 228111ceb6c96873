#define OWN 2000
#include "common.cuh"

extern __device__ int counter;
extern __constant__ int table[2];
extern __device__ int (*operation)(int);
__device__ int callee(int* out, bool races);

__global__ void caller(int* out, bool races) {
  Shape shape, *volatile some = &shape;
  int total = callee(out, races) + times<2>(counter) + table[1] + own_value() + some->sides() + operation(1);
  if (threadIdx.x == 0) printf("caller\n"), *out = total;
}

int total(bool races) {
  int *out, result = 0, four = 4;
  cudaMalloc(&out, 8);
  cudaMemcpyToSymbol(counter, &four, sizeof four);
  caller<<<1, 2>>>(out, races);
  cudaMemcpy(&result, out, sizeof result, cudaMemcpyDeviceToHost);
  return result;
}
