// What the benchmark programs share. Each is run as `PROGRAM NAME SIZE`, and checks its own result.
#pragma once
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

constexpr int THREADS = 256;

template <class T> struct DeviceArray {
  T* data;
  size_t count;

  explicit DeviceArray(size_t count) : count(count) {
    cudaMalloc(&data, count * sizeof(T));
    cudaMemset(data, 0, count * sizeof(T));
  }
  explicit DeviceArray(const std::vector<T>& host) : count(host.size()) {
    cudaMalloc(&data, count * sizeof(T));
    cudaMemcpy(data, host.data(), count * sizeof(T), cudaMemcpyHostToDevice);
  }
  std::vector<T> read() const {
    std::vector<T> host(count);
    cudaMemcpy(host.data(), data, count * sizeof(T), cudaMemcpyDeviceToHost);
    return host;
  }
};

// Scrambled values of `bits` bits.
template <class T> std::vector<T> scrambled(size_t count, int bits) {
  std::vector<T> values(count);
  for (size_t i = 0; i < count; ++i) values[i] = T(unsigned(i) * 2654435761u >> (32 - bits));
  return values;
}

inline int run_named(const std::map<std::string, bool (*)(int)>& workloads, int argc, char** argv) {
  if (argc != 3 || !workloads.count(argv[1])) {
    std::fprintf(stderr, "usage: %s NAME SIZE\n", argv[0]);
    return 2;
  }
  bool right = workloads.at(argv[1])(std::atoi(argv[2]));
  std::puts(right ? "right" : "WRONG");
  return right ? 0 : 1;
}
