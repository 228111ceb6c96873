// Each `races_` scenario has a race between operations unless it is `fixed`. No `ordered_` one has any.
#include <atomic>
#include <future>
#include <mutex>
#include <thread>
#include <vector>
#include "scenarios.h"

constexpr int N = 64, BYTES = 4 * N;

__global__ void produce(int* out) { out[threadIdx.x] = threadIdx.x; }  // produce
__global__ void consume(const int* in, int* out) { out[threadIdx.x] = in[threadIdx.x]; }  // consume
__global__ void interleave(char* out) { out[2 * threadIdx.x] = 1; }
__global__ void tally(int* total) { atomicAdd(total, 1); }
__global__ void dependent(const int* in, int* out, bool early) {
  if (early) cudaGridDependencySynchronize();
  int value = *(volatile const int*)(in + threadIdx.x);  // dependent
  cudaGridDependencySynchronize();
  out[threadIdx.x] = value;
}
__global__ void bridge(bool waits_first) {
  if (!waits_first) cudaTriggerProgrammaticLaunchCompletion();
  cudaGridDependencySynchronize();
  cudaTriggerProgrammaticLaunchCompletion();
}
__global__ void idle() {}
__global__ void store(int* out, int value) { *out = value; }
__global__ void scale(const int* in, int* out) { out[threadIdx.x] = 3 * in[threadIdx.x]; }  // scale
__global__ void publish(int* data, int* flag) {
  *data = 1;
  __threadfence();
  atomicExch(flag, 1);
}
__global__ void subscribe(int* data, int* flag) {
  if (atomicAdd(flag, 0)) __threadfence(), *data += 1;
}

int* buffer() {
  int* memory;
  OK(cudaMalloc(&memory, BYTES));
  OK(cudaMemset(memory, 0, BYTES));
  OK(cudaDeviceSynchronize());
  return memory;
}

cudaStream_t stream(int flags = cudaStreamNonBlocking) {
  cudaStream_t made;
  OK(cudaStreamCreateWithFlags(&made, flags));
  return made;
}

cudaEvent_t recorded(cudaStream_t on) {
  cudaEvent_t event;
  OK(cudaEventCreate(&event));
  OK(cudaEventRecord(event, on));
  return event;
}

// Produces on one stream and consumes on another.
template <class Between>
void hand_over(cudaStream_t first, cudaStream_t second, Between between) {
  int *data = buffer(), *out = buffer();
  produce<<<1, N, 0, first>>>(data);
  between(first, second);
  consume<<<1, N, 0, second>>>(data, out);
  OK(cudaDeviceSynchronize());
}
#define FIXED_BY(...) [](cudaStream_t first, cudaStream_t second) { if (fixed) { __VA_ARGS__; } }

SCENARIO(races_without_event) {
  hand_over(stream(), stream(), FIXED_BY(OK(cudaStreamWaitEvent(second, recorded(first)))));
}
SCENARIO(races_without_stream_wait) { hand_over(stream(), 0, FIXED_BY(OK(cudaStreamSynchronize(first)))); }
SCENARIO(races_after_one_event_query) {
  hand_over(0, stream(), [](cudaStream_t first, cudaStream_t) {
    for (cudaEvent_t event = recorded(first); cudaEventQuery(event) && fixed;) {}
    OK(cudaGetLastError());
  });
}
SCENARIO(races_after_one_stream_query) {
  hand_over(stream(), stream(), [](cudaStream_t first, cudaStream_t second) {
    OK(cudaStreamQuery(second));
    while (cudaStreamQuery(first) == cudaErrorNotReady && fixed) idle<<<1, 1, 0, first>>>();
  });
}
SCENARIO(races_without_legacy_work) { hand_over(stream(0), stream(0), FIXED_BY(recorded(0))); }
SCENARIO(races_with_default_stream) {
  hand_over(stream(fixed ? 0 : cudaStreamNonBlocking), 0, FIXED_BY());
}
SCENARIO(races_without_free) {
  static int* spare = buffer();
  hand_over(stream(), stream(), FIXED_BY(OK(cudaFree(spare))));
}
SCENARIO(races_without_blocking_copy) {
  static int *spare = buffer(), host;
  hand_over(0, stream(), [](cudaStream_t, cudaStream_t) {
    OK(cudaMemcpy(fixed ? &host : spare + 1, spare, 4, cudaMemcpyDefault));
  });
}
SCENARIO(races_without_other_threads_wait) {
  hand_over(stream(), stream(), FIXED_BY(std::thread(cudaStreamSynchronize, first).join()));
}

