// Six race-free textbook kernels that synchronise through shared memory.
#include <algorithm>
#include <numeric>

#include "common.cuh"

constexpr int SIDE = 16;

__global__ void multiply(const float* left, const float* right, float* product, int width) {
  __shared__ float rows[SIDE][SIDE], columns[SIDE][SIDE];
  int i = blockIdx.y * SIDE + threadIdx.y, j = blockIdx.x * SIDE + threadIdx.x;
  float dot = 0;
  for (int tile = 0; tile < width / SIDE; ++tile) {
    __syncthreads();
    rows[threadIdx.y][threadIdx.x] = left[i * width + tile * SIDE + threadIdx.x];
    columns[threadIdx.y][threadIdx.x] = right[(tile * SIDE + threadIdx.y) * width + j];
    __syncthreads();
    for (int k = 0; k < SIDE; ++k) dot += rows[threadIdx.y][k] * columns[k][threadIdx.x];
  }
  product[i * width + j] = dot;
}

bool matmul(int width) {
  auto left = scrambled<float>(size_t(width) * width, 2), right = scrambled<float>(left.size(), 3);
  DeviceArray<float> a(left), b(right), c(left.size());
  multiply<<<dim3(width / SIDE, width / SIDE), dim3(SIDE, SIDE)>>>(a.data, b.data, c.data, width);
  auto product = c.read();
  for (int i = 0, j = width - 1; i < width; ++i, --j) {
    float dot = 0;
    for (int k = 0; k < width; ++k) dot += left[i * width + k] * right[k * width + j];
    if (product[i * width + j] != dot) return false;
  }
  return true;
}

__global__ void flip(const float* source, float* flipped, int width) {
  __shared__ float padded[SIDE][SIDE + 1];
  int top = blockIdx.y * SIDE, left = blockIdx.x * SIDE;
  padded[threadIdx.x][threadIdx.y] = source[(top + threadIdx.y) * width + left + threadIdx.x];
  __syncthreads();
  flipped[(left + threadIdx.y) * width + top + threadIdx.x] = padded[threadIdx.y][threadIdx.x];
}

bool transpose(int width) {
  auto source = scrambled<float>(size_t(width) * width, 16);
  DeviceArray<float> in(source), out(source.size());
  flip<<<dim3(width / SIDE, width / SIDE), dim3(SIDE, SIDE)>>>(in.data, out.data, width);
  auto flipped = out.read();
  for (int i = 0, j = width - 1; i < width; ++i, --j)
    if (flipped[i * width + j] != source[j * width + i]) return false;
  return true;
}

__global__ void add_up(const int* values, int* sum) {
  __shared__ int tree[THREADS];
  int mine = tree[threadIdx.x] = values[blockIdx.x * THREADS + threadIdx.x];
  for (int half = THREADS / 2; half >= warpSize; half >>= 1) {
    __syncthreads();
    if (threadIdx.x < half) tree[threadIdx.x] = mine += tree[threadIdx.x + half];
  }
  if (threadIdx.x >= warpSize) return;
  for (int lane = 1; lane < 32; lane <<= 1) mine += __shfl_xor_sync(0xffffffff, mine, lane);
  if (threadIdx.x == 0) atomicAdd(sum, mine);
}

bool reduce(int count) {
  auto values = scrambled<int>(count, 3);
  DeviceArray<int> in(values), sum(1);
  add_up<<<count / THREADS, THREADS>>>(in.data, sum.data);
  return sum.read()[0] == std::reduce(values.begin(), values.end());
}

__global__ void prefix_sums(int* values) {
  __shared__ int front[THREADS], back[THREADS];
  int *now = front, *next = back, *slot = values + blockIdx.x * THREADS + threadIdx.x, running = *slot;
  for (int distance = 1; distance < THREADS; distance <<= 1) {
    now[threadIdx.x] = running;
    __syncthreads();
    if (threadIdx.x >= distance) running += now[threadIdx.x - distance];
    int* used = now;
    now = next, next = used;
  }
  *slot = running;
}

__global__ void sort_tiles(int* values) {
  __shared__ int tile[THREADS];
  int* slot = values + blockIdx.x * THREADS + threadIdx.x;
  tile[threadIdx.x] = *slot;
  for (unsigned run = 2; run <= THREADS; run <<= 1)
    for (unsigned gap = run >> 1; gap > 0; gap >>= 1) {
      __syncthreads();
      if (threadIdx.x & gap) continue;
      int low = tile[threadIdx.x], high = tile[threadIdx.x + gap];
      if (threadIdx.x & run ? low < high : low > high) tile[threadIdx.x] = high, tile[threadIdx.x + gap] = low;
    }
  __syncthreads();
  *slot = tile[threadIdx.x];
}

// Compares every 64th tile with what `reference` makes of it.
bool tile_by_tile(int count, void (*kernel)(int*), void (*reference)(int*, int*)) {
  auto values = scrambled<int>(count, 12);
  DeviceArray<int> tiles(values);
  kernel<<<count / THREADS, THREADS>>>(tiles.data);
  auto result = tiles.read();
  for (int start = 0; start < count; start += 64 * THREADS) {
    reference(&values[start], &values[start] + THREADS);
    if (!std::equal(&values[start], &values[start] + THREADS, &result[start])) return false;
  }
  return true;
}

bool scan(int count) {
  return tile_by_tile(count, prefix_sums, [](int* begin, int* end) { std::inclusive_scan(begin, end, begin); });
}

bool bitonic(int count) {
  return tile_by_tile(count, sort_tiles, [](int* begin, int* end) { std::sort(begin, end); });
}

__global__ void count_bytes(const int* bytes, int count, int* totals) {
  __shared__ int seen[THREADS];
  seen[threadIdx.x] = 0;
  __syncthreads();
  for (int at = blockIdx.x * blockDim.x + threadIdx.x; at < count; at += gridDim.x * blockDim.x)
    atomicAdd(seen + bytes[at], 1);
  __syncthreads();
  atomicAdd(totals + threadIdx.x, seen[threadIdx.x]);
}

bool histogram(int count) {
  auto bytes = scrambled<int>(count, 8);
  DeviceArray<int> in(bytes), totals(THREADS);
  count_bytes<<<264, THREADS>>>(in.data, count, totals.data);
  auto left = totals.read();
  for (int byte : bytes) --left[byte];
  return left == std::vector<int>(THREADS);
}

int main(int argc, char** argv) {
  return run_named({{"matmul", matmul}, {"transpose", transpose}, {"reduce", reduce},
                    {"scan", scan}, {"bitonic", bitonic}, {"histogram", histogram}}, argc, argv);
}
