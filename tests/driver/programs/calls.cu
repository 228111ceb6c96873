#include <cassert>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <numeric>
#include <thread>
#include <vector>
#include <sys/wait.h>
#include <unistd.h>
#include "scenarios.h"

__global__ void add(int* values, int count, int amount) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) values[i] += amount;
}

void add_to(int* values, int count, int amount, cudaStream_t stream = 0) {
  add<<<(count + 127) / 128, 128, 0, stream>>>(values, count, amount);
  OK(cudaGetLastError());
}

void round_trip(int amount) {
  std::vector<int> values(1000);
  std::iota(values.begin(), values.end(), 0);
  int *first, *second;
  OK(cudaMalloc(&first, 4000));
  OK(cudaMalloc(&second, 4000));
  OK(cudaMemcpy(first, values.data(), 4000, cudaMemcpyHostToDevice));
  OK(cudaMemcpy(second, first, 4000, cudaMemcpyDefault));
  OK(cudaMemset(second + 999, 1, 4));
  add_to(second, 1000, amount);
  OK(cudaMemcpy(values.data(), second, 4000, cudaMemcpyDefault));
  for (int i = 0; i < 999; ++i) REQUIRE(values[i] == i + amount);
  REQUIRE(values[999] == 0x01010101 + amount);
  OK(cudaFree(first));
  OK(cudaFree(second));
}

SCENARIO(works_copies) { round_trip(7); }

SCENARIO(works_large_copy) {
  std::vector<int> in(3 << 20), out(in.size());
  std::iota(in.begin(), in.end(), 0);
  int* device;
  OK(cudaMalloc(&device, in.size() * 4));
  OK(cudaMemcpy(device, in.data(), in.size() * 4, cudaMemcpyHostToDevice));
  add_to(device + in.size() - 1, 1, 5);
  OK(cudaMemcpy(out.data(), device, in.size() * 4, cudaMemcpyDeviceToHost));
  in.back() += 5;
  REQUIRE(in == out);
}

SCENARIO(works_boxes) {
  int host[4][5][6], back[4][5][6] = {}, plane[5][8] = {};
  std::iota(&host[0][0][0], &host[0][0][0] + 120, 0);
  cudaPitchedPtr box;
  OK(cudaMalloc3D(&box, make_cudaExtent(24, 5, 4)));
  OK(cudaMemset3D(box, 0xFF, make_cudaExtent(24, 5, 4)));
  cudaMemcpy3DParms copy = {};
  copy.srcPtr = make_cudaPitchedPtr(host, 24, 24, 5);
  copy.srcPos = make_cudaPos(4, 2, 1);
  copy.dstPtr = box;
  copy.dstPos = make_cudaPos(0, 1, 2);
  copy.extent = make_cudaExtent(8, 3, 2);
  copy.kind = cudaMemcpyHostToDevice;
  OK(cudaMemcpy3D(&copy));
  add_to((int*)((char*)box.ptr + 11 * box.pitch), 2, 1000);
  copy = {};
  copy.srcPtr = box;
  copy.dstPtr = make_cudaPitchedPtr(back, 24, 24, 5);
  copy.extent = make_cudaExtent(24, 5, 4);
  copy.kind = cudaMemcpyDeviceToHost;
  OK(cudaMemcpy3DAsync(&copy));
  OK(cudaStreamSynchronize(0));
  REQUIRE(back[2][1][0] == host[1][2][1] + 1000 && back[3][3][1] == host[2][4][2] && back[3][3][2] == -1);
  OK(cudaMemset2DAsync(box.ptr, box.pitch, 0, 4, 2));
  OK(cudaMemcpy2D(plane, 32, box.ptr, box.pitch, 24, 5, cudaMemcpyDeviceToHost));
  REQUIRE(plane[1][0] == 0 && plane[1][1] == -1 && plane[2][0] == -1 && plane[4][6] == 0);
}

struct Odd { char tag; double weight; short tail[3]; };
__global__ void take(char small, Odd odd, short middle, double* out) {
  *out = small + odd.tag + odd.weight + odd.tail[2] + middle;
}

SCENARIO(works_parameters) {
  double* out;
  OK(cudaMallocManaged(&out, 8));
  take<<<1, 1>>>(1, Odd{20, 0.5, {0, 0, 300}}, 4000, out);
  OK(cudaDeviceSynchronize());
  REQUIRE(*out == 4321.5);
}

__constant__ int factor[2];
__device__ int product = 3;
__managed__ int total = 10;
__global__ void use_symbols() { total += product *= factor[1]; }

SCENARIO(works_symbols) {
  int value = 5, *address;
  REQUIRE(total == 10);
  total = 100;
  OK(cudaMemcpyToSymbol(factor, &value, 4, 4));
  use_symbols<<<1, 1>>>();
  OK(cudaGetSymbolAddress((void**)&address, product));
  add_to(address, 1, 1);
  OK(cudaMemcpyFromSymbol(&value, product, 4));
  REQUIRE(value == 16 && total == 115);
  OK(cudaMemcpyFromSymbol(&value, total, 4));
  REQUIRE(value == 115);
}

