// Correct kernels, each written for some launch that warpsan has to work out for itself.
// With -DFAULTY, every kernel whose name starts with `guarded` loses a barrier that it needs.
#include <cooperative_groups.h>
#include <cuda_fp16.h>

#ifdef FAULTY
#define NEEDED_BARRIER()
#else
#define NEEDED_BARRIER() __syncthreads()
#endif

extern "C" __global__ void saxpy(int n, float a, const float* x, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}

__global__ void guarded_small_tile(float* data) {
  __shared__ float tile[64];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  tile[threadIdx.x] = data[i];
  NEEDED_BARRIER();
  data[i] = tile[blockDim.x - 1 - threadIdx.x];
}

__global__ void guarded_large_tile(int* data) {
  __shared__ int tile[1024];
  tile[threadIdx.x] = data[threadIdx.x];
  NEEDED_BARRIER();
  data[threadIdx.x] = tile[1023 - threadIdx.x];
}

__global__ void guarded_odd_tile(double* data) {
  __shared__ double tile[96];
  tile[threadIdx.x] = data[threadIdx.x];
  NEEDED_BARRIER();
  data[threadIdx.x] = tile[95 - threadIdx.x];
}

__global__ void fixed_block(const float* in, float* out) {
  int i = blockIdx.x * 128 + threadIdx.x;
  out[i] = 2 * in[i];
}

__global__ void four_each(float* data) {
  for (int k = 0; k < 4; ++k) data[blockIdx.x * 512 + k * 128 + threadIdx.x] += 1;
}

__global__ void warp_per_row(const float* in, float* sums, int width) {
  int row = blockIdx.x * 4 + threadIdx.x / 32;
  float sum = 0;
  for (int column = threadIdx.x % 32; column < width; column += 32) sum += in[row * width + column];
  for (int lanes = 16; lanes; lanes /= 2) sum += __shfl_down_sync(~0u, sum, lanes);
  if (threadIdx.x % 32 == 0) sums[row] = sum;
}

__global__ void one_warp_block(float* rows, int width) {
  for (int column = threadIdx.x; column < width; column += 32) rows[blockIdx.x * width + column] *= 2;
}

__global__ void guarded_matmul(const float* a, const float* b, float* c, int m, int n, int k) {
  __shared__ float left[16][16], right[16][16];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
  float dot = 0;
  for (int tile = 0; tile < (k + 15) / 16; ++tile) {
    left[y][x] = row < m && tile * 16 + x < k ? a[row * k + tile * 16 + x] : 0;
    right[y][x] = column < n && tile * 16 + y < k ? b[(tile * 16 + y) * n + column] : 0;
    __syncthreads();
    for (int i = 0; i < 16; ++i) dot += left[y][i] * right[i][x];
    NEEDED_BARRIER();
  }
  if (row < m && column < n) c[row * n + column] = dot;
}

__global__ void guarded_transpose(const float* in, float* out) {
  __shared__ float tile[32][33];
  int width = gridDim.x * 32, x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
  for (int j = 0; j < 32; j += 8) tile[threadIdx.y + j][threadIdx.x] = in[(y + j) * width + x];
  NEEDED_BARRIER();
  x = blockIdx.y * 32 + threadIdx.x, y = blockIdx.x * 32 + threadIdx.y;
  for (int j = 0; j < 32; j += 8) out[(y + j) * width + x] = tile[threadIdx.x][threadIdx.y + j];
}

__global__ void guarded_halo(const float* in, float* out, int n) {
  __shared__ float line[128 + 6];
  int t = threadIdx.x + 3, i = blockIdx.x * blockDim.x + threadIdx.x;
  line[t] = in[i];
  if (threadIdx.x < 3) line[t - 3] = in[i - 3], line[t + 128] = in[i + 128];
  NEEDED_BARRIER();
  float sum = 0;
  for (int d = -3; d <= 3; ++d) sum += line[t + d];
  if (i < n) out[i] = sum;
}

