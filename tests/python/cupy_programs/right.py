"""CuPy's own kernels and the user's, used correctly. Each result is compared with NumPy's."""

import cupy as cp
import numpy as np

host = np.random.default_rng(0).random((37, 53)).astype(np.float32)
x = cp.asarray(host)


def same(result, expected):
    np.testing.assert_allclose(result.get(), expected, rtol=1e-4)


same(x.sum(axis=0), host.sum(axis=0))
same(x[x > 0.5], host[host > 0.5])
same(cp.ElementwiseKernel("T x", "T y", "y = x * x", "square")(x), host * host)
norm = cp.ReductionKernel("T x", "T y", "x * x", "a + b", "y = sqrt(a)", "0", "length")
same(norm(x, axis=1), np.linalg.norm(host, axis=1))

SOURCE = "__constant__ float by; template <class T> __global__ void scale(T *x) { x[threadIdx.x] *= by; }"
module = cp.RawModule(code=SOURCE, name_expressions=["scale<float>"])
scale = module.get_function("scale<float>")
cp.ndarray(1, cp.float32, module.get_global("by")).set(np.float32([3]))
row = x[0].copy()
cp.cuda.Device().synchronize()
with cp.cuda.Stream(non_blocking=True) as stream:
    scale((1,), (53,), (row,))
    stream.begin_capture()
    scale((1,), (53,), (row,))
    stream.end_capture().launch()
    done = stream.record()
cp.cuda.get_current_stream().wait_event(done)
same(row, 9 * host[0])

cp.RawKernel('extern "C" __global__ void one(float *x) { *x = 1; }', "one", backend="nvcc")(
    (1,), (1,), (row,)
)
assert row[0] == 1

drawn = cp.random.RandomState(1).rand(1000).get()
assert 0 <= drawn.min() < drawn.max() < 1 and 0.45 < drawn.mean() < 0.55
