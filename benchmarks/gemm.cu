// Pipelined half-precision products C = A x B', with A and B row-major. SIZE is a multiple of 128.
// "mma" uses cp.async, ldmatrix and mma.sync; "wgmma" uses tensor copies, mbarriers and wgmma (sm_90a).
#include <cstdint>
#include <cuda.h>
#include <cuda_fp16.h>

#include "common.cuh"

constexpr int TILE = 128, DEPTH = 64, STAGES = 3;
constexpr int ROW_BYTES = 2 * DEPTH, TILE_BYTES = TILE * ROW_BYTES, STAGE_BYTES = 2 * TILE_BYTES;
constexpr int SHARED_BYTES = STAGES * STAGE_BYTES + 1024;

// A swizzled tile starts on a multiple of 1024 bytes.
__device__ unsigned first_stage() {
  extern __shared__ char stages[];
  return (unsigned(__cvta_generic_to_shared(stages)) + 1023) & ~1023u;
}

__device__ unsigned swizzled(int row, int chunk) { return row * ROW_BYTES + (chunk ^ row % 8) * 16; }

__device__ void store_fragment(float* c, int size, int row, int column, const float* d) {
  int lane = threadIdx.x % 32;
  c += size_t(blockIdx.y * TILE + row + lane / 4) * size + blockIdx.x * TILE + column + lane % 4 * 2;
  *reinterpret_cast<float2*>(c) = {d[0], d[1]};
  *reinterpret_cast<float2*>(c + 8 * size) = {d[2], d[3]};
}

__device__ void copy_tile(unsigned tile, const __half* from, int size) {
#pragma unroll
  for (int pass = 0; pass < TILE * 8 / THREADS; ++pass) {
    int row = pass * THREADS / 8 + threadIdx.x / 8, chunk = threadIdx.x % 8;
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(tile + swizzled(row, chunk)),
                 "l"(__cvta_generic_to_global(from + row * size + chunk * 8)) : "memory");
  }
}

__device__ void load_matrices(unsigned (&to)[4], unsigned address) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "r"(address) : "memory");
}

__device__ void multiply(float (&d)[4], const unsigned (&a)[4], const unsigned* b) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
      "{%0, %1, %2, %3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

// Eight warps, each with 64 rows and 32 columns.
__global__ void __launch_bounds__(THREADS) gemm_mma(const __half* a, const __half* b, float* c, int size) {
  unsigned stages = first_stage();
  int lane = threadIdx.x % 32, row = threadIdx.x / 128 * 64, column = threadIdx.x / 32 % 4 * 32;
  int steps = size / DEPTH;
  auto fetch = [&](int step) {
    if (step < steps) {
      unsigned stage = stages + step % STAGES * STAGE_BYTES;
      copy_tile(stage, a + size_t(blockIdx.y) * TILE * size + step * DEPTH, size);
      copy_tile(stage + TILE_BYTES, b + size_t(blockIdx.x) * TILE * size + step * DEPTH, size);
    }
    asm volatile("cp.async.commit_group;" ::: "memory");
  };
  float d[4][4][4] = {};
  for (int step = 0; step < STAGES - 1; ++step) fetch(step);
  for (int step = 0; step < steps; ++step) {
    asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
    __syncthreads();
    fetch(step + STAGES - 1);
    unsigned stage = stages + step % STAGES * STAGE_BYTES;
#pragma unroll
    for (int chunk = 0; chunk < 8; chunk += 2) {
      unsigned left[4][4], right[2][4];
      for (int i = 0; i < 4; ++i)
        load_matrices(left[i], stage + swizzled(row + 16 * i + lane % 16, chunk + lane / 16));
      for (int j = 0; j < 2; ++j)
        load_matrices(right[j], stage + TILE_BYTES +
                                    swizzled(column + 16 * j + lane / 16 * 8 + lane % 8, chunk + lane / 8 % 2));
      for (int i = 0; i < 4; ++i)
        for (int j = 0; j < 4; ++j) multiply(d[i][j], left[i], right[j / 2] + j % 2 * 2);
    }
  }
  for (int i = 0; i < 4; ++i)
    for (int j = 0; j < 4; ++j) store_fragment(c, size, row + 16 * i, column + 8 * j, d[i][j]);
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
__device__ void wait_for(unsigned barrier, unsigned parity) {
  unsigned done;
  do {
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                 : "=r"(done) : "r"(barrier), "r"(parity) : "memory");
  } while (!done);
}

__device__ void copy_box(unsigned tile, const CUtensorMap& map, int x, int y, unsigned barrier) {
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
               "[%0], [%1, {%2, %3}], [%4];" ::"r"(tile), "l"(&map), "r"(x), "r"(y), "r"(barrier) : "memory");
}

__device__ uint64_t descriptor(unsigned address) {
  return (address & 0x3FFFF) >> 4 | uint64_t(8 * ROW_BYTES >> 4) << 32 | uint64_t(1) << 62;
}

#define FOUR(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define SIXTEEN(i) FOUR(i), FOUR(i + 4), FOUR(i + 8), FOUR(i + 12)
#define ACCUMULATORS SIXTEEN(0), SIXTEEN(16), SIXTEEN(32), SIXTEEN(48)

