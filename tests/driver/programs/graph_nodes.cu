// Scenarios for graph nodes that allocate, choose and repeat. Those named works_* check their own results.
#include "scenarios.h"

__managed__ int total;
__global__ void add(int amount) { total += amount; }
__global__ void add_from(int* amount) { total += *amount; }
__global__ void set(cudaGraphConditionalHandle handle, int value) { cudaGraphSetConditional(handle, value); }
__global__ void count_down(cudaGraphConditionalHandle handle) { cudaGraphSetConditional(handle, ++total % 5); }

cudaStream_t stream, inner;
cudaGraph_t graph;

void begin() {
  OK(cudaStreamCreate(&stream));
  OK(cudaStreamCreate(&inner));
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
  cudaStreamCaptureStatus status;
  OK(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph));
}

cudaGraphExec_t end() {
  cudaGraph_t ended;
  cudaGraphExec_t executable;
  OK(cudaStreamEndCapture(stream, &ended));
  REQUIRE(ended == graph);
  OK(cudaGraphInstantiate(&executable, graph));
  return executable;
}

int launched(cudaGraphExec_t executable) {
  OK(cudaGraphLaunch(executable, stream));
  OK(cudaStreamSynchronize(stream));
  return total;
}

void append(cudaGraphNodeParams& parameters) {
  cudaStreamCaptureStatus status;
  const cudaGraphNode_t* after;
  size_t count;
  cudaGraphNode_t node;
  OK(cudaStreamGetCaptureInfo(stream, &status, nullptr, nullptr, &after, nullptr, &count));
  OK(cudaGraphAddNode(&node, graph, after, nullptr, count, &parameters));
  OK(cudaStreamUpdateCaptureDependencies(stream, &node, nullptr, 1, cudaStreamSetCaptureDependencies));
}

template <class Fill>
void branch(cudaGraphConditionalHandle handle, cudaGraphConditionalNodeType type, int bodies, Fill fill) {
  cudaGraphNodeParams parameters = {cudaGraphNodeTypeConditional};
  parameters.conditional.handle = handle, parameters.conditional.type = type, parameters.conditional.size = bodies;
  append(parameters);
  for (int body = 0; body < bodies; body++) {
    cudaGraph_t filled = parameters.conditional.phGraph_out[body];
    OK(cudaStreamBeginCaptureToGraph(inner, filled, nullptr, nullptr, 0, cudaStreamCaptureModeRelaxed));
    fill(body);
    OK(cudaStreamEndCapture(inner, nullptr));
  }
}

int chosen(cudaGraphConditionalNodeType type, int bodies, int value) {
  begin();
  total = 0;
  cudaGraphConditionalHandle handle;
  OK(cudaGraphConditionalHandleCreate(&handle, graph));
  set<<<1, 1, 0, stream>>>(handle, value);
  branch(handle, type, bodies, [](int body) { add<<<1, 1, 0, inner>>>(body + 1); });
  add<<<1, 1, 0, stream>>>(10);
  return launched(end());
}

SCENARIO(works_choices) {
  REQUIRE(chosen(cudaGraphCondTypeIf, 1, 0) == 10 && chosen(cudaGraphCondTypeIf, 1, 7) == 11);
  REQUIRE(chosen(cudaGraphCondTypeIf, 2, 0) == 12);
  REQUIRE(chosen(cudaGraphCondTypeSwitch, 3, 2) == 13 && chosen(cudaGraphCondTypeSwitch, 3, 3) == 10);
}

SCENARIO(works_loop) {
  begin();
  cudaGraphConditionalHandle handle;
  OK(cudaGraphConditionalHandleCreate(&handle, graph, 1, cudaGraphCondAssignDefault));
  branch(handle, cudaGraphCondTypeWhile, 1, [=](int) { count_down<<<1, 1, 0, inner>>>(handle); });
  cudaGraphExec_t executable = end();
  REQUIRE(launched(executable) == 5 && launched(executable) == 10);
}

int* allocation() {
  cudaGraphNodeParams parameters = {cudaGraphNodeTypeMemAlloc};
  parameters.alloc.poolProps.allocType = cudaMemAllocationTypePinned;
  parameters.alloc.poolProps.location.type = cudaMemLocationTypeDevice;
  parameters.alloc.bytesize = 4;
  append(parameters);
  return (int*)parameters.alloc.dptr;
}

SCENARIO(works_memory_freed_outside) {
  begin();
  int* memory = allocation();
  OK(cudaMemsetAsync(memory, 1, 4, stream));
  add_from<<<1, 1, 0, stream>>>(memory);
  cudaGraphExec_t executable = end();
  for (int round = 1; round < 3; round++) {
    REQUIRE(launched(executable) == round * 0x01010101);
    OK(cudaFree(memory));
  }
}

SCENARIO(used_after_its_free_node) {
  begin();
  int* memory = allocation();
  OK(cudaMemsetAsync(memory, 0, 4, stream));
  add_from<<<1, 1, 0, stream>>>(memory);
  OK(cudaFreeAsync(memory, stream));
  if (!fixed) add_from<<<1, 1, 0, stream>>>(memory);
  cudaGraphExec_t executable = end();
  launched(executable);
  launched(executable);
}

SCENARIO(dependency_dropped) {
  begin();
  add<<<1, 1, 0, stream>>>(1);
  auto how = fixed ? cudaStreamAddCaptureDependencies : cudaStreamSetCaptureDependencies;
  OK(cudaStreamUpdateCaptureDependencies(stream, nullptr, nullptr, 0, how));
  add<<<1, 1, 0, stream>>>(2);
  launched(end());
}
