// A product through CUDA's wmma interface. Its arguments drop the barrier, and leave rows uninitialised.
#include <cstdlib>
#include <mma.h>
using namespace nvcuda::wmma;

__global__ void square(float* out, int race, int unset) {
  __shared__ alignas(32) half tile[16 * 16];
  for (int i = threadIdx.x; i < 16 * (16 - unset); i += blockDim.x) tile[i] = i % 5;
  if (!race) __syncthreads();
  fragment<matrix_a, 16, 16, 16, half, row_major> a;
  fragment<matrix_b, 16, 16, 16, half, row_major> b;
  fragment<accumulator, 16, 16, 16, float> c;
  fill_fragment(c, 1);
  load_matrix_sync(a, tile, 16);
  load_matrix_sync(b, tile, 16);
  mma_sync(c, a, b, c);
  store_matrix_sync(out + threadIdx.x / 32 * 256, c, 16, mem_col_major);
}

int main(int, char** argv) {
  float *device, host[512];
  cudaMalloc(&device, sizeof host);
  square<<<1, 64>>>(device, atoi(argv[1]), atoi(argv[2]));
  cudaMemcpy(host, device, sizeof host, cudaMemcpyDeviceToHost);
  for (int i = 0; i < 512; ++i) {
    int sum = 1, row = i % 16, column = i / 16 % 16;
    for (int k = 0; k < 16; ++k) sum += (16 * row + k) % 5 * ((16 * k + column) % 5);
    if (host[i] != sum) return 1;
  }
}
