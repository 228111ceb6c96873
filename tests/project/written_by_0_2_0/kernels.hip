#include <hip/hip_runtime.h>
__global__ void mark(int* out) { *out = threadIdx.x; }
