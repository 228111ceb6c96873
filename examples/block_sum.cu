// A correct kernel template with no main(). warpsan chooses the instance, the launch and the buffers.
//   warpsan check examples/block_sum.cu
//   warpsan check examples/block_sum.cu --kernel 'block_sum<int,512>' --arg n=100000
template <class T, int BLOCK>
__global__ void block_sum(const T* in, T* sums, int n) {
  __shared__ T partial[BLOCK];
  int t = threadIdx.x, i = blockIdx.x * BLOCK + t;
  partial[t] = i < n ? in[i] : T(0);
  for (int half = BLOCK / 2; half > 0; half /= 2) {
    __syncthreads();
    if (t < half) partial[t] += partial[t + half];
  }
  if (t == 0) sums[blockIdx.x] = partial[0];
}