__global__ void guarded_overlapping_tiles(const float* in, float* out, int width) {
  __shared__ float tile[16][16];
  int x = threadIdx.x, y = threadIdx.y, column = blockIdx.x * 14 + x, row = blockIdx.y * 14 + y;
  tile[y][x] = in[row * width + column];
  NEEDED_BARRIER();
  if (x > 0 && x < 15 && y > 0 && y < 15)
    out[row * width + column] = tile[y - 1][x] + tile[y + 1][x] + tile[y][x - 1] + tile[y][x + 1];
}

__global__ void guarded_dynamic_sum(const int* in, int* sums, unsigned n) {
  extern __shared__ int partial[];
  unsigned t = threadIdx.x, i = blockIdx.x * blockDim.x * 2 + t;
  partial[t] = (i < n ? in[i] : 0) + (i + blockDim.x < n ? in[i + blockDim.x] : 0);
  __syncthreads();
  for (unsigned half = blockDim.x / 2; half; half /= 2) {
    if (t < half) partial[t] += partial[t + half];
    NEEDED_BARRIER();
  }
  if (t == 0) sums[blockIdx.x] = partial[0];
}

__global__ void guarded_grid_stride(const float* in, float* out, size_t n) {
  __shared__ float tile[256];
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    tile[threadIdx.x] = in[i];
    __syncthreads();
    out[i] = tile[blockDim.x - 1 - threadIdx.x];
    NEEDED_BARRIER();
  }
}

__global__ void guarded_histogram(const int* values, int* bins, int n) {
  __shared__ int local[64];
  if (threadIdx.x < 64) local[threadIdx.x] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    atomicAdd(&local[values[i]], 1);
  NEEDED_BARRIER();
  if (threadIdx.x < 64) atomicAdd(&bins[threadIdx.x], local[threadIdx.x]);
}

__global__ void guarded_byte_histogram(const unsigned char* bytes, int* bins) {
  __shared__ int local[256];
  local[threadIdx.x] = 0;
  NEEDED_BARRIER();
  atomicAdd(&local[bytes[blockIdx.x * 256 + threadIdx.x]], 1);
  __syncthreads();
  atomicAdd(&bins[threadIdx.x], local[threadIdx.x]);
}

__global__ void scale_rows(const int* starts, float* values) {
  for (int at = starts[threadIdx.x]; at < starts[threadIdx.x + 1]; ++at) values[at] *= 2;
}

__global__ void guarded_cached_filter(const float* in, const float* filter, float* out, int n, int taps) {
  __shared__ float cached[64];
  for (int k = threadIdx.x; k < taps; k += blockDim.x) cached[k] = filter[k];
  NEEDED_BARRIER();
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int k = 0; k < taps; ++k) sum += cached[k] * in[i + k];
  if (i < n) out[i] = sum;
}

__global__ void guarded_softmax(float* rows, int width) {
  __shared__ float partial[32], total;
  float* row = rows + blockIdx.x * width;
  float sum = 0;
  for (int i = threadIdx.x; i < width; i += blockDim.x) sum += expf(row[i]);
  for (int lanes = 16; lanes; lanes /= 2) sum += __shfl_xor_sync(~0u, sum, lanes);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x == 0) {
    for (int warp = 1; warp < blockDim.x / 32; ++warp) sum += partial[warp];
    total = sum;
  }
  NEEDED_BARRIER();
  for (int i = threadIdx.x; i < width; i += blockDim.x) row[i] = expf(row[i]) / total;
}

__global__ void guarded_by_mode(int* data, int mode) {
  __shared__ int tile[256];
  if (mode != 7) return;
  tile[threadIdx.x] = data[threadIdx.x];
  NEEDED_BARRIER();
  data[threadIdx.x] = tile[255 - threadIdx.x];
}

