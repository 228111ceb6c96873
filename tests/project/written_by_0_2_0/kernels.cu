__device__ void put(int* where, int what) { *where = what; }
__global__ void through_a_call(int* out) { put(out, threadIdx.x); }
__global__ void overrun(int* out) {
  __shared__ int few[8];
  few[threadIdx.x] = threadIdx.x;  /* no comment is part of an identity */
  __syncthreads();
  out[threadIdx.x] = few[0];
}
template <int N> __global__ void reverse(int* out) {
  __shared__ int tile[N];
  tile[threadIdx.x] = threadIdx.x;
  out[threadIdx.x] = tile[N - 1 - threadIdx.x];
}
template __global__ void reverse<TILE>(int*);
__global__ void meant(int* out) { *out = threadIdx.x; }  // warpsan: allow data-race -- any will do
__global__ void vendored(int* out) { *out = threadIdx.x; }
