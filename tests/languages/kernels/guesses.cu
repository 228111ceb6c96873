// Correct kernels that a first guess at the launch would wrong, or would not test.
// With -DFAULTY, those whose names start with `several` or `ragged` have a fault.
#ifdef FAULTY
constexpr bool faulty = true;
#else
constexpr bool faulty = false;
#endif

__device__ void needed_fence() {
  if (!faulty) __threadfence();
}

__global__ void several_take_turns(unsigned* counters, int* sum) {
  if (threadIdx.x) return;
  unsigned ticket = atomicAdd(counters, 1);
  while (atomicAdd(counters + 1, 0) != ticket) {}
  needed_fence();
  *sum += 1;
  needed_fence();
  atomicAdd(counters + 1, 1);
}

__device__ int lock;

__global__ void several_lock_for_the_block(int* sums) {
  if (threadIdx.x == 0) {
    while (atomicCAS(&lock, 0, 1)) {}
    needed_fence();
  }
  __syncthreads();
  sums[threadIdx.x] += 1;
  __syncthreads();
  if (threadIdx.x == 0) {
    needed_fence();
    atomicExch(&lock, 0);
  }
}

__global__ void several_draw_tiles(int* next, int* data) {
  __shared__ int tile;
  if (threadIdx.x == 0) tile = atomicAdd(next, 1);
  __syncthreads();
  data[tile * (blockDim.x - faulty) + threadIdx.x] += 1;
}

__global__ void one_block_compacts(int* count, int* data, int* kept) {
  data[threadIdx.x] += 1;
  if (data[threadIdx.x] % 2) kept[atomicAdd(count, 1)] = threadIdx.x;
}

__global__ void one_block_logs(int* count, int* data, int* log) {
  data[threadIdx.x] += 1;
  if (threadIdx.x == 0) log[atomicAdd(count, 1)] = data[0];
}

__global__ void one_block_hands_over(int* flag, int* data) {
  if (threadIdx.x == 0) {
    *data += 1;
    __threadfence();
    atomicExch(flag, 1);
  } else if (threadIdx.x == 32) {
    while (atomicCAS(flag, 1, 0) == 0) {}
    __threadfence();
    *data += 1;
  }
}

__global__ void one_block_resets_its_queue(int* next, int* data, int n) {
  __shared__ int row;
  if (threadIdx.x == 0) *next = 0;
  while (true) {
    __syncthreads();
    if (threadIdx.x == 0) row = atomicAdd(next, 1);
    __syncthreads();
    if (row >= n) return;
    data[row * blockDim.x + threadIdx.x] += 1;
  }
}

__global__ void ragged_sum(const float* in, float* sums, int n) {
  __shared__ float partial[256];
  int t = threadIdx.x, i = blockIdx.x * 256 + t;
  if (i < n) partial[t] = in[i];
  else if (!faulty) partial[t] = 0;
  for (int half = 128; half; half /= 2) {
    __syncthreads();
    if (t < half) partial[t] += partial[t + half];
  }
  if (t == 0) sums[blockIdx.x] = partial[0];
}

__global__ void ragged_barrier(float* data, int n) {
  __shared__ float first;
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n || !faulty) {
    if (threadIdx.x == 0) first = data[i];
    __syncthreads();
    if (i < n) data[i] -= first;
  }
  __syncthreads();
}

__global__ void ragged_shuffle(const float* in, float* total, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (faulty && i >= n) return;
  float sum = i < n ? in[i] : 0;
  for (int lanes = 16; lanes; lanes /= 2) sum += __shfl_down_sync(~0u, sum, lanes);
  if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}

__global__ void whole_tiles_with_an_edge(const float* in, float* out, int n) {
  __shared__ float tile[256];
  int i = blockIdx.x * 256 + threadIdx.x;
  tile[threadIdx.x] = i + 1 < n ? in[i + 1] : 0;
  __syncthreads();
  out[i] = tile[255 - threadIdx.x];
}

__global__ void shortest_paths(int* d, int n, int k) {
  int i = blockIdx.y * blockDim.y + threadIdx.y, j = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n && j < n && i != k && j != k) d[i * n + j] = min(d[i * n + j], d[i * n + k] + d[k * n + j]);
}

__global__ void one_colour(float* u, int n, int colour) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n && i % 2 == colour) u[i] = u[i - 1] + u[i + 1];
}

__global__ void add_to_column(float* a, int n, int column) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row < n) a[row * n + column] += a[row * n];
}

__global__ void buckets(const int* keys, int* cursors, int* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[atomicAdd(cursors + keys[i] % 8, 1) / (1 + faulty)] = i;
}

__global__ void convolve(const float* in, const float* weights, float* out, int images, int channels,
                         int size, int taps) {
  int side = size - taps + 1, i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= images * side * side) return;
  int x = i % side, y = i / side % side, image = i / side / side;
  float sum = 0;
  for (int c = 0; c < channels; ++c)
    for (int r = 0; r < taps; ++r)
      for (int q = 0; q < taps; ++q)
        sum += in[((image * channels + c) * size + y + r) * size + x + q] * weights[(c * taps + r) * taps + q];
  out[i] = sum;
}

__global__ void ragged_rows(const int* starts, float* out) {
  out[starts[blockIdx.x] + threadIdx.x / (1 + faulty)] += 1;
}

__global__ void scatter_digits(const int* keys, const int* starts, int* out) {
  __shared__ int table[16];
  int i = blockIdx.x * 256 + threadIdx.x;
  if (threadIdx.x < 16) table[threadIdx.x] = starts[16 * blockIdx.x + threadIdx.x];
  __syncthreads();
  out[table[keys[i] & (15 >> faulty)] + threadIdx.x / 16] = i;
}

__global__ void flip_tile(float* out, int side) {
  __shared__ float tile[16 * 16];
  int x = threadIdx.x, y = threadIdx.y, i = (blockIdx.x * blockDim.y + y) * blockDim.x + x;
  tile[y * side + x] = out[i];
  if (!faulty) __syncthreads();
  out[i] = tile[x * side + y];
}
