// The parts of HIP's runtime that differ from CUDA's in more than name.
#pragma once
#include "detail/platform.h"

#include <stdio.h>
#include <string.h>

#define HIP_SYMBOL(name) name
typedef void* hipDeviceptr_t;
typedef int hipDevice_t;

#define hipDeviceAttributeClockRate ((cudaDeviceAttr)13)
#define hipDeviceAttributeComputeMode ((cudaDeviceAttr)20)

struct hipDeviceArch_t {
  unsigned hasGlobalInt32Atomics = 1, hasGlobalFloatAtomicExch = 1, hasSharedInt32Atomics = 1,
           hasSharedFloatAtomicExch = 1, hasFloatAtomicAdd = 1, hasGlobalInt64Atomics = 1,
           hasSharedInt64Atomics = 1, hasDoubles = 1, hasWarpVote = 1, hasWarpBallot = 1, hasWarpShuffle = 1,
           hasFunnelShift = 1, hasThreadFenceSystem = 1, hasSyncThreadsExt = 1, hasSurfaceFuncs = 1,
           has3dGrid = 1, hasDynamicParallelism = 0;
};

struct hipDeviceProp_t : cudaDeviceProp {
  int warpSize;
  char gcnArchName[256];
  int gcnArch, clockRate, memoryClockRate, clockInstructionRate, computeMode, deviceOverlap;
  int kernelExecTimeoutEnabled, cooperativeMultiDeviceLaunch, isLargeBar, asicRevision;
  size_t maxSharedMemoryPerMultiProcessor;
  hipDeviceArch_t arch;
};

inline hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int device) {
  hipError_t error = cudaDeviceGetAttribute(value, attribute, device);
  if (error == hipSuccess && attribute == hipDeviceAttributeWarpSize) *value = warpSize;
  return error;
}

inline hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int device) {
  if (!properties) return hipErrorInvalidValue;
  *properties = hipDeviceProp_t();
  hipError_t error = cudaGetDeviceProperties(properties, device);
  if (error != hipSuccess) return error;
  properties->warpSize = warpSize;
  snprintf(properties->gcnArchName, sizeof properties->gcnArchName, "%s", WARPSAN_ARCH);
#ifdef __HIP_PLATFORM_AMD__
  snprintf(properties->name, sizeof properties->name, "AMD %s simulated by warpsan", WARPSAN_ARCH);
#endif
  cudaDeviceGetAttribute(&properties->clockRate, hipDeviceAttributeClockRate, device);
  cudaDeviceGetAttribute(&properties->memoryClockRate, hipDeviceAttributeMemoryClockRate, device);
  properties->clockInstructionRate = properties->clockRate;
  properties->deviceOverlap = 1;
  properties->maxSharedMemoryPerMultiProcessor = properties->sharedMemPerMultiprocessor;
  return hipSuccess;
}

inline const char* hipGetErrorName(hipError_t error) {
  static char names[1024][64];
  if (error == hipErrorOutOfMemory) return "hipErrorOutOfMemory";
  const char* name = cudaGetErrorName(error);
  if (strncmp(name, "cuda", 4) || unsigned(error) >= 1024) return name;
  if (!names[error][0]) snprintf(names[error], sizeof names[error], "hip%s", name + 4);
  return names[error];
}

inline hipError_t hipInit(unsigned) { return hipSuccess; }

inline hipError_t hipDeviceGet(hipDevice_t* device, int ordinal) {
  *device = ordinal;
  return ordinal ? hipErrorInvalidDevice : hipSuccess;
}

inline hipError_t hipDeviceGetName(char* name, int size, hipDevice_t device) {
  hipDeviceProp_t properties;
  hipError_t error = hipGetDeviceProperties(&properties, device);
  if (error == hipSuccess) snprintf(name, size, "%s", properties.name);
  return error;
}

template <class T> hipError_t hipHostMalloc(T** pointer, size_t bytes, unsigned flags = 0) {
  return cudaHostAlloc((void**)pointer, bytes, flags);
}

inline hipError_t hipExtMallocWithFlags(void** pointer, size_t bytes, unsigned) {
  return cudaMalloc(pointer, bytes);
}
enum { hipDeviceMallocDefault = 0, hipDeviceMallocFinegrained = 1, hipDeviceMallocUncached = 3 };

inline hipError_t hipMemcpyWithStream(
    void* to, const void* from, size_t bytes, hipMemcpyKind kind, hipStream_t stream) {
  hipError_t error = cudaMemcpyAsync(to, from, bytes, kind, stream);
  return error == hipSuccess ? cudaStreamSynchronize(stream) : error;
}

#define WARPSAN_COPY(name, kind) \
  inline hipError_t name(void* to, const void* from, size_t bytes) { return cudaMemcpy(to, from, bytes, kind); } \
  inline hipError_t name##Async(void* to, const void* from, size_t bytes, hipStream_t stream) { \
    return cudaMemcpyAsync(to, from, bytes, kind, stream); \
  }
WARPSAN_COPY(hipMemcpyHtoD, hipMemcpyHostToDevice)
WARPSAN_COPY(hipMemcpyDtoH, hipMemcpyDeviceToHost)
WARPSAN_COPY(hipMemcpyDtoD, hipMemcpyDeviceToDevice)
#undef WARPSAN_COPY

inline hipError_t hipMemsetD8(hipDeviceptr_t to, unsigned char value, size_t count) {
  return cudaMemset(to, value, count);
}

// Each byte of the word is a column of a two-dimensional fill.
inline hipError_t hipMemsetD32Async(hipDeviceptr_t to, int value, size_t count, hipStream_t stream = 0) {
  if (unsigned(value) == (value & 255) * 0x01010101u) return cudaMemsetAsync(to, value, 4 * count, stream);
  hipError_t error = hipSuccess;
  for (int byte = 0; byte < 4 && error == hipSuccess; byte++)
    error = cudaMemset2DAsync((char*)to + byte, 4, value >> 8 * byte & 255, 1, count, stream);
  return error;
}

inline hipError_t hipMemsetD32(hipDeviceptr_t to, int value, size_t count) {
  return hipMemsetD32Async(to, value, count);
}

namespace warpsan_hip {
#if CUDART_VERSION >= 13000
inline cudaMemLocation location(int device) {
  cudaMemLocation place = {};
  place.type = device == hipCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice;
  place.id = device == hipCpuDeviceId ? 0 : device;
  return place;
}
#else
inline int location(int device) { return device; }
#endif
}  // namespace warpsan_hip

inline hipError_t hipMemAdvise(const void* pointer, size_t bytes, hipMemoryAdvise advice, int device) {
  return cudaMemAdvise(pointer, bytes, advice, warpsan_hip::location(device));
}

inline hipError_t hipMemPrefetchAsync(const void* pointer, size_t bytes, int device, hipStream_t stream = 0) {
#if CUDART_VERSION >= 13000
  return cudaMemPrefetchAsync(pointer, bytes, warpsan_hip::location(device), 0, stream);
#else
  return cudaMemPrefetchAsync(pointer, bytes, device, stream);
#endif
}

inline hipError_t hipGraphInstantiate(hipGraphExec_t* ready, hipGraph_t graph, hipGraphNode_t*, char*, size_t) {
  return cudaGraphInstantiate(ready, graph, 0);
}
