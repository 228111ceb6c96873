// Each loop looks for a while as if it would never end, and then does.
#include <cstdio>

struct Mail { int done, request, answer; };

__global__ void ends_itself(volatile Mail *mail) {
    for (int trips = 0; !mail->done;)
        if (++trips == 300) mail->done = 1;
}

__global__ void gives_up(volatile Mail *mail, int *out) {
    int tries = 0;
    while (!mail->request && tries < 300) tries++;
    for (long long start = clock64(); !mail->request && clock64() - start < 5000;) {}
    *out = tries;
}

__global__ void serves(Mail *mail) {
    if (threadIdx.x == 0) {
        while (!atomicAdd(&mail->done, 0))
            if (atomicExch(&mail->request, 0)) atomicAdd(&mail->answer, 1);
    } else if (threadIdx.x == blockDim.x - 1) {
        for (int round = 1; round <= 5; round++) {
            atomicExch(&mail->request, 1);
            while (atomicAdd(&mail->answer, 0) < round) {}
        }
        atomicExch(&mail->done, 1);
    }
}

// Only the last warp's registers change from one trip to the next.
__global__ void leader_counts(int *out) {
    __shared__ int go;
    int trips = 0;
    do {
        __syncthreads();
        if (threadIdx.x == blockDim.x - 1) go = ++trips < 50;
        __syncthreads();
    } while (go);
    if (trips) *out = trips;
}

// The flag reads the same on every trip but the last.
__global__ void settles(int *levels, int *out) {
    __shared__ int changed;
    do {
        __syncthreads();
        if (threadIdx.x == 0) changed = 0;
        __syncthreads();
        if (levels[threadIdx.x] < threadIdx.x) { levels[threadIdx.x]++; atomicOr(&changed, 1); }
        __syncthreads();
    } while (changed);
    atomicAdd(out, levels[threadIdx.x]);
}

struct Counter { int trips; };
__device__ __noinline__ bool tired(Counter *counters, int which) { return ++counters[which].trips == 40; }

__global__ void counts_in_local_memory(volatile Mail *mail, int *out) {
    Counter counters[2] = {};
    while (!mail->request && !tired(counters, threadIdx.x % 2)) {}
    *out = counters[0].trips;
}

int main() {
    Mail *mail;
    int *out, *levels, got[5];
    cudaMalloc(&mail, 3 * sizeof(Mail));
    cudaMalloc(&out, sizeof got);
    cudaMalloc(&levels, 64 * sizeof(int));
    cudaMemset(mail, 0, 3 * sizeof(Mail));
    cudaMemset(out, 0, sizeof got);
    cudaMemset(levels, 0, 64 * sizeof(int));
    ends_itself<<<1, 1>>>(mail);
    gives_up<<<1, 1>>>(mail, out);
    serves<<<1, 2>>>(mail + 1);
    serves<<<1, 64>>>(mail + 2);
    leader_counts<<<1, 64>>>(out + 1);
    settles<<<1, 64>>>(levels, out + 2);
    counts_in_local_memory<<<1, 1>>>(mail, out + 3);
    cudaMemcpy(got, out, sizeof got, cudaMemcpyDeviceToHost);
    cudaMemcpy(got + 4, &mail[2].answer, sizeof(int), cudaMemcpyDeviceToHost);
    printf("%d %d %d %d %d\n", got[0], got[1], got[2], got[3], got[4]);
}
