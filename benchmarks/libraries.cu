// CUB's scan and Thrust's sort. They have a file of their own because they compile slowly.
#include <thrust/execution_policy.h>
#include <thrust/sort.h>

#include <algorithm>
#include <cub/device/device_scan.cuh>
#include <numeric>

#include "common.cuh"

bool cub_scan(int count) {
  auto values = scrambled<int>(count, 8);
  DeviceArray<int> in(values), out(count);
  size_t bytes = 0;
  cub::DeviceScan::InclusiveSum(nullptr, bytes, in.data, out.data, count);
  DeviceArray<char> scratch(bytes);
  cub::DeviceScan::InclusiveSum(scratch.data, bytes, in.data, out.data, count);
  std::inclusive_scan(values.begin(), values.end(), values.begin());
  return out.read() == values;
}

bool thrust_sort(int count) {
  auto values = scrambled<int>(count, 31);
  DeviceArray<int> keys(values);
  thrust::sort(thrust::device, keys.data, keys.data + count);
  std::sort(values.begin(), values.end());
  return keys.read() == values;
}

int main(int argc, char** argv) {
  return run_named({{"cub-scan", cub_scan}, {"thrust-sort", thrust_sort}}, argc, argv);
}
