// The argument picks a kernel that waits for a flag. If there is a second, another warp sets the flag.
#include <cstdio>
#include <cstdlib>
#include <cuda/atomic>
#include <cuda/semaphore>

using Flag = cuda::atomic_ref<int, cuda::thread_scope_device>;

__device__ int read_deep(volatile int *flag, int depth) {
    return depth ? read_deep(flag, depth - 1) | read_deep(flag + 1, depth - 1) : *flag;
}

__device__ void count_down(int *left, int depth) {
    if (depth) count_down(left, depth - 1), count_down(left, depth - 1);
    else --*left;
}

__global__ void waiter(int *flag, int way, int depth, bool is_set) {
    if (threadIdx.x == 32 && is_set) {
        if (way < 2) Flag(*flag).store(1);
        else *(volatile int *)flag = 1;
    }
    if (threadIdx.x) return;
    if (way == 0) Flag(*flag).wait(0);
    if (way == 1) ((cuda::binary_semaphore<cuda::thread_scope_device> *)flag)->acquire();
    if (way == 2) while (!read_deep(flag, depth)) {}
    if (way == 3) for (int left = 0; !*(volatile int *)flag; left = 0) count_down(&left, depth);
    if (way == 4) for (auto start = clock64(); !*(volatile int *)flag;) if (clock64() - start > 1ll << 50) __trap();
    if (way == 5) for (int left = 400; !*(volatile int *)flag && left > 0;) count_down(&left, depth);
}

int main(int count, char **words) {
    int *flag;
    cudaMalloc(&flag, 64);
    cudaMemset(flag, 0, 64);
    waiter<<<1, 64>>>(flag, atoi(words[1]), 2, count > 2);
    return cudaDeviceSynchronize();
}
