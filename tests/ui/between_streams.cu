// expect: between-streams
__global__ void produce(int* data) { data[threadIdx.x] = threadIdx.x; }
__global__ void consume(const int* data, int* out) { out[threadIdx.x] = data[threadIdx.x]; }

int main() {
  int *data, *out;
  cudaMalloc(&data, 32 * sizeof(int));
  cudaMalloc(&out, 32 * sizeof(int));
  cudaStream_t first, second;
  cudaStreamCreate(&first);
  cudaStreamCreate(&second);
  produce<<<1, 32, 0, first>>>(data);
#ifdef FIXED
  cudaStreamSynchronize(first);
#endif
  consume<<<1, 32, 0, second>>>(data, out);
  return cudaDeviceSynchronize();
}
