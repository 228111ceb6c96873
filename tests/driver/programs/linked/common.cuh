#include <cstdio>

template <int N> __device__ __noinline__ int times(int value) { return N * value; }
static __device__ int own = OWN;
static __device__ __noinline__ int own_value() { return own; }

struct Shape {
  __device__ virtual int sides() const;
};
