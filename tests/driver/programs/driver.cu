// Scenarios for the driver API. Those named works_* check their own results.
#include <cuda.h>

#include <vector>

#include "scenarios.h"

#define DRIVER(...) REQUIRE((__VA_ARGS__) == CUDA_SUCCESS)

const std::string HEAD = ".version 8.0\n.target sm_80\n.address_size 64\n";
const std::string STEP = R"(
.visible .func (.param .b32 out) step(.param .b32 in) {
  .reg .b32 %v;
  ld.param.u32 %v, [in];
  add.u32 %v, %v, 1;
  st.param.u32 [out], %v;
  ret;
})";
const std::string RAISE = R"(
.visible .global .u32 bias = 0;
.visible .entry raise(.param .u32 by, .param .u64 data) {
  .reg .b32 %v<3>;
  .reg .b64 %p<2>;
  .param .b32 in;
  .param .b32 out;
  ld.param.u64 %p0, [data];
  mov.u32 %v0, %tid.x;
  mad.wide.u32 %p1, %v0, 4, %p0;
  ld.global.u32 %v0, [%p1];
  ld.param.u32 %v1, [by];
  ld.global.u32 %v2, [bias];
  add.u32 %v0, %v0, %v1;
  add.u32 %v0, %v0, %v2;
  st.param.u32 [in], %v0;
  call (out), step, (in);
  ld.param.u32 %v0, [out];
  st.global.u32 [%p1], %v0;
  ret;
})";

CUmodule module;
CUfunction raise;
CUdeviceptr data;

void start(const void* image = (HEAD + STEP + RAISE).c_str()) {
  CUcontext context, current;
  int version;
  DRIVER(cuInit(0));
  OK(cudaDriverGetVersion(&version));
  REQUIRE(version >= CUDART_VERSION);
  DRIVER(cuCtxCreate(&context, nullptr, 0, 0));
  DRIVER(cuCtxGetCurrent(&current));
  REQUIRE(current == context);
  DRIVER(cuModuleLoadData(&module, image));
  DRIVER(cuModuleGetFunction(&raise, module, "raise"));
  DRIVER(cuMemAlloc(&data, 128));
  DRIVER(cuMemsetD32(data, 1000, 32));
}

void launch(int by, CUstream stream = nullptr) {
  void* arguments[] = {&by, &data};
  DRIVER(cuLaunchKernel(raise, 1, 1, 1, 32, 1, 1, 0, stream, arguments, nullptr));
}

int last() {
  int value;
  DRIVER(cuMemcpyDtoH(&value, data + 124, 4));
  return value;
}

SCENARIO(works_module) {
  start();
  CUdeviceptr bias;
  int twenty = 20;
  DRIVER(cuModuleGetGlobal(&bias, nullptr, module, "bias"));
  DRIVER(cuMemcpyHtoD(bias, &twenty, 4));
  launch(300);
  REQUIRE(last() == 1321);
  REQUIRE(cuModuleGetFunction(&raise, module, "absent") == CUDA_ERROR_NOT_FOUND);
}

SCENARIO(works_packed_parameters) {
  start();
  struct { int by; CUdeviceptr data; } buffer = {5, data};
  size_t size = sizeof buffer;
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &buffer, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
  DRIVER(cuLaunchKernel(raise, 1, 1, 1, 32, 1, 1, 0, nullptr, nullptr, extra));
  REQUIRE(last() == 1006);
}

SCENARIO(works_linker) {
  char log[8] = "stale";
  CUjit_option options[] = {CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES};
  void *values[] = {log, (void*)sizeof log}, *image;
  CUlinkState linker;
  DRIVER(cuLinkCreate(2, options, values, &linker));
  for (auto text : {HEAD + ".extern .func (.param .b32 out) step(.param .b32 in);" + RAISE, HEAD + STEP})
    DRIVER(cuLinkAddData(linker, CU_JIT_INPUT_PTX, text.data(), text.size() + 1, "", 0, nullptr, nullptr));
  DRIVER(cuLinkComplete(linker, &image, nullptr));
  start(image);
  launch(1);
  REQUIRE(last() == 1002 && !log[0]);
}

