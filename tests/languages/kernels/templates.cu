namespace tiles {

template <class T, int BLOCK, bool SYNC = true>
__global__ void __launch_bounds__(BLOCK) reverse(T* data) {
  __shared__ T tile[BLOCK];
  tile[threadIdx.x] = data[threadIdx.x];
  if (SYNC) __syncthreads();
  data[threadIdx.x] = tile[BLOCK - 1 - threadIdx.x];
}

}  // namespace tiles

template <typename Bits> __global__ void flip(Bits* words) { words[threadIdx.x] ^= 1; }

template <class Policy> __global__ void configured(int* out) { out[threadIdx.x] = Policy::value; }

#if 0
template <class T> __global__ void left_out(T* data) {}
#endif
