// Race-free programs whose blocks communicate.
#include <cooperative_groups.h>

#include "common.cuh"

constexpr int RESIDENT_BLOCKS = 264;

// Every round, each thread takes the value of a thread in the next block and adds one.
__global__ void pass_round(int* even, int* odd, int rounds) {
  auto grid = cooperative_groups::this_grid();
  int me = grid.thread_rank(), next = (me + THREADS) % grid.size();
  for (int round = 0; round < rounds; ++round) {
    (round % 2 ? even : odd)[me] = (round % 2 ? odd : even)[next] + 1;
    grid.sync();
  }
}

bool grid_barriers(int rounds) {
  DeviceArray<int> even(RESIDENT_BLOCKS * THREADS), odd(even.count);
  void* arguments[] = {&even.data, &odd.data, &rounds};
  cudaLaunchCooperativeKernel((void*)pass_round, RESIDENT_BLOCKS, THREADS, arguments);
  return (rounds % 2 ? odd : even).read() == std::vector<int>(even.count, rounds);
}

__global__ void take_lock(int* lock, int* total, int threads) {
  if (blockIdx.x * THREADS + threadIdx.x >= threads) return;
  while (atomicCAS(lock, 0, 1) != 0) {}
  __threadfence();
  *total += 1;
  __threadfence();
  atomicExch(lock, 0);
}

bool spin_lock(int threads) {
  DeviceArray<int> lock(1), total(1);
  take_lock<<<(threads + THREADS - 1) / THREADS, THREADS>>>(lock.data, total.data, threads);
  return total.read()[0] == threads;
}

__device__ int block_total(int mine) {
  __shared__ int tree[THREADS];
  tree[threadIdx.x] = mine;
  for (int half = THREADS / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) tree[threadIdx.x] += tree[threadIdx.x + half];
  }
  return threadIdx.x == 0 ? tree[0] : 0;
}

// With TICKET, every thread fences, and the block that finishes last adds up the others' sums.
template <bool TICKET> __global__ void sum_blocks(const int* values, int* sums, unsigned* ticket, int* total) {
  int sum = block_total(values[blockIdx.x * THREADS + threadIdx.x]);
  if (threadIdx.x == 0) sums[blockIdx.x] = sum;
  if (!TICKET) return;
  __shared__ bool last;
  __threadfence();
  if (threadIdx.x == 0) {
    last = atomicAdd(ticket, 1) == gridDim.x - 1;
    __threadfence();
  }
  __syncthreads();
  if (!last) return;
  int mine = 0;
  for (int block = threadIdx.x; block < gridDim.x; block += THREADS) mine += sums[block];
  sum = block_total(mine);
  if (threadIdx.x == 0) *total = sum;
}

template <bool TICKET> bool reduction(int blocks) {
  DeviceArray<int> values(std::vector<int>(size_t(blocks) * THREADS, 1)), sums(blocks), total(1);
  DeviceArray<unsigned> ticket(1);
  sum_blocks<TICKET><<<blocks, THREADS>>>(values.data, sums.data, ticket.data, total.data);
  return sums.read() == std::vector<int>(blocks, THREADS) && total.read()[0] == TICKET * blocks * THREADS;
}

int main(int argc, char** argv) {
  return run_named({{"grid-barriers", grid_barriers}, {"spin-lock", spin_lock},
                    {"last-block", reduction<true>}, {"no-ticket", reduction<false>}}, argc, argv);
}
