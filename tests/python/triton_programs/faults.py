import numpy as np
import torch
import triton
import triton.language as tl


@triton.autotune([triton.Config({"BLOCK": size}) for size in (128, 256)], key=[], cache_results=True)
@triton.jit
def overlapping_tiles(out, BLOCK: tl.constexpr):
    row, column = tl.program_id(0), tl.arange(0, BLOCK)
    tl.store(out + 128 * row + column, row + column)  # overlapping_tiles


@triton.jit
def reverse(x):
    at = tl.arange(0, 128)
    value = tl.load(x + 127 - at, at < 200, other=0)  # reverse
    tl.store(x + at, value)  # reverse


@triton.jit
def shift(source, target):
    at = 128 * tl.program_id(0) + tl.arange(0, 128)
    value = tl.load(source + at)  # shift
    tl.store(target + at, value + 1)  # shift


@triton.jit
def unmasked(x, out):
    at = tl.arange(0, 128)
    value = tl.load(x + at)  # unmasked
    tl.store(out + at, value)


@triton.jit
def normalise(x):
    at = x + tl.arange(0, 8)
    value = tl.load(at)
    tl.store(at, tl.log(value) / tl.sum(value, 0) + tl.load(x))


normalise[(1,)](torch.arange(1.0, 9.0, device="cuda"))
overlapping_tiles[(2,)](torch.zeros(3, 128, dtype=torch.int32, device="cuda"))
with torch.cuda.stream(torch.cuda.Stream()):
    reverse[(1,)](torch.arange(128, device="cuda"))  # launch
shared = np.arange(384)  # two storages that overlap
shift[(2,)](torch.from_numpy(shared[:256]), torch.from_numpy(shared[128:]))
unmasked[(1,)](torch.ones(100, device="cuda"), torch.ones(128, device="cuda"))