SCENARIO(works_pinned) {
  int *host, *device;
  OK(cudaHostAlloc(&host, 4000, cudaHostAllocMapped));
  std::iota(host, host + 1000, 0);
  OK(cudaHostGetDevicePointer(&device, host, 0));
  add_to(device, 1000, 2);
  OK(cudaDeviceSynchronize());
  REQUIRE(host[0] == 2 && host[999] == 1001);
  OK(cudaFreeHost(host));
}

SCENARIO(works_registered) {
  for (int count : {3, 1500, 5000}) {
    std::vector<int> values(count + 2, 1);
    OK(cudaHostRegister(&values[1], count * 4, cudaHostRegisterMapped));
    std::iota(values.begin(), values.end(), 0);
    add_to(&values[1], count, 10);
    OK(cudaDeviceSynchronize());
    for (int pass = 0; pass < 2; ++pass) {
      for (int i = 1; i <= count; ++i) REQUIRE(values[i] == i + 10);
      REQUIRE(values[0] == 0 && values[count + 1] == count + 1);
      if (!pass) OK(cudaHostUnregister(&values[1]));
    }
  }
}

SCENARIO(works_more_managed_allocations_than_descriptors) {
  int* last;
  for (int i = 0; i < 1500; ++i) OK(cudaMallocManaged(&last, 4));
  *last = 1;
  add_to(last, 1, 1);
  OK(cudaDeviceSynchronize());
  REQUIRE(*last == 2);
}

SCENARIO(works_threads) {
  std::vector<std::thread> threads;
  cudaSetDevice(5);
  for (int i = 0; i < 6; ++i) threads.emplace_back(round_trip, i);
  for (auto& thread : threads) thread.join();
  REQUIRE(cudaGetLastError() == cudaErrorInvalidDevice);
}

SCENARIO(works_fork) {
  for (int i = 0; i < 2; ++i)
    if (!fork()) round_trip(i), exit(0);
  round_trip(9);
  for (int status; wait(&status) > 0;) REQUIRE(status == 0);
}

SCENARIO(works_reset) {
  int value = 9;
  OK(cudaMemcpyToSymbol(product, &value, 4));
  round_trip(1);
  OK(cudaDeviceReset());
  round_trip(2);
  OK(cudaMemcpyFromSymbol(&value, product, 4));
  REQUIRE(value == 3);
}

SCENARIO(works_host_function_that_needs_the_callers_lock) {
  static std::mutex mutex;
  static std::condition_variable called;
  static int *value, seen;
  OK(cudaMallocManaged(&value, 4));
  *value = 1;
  std::unique_lock<std::mutex> lock(mutex);
  add_to(value, 1, 1);
  OK(cudaLaunchHostFunc(0, [](void*) {
    std::lock_guard<std::mutex> inner(mutex);
    seen = *value;
    called.notify_one();
  }, nullptr));
  called.wait(lock, [] { return seen; });
  lock.unlock();
  OK(cudaStreamAddCallback(0, [](cudaStream_t, cudaError_t status, void* data) {
    usleep(20000);
    *(int*)data *= std::string(cudaGetErrorName(status)) == "cudaSuccess" ? 10 : 0;
  }, value, 0));
  add_to(value, 1, 1);
  OK(cudaDeviceSynchronize());
  REQUIRE(seen == 2 && *value == 21);
}

SCENARIO(works_graph) {
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  int *scratch, value = 1;
  OK(cudaStreamCreate(&stream));
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  OK(cudaMallocAsync(&scratch, 4, stream));
  OK(cudaMemcpyAsync(scratch, &value, 4, cudaMemcpyHostToDevice, stream));
  add_to(scratch, 1, 1, stream);
  OK(cudaMemcpyAsync(&value, scratch, 4, cudaMemcpyDeviceToHost, stream));
  OK(cudaLaunchHostFunc(stream, [](void* data) { *(int*)data *= 2; }, &value));
  OK(cudaFreeAsync(scratch, stream));
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphInstantiate(&executable, graph));
  OK(cudaGraphDestroy(graph));
  REQUIRE(value == 1);
  for (int i = 0; i < 2; ++i) OK(cudaGraphLaunch(executable, stream));
  OK(cudaStreamSynchronize(stream));
  REQUIRE(value == 10);
}

