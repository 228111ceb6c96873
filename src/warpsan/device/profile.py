"""The devices that can be simulated, one row each, and the choice among them."""

import re
from functools import cache
from typing import NamedTuple

from warpsan.options import Dim3, Options
from warpsan.sizes import round_up

WARP_SIZE = 32  # of PTX, as which every device's code runs
MAX_THREADS_PER_BLOCK = 1024  # on any device: the engine numbers a block's threads in ten bits


class DeviceProfile(NamedTuple):
    name: str
    capability: tuple[int, int]
    multiprocessors: int
    wave_size: int  # how many lanes go together: a warp, or AMD's wavefront

    max_threads_per_block: int
    max_block: Dim3
    max_grid: Dim3
    portable_cluster_blocks: int  # unless the kernel opts in to more
    max_cluster_blocks: int

    threads_per_multiprocessor: int
    blocks_per_multiprocessor: int
    registers_per_multiprocessor: int

    shared_bytes_per_multiprocessor: int
    shared_bytes_per_block: int  # unless the kernel opts in to more
    max_shared_bytes_per_block: int
    reserved_shared_bytes_per_block: int
    shared_allocation_unit: int
    constant_bytes: int
    global_bytes: int

    reported: dict[int, int]  # clocks, buses and caches, which only queries see; by `cudaDeviceAttr`

    def largest_cluster(self, *, opted_in: bool) -> int:
        return self.max_cluster_blocks if opted_in else self.portable_cluster_blocks

    def occupancy(self, threads: int, shared_bytes: int) -> int:
        """How many such blocks one multiprocessor holds. PTX fixes no register count, so none is assumed."""
        if not 0 < threads <= self.max_threads_per_block or shared_bytes > self.max_shared_bytes_per_block:
            return 0
        taken = round_up(shared_bytes + self.reserved_shared_bytes_per_block, self.shared_allocation_unit)
        return min(
            self.blocks_per_multiprocessor,
            self.threads_per_multiprocessor // round_up(threads, WARP_SIZE),
            self.shared_bytes_per_multiprocessor // taken,
        )


H100 = DeviceProfile(
    name="NVIDIA H100", capability=(9, 0), multiprocessors=132, wave_size=WARP_SIZE,
    max_threads_per_block=MAX_THREADS_PER_BLOCK, max_block=(1024, 1024, 64),
    max_grid=(2**31 - 1, 65535, 65535), portable_cluster_blocks=8, max_cluster_blocks=16,
    threads_per_multiprocessor=2048, blocks_per_multiprocessor=32, registers_per_multiprocessor=65536,
    shared_bytes_per_multiprocessor=228 << 10, shared_bytes_per_block=48 << 10,
    max_shared_bytes_per_block=227 << 10, reserved_shared_bytes_per_block=1024, shared_allocation_unit=128,
    constant_bytes=64 << 10, global_bytes=80 << 30,
    reported={
        13: 1980000, 36: 2619000, 37: 5120, 38: 52428800, 40: 3, 87: 2, 108: 32768000, 109: 134217728,
        139: 590352606, 140: 381751518,
    },
)  # fmt: skip
# AMD's devices have their own wavefronts, and 64 KiB of LDS with no need to opt in. The rest is an H100's.
_WAVE_32 = H100._replace(shared_bytes_per_block=64 << 10)
_WAVE_64 = _WAVE_32._replace(wave_size=64)

# The first pattern that matches the start of `--arch` decides.
_PROFILES = (
    (r"gfx1.*:wavefrontsize(64\+?|32-)(:|$)", _WAVE_64),
    (r"gfx1", _WAVE_32),
    (r"gfx", _WAVE_64),
    (r"", H100),
)


def profile_of(options: Options) -> DeviceProfile:
    return _chosen(options.arch, options.multiprocessors)


@cache
def _chosen(arch: str, multiprocessors: int | None) -> DeviceProfile:
    profile = next(row for pattern, row in _PROFILES if re.match(pattern, arch))
    return profile._replace(multiprocessors=multiprocessors or profile.multiprocessors)
