// Kernels for the static analyses. They are compiled and never run.
#include <cuda/atomic>
#define KERNEL extern "C" __global__ void

KERNEL plain_spin(int *flag) { while (!*flag) {} }
KERNEL spin(volatile int *flag) { while (!*flag) {} }

KERNEL back_off(volatile int *flag) {
    for (int delay = 8; !*flag; delay += delay < 256 ? delay : 0) __nanosleep(delay);
}

KERNEL timed_back_off(int *flag) {
    cuda::atomic_ref<int, cuda::thread_scope_device>(*flag).wait(0);
}

KERNEL bounded(volatile int *flag, int *out, int n) {
    int tries = 0;
    while (!*flag && tries < n) tries++;
    *out = tries;
}

KERNEL four_tries(volatile int *flag, int *out) {
    for (int tries = 0; tries < 4; tries++)
        if (*flag) { *out = 1; break; }
}

KERNEL time_out(volatile int *flag) {
    long long start = clock64();
    while (!*flag && clock64() - start < 1000) {}
}

KERNEL counts_spins(int *words) {
    while (!*(volatile int *)words) atomicAdd(words + 1, 1);
}

KERNEL ends_itself(volatile int *done, int n) {
    for (int trips = 0; !*done;)
        if (++trips > n) *done = 1;
}

KERNEL serves(volatile int *done, volatile int *request, volatile int *answer) {
    while (!*done)
        if (*request) *answer = 1;
}

KERNEL walks(volatile int *data, int *out, int n) {
    int i = 0;
    while (i < n && data[i]) i++;
    *out = i;
}

KERNEL reloads_bound(int *bounds, int *out) {
    for (int i = bounds[0]; i < bounds[1]; i++) out[i] = i;
}

KERNEL searches(int *sorted, int *key, int high) {
    int low = 0;
    while (low < high) {
        int middle = (low + high) / 2;
        if (sorted[middle] < *key) low = middle + 1; else high = middle;
    }
    *key = low;
}

KERNEL advances_when_ready(volatile int *ready, int n) {
    for (int i = 0; i < n;)
        if (ready[i]) i++;
}

KERNEL waits_for_each(volatile int *ready, int n) {
#pragma unroll 1
    for (int i = 0; i < n; i++)
        while (!ready[i]) {}
}

KERNEL waits_for_all(volatile int *ready, int n) {
    for (bool all = false; !all;) {
        all = true;
        for (int i = 0; i < n; i++) all &= ready[i] != 0;
    }
}

KERNEL one_polls_for_all(volatile int *flag) {
    __shared__ int seen;
    do {
        __syncthreads();
        if (threadIdx.x == 0) seen = *flag;
        __syncthreads();
    } while (!seen);
}

KERNEL polls_through_barrier(volatile int *flag) {
    while (!__syncthreads_or(threadIdx.x == 0 && *flag)) {}
}

KERNEL acquires(int *flag) {
    while (!cuda::atomic_ref<int, cuda::thread_scope_device>(*flag).load(cuda::memory_order_acquire)) {}
}

KERNEL add_double(double *sums, double value, double *out) {
    auto *sum = (unsigned long long *)(sums + threadIdx.x % 2);
    unsigned long long old = *sum, assumed;
    do {
        assumed = old;
        old = atomicCAS(sum, assumed, __double_as_longlong(value + __longlong_as_double(assumed)));
    } while (assumed != old);
    *out = __longlong_as_double(assumed);
}

KERNEL max_float(int *best, float value) {
    for (int old = *best; value > __int_as_float(old);) {
        int assumed = old;
        old = atomicCAS(best, assumed, __float_as_int(value));
        if (assumed == old) break;
    }
}

KERNEL leaks_seed(int *word, int *out) {
    int old = *word;
    atomicCAS(word, old, old + 1);
    *out = old;
}

KERNEL release_pattern(int *data, volatile int *flags) {
    *data = 1;
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) flags[blockIdx.x] = 1;
}

KERNEL acquire_pattern(int *data, volatile int *flag) {
    if (*flag) { __threadfence(); data[1] = data[0]; }
}

KERNEL store_buffering(int *data, volatile int *flags) {
    flags[blockIdx.x] = 1;
    __threadfence();
    if (!flags[1 - blockIdx.x]) *data = 1;
}

KERNEL reduces_then_publishes(int *out, unsigned *ticket) {
    volatile __shared__ int sums[64];
    sums[threadIdx.x] += sums[threadIdx.x + 2];
    sums[threadIdx.x] += sums[threadIdx.x + 1];
    ((volatile int *)out)[blockIdx.x] = sums[0];
    __threadfence();
    atomicInc(ticket, gridDim.x);
}

KERNEL skips_barrier(int n) {
#pragma unroll 1
    for (int i = 0; i < n; i++)
        if ((i + threadIdx.x / 32) % 2) __syncthreads();
}

KERNEL uniform_barriers(int *data, int n) {
    if (threadIdx.x >= n) return;
    for (int round = 0; round < n; round++)
        for (int stride = n; stride; stride /= 2) {
            if (threadIdx.x < stride) data[threadIdx.x] += data[threadIdx.x + stride];
            __syncthreads();
        }
}

KERNEL spins_then_meets(volatile int *flag, int n) {
    for (int round = 0;;) {
        while (*flag < round) {}
        __syncthreads();
        if (++round == n) break;
    }
}

KERNEL stops_early(volatile int *stop, const int *keys, int *found) {
    for (int i = 0; i < 4; i++) {
        if (*stop) return;
        if (keys[4 * threadIdx.x + i] == 100) *found = i, *stop = 1;
    }
}

KERNEL stops_early_if_allowed(volatile int *stop, const int *keys, int *found) {
    for (int i = 0; i < 3; i++) {
        int seen = *stop;
        if (keys[i] == 100) *found = i, *stop = 1;
        if (keys[i + 3] && seen) break;
    }
}

KERNEL keeps_the_least(volatile int *data) {
    for (int step = 4; step; step /= 2) {
        int other = data[threadIdx.x + step];
        if (other < data[threadIdx.x]) data[threadIdx.x] = other;
    }
}
