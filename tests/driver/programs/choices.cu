#include <cassert>
#include <cstdlib>
#include <cstring>

namespace steps {
template <int N> __global__ void racy(int* out) { out[0] = threadIdx.x + N; }
}
__global__ void reverse(int* out) {
  __shared__ int staged[256];
  staged[threadIdx.x] = blockIdx.x * 256 + threadIdx.x;
  __syncthreads();
  out[threadIdx.x * gridDim.x + blockIdx.x] = staged[255 - threadIdx.x];
}
__global__ void add_up(const int* in, unsigned long long* total) { atomicAdd(total, in[blockIdx.x * 256 + threadIdx.x]); }
__global__ void stray(int* out, int at) { enum { Fast } mode = Fast; if (mode == Fast) out[at] = 1; }
__global__ void undefined(int* out) { out[0] = out[1] + 1; }
__global__ void diverge() { if (threadIdx.x < 32) __syncthreads(); else asm volatile("bar.sync 1;"); }
__global__ void fail() { assert(threadIdx.x); }
__global__ void publish(int* out, volatile int* flag) { *out = 1; __threadfence_system(); *flag = 1; }
__global__ void bump(int* out) { ++*out; }

// Each argument is a step.
int main(int count, char** words) {
  constexpr unsigned long long SIZE = 1 << 20;
  int* out;
  cudaMalloc(&out, 4 * SIZE);
  for (int at = 1; at < count; ++at) {
    auto is = [&](const char* name) { return !strcmp(words[at], name); };
    if (is("racy")) steps::racy<1><<<1, 64>>>(out);
    if (is("stray")) stray<<<1, 1>>>(out, SIZE);
    if (is("undefined")) undefined<<<1, 1>>>(out);
    if (is("diverge")) diverge<<<1, 64>>>();
    if (is("fail")) fail<<<1, 1>>>();
    if (is("reset")) cudaDeviceReset(), cudaMalloc(&out, 4 * SIZE);
    if (is("unserved")) cudaIpcCloseMemHandle(out);
    if (is("exit")) return 77;
    if (is("sum")) {
      unsigned long long *total, result;
      cudaMalloc(&total, 8);
      cudaMemset(total, 0, 8);
      reverse<<<SIZE / 256, 256>>>(out);
      add_up<<<SIZE / 256, 256>>>(out, total);
      cudaMemcpy(&result, total, 8, cudaMemcpyDeviceToHost);
      if (result != SIZE * (SIZE - 1) / 2) return 1;
    }
    if (is("signal")) {
      int* flag;
      cudaStream_t first, second;
      cudaMallocHost(&flag, 4), *flag = 0;
      cudaStreamCreate(&first), cudaStreamCreate(&second);
      cudaMemsetAsync(out, 0, 4, first);
      publish<<<1, 1, 0, first>>>(out, flag);
      while (!*(volatile int*)flag) {}
      bump<<<1, 1, 0, second>>>(out);
    }
  }
  cudaDeviceSynchronize();
}