SCENARIO(races_after_event_recorded_early) {
  int *data = buffer(), *out = buffer();
  cudaStream_t first = stream(), second = stream();
  produce<<<1, N, 0, first>>>(data);
  cudaEvent_t event = recorded(first);
  produce<<<1, N, 0, first>>>(data);
  if (fixed) OK(cudaEventRecord(event, first));
  OK(cudaStreamWaitEvent(second, event));
  consume<<<1, N, 0, second>>>(data, out);
}

SCENARIO(races_with_stream_made_later) {
  int *data = buffer(), *out = buffer();
  produce<<<1, N>>>(data);
  consume<<<1, N, 0, stream(fixed ? 0 : cudaStreamNonBlocking)>>>(data, out);
}

SCENARIO(races_between_threads_default_streams) {
  int *data = buffer(), *out = buffer();
  std::thread([=] {
    produce<<<1, N, 0, cudaStreamPerThread>>>(data);
    if (fixed) OK(cudaStreamSynchronize(cudaStreamPerThread));
  }).join();
  consume<<<1, N, 0, cudaStreamPerThread>>>(data, out);
}

// One thread produces and waits. Another consumes after `delay`, or, if fixed, after `signal` too.
template <class Delay, class Signal, class Await>
void between_threads(Delay delay, Signal signal, Await await) {
  int *data = buffer(), *out = buffer();
  std::thread producer([&] {
    produce<<<1, N, 0, cudaStreamPerThread>>>(data);
    OK(cudaStreamSynchronize(cudaStreamPerThread));
    signal();
  });
  std::thread consumer([&] {
    delay();
    if (fixed) await();
    consume<<<1, N, 0, cudaStreamPerThread>>>(data, out);
    OK(cudaDeviceSynchronize());
  });
  producer.join(), consumer.join();
}

SCENARIO(races_with_a_thread_that_sleeps_first) {
  std::promise<void> done;
  between_threads([] { std::this_thread::sleep_for(std::chrono::milliseconds(100)); },
                  [&] { done.set_value(); }, [&] { done.get_future().wait(); });
}

SCENARIO(races_with_a_thread_that_computes_first) {
  std::atomic<bool> done{false};
  between_threads([] { for (std::atomic<int> i{0}; i < 1000000; ++i) {} },
                  [&] { done = true; }, [&] { while (!done) {} });
}

SCENARIO(races_with_a_thread_that_makes_other_calls_first) {
  std::atomic<bool> done{false};
  between_threads([] { for (int i = 0; i < 50; ++i) stream(); },
                  [&] { done = true; }, [&] { while (!done) cudaGetLastError(); });
}

SCENARIO(ordered_by_a_host_mutex) {
  int* data = buffer();
  std::mutex mutex;
  std::vector<std::thread> threads;
  for (int i = 0; i < 4; ++i)
    threads.emplace_back([&] {
      for (int round = 0; round < 5; ++round) {
        std::lock_guard<std::mutex> lock(mutex);
        produce<<<1, N, 0, cudaStreamPerThread>>>(data);
        OK(cudaStreamSynchronize(cudaStreamPerThread));
      }
    });
  for (auto& thread : threads) thread.join();
}

SCENARIO(ordered_host_function_that_needs_a_waiting_thread) {
  static std::mutex mutex;
  int* data = buffer();
  mutex.lock();
  std::thread other([] {
    cudaStream_t side = stream();
    OK(cudaLaunchHostFunc(side, [](void*) { mutex.lock(), mutex.unlock(); }, nullptr));
    idle<<<1, 1, 0, side>>>();
  });
  OK(cudaStreamSynchronize(cudaStreamPerThread));
  mutex.unlock();
  other.join();
  produce<<<1, N>>>(data);
}