__device__ void multiply(float (&d)[64], unsigned a, unsigned b) {
  asm volatile("wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 {"
               "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
               "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "
               "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "
               "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
               "}, %64, %65, 1, 1, 1, 0, 0;"
               : ACCUMULATORS : "l"(descriptor(a)), "l"(descriptor(b)) : "memory");
}
#endif

// Two warpgroups multiply 64 rows each, and one thread of a last warp fetches for them.
__global__ void __launch_bounds__(THREADS + 32)
    gemm_wgmma(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b, float* c, int size) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  __shared__ uint64_t barriers[2 * STAGES];
  unsigned stages = first_stage(), full = __cvta_generic_to_shared(barriers), empty = full + 8 * STAGES;
  int steps = size / DEPTH;
  if (threadIdx.x < 2 * STAGES)
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(full + 8 * threadIdx.x),
                 "r"(threadIdx.x < STAGES ? 1 : THREADS / 32) : "memory");
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  __syncthreads();
  if (threadIdx.x == THREADS) {
    for (int step = 0; step < steps; ++step) {
      unsigned slot = step % STAGES, stage = stages + slot * STAGE_BYTES;
      wait_for(empty + 8 * slot, (step / STAGES + 1) % 2);
      asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(full + 8 * slot),
                   "r"(STAGE_BYTES) : "memory");
      copy_box(stage, a, step * DEPTH, blockIdx.y * TILE, full + 8 * slot);
      copy_box(stage + TILE_BYTES, b, step * DEPTH, blockIdx.x * TILE, full + 8 * slot);
    }
  } else if (threadIdx.x < THREADS) {
    float d[64] = {};
    for (int step = 0; step < steps; ++step) {
      unsigned slot = step % STAGES, stage = stages + slot * STAGE_BYTES;
      wait_for(full + 8 * slot, step / STAGES % 2);
      asm volatile("wgmma.fence.sync.aligned;" : ACCUMULATORS::"memory");
#pragma unroll
      for (int k = 0; k < ROW_BYTES; k += 32)
        multiply(d, stage + threadIdx.x / 128 * 64 * ROW_BYTES + k, stage + TILE_BYTES + k);
      asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
      asm volatile("wgmma.wait_group.sync.aligned 0;" : ACCUMULATORS::"memory");
      __syncwarp();
      if (threadIdx.x % 32 == 0)
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(empty + 8 * slot) : "memory");
    }
#pragma unroll
    for (int j = 0; j < TILE / 8; ++j) store_fragment(c, size, threadIdx.x / 32 * 16, 8 * j, d + 4 * j);
  }
#else
  __trap();
#endif
}

CUtensorMap tensor_map(__half* matrix, int size) {
  void* entry = nullptr;
  cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &entry, 12000, cudaEnableDefault, nullptr);
  cuuint64_t dimensions[] = {cuuint64_t(size), cuuint64_t(size)}, pitch = size * sizeof(__half);
  cuuint32_t box[] = {DEPTH, TILE}, strides[] = {1, 1};
  CUtensorMap map;
  reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(entry)(
      &map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 2, matrix, dimensions, &pitch, box, strides,
      CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_NONE,
      CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  return map;
}

// Freivalds' check: C x = A (B' x) for a scrambled x. The numbers are small integers, so it is exact.
bool is_product(const int* a, const int* b, const std::vector<float>& c, size_t size) {
  std::vector<long> x = scrambled<long>(size, 10), bx(size);
  for (size_t n = 0; n < size; ++n)
    for (size_t k = 0; k < size; ++k) bx[k] += b[n * size + k] * (x[n] + 1);
  for (size_t m = 0; m < size; ++m) {
    long difference = 0;
    for (size_t i = 0; i < size; ++i) difference += long(c[m * size + i]) * (x[i] + 1) - a[m * size + i] * bx[i];
    if (difference) return false;
  }
  return true;
}

template <bool WGMMA> bool gemm(int size) {
  size_t count = size_t(size) * size;
  std::vector<int> numbers = scrambled<int>(2 * count, 3);
  __half as_half[] = {0, 1, 2, 3, 4, 5, 6, 7};
  std::vector<__half> halves(2 * count);
  for (size_t i = 0; i < 2 * count; ++i) halves[i] = as_half[numbers[i]];
  DeviceArray<__half> factors(halves);
  DeviceArray<float> c(count);
  __half *a = factors.data, *b = a + count;
  dim3 grid(size / TILE, size / TILE);
  cudaFuncSetAttribute(WGMMA ? (void*)gemm_wgmma : (void*)gemm_mma, cudaFuncAttributeMaxDynamicSharedMemorySize,
                       SHARED_BYTES);
  if (WGMMA)
    gemm_wgmma<<<grid, THREADS + 32, SHARED_BYTES>>>(tensor_map(a, size), tensor_map(b, size), c.data, size);
  else
    gemm_mma<<<grid, THREADS, SHARED_BYTES>>>(a, b, c.data, size);
  return is_product(numbers.data(), numbers.data() + count, c.read(), size);
}

int main(int argc, char** argv) { return run_named({{"mma", gemm<false>}, {"wgmma", gemm<true>}}, argc, argv); }
