// Runs `compute` for each thread on the device and on the host, and prints "right" if the answers agree.
#include <cstdio>

#define BOTH __host__ __device__
#define CALLED __host__ __device__ __noinline__

BOTH long long compute(int thread);

constexpr int BLOCKS = 2, THREADS = 48;

__global__ void run(long long *answers) {
    int thread = blockIdx.x * blockDim.x + threadIdx.x;
    long long answer = compute(thread);
    __syncthreads();
    answers[thread] = answer;
}

int main() {
    long long *device, answers[BLOCKS * THREADS];
    cudaMalloc(&device, sizeof answers);
    run<<<BLOCKS, THREADS>>>(device);
    if (cudaMemcpy(answers, device, sizeof answers, cudaMemcpyDeviceToHost) != cudaSuccess) return 1;
    for (int thread = 0; thread < BLOCKS * THREADS; thread++)
        if (answers[thread] != compute(thread)) {
            printf("thread %d: %lld, not %lld\n", thread, answers[thread], compute(thread));
            return 1;
        }
    puts("right");
}