SCENARIO(races_between_graph_branches) {
  int *data = buffer(), *out = buffer();
  cudaStream_t trunk = stream(), branch = stream();
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  OK(cudaStreamBeginCapture(trunk, cudaStreamCaptureModeGlobal));
  OK(cudaStreamWaitEvent(branch, recorded(trunk)));
  produce<<<1, N, 0, trunk>>>(data);
  if (fixed) OK(cudaStreamWaitEvent(branch, recorded(trunk)));
  consume<<<1, N, 0, branch>>>(data, out);
  OK(cudaStreamWaitEvent(trunk, recorded(branch)));
  OK(cudaStreamEndCapture(trunk, &graph));
  OK(cudaGraphInstantiate(&executable, graph));
  OK(cudaGraphLaunch(executable, trunk));
  OK(cudaGraphLaunch(executable, branch));
  produce<<<1, N, 0, branch>>>(out);
}

SCENARIO(races_between_added_nodes) {
  int *data = buffer(), *out = buffer();
  void* arguments[] = {&data, &out};
  cudaKernelNodeParams producer = {(void*)produce, 1, N, 0, arguments}, consumer = {(void*)consume, 1, N, 0, arguments};
  cudaGraph_t graph;
  cudaGraphNode_t root, first, second;
  cudaGraphExec_t executable;
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphAddEmptyNode(&root, graph, nullptr, 0));
  OK(cudaGraphAddKernelNode(&first, graph, &root, 1, &producer));
  OK(cudaGraphAddKernelNode(&second, graph, &root, 1, &consumer));
  if (fixed) OK(cudaGraphAddDependencies(graph, &second, &first, nullptr, 1));
  OK(cudaGraphInstantiate(&executable, graph));
  OK(cudaGraphLaunch(executable, 0));
}

SCENARIO(late_memset) {
  int *data = buffer(), *out = buffer();
  cudaStream_t side = stream();
  OK(cudaMemset(data + 3, 1, 4));  // memset
  if (fixed) OK(cudaStreamSynchronize(0));
  consume<<<1, N, 0, side>>>(data, out);
}

SCENARIO(early_use) {
  cudaStream_t first = stream(), second = stream();
  int* data;
  OK(cudaMallocAsync(&data, BYTES, first));  // allocate
  if (fixed) OK(cudaStreamWaitEvent(second, recorded(first)));
  produce<<<1, N, 0, second>>>(data);
}

SCENARIO(early_free) {
  cudaStream_t first = stream(), second = stream();
  int* data;
  OK(cudaMallocAsync(&data, BYTES, first));
  OK(cudaStreamSynchronize(first));
  produce<<<1, N, 0, first>>>(data);
  if (fixed) OK(cudaStreamWaitEvent(second, recorded(first)));
  OK(cudaFreeAsync(data, second));  // free
}

SCENARIO(early_download) {
  int *data = buffer(), *pinned;
  cudaStream_t first = stream(), second = stream();
  OK(cudaMallocHost(&pinned, BYTES));
  OK(cudaMemcpyAsync(data, pinned, BYTES, cudaMemcpyDefault, first));  // upload
  OK(cudaMemcpyAsync(pinned, data, 4, cudaMemcpyDefault, fixed ? first : second));  // download
}

template <class... Arguments>
void launch_early(void (*kernel)(Arguments...), std::common_type_t<Arguments>... arguments) {
  cudaLaunchAttribute overlap = {cudaLaunchAttributeProgrammaticStreamSerialization};
  overlap.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t configuration = {1, N, 0, 0, &overlap, 1};
  OK(cudaLaunchKernelEx(&configuration, kernel, arguments...));
}

template <class Between>
void read_early(bool waits, Between between) {
  int *data = buffer(), *out = buffer();
  produce<<<1, N>>>(data);
  between();
  launch_early(dependent, data, out, waits);
}

