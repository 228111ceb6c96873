// expect: before-dependency-wait
__global__ void produce(int* data) { data[threadIdx.x] = threadIdx.x; }

__global__ void consume(int* data, int* out) {
#ifdef FIXED
  cudaGridDependencySynchronize();
#endif
  out[threadIdx.x] = data[threadIdx.x];
}

int main() {
  int *data, *out;
  cudaMalloc(&data, 32 * sizeof(int));
  cudaMalloc(&out, 32 * sizeof(int));
  cudaLaunchAttribute overlap = {cudaLaunchAttributeProgrammaticStreamSerialization};
  overlap.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t launch = {dim3(1), dim3(32), 0, nullptr, &overlap, 1};
  produce<<<1, 32>>>(data);
  cudaLaunchKernelEx(&launch, consume, data, out);
  return cudaDeviceSynchronize();
}
