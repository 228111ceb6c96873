// flags: --grid 1 --block 8,8 --arg tiles=2
// expect: unordered
constexpr int SIDE = 8;

__device__ float& cell(float (*tile)[SIDE + 1], int row, int column) { return tile[row][column]; }
__device__ void put(float (*tile)[SIDE + 1], float value) { cell(tile, threadIdx.y, threadIdx.x) = value; }

__global__ void transposed_sum(const float* in, float* out, int tiles) {
  __shared__ float tile[SIDE][SIDE + 1];
  int t = threadIdx.y * SIDE + threadIdx.x;
  float sum = 0;
#pragma unroll 1
  for (int k = 0; k < tiles; ++k) {
    put(tile, in[k * SIDE * SIDE + t]);
    __syncthreads();
    sum += tile[threadIdx.x][threadIdx.y];
#ifdef FIXED
    __syncthreads();
#endif
  }
  out[t] = sum;
}