__global__ void guarded_by_flag(int* data, bool in_order) {
  __shared__ int tile[256];
  if (in_order) return;
  tile[threadIdx.x] = data[threadIdx.x];
  NEEDED_BARRIER();
  data[threadIdx.x] = tile[255 - threadIdx.x];
}

__global__ void guarded_rotation(int* data, int n, int shift) {
  int moved = data[(threadIdx.x + shift) % n];
  NEEDED_BARRIER();
  data[threadIdx.x] = moved;
}

__global__ void guarded_scan_step(int* data, int offset) {
  int t = threadIdx.x, before = t >= offset ? data[t - offset] : 0;
  NEEDED_BARRIER();
  data[t] += before;
}

__global__ void bitonic_step(float* values, int j, int k) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x, partner = i ^ j;
  if (partner <= i) return;
  float mine = values[i], theirs = values[partner];
  if (((i & k) == 0) == (mine > theirs)) values[i] = theirs, values[partner] = mine;
}

__global__ void batched(float* images, int width, int height, long image_stride) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < width && y < height) images[blockIdx.z * image_stride + y * width + x] += 1;
}

__global__ void volume(const float* in, float* out, int nx, int ny, int nz) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  int z = blockIdx.z * blockDim.z + threadIdx.z, i = (z * ny + y) * nx + x;
  if (x < nx && y < ny && z < nz) out[i] = in[i - nx * ny] + in[i + nx * ny];
}

__global__ void sparse_product(const int* starts, const int* columns, const double* values, const double* x,
                               double* y, int rows) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  double sum = 0;
  for (int at = starts[row]; at < starts[row + 1]; ++at) sum += values[at] * x[columns[at]];
  y[row] = sum;
}

struct Job {
  int count;
  const float4* in;
  __half* out;
  float scale;
};

__global__ void structure_by_value(Job job) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < job.count) job.out[i] = __float2half(job.in[i].w * job.scale);
}

struct Particle {
  float position, speed;
  int bounces;
};

__global__ void structures(Particle* particles, float dt) {
  Particle& particle = particles[blockIdx.x * blockDim.x + threadIdx.x];
  particle.position += particle.speed * dt;
  particle.bounces += particle.position > 1;
}

__global__ void row_pointers(float** rows, int width) {
  for (int i = threadIdx.x; i < width; i += blockDim.x) rows[blockIdx.x][i] += 1;
}

typedef unsigned char Pixel;

extern "C" __global__ void byte_offset(Pixel* image, size_t start) {
  image[start + blockIdx.x * blockDim.x + threadIdx.x] ^= 0xff;
}

__global__ void chained(int* flags, int* running) {
  if (threadIdx.x != 0) return;
  if (blockIdx.x > 0)
    while (atomicAdd(&flags[blockIdx.x - 1], 0) == 0) {}
  __threadfence();
  *running += blockIdx.x;
  __threadfence();
  atomicExch(&flags[blockIdx.x], 1);
}

__global__ void whole_grid(int* data) {
  auto grid = cooperative_groups::this_grid();
  int mirrored = data[grid.size() - 1 - grid.thread_rank()];
  grid.sync();
  data[grid.thread_rank()] = mirrored;
}

__global__ void guarded_by_rank(const float* in, float* out) {
  __shared__ float tile[256];
  auto block = cooperative_groups::this_thread_block();
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  tile[block.thread_rank()] = in[i];
  NEEDED_BARRIER();
  out[i] = 2 * tile[block.size() - 1 - block.thread_rank()];
}

__global__ void guarded_by_sign(const float* in, float* out) {
  float next = out[threadIdx.x + 1];
  NEEDED_BARRIER();
  if (in[threadIdx.x] < 0) out[threadIdx.x] = next;
}

__global__ void masked(int* data, unsigned members) {
  data[threadIdx.x] = __shfl_sync(members, data[threadIdx.x], 0);
}

static __global__ void single_thread(int* counter) { *counter += 1; }
