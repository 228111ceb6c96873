"""Records a GPU's answers for the matrix and bulk-copy instructions. Needs NumPy and an sm_90 GPU.

    python tests/isa/record_tiles.py tests/isa/sm_90_tiles.json.xz

An exact trial is kept as a fingerprint of all memory, and an inexact product as a sample of its results.
"""

import ctypes
import json
import lzma
import struct
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from isa_cases import fingerprint
from record_gpu import Gpu
from tile_copies import bulk_kernels, fragment_kernels, wmma_kernels
from tile_kernels import Kernel, Tiling, Trial
from tile_products import mma_kernels, types_of, wgmma_kernels

KERNELS = [*mma_kernels(), *wgmma_kernels(), *fragment_kernels(), *wmma_kernels(), *bulk_kernels()]
BARRIER_BYTES = 16
SAMPLE = 96
_MOST_DYNAMIC_SHARED = 8  # a CUfunction_attribute


def parameters(trial: Trial, buffer: int, encode: Callable[..., object]) -> bytes:
    """`encode` is cuTensorMapEncodeTiled."""
    room = ctypes.create_string_buffer(128 + 64)
    result = ctypes.addressof(room) + -ctypes.addressof(room) % 64
    if tiling := trial.tiling:
        arrays = _arrays(tiling)
        pointers = (array.ctypes.data for array in arrays)
        address = buffer + trial.tensor_offset
        encode(result, tiling.type, len(tiling.sizes), address, *pointers, 0, tiling.swizzle, 0, tiling.fill)
    return ctypes.string_at(result, 128) + struct.pack("<QI", buffer, len(trial.shared))


def _arrays(tiling: Tiling) -> list[np.ndarray]:
    wide, narrow = (tiling.sizes, [*tiling.strides, 0]), (tiling.box, tiling.steps)
    return [*(np.array(one, np.uint64) for one in wide), *(np.array(one, np.uint32) for one in narrow)]


def sample(kernel: Kernel, memory: bytes) -> np.ndarray:
    """Some of a product's results, as bits."""
    bits = types_of(kernel.name.split()[0])[0].bits
    results = np.frombuffer(memory, "<u8", kernel.sums * kernel.threads).astype("<u4").view(f"<u{bits // 8}")
    return results[np.arange(SAMPLE) * 1031 % len(results)]


def answer(kernel: Kernel, trial: Trial, memory: bytes) -> str | list[int]:
    return sample(kernel, memory).tolist() if trial.magnitudes else fingerprint(np.frombuffer(memory, "<u8"))


class TileGpu(Gpu):
    def __init__(self) -> None:
        super().__init__()
        self.call("cuMemAlloc_v2", ctypes.byref(self.memory), ctypes.c_size_t(1 << 22))
        self.functions: dict[str, ctypes.c_void_p] = {}

    def function(self, kernel: Kernel) -> ctypes.c_void_p:
        if kernel.name not in self.functions:
            module, self.functions[kernel.name] = ctypes.c_void_p(), ctypes.c_void_p()
            self.call("cuModuleLoadData", ctypes.byref(module), kernel.ptx().encode())
            self.call("cuModuleGetFunction", ctypes.byref(self.functions[kernel.name]), module, b"run")
            self.call("cuFuncSetAttribute", self.functions[kernel.name], _MOST_DYNAMIC_SHARED, 1 << 16)
        return self.functions[kernel.name]

    def encode(self, *arguments: int) -> None:
        self.call("cuTensorMapEncodeTiled", *map(ctypes.c_uint64, arguments))

    def launch(self, kernel: Kernel, trial: Trial) -> bytes:
        memory = ctypes.create_string_buffer(trial.buffer(), len(trial.buffer()))
        packed = ctypes.create_string_buffer(parameters(trial, self.memory.value, self.encode))
        each = (ctypes.c_void_p * 3)(*(ctypes.addressof(packed) + offset for offset in (0, 128, 136)))
        shared, size = len(trial.shared) + BARRIER_BYTES, ctypes.c_size_t(len(memory))
        self.call("cuMemcpyHtoD_v2", self.memory, memory, size)
        grid_and_block = (1, 1, 1, kernel.threads, 1, 1)
        self.call("cuLaunchKernel", self.function(kernel), *grid_and_block, shared, None, each, None)
        self.call("cuMemcpyDtoH_v2", memory, self.memory, size)
        return memory.raw


def save(measure: Callable[[Kernel, Trial], bytes], path: str) -> None:
    answers = {
        kernel.name: {trial.name: answer(kernel, trial, measure(kernel, trial)) for trial in kernel.trials()}
        for kernel in KERNELS
    }
    Path(path).write_bytes(lzma.compress(json.dumps(answers).encode()))


if __name__ == "__main__":
    save(TileGpu().launch, sys.argv[1])
