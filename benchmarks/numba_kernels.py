"""Numba programs for `numba_speed.py`: `python numba_kernels.py NAME SIZE`. Each checks its result."""

import sys
import time
import warnings

import numpy as np
from numba import cuda, float32

TILE, THREADS = 16, 256


@cuda.jit
def tiled_product(a, b, c):
    left = cuda.shared.array((TILE, TILE), float32)
    right = cuda.shared.array((TILE, TILE), float32)
    column, row = cuda.grid(2)
    i, j, total = cuda.threadIdx.y, cuda.threadIdx.x, float32(0)
    for start in range(0, a.shape[1], TILE):
        left[i, j], right[i, j] = a[row, start + j], b[start + i, column]
        cuda.syncthreads()
        for k in range(TILE):
            total += left[i, k] * right[k, j]
        cuda.syncthreads()
    c[row, column] = total


@cuda.jit
def block_sums(x, sums):
    slots, t = cuda.shared.array(THREADS, float32), cuda.threadIdx.x
    slots[t] = x[cuda.grid(1)]
    gap = THREADS // 2
    while gap:
        cuda.syncthreads()
        if t < gap:
            slots[t] += slots[t + gap]
        gap //= 2
    if t == 0:
        sums[cuda.blockIdx.x] = slots[0]


@cuda.jit
def add(x, y):
    i = cuda.grid(1)
    y[i] += x[i]


def numbers(*shape):
    return np.random.default_rng(0).integers(-8, 9, shape).astype(np.float32)


def matmul(rows):
    a, b, c = numbers(rows, 256), numbers(256, 64), np.empty((rows, 64), np.float32)
    tiled_product[(64 // TILE, rows // TILE), (TILE, TILE)](a, b, c)
    assert np.array_equal(c, a @ b)


def reduce(size):
    x, sums = numbers(size), np.empty(size // THREADS, np.float32)
    block_sums[size // THREADS, THREADS](x, sums)
    assert np.array_equal(sums, x.reshape(-1, THREADS).sum(axis=1))


def vector_add(size):
    x, y = numbers(size), numbers(size)
    add[size // THREADS, THREADS](x, y)
    assert np.array_equal(y, 2 * x)


def launches(count):
    x, y = cuda.to_device(numbers(THREADS)), cuda.to_device(numbers(THREADS))
    add[1, THREADS](x, y)
    start = time.process_time()
    for _ in range(count):
        add[1, THREADS](x, y)
    print(1000 * (time.process_time() - start) / count)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    globals()[sys.argv[1]](int(sys.argv[2]))
