"""One hazard a kernel. A comment names the lines of each."""

import contextlib

import numpy as np
from numba import cuda, float32


@cuda.jit
def transpose(out):
    tile = cuda.shared.array((8, 8), float32)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    tile[y, x] = x  # transpose
    out[y, x] = tile[x, y]  # transpose


@cuda.jit(device=True)
def count(totals):
    totals[1, 2] += cuda.threadIdx.x  # tally


@cuda.jit
def tally(scale, pair):
    count(pair[1])  # tally


@cuda.jit
def overrun(data):
    data[cuda.grid(1)] = 1  # overrun


@cuda.jit
def fill(data):
    data[cuda.grid(1)] = 1  # fill


@cuda.jit
def stuck(flag):
    while cuda.atomic.add(flag, 0, 0) == 0:  # stuck
        pass


transpose[1, (8, 8)](np.zeros((8, 8), np.float32))
tally[1, 2](2j, (np.zeros(1), np.zeros((2, 3))))
overrun[1, 32](cuda.device_array(31, np.int32))
with contextlib.suppress(Exception):
    stuck[1, 1](np.zeros(1, np.int32))
data = cuda.device_array(32)
first, second = cuda.stream(), cuda.stream()
fill[1, 32, first](data)
data.copy_to_host(stream=second)  # fill
