// Prints what the runtime answers to doubtful calls. answers.txt is what an H100 printed.
#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>

#define SHOW(call) show(#call, (call))
#define VALUE(value) printf("%s = %lld\n", #value, (long long)(value))
#define LAUNCH(...) (__VA_ARGS__, printf("%s: %s\n", #__VA_ARGS__, cudaGetErrorName(cudaGetLastError())))

void show(const char* text, cudaError_t error) {
  printf("%s: %s, last %d\n", text, cudaGetErrorName(error), cudaGetLastError());
}

__device__ int table[4];
__global__ void plain() {}
__global__ void __launch_bounds__(128) bounded() {}
__global__ void tiled(int* out) {
  __shared__ int tile[1024];
  tile[threadIdx.x] = threadIdx.x;
  __syncthreads();
  if (out) *out = tile[*out];
}

char host[1 << 16];
int number;
size_t size;

void memory() {
  char *device, *pinned, *managed, *other;
  SHOW(cudaMalloc(&device, 0));
  VALUE(device);
  SHOW(cudaMalloc(&device, 1ull << 46));
  SHOW(cudaMalloc((void**)nullptr, 16));
  SHOW(cudaMallocManaged(&managed, 0));
  SHOW(cudaMallocHost(&pinned, 0));
  SHOW(cudaMalloc(&device, 1024));
  SHOW(cudaMallocHost(&pinned, 1024));
  SHOW(cudaMallocManaged(&managed, 1024));
  SHOW(cudaMemcpy(device, host, 1025, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(host, device + 1000, 25, cudaMemcpyDeviceToHost));
  SHOW(cudaMemcpy(device, pinned + 1000, 25, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(host, host + 64, 16, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(host, host + 64, 16, cudaMemcpyDeviceToHost));
  SHOW(cudaMemcpy(device, host, 16, cudaMemcpyDeviceToHost));
  SHOW(cudaMemcpy(host, device, 16, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(device, host, 16, cudaMemcpyDeviceToDevice));
  SHOW(cudaMemcpy(device, device + 64, 16, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(device, pinned, 16, cudaMemcpyDeviceToDevice));
  SHOW(cudaMemcpy(device, host, 16, cudaMemcpyHostToHost));
  SHOW(cudaMemcpy(device, host, 16, (cudaMemcpyKind)7));
  SHOW(cudaMemcpy(device, nullptr, 16, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy2D(device, 16, host, 32, 32, 2, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy2D(device, 512, host, 32, 32, 3, cudaMemcpyHostToDevice));
  SHOW(cudaMemset(device, 0, 1025));
  SHOW(cudaMemset(host, 0, 16));
  SHOW(cudaMemset(pinned, 0, 16));
  SHOW(cudaMemset(nullptr, 0, 0));
  SHOW(cudaMemset2D(device, 16, 0, 32, 2));
  SHOW(cudaMemcpyToSymbol(table, host, 17));
  SHOW(cudaMemcpyToSymbol(table, host, 8, 12));
  SHOW(cudaMemcpyToSymbol(table, host, 8, 0, cudaMemcpyDeviceToHost));
  SHOW(cudaMemcpyToSymbol(number, host, 4));
  SHOW(cudaGetSymbolSize(&size, number));
  SHOW(cudaMallocPitch(&other, &size, 100, 3));
  VALUE(size);
  SHOW(cudaHostGetDevicePointer(&other, host, 0));
  SHOW(cudaHostUnregister(host));
  SHOW(cudaHostRegister(host, 8192, 0));
  SHOW(cudaHostRegister(host + 16, 16, 0));
  for (char* pointer : {device + 4, pinned + 4, managed + 4, host + 4, host + 60000, (char*)nullptr}) {
    cudaPointerAttributes about;
    SHOW(cudaPointerGetAttributes(&about, pointer));
    printf("%d %d %d %d\n", about.type, about.device, about.devicePointer == pointer, about.hostPointer == pointer);
  }
  SHOW(cudaHostUnregister(host));
  SHOW(cudaFree(nullptr));
  SHOW(cudaFree(host));
  SHOW(cudaFree(device + 4));
  SHOW(cudaFree(pinned));
  SHOW(cudaFreeHost(device));
  SHOW(cudaFreeHost(host));
  SHOW(cudaFree(device));
  SHOW(cudaFree(device));
  SHOW(cudaFree(managed));
}

void launches() {
  LAUNCH(plain<<<0, 1>>>());
  LAUNCH(plain<<<1, 0>>>());
  LAUNCH(plain<<<1, 1025>>>());
  LAUNCH(plain<<<1, dim3(1, 1, 65)>>>());
  LAUNCH(plain<<<dim3(1, 65536), 1>>>());
  LAUNCH(bounded<<<1, 256>>>());
  LAUNCH(plain<<<1, 1, 49152>>>());
  LAUNCH(plain<<<1, 1, 49153>>>());
  LAUNCH(tiled<<<1, 1, 49152>>>(nullptr));
  SHOW(cudaLaunchKernel((void*)show, 1, 1, nullptr, 0, 0));
  SHOW(cudaLaunchCooperativeKernel((void*)plain, 100000, 1024, nullptr, 0, 0));
  for (int threads : {1, 33, 96, 256, 1024, 1025})
    for (int shared : {0, 10000, 45056, 45057}) {
      number = -1;
      cudaError_t error = cudaOccupancyMaxActiveBlocksPerMultiprocessor(&number, tiled, threads, shared);
      printf("occupancy %d %d: %d %d\n", threads, shared, error, number);
    }
  SHOW(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&number, bounded, 256, 0));
  VALUE(number);
  SHOW(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&number, plain, 0, 0));
  SHOW(cudaOccupancyAvailableDynamicSMemPerBlock(&size, tiled, 8, 128));
  VALUE(size);
  int blocks;
  SHOW(cudaOccupancyMaxPotentialBlockSize(&blocks, &number, tiled));
  VALUE(blocks);
  VALUE(number);
  cudaFuncAttributes about;
  SHOW(cudaFuncGetAttributes(&about, bounded));
  VALUE(about.maxThreadsPerBlock);
  SHOW(cudaFuncGetAttributes(&about, tiled));
  VALUE(about.sharedSizeBytes);
  VALUE(about.maxDynamicSharedSizeBytes);
  VALUE(about.preferredShmemCarveout);
  VALUE(about.ptxVersion);
  VALUE(about.binaryVersion);
  SHOW(cudaFuncSetAttribute(tiled, cudaFuncAttributeMaxDynamicSharedMemorySize, 232448));
  SHOW(cudaFuncSetAttribute(tiled, cudaFuncAttributeMaxDynamicSharedMemorySize, 228352));
  LAUNCH(tiled<<<1, 1, 228352>>>(nullptr));
  SHOW(cudaFuncSetAttribute(tiled, cudaFuncAttributeMaxDynamicSharedMemorySize, 16));
  LAUNCH(tiled<<<1, 1, 32>>>(nullptr));
}

void streams() {
  cudaStream_t stream, side;
  cudaEvent_t timed, untimed;
  cudaGraph_t graph;
  cudaStreamCaptureStatus status;
  float elapsed;
  int greatest;
  SHOW(cudaStreamCreateWithFlags(&stream, 8));
  SHOW(cudaDeviceGetStreamPriorityRange(&number, &greatest));
  VALUE(greatest);
  SHOW(cudaStreamCreateWithPriority(&side, 0, -100));
  SHOW(cudaStreamGetPriority(side, &number));
  VALUE(number);
  SHOW(cudaStreamCreate(&stream));
  SHOW(cudaStreamDestroy(0));
  SHOW(cudaEventCreate(&timed));
  SHOW(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
  SHOW(cudaEventQuery(timed));
  SHOW(cudaEventElapsedTime(&elapsed, timed, timed));
  SHOW(cudaEventRecord(nullptr));
  SHOW(cudaEventRecord(untimed));
  SHOW(cudaEventSynchronize(untimed));
  SHOW(cudaEventElapsedTime(&elapsed, untimed, untimed));
  SHOW(cudaStreamBeginCapture(0, cudaStreamCaptureModeGlobal));
  SHOW(cudaStreamEndCapture(stream, &graph));
  SHOW(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  SHOW(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  SHOW(cudaStreamSynchronize(stream));
  SHOW(cudaStreamIsCapturing(stream, &status));
  VALUE(status);
  LAUNCH(plain<<<1, 1, 0, stream>>>());
  SHOW(cudaStreamEndCapture(stream, &graph));
  SHOW(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  LAUNCH(plain<<<1, 1>>>());
  SHOW(cudaStreamEndCapture(stream, &graph));
  SHOW(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  SHOW(cudaDeviceSynchronize());
  SHOW(cudaStreamEndCapture(stream, &graph));
  SHOW(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  SHOW(cudaEventRecord(untimed, stream));
  SHOW(cudaStreamWaitEvent(side, untimed));
  LAUNCH(plain<<<1, 1, 0, side>>>());
  SHOW(cudaStreamEndCapture(stream, &graph));
}

int main() {
  SHOW(cudaSetDevice(1));
  SHOW(cudaDeviceGetAttribute(&number, (cudaDeviceAttr)9999, 0));
  SHOW(cudaDeviceGetAttribute(&number, cudaDevAttrWarpSize, 1));
  SHOW(cudaDeviceCanAccessPeer(&number, 0, 0));
  SHOW(cudaDeviceEnablePeerAccess(0, 0));
  for (int limit = 0; limit < 8; ++limit) {
    size = 0;
    SHOW(cudaDeviceGetLimit(&size, (cudaLimit)limit));
    VALUE(size);
  }
  puts(cudaGetErrorString(cudaErrorInvalidValue));
  puts(cudaGetErrorName((cudaError_t)12345));
  memory();
  launches();
  streams();
}
