// A whole program with a missing barrier. Add -DFIXED for the repaired one.
//   warpsan check examples/moving_average.cu
#include <cstdio>

constexpr int BLOCK = 128, N = 4 * BLOCK;

__global__ void moving_average(const float* in, float* out) {
  __shared__ float window[BLOCK];
  int t = threadIdx.x, i = blockIdx.x * BLOCK + t;
  window[t] = in[i];
#ifdef FIXED
  __syncthreads();
#endif
  out[i] = (in[i] + window[(t + 1) % BLOCK]) / 2;
}

int main() {
  float *in, *out;
  cudaMallocManaged(&in, N * sizeof(float));
  cudaMallocManaged(&out, N * sizeof(float));
  for (int i = 0; i < N; ++i) in[i] = i;
  moving_average<<<N / BLOCK, BLOCK>>>(in, out);
  cudaDeviceSynchronize();
  std::printf("out[31] = %g\n", out[31]);
}
