#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cstdio>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cuda/atomic>

namespace groups = cooperative_groups;
constexpr int BLOCKS = 3, THREADS = 64;
struct Totals { int reduced, tiled, odd, median, turn, order; unsigned long long product; };
struct Weights { int items[4]; };

__global__ void total(Totals *totals, const __grid_constant__ Weights weights) {
    using Reduce = cub::BlockReduce<int, THREADS>;
    using Sort = cub::BlockRadixSort<int, THREADS, 1>;
    __shared__ union { Reduce::TempStorage reduce; Sort::TempStorage sort; } storage;
    int thread = threadIdx.x, keys[1] = {thread * 37 % THREADS};
    int reduced = Reduce(storage.reduce).Sum(weights.items[thread % 4]);
    __syncthreads();
    Sort(storage.sort).Sort(keys, 0, 6);
    if (thread == 40) atomicAdd(&totals->median, keys[0]);

    auto tile = groups::tiled_partition<8>(groups::this_thread_block());
    int tiled = groups::reduce(tile, groups::inclusive_scan(tile, 1), groups::plus<int>());
    if (tile.thread_rank() == 0) atomicAdd(&totals->tiled, tiled);
    if (thread % 2) {
        auto odd = groups::coalesced_threads();
        if (odd.thread_rank() == 0) atomicAdd(&totals->odd, odd.size());
    }
    if (thread) return;

    cuda::atomic_ref<unsigned long long, cuda::thread_scope_device> product(totals->product);
    for (auto old = product.load(); !product.compare_exchange_weak(old, 2 * old + 1);) {}
    cuda::atomic_ref<int, cuda::thread_scope_device> turn(totals->turn);
    for (int now; (now = turn.load(cuda::memory_order_acquire)) != blockIdx.x;) turn.wait(now);
    totals->reduced += reduced;
    totals->order = 10 * totals->order + blockIdx.x + 1;
    if (blockIdx.x == BLOCKS - 1) printf("%s %d %.2f ", "order", totals->order, reduced / 64.0);
    turn.store(blockIdx.x + 1, cuda::memory_order_release);
}

int main() {
    Totals *device, got;
    cudaMalloc(&device, sizeof got);
    cudaMemset(device, 0, sizeof got);
    total<<<BLOCKS, THREADS>>>(device, {{1, 2, 3, 4}});
    cudaMemcpy(&got, device, sizeof got, cudaMemcpyDeviceToHost);
    printf("%d %d %d %d %llu\n", got.reduced, got.tiled, got.odd, got.median, got.product);
}