SCENARIO(works_occupancy) {
  start();
  launch(0);
  int blocks, threads, most;
  DRIVER(cuOccupancyMaxPotentialBlockSize(&blocks, &threads, raise, [](int size) -> size_t { return 192 * size; }, 0, 0));
  DRIVER(cuFuncGetAttribute(&most, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, raise));
  REQUIRE(threads <= 256 && blocks >= 4 * 132 && most == 1024);
}

__global__ void sample(cudaTextureObject_t texture, float* out) { *out = tex2D<float>(texture, 0.75f, 0.25f); }

SCENARIO(works_texture) {
  start();
  unsigned char texels[2][4] = {{0, 51, 9, 9}, {102, 255, 9, 9}};
  CUarray array;
  CUDA_ARRAY_DESCRIPTOR shape = {2, 2, CU_AD_FORMAT_UNSIGNED_INT8, 1};
  DRIVER(cuArrayCreate(&array, &shape));
  CUDA_MEMCPY2D copy = {};
  copy.srcMemoryType = CU_MEMORYTYPE_HOST, copy.srcHost = texels, copy.srcPitch = 4;
  copy.dstMemoryType = CU_MEMORYTYPE_ARRAY, copy.dstArray = array;
  copy.WidthInBytes = copy.Height = 2;
  DRIVER(cuMemcpy2D(&copy));
  CUDA_RESOURCE_DESC resource = {CU_RESOURCE_TYPE_ARRAY};
  resource.res.array.hArray = array;
  CUDA_TEXTURE_DESC sampling = {};
  sampling.flags = CU_TRSF_NORMALIZED_COORDINATES;
  CUtexObject texture;
  DRIVER(cuTexObjectCreate(&texture, &resource, &sampling, nullptr));
  CUfunction function;
  OK(cudaGetFuncBySymbol(&function, (void*)sample));
  void* arguments[] = {&texture, &data};
  DRIVER(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
  float value;
  DRIVER(cuMemcpyDtoH(&value, data, 4));
  REQUIRE(value == 0.2f);
}

size_t granule;

void map(CUdeviceptr at) {
  CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE}};
  CUmemGenericAllocationHandle memory;
  DRIVER(cuMemCreate(&memory, granule, &properties, 0));
  DRIVER(cuMemMap(at, granule, 0, memory, 0));
  DRIVER(cuMemRelease(memory));
}

CUdeviceptr two_granules() {
  CUdeviceptr base;
  start();
  DRIVER(cuMemGetAllocationGranularity(&granule, nullptr, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  DRIVER(cuMemAddressReserve(&base, 4 * granule, 0, 0, 0));
  map(base);
  DRIVER(cuMemsetD32(base, 7, granule / 4));
  map(base + granule);
  data = base + granule - 64;
  DRIVER(cuMemsetD32(data + 32, 1000, 24));
  return base;
}

SCENARIO(works_virtual_memory) {
  CUdeviceptr base = two_granules();
  launch(1);
  std::vector<int> values(32);
  DRIVER(cuMemcpyDtoH(values.data(), data, 128));
  DRIVER(cuMemUnmap(base, granule));
  REQUIRE(values[0] == 9 && last() == 1002);
}

SCENARIO(unmapped) {
  CUdeviceptr base = two_granules();
  if (!fixed) DRIVER(cuMemUnmap(base + granule, granule));
  launch(1);
}

SCENARIO(two_streams) {
  start();
  CUstream stream;
  DRIVER(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  if (fixed) DRIVER(cuCtxSynchronize());
  launch(1, stream);
}

SCENARIO(machine_code) { start("\x7f" "ELF"); }

__global__ void idle() {}

SCENARIO(no_configuration) {
  idle<<<1, 1>>>();
  void (*volatile plain)() = idle;
  plain();
  REQUIRE(cudaGetLastError() == cudaErrorMissingConfiguration);
}
