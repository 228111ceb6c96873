// Clusters, tensor maps and the driver's functions.
#include <cuda.h>

#include <cstring>

#include "scenarios.h"

__global__ void any_shape() {}
__global__ void __cluster_dims__(2, 2, 1) fixed_shape() {}

cudaLaunchConfig_t clustered(dim3 grid, dim3 cluster) {
  static cudaLaunchAttribute attribute = {cudaLaunchAttributeClusterDimension};
  attribute.val.clusterDim = {cluster.x, cluster.y, cluster.z};
  return {grid, 1024, 0, 0, &attribute, 1};
}

cudaError_t launch(void (*kernel)(), dim3 grid, dim3 cluster) {
  auto configuration = clustered(grid, cluster);
  return cudaLaunchKernelEx(&configuration, kernel);
}

SCENARIO(clusters) {
  OK(launch(any_shape, {4, 3}, {2, 3}));
  fixed_shape<<<dim3(2, 4), 32>>>();
  OK(cudaFuncSetAttribute(any_shape, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
  OK(launch(any_shape, 16, 16));
  OK(cudaFuncSetAttribute(any_shape, cudaFuncAttributeRequiredClusterWidth, 3));
  OK(cudaFuncSetAttribute(any_shape, cudaFuncAttributeRequiredClusterHeight, 1));
  OK(cudaFuncSetAttribute(any_shape, cudaFuncAttributeRequiredClusterDepth, 1));
  any_shape<<<6, 32>>>();
  OK(cudaGetLastError());
}

SCENARIO(bad_clusters) {
  REQUIRE(launch(any_shape, 5, 2) == cudaErrorInvalidClusterSize);
  REQUIRE(launch(any_shape, 16, 16) == cudaErrorInvalidClusterSize);
  REQUIRE(launch(any_shape, 2, {2, 0}) == cudaErrorInvalidClusterSize);
  REQUIRE(launch(fixed_shape, {4, 4}, 4) == cudaErrorInvalidClusterSize);
}

SCENARIO(cluster_queries) {
  int clusters, size;
  cudaFuncAttributes attributes;
  auto configuration = clustered(8, 4);
  OK(cudaOccupancyMaxActiveClusters(&clusters, any_shape, &configuration));
  OK(cudaOccupancyMaxPotentialClusterSize(&size, any_shape, &configuration));
  OK(cudaFuncGetAttributes(&attributes, fixed_shape));
  printf("%d %d %d %d\n", clusters, size, attributes.clusterDimMustBeSet, attributes.requiredClusterHeight);
}

struct Tensor {
  decltype(&cuTensorMapEncodeTiled) encode = cuTensorMapEncodeTiled;
  CUtensorMap map;
  CUtensorMapDataType type = CU_TENSOR_MAP_DATA_TYPE_BFLOAT16;
  cuuint32_t rank = 2, box[2] = {32, 7}, steps[2] = {1, 3};
  cuuint64_t address = 0x1230, sizes[2] = {100, 9}, stride = 208;
  CUtensorMapSwizzle swizzle = CU_TENSOR_MAP_SWIZZLE_64B;

  CUresult operator()() {
    return encode(&map, type, rank, (void*)address, sizes, &stride, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
                  CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA);
  }
};

SCENARIO(tensor_map) {
  Tensor linked, found;
  OK(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void**)&found.encode, 12000, 0));
  REQUIRE(!linked() && !found() && !memcmp(&linked.map, &found.map, 128));
  REQUIRE(!cuTensorMapReplaceAddress(&found.map, (void*)0x4560));
  for (int i = 0; i < 128; i++) printf("%02x", ((unsigned char*)&found.map)[i]);
}

#define REFUSED(change)                            \
  {                                                \
    Tensor tensor;                                 \
    tensor.change;                                 \
    REQUIRE(tensor() == CUDA_ERROR_INVALID_VALUE); \
  }

SCENARIO(bad_tensor_maps) {
  REFUSED(rank = 0) REFUSED(address = 8) REFUSED(sizes[1] = 0) REFUSED(stride = 200) REFUSED(box[1] = 257)
  REFUSED(box[0] = 4) REFUSED(box[0] = 64) REFUSED(steps[1] = 9) REFUSED(type = CU_TENSOR_MAP_DATA_TYPE_UINT16)
  REFUSED(swizzle = CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B)
  OK(cudaGetLastError());
}

SCENARIO(driver_queries) {
  CUdevice device;
  int major;
  const char *name, *text;
  REQUIRE(!cuInit(0) && !cuDeviceGet(&device, 0));
  REQUIRE(!cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
  REQUIRE(!cuGetErrorName(cuDeviceGet(&device, 1), &name) && !cuGetErrorString(CUDA_ERROR_INVALID_VALUE, &text));
  printf("%d, %s, %s\n", major, name, text);
}

SCENARIO(other_entry_point) {
  void* function;
  cudaGetDriverEntryPointByVersion("cuIpcGetMemHandle", &function, 12000, 0);
}

SCENARIO(im2col) { cuTensorMapEncodeIm2col(0, {}, 0, 0, 0, 0, 0, 0, 0, 0, 0, {}, {}, {}, {}); }