SCENARIO(early_read) { read_early(fixed, [] {}); }
SCENARIO(early_read_past_a_trigger) { read_early(false, [] { launch_early(bridge, fixed); }); }
SCENARIO(early_read_past_three_kernels) {
  read_early(false, [] { launch_early(idle), launch_early(bridge, fixed), launch_early(bridge, false); });
}
SCENARIO(early_read_without_host_wait) {
  read_early(false, [] {
    cudaEvent_t event = recorded(0);
    launch_early(bridge, false);
    if (fixed) OK(cudaEventSynchronize(event));
  });
}

SCENARIO(ordered_host_overwrites_undefined_copies) {
  int *blank, *out = buffer();
  OK(cudaMalloc(&blank, BYTES));
  for (int size : {BYTES, 1 << 23}) {
    int* data;
    OK(cudaMallocManaged(&data, size));
    data[0] = 0;
    OK(cudaMemcpy(data, blank, BYTES, cudaMemcpyDefault));
    for (int i = 0; i < N; ++i) data[i] = i;
    scale<<<1, N>>>(data, out);
    consume<<<1, N>>>(blank, data);
    OK(cudaDeviceSynchronize());
    for (int i = 0; i < N; ++i) data[i] = i;
    scale<<<1, N>>>(data, out);
  }
}

SCENARIO(two_stores) {
  int* data = buffer();
  store<<<1, 1, 0, stream()>>>(data + 5, 1);
  store<<<1, 1, 0, stream()>>>(data + 5, fixed ? 1 : 257);
}

SCENARIO(managed) {
  int *data, *out = buffer();
  OK(cudaMallocManaged(&data, 1 << 23));
  int *by_host = data + (1 << 10), *by_kernel = data + (1 << 11), *late = data + (1 << 20);
  for (int i = 0; i < N; ++i) by_host[i] = 0;
  produce<<<1, N>>>(by_kernel);
  consume<<<1, N>>>(by_host, out);
  consume<<<1, N>>>(by_kernel, out);
  OK(cudaDeviceSynchronize());
  for (int i = 0; fixed && i < N; ++i) late[i] = 0;
  tally<<<1, 1>>>(by_host);
  scale<<<1, N>>>(late, out);
  OK(cudaFree(data));
}

SCENARIO(ordered_alternate_bytes) {
  char* data = (char*)buffer();
  interleave<<<1, N, 0, stream()>>>(data);
  interleave<<<1, N, 0, stream()>>>(data + 1);
}

SCENARIO(ordered_atomics) {
  int* total = buffer();
  for (int i = 0; i < 3; ++i) tally<<<1, N, 0, stream()>>>(total);
}

SCENARIO(ordered_readers) {
  int *data = buffer(), *first = buffer(), *second = buffer();
  consume<<<1, N, 0, stream()>>>(data, first);
  consume<<<1, N, 0, stream()>>>(data, second);
}

SCENARIO(ordered_ping_pong) {
  int* data[2] = {buffer(), buffer()};
  cudaStream_t streams[2] = {stream(), stream()};
  for (int i = 0; i < 100; ++i) {
    consume<<<1, N, 0, streams[i % 2]>>>(data[i % 2], data[1 - i % 2]);
    OK(cudaStreamWaitEvent(streams[1 - i % 2], recorded(streams[i % 2])));
  }
}

SCENARIO(ordered_by_a_flag_that_the_host_polls) {
  int *data = buffer(), *out = buffer(), *flag;
  OK(cudaMallocHost(&flag, 4));
  *flag = 0;
  publish<<<1, 1, 0, stream()>>>(data, flag);
  while (!*(volatile int*)flag) {}
  consume<<<1, N, 0, stream()>>>(data, out);
}

SCENARIO(signalled) {
  int *data = buffer(), *flag = buffer();
  publish<<<1, 1, 0, stream()>>>(data, flag);
  subscribe<<<1, 1, 0, stream()>>>(data, flag);
}
