"""Runs the matrix and bulk-copy kernels end to end, and compares what record_tiles.py saw on a Hopper GPU."""

import ctypes
import json
import lzma
import struct
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from record_tiles import BARRIER_BYTES, KERNELS, answer, parameters, sample
from tile_kernels import Kernel, Tiling, Trial
from tile_products import types_of

from warpsan.device.device import Device
from warpsan.device.launch import Ending, Launch
from warpsan.driver.calls.tensor_maps import cuTensorMapEncodeTiled
from warpsan.model.results import Results
from warpsan.options import Options

# A thread of a program whose memory is this process's.
OWN_THREAD = SimpleNamespace(
    link=SimpleNamespace(
        get=lambda address, layout: struct.unpack(layout, ctypes.string_at(address, struct.calcsize(layout))),
        write=lambda address, data: ctypes.memmove(address, data, len(data)),
    )
)


@cache
def answers() -> dict[str, dict[str, str | list[int]]]:
    return json.loads(lzma.decompress(Path(__file__).with_name("sm_90_tiles.json.xz").read_bytes()))


class Simulation:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.results = kernel, Results()
        self.device = Device(Options(arch="sm_90a", jobs=1, schedules=1), self.results)
        self.loaded = self.device.load(kernel.ptx(), "tile.ptx").kernel("run")

    def run(self, trial: Trial, ending: Ending = Ending.FINISHED) -> bytes:
        memory, before = self.device.memory, trial.buffer()
        buffer = memory.allocate(len(before))
        memory.write(buffer.address, before)
        packed = parameters(trial, buffer.address, partial(cuTensorMapEncodeTiled, OWN_THREAD))
        launch = Launch((1, 1, 1), (self.kernel.threads, 1, 1), packed, len(trial.shared) + BARRIER_BYTES)
        assert self.device.launch(self.loaded, launch).ending == ending, self.results.gaps
        return memory.read(buffer.address, len(before))

    def agrees(self, trial: Trial) -> bool:
        ours, theirs = answer(self.kernel, trial, self.run(trial)), answers()[self.kernel.name][trial.name]
        if not trial.magnitudes:
            return ours == theirs
        magnitudes = sample(self.kernel, self.run(trial.magnitudes))
        return bool(is_close(self.kernel, ours, theirs, magnitudes).all())


def is_close(kernel: Kernel, ours: list[int], theirs: list[int], magnitudes: np.ndarray) -> np.ndarray:
    """The tolerances of docs/instructions.md, as shares of the sum of the terms' magnitudes."""
    sums, factor, *_ = types_of(kernel.name.split()[0])
    is_coarse = sums.bits == 16 or (kernel.name.startswith("wgmma") and factor.bits == 8)
    limits = np.finfo(f"f{sums.bits // 8}")
    # An infinity counts as the largest number, since one rounding can decide between them.
    ours, theirs, scale = (
        np.array(one, f"u{sums.bits // 8}").view(limits.dtype).clip(limits.min, limits.max).astype("f8")
        for one in (ours, theirs, magnitudes)
    )
    allowed = 2.0 ** (-9 if is_coarse else -20) * abs(np.nan_to_num(scale, nan=limits.max))
    return np.isclose(ours, theirs, 0, allowed + limits.smallest_subnormal, equal_nan=True)


def test_every_form_has_recorded_answers():
    assert [kernel.name for kernel in KERNELS] == list(answers())


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)
def test_results_are_the_gpus(kernel):
    simulation = Simulation(kernel)
    assert [trial.name for trial in kernel.trials() if not simulation.agrees(trial)] == []
    assert not simulation.results.findings


def tensor_store(corner: list[int], tensor_bytes: int = 64) -> tuple[Simulation, Trial]:
    """Of 32 bytes, to a row of 13 words."""
    kernel = next(kernel for kernel in KERNELS if kernel.name.startswith("cp.async.bulk.tensor.1d.global"))
    registers = np.repeat(np.array([0, 0, *corner]).astype(np.uint32), 32).reshape(-1, 32)
    return Simulation(kernel), Trial(
        "", registers, b"x" * 1024, bytes(tensor_bytes), Tiling(2, [13], [], [8], [1])
    )


@pytest.mark.parametrize(("corner", "ending"), [(1, Ending.FAULTED), (-4, Ending.TRAPPED)])
def test_a_corner_that_a_gpu_refuses_stops_the_kernel(corner, ending):
    simulation, trial = tensor_store([corner])
    assert simulation.run(trial, ending).endswith(trial.tensor)


def test_the_padding_of_a_store_is_never_out_of_bounds():
    simulation, trial = tensor_store([8], tensor_bytes=52)
    assert simulation.run(trial).endswith(bytes(32) + b"x" * 20)
    assert not simulation.results.findings
