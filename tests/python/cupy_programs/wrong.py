"""One hazard a kernel. A comment names the lines of each."""

import contextlib

import cupy as cp

SIZE = 64
SOURCE = f"""
extern "C" __global__ void reverse(int *values) {{
  __shared__ int slots[{SIZE}];
  slots[threadIdx.x] = values[threadIdx.x];  // reverse
  values[threadIdx.x] = slots[{SIZE} - 1 - threadIdx.x];  // reverse
}}
extern "C" __global__ void overrun(int *values) {{
  values[threadIdx.x + 1] = 0;  // overrun
}}
"""
module = cp.RawModule(code=SOURCE)
for name in ("reverse", "overrun"):
    module.get_function(name)((1,), (SIZE,), (cp.zeros(SIZE, cp.int32),))

gather = cp.ElementwiseKernel("int32 x", "raw int32 total", "total[0] += x + i", "gather")  # gather
gather(cp.zeros(SIZE, cp.int32), cp.zeros(1, cp.int32))
count = cp.ElementwiseKernel("int32 k", "raw int32 h", "h[k] += i", "count")  # count
count(cp.zeros(SIZE, cp.int32), cp.zeros(1, cp.int32))

filled = cp.ones(SIZE)
with cp.cuda.Stream(non_blocking=True):
    cp.negative(filled)

square = cp.zeros((2, 2))
for closed in (cp.matmul, lambda x, _: cp.sort(x.ravel())):
    with contextlib.suppress(RuntimeError):
        closed(square, square)