SCENARIO(works_graph_of_nodes) {
  cudaGraph_t graph, outer;
  cudaGraphNode_t fill, copy, host, child, listed[4];
  cudaGraphExec_t executable, nested;
  int *data, values[2];
  size_t count = 4;
  OK(cudaMalloc(&data, 8));
  cudaMemsetParams filling = {data, 0, 0x0102, 2, 4, 1};
  cudaHostNodeParams adding = {[](void* pair) { ++*(int*)pair; }, values};
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphAddMemcpyNode1D(&copy, graph, nullptr, 0, values, data, 8, cudaMemcpyDeviceToHost));
  OK(cudaGraphAddHostNode(&host, graph, &copy, 1, &adding));
  OK(cudaGraphAddMemsetNode(&fill, graph, nullptr, 0, &filling));
  OK(cudaGraphAddDependencies(graph, &fill, &copy, nullptr, 1));
  OK(cudaGraphGetNodes(graph, listed, &count));
  REQUIRE(count == 3 && listed[1] == host && !listed[3]);
  OK(cudaGraphInstantiate(&executable, graph));
  filling.value = 5;
  OK(cudaGraphExecMemsetNodeSetParams(executable, fill, &filling));
  OK(cudaGraphLaunch(executable, 0));
  OK(cudaDeviceSynchronize());
  REQUIRE(values[0] == 0x50006 && values[1] == 0x50005);

  OK(cudaGraphCreate(&outer, 0));
  OK(cudaGraphAddChildGraphNode(&child, outer, nullptr, 0, graph));
  REQUIRE(cudaGraphAddEmptyNode(&child, outer, &fill, 1) == cudaErrorInvalidValue);
  OK(cudaGraphAddDependencies(graph, &host, &fill, nullptr, 1));
  REQUIRE(cudaGraphInstantiate(&nested, graph) == cudaErrorInvalidValue);
  OK(cudaGraphInstantiate(&nested, outer));
  OK(cudaGraphLaunch(nested, 0));
  REQUIRE(cudaGetLastError() == cudaErrorInvalidValue);
  add_to(data, 1, 1, 0);
  OK(cudaDeviceSynchronize());
  REQUIRE(values[0] == 0x01020103);
}

SCENARIO(works_timing) {
  cudaEvent_t start, end;
  float elapsed = 0;
  OK(cudaEventCreate(&start));
  OK(cudaEventCreate(&end));
  OK(cudaEventRecord(start));
  round_trip(1);
  OK(cudaEventRecord(end));
  OK(cudaEventSynchronize(end));
  OK(cudaEventElapsedTime(&elapsed, start, end));
  REQUIRE(elapsed > 0);
}

SCENARIO(properties) {
  cudaDeviceProp about;
  OK(cudaGetDeviceProperties(&about, 0));
  printf("%d.%d %d %zu %d %zu %d %d %zu %d\n", about.major, about.minor, about.multiProcessorCount,
         about.sharedMemPerBlockOptin, about.maxGridSize[2], about.totalConstMem, about.cooperativeLaunch,
         about.maxThreadsPerMultiProcessor, about.reservedSharedMemPerBlock, about.hostNumaId);
}

__global__ void speak(int word) { printf("device %d\n", word); }

SCENARIO(printing) {
  puts("before");
  speak<<<1, 1>>>(1);
  puts("launched");
  OK(cudaDeviceSynchronize());
  puts("after");
  speak<<<1, 1>>>(2);
}

__global__ void fail(bool traps) {
  if (traps) __trap();
  assert(traps);
}

SCENARIO(failing) {
  void* memory;
  fail<<<1, 1>>>(fixed);
  speak<<<1, 1>>>(1);
  printf("%d ", cudaGetLastError());
  printf("%d ", cudaDeviceSynchronize());
  printf("%d ", cudaGetLastError());
  printf("%d ", cudaGetLastError());
  printf("%d\n", cudaMalloc(&memory, 4));
}

__global__ void poll(volatile int* flag) { while (!*flag) {} }

SCENARIO(hanging) {
  int* flag;
  OK(cudaMalloc(&flag, 4));
  OK(cudaMemset(flag, 0, 4));
  puts("started");
  poll<<<1, 1>>>(flag);
  for (;;) sleep(1);
}

SCENARIO(released_by_host) {
  int* flag;
  OK(cudaMallocHost(&flag, 4));
  *flag = 0;
  poll<<<1, 1>>>(flag);
  *(volatile int*)flag = 1;
  OK(cudaDeviceSynchronize());
}

SCENARIO(unsupported) {
  cudaIpcMemHandle_t handle;
  round_trip(1);
  puts("started");
  cudaIpcGetMemHandle(&handle, nullptr);
  puts("went on");
}

SCENARIO(too_many_threads) { add<<<1, 2048>>>(nullptr, 0, 0); }
SCENARIO(exiting) { round_trip(1), exit(5); }

SCENARIO(bad_host_pointer) {
  int* device;
  OK(cudaMalloc(&device, 4));
  cudaMemcpy(device, (void*)64, 4, cudaMemcpyHostToDevice);
}

SCENARIO(lingering) {
  pid_t child = fork();
  round_trip(1);
  printf("%d\n", getpid());
  fflush(stdout);
  signal(SIGINT, SIG_IGN);
  for (;;) sleep(child ? 1 : 2);
}
