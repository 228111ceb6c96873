"""Runs OpenCL C on a fresh device, with arrays for arguments."""

import struct
from typing import NamedTuple

import numpy
import pytest

from warpsan import cache
from warpsan.compilers import clang
from warpsan.device.device import Device
from warpsan.device.launch import Launch
from warpsan.languages.opencl.language import compile_ptx
from warpsan.model.results import Results
from warpsan.options import Options

needs_clang = pytest.mark.skipif(not clang.installed(), reason="needs clang")
needs_libclc = pytest.mark.skipif(not clang.find_libclc(), reason="needs libclc")


class Run(NamedTuple):
    arrays: list[numpy.ndarray]
    causes: list[str]
    output: bytes


def run(source, *arrays, block=(1, 1, 1), grid=(1, 1, 1)):
    """The kernel is called `k`, and takes only global pointers."""

    def write(draft):
        with open(draft, "w", encoding="utf-8") as file:
            file.write(source)

    path = cache.file(f"tests/{cache.digest(source)}.cl", write)
    device = Device(Options(), Results())
    kernel = device.load(compile_ptx(path, Options()), path).kernel("k")
    addresses = [device.memory.allocate(array.nbytes).address for array in arrays]
    for address, array in zip(addresses, arrays, strict=True):
        device.memory.write(address, array.tobytes())
    outcome = device.launch(kernel, Launch(grid, block, struct.pack(f"{len(arrays)}Q", *addresses)))
    assert device.results.gaps == []
    after = [
        numpy.frombuffer(device.memory.read(address, array.nbytes), array.dtype).reshape(array.shape)
        for address, array in zip(addresses, arrays, strict=True)
    ]
    return Run(
        after,
        sorted({one.cause.slug for one in device.results.findings.values()}),
        outcome.output,
    )
