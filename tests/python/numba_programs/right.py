"""Numba's features, used correctly. Each result is compared with NumPy's."""

import math

import numpy as np
from numba import cuda, float32, float64


@cuda.jit(cache=True)
def bump(x):
    i = cuda.grid(1)
    if i < x.size:
        x[i] += 1


@cuda.jit(device=True)
def wave(a):
    return math.sqrt(a) + math.sin(a)


@cuda.jit
def mixed(x, counts, shift, pair):
    own, slots, i = cuda.local.array(4, float64), cuda.shared.array(0, float32), cuda.grid(1)
    for j in range(4):
        own[j] = wave(x[i] + j)
    slots[i] = own[i % 4]
    cuda.syncthreads()
    x[i] = slots[31 - i] + shift.imag
    cuda.atomic.add(counts, i % 2, 1)
    cuda.atomic.max(pair[0], 0, cuda.shfl_xor_sync(-1, i, pair[1]))
    if i == 0:
        print("from the device", i)


@cuda.jit
def mirror(x, y):
    i = cuda.grid(1)
    x[i] = i
    cuda.cg.this_grid().sync()
    y[i] = twice(x[x.size - 1 - i]) / 2


SOURCE = 'extern "C" __device__ int twice(float *result, float x) { *result = 2 * x; return 0; }'
twice = cuda.declare_device("twice", "float32(float32)", link=cuda.CUSource(SOURCE))


@cuda.jit(debug=True, opt=False)
def picky(x):
    if x.size == 3:
        raise ValueError("three")
    x[0] += wave(0.0) + 1


assert cuda.is_available()
host = np.zeros(100, np.float32)
bump.forall(100)(host)
assert (host == 1).all()

stream, pinned = cuda.stream(), cuda.pinned_array(100, np.float32)
device = cuda.to_device(host, stream=stream)
bump[1, 128, stream](device)
device.copy_to_host(pinned, stream=stream)
done = cuda.event()
done.record(stream)
while not done.query():
    pass
assert (pinned == 2).all()

for shared in (cuda.managed_array(100, np.float32), cuda.mapped_array(100, np.float32)):
    shared[:] = 4
    bump[1, 128](shared)
    cuda.synchronize()
    assert (shared == 5).all()

x, counts, most = np.arange(32.0), np.zeros(2, np.int32), np.zeros(1)
mixed[1, 32, 0, 128](x, counts, 1j, (most, 1))
chosen = np.arange(32.0) + np.arange(32) % 4
assert np.allclose(x, (np.sqrt(chosen) + np.sin(chosen))[::-1] + 1)
assert list(counts) == [16, 16] and most[0] == 31

mirrored = cuda.device_array(256, np.int32)
mirror[4, 64](cuda.device_array(256, np.int32), mirrored)
assert (mirrored.copy_to_host() == np.arange(256)[::-1]).all()

picky[1, 1](host)
assert host[0] == 2
try:
    picky[1, 1](host[:3])
except ValueError as error:
    print("raised", str(error).rpartition(" ")[2])
cuda.close()
