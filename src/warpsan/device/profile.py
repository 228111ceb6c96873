"""The device that is simulated: an H100's limits. The number of multiprocessors is an option."""

from math import prod

from warpsan.options import Dim3
from warpsan.ptx.declarations import Entry
from warpsan.sizes import round_up

WARP_SIZE = 32
MAX_THREADS_PER_BLOCK = 1024
MAX_BLOCK: Dim3 = (1024, 1024, 64)
MAX_GRID: Dim3 = (2**31 - 1, 65535, 65535)
THREADS_PER_MULTIPROCESSOR = 2048
BLOCKS_PER_MULTIPROCESSOR = 32
REGISTERS_PER_MULTIPROCESSOR = 65536
PORTABLE_CLUSTER_BLOCKS = 8  # unless the kernel opts in to more
MAX_CLUSTER_BLOCKS = 16

SHARED_BYTES_PER_MULTIPROCESSOR = 228 * 1024
SHARED_BYTES_PER_BLOCK = 48 * 1024  # unless the kernel opts in to more
SHARED_BYTES_PER_BLOCK_OPT_IN = 227 * 1024
SHARED_BYTES_RESERVED_PER_BLOCK = 1024
SHARED_ALLOCATION_UNIT = 128

CONSTANT_BYTES = 64 * 1024
GLOBAL_BYTES = 80 * 1024**3


def blocks_per_multiprocessor(threads: int, shared_bytes: int) -> int:
    """How many such blocks are resident together. PTX does not fix a register count, so none is assumed."""
    if not 0 < threads <= MAX_THREADS_PER_BLOCK or shared_bytes > SHARED_BYTES_PER_BLOCK_OPT_IN:
        return 0
    shared_taken = round_up(shared_bytes + SHARED_BYTES_RESERVED_PER_BLOCK, SHARED_ALLOCATION_UNIT)
    return min(
        BLOCKS_PER_MULTIPROCESSOR,
        THREADS_PER_MULTIPROCESSOR // round_up(threads, WARP_SIZE),
        SHARED_BYTES_PER_MULTIPROCESSOR // shared_taken,
    )


def launch_error(entry: Entry, grid: Dim3, block: Dim3, shared_bytes: int) -> str | None:
    """Why the device would refuse this launch. `shared_bytes` is the static and dynamic size together."""
    for what, shape, limits in (("grid", grid, MAX_GRID), ("block", block, MAX_BLOCK)):
        for axis, size, limit in zip("xyz", shape, limits, strict=True):
            if not 1 <= size <= limit:
                return f"the {what}'s {axis} size is {size}, and must be from 1 to {limit}"
    threads = prod(block)
    if threads > MAX_THREADS_PER_BLOCK:
        return f"the block has {threads} threads, and the limit is {MAX_THREADS_PER_BLOCK}"
    if entry.max_threads is not None and threads > entry.max_threads:
        return f"the block has {threads} threads, and the kernel's launch bound is {entry.max_threads}"
    if entry.required_block is not None and block != entry.required_block:
        return f"the block is {block}, and the kernel requires {entry.required_block}"
    if shared_bytes > SHARED_BYTES_PER_BLOCK_OPT_IN:
        limit = SHARED_BYTES_PER_BLOCK_OPT_IN
        return f"the block needs {shared_bytes} bytes of shared memory, and the limit is {limit}"
    return None


def cluster_error(entry: Entry, grid: Dim3, cluster: Dim3 | None, largest: int) -> str | None:
    """Why the device would refuse this cluster shape, or the lack of one."""
    if cluster is None:
        return "the kernel must be launched with a cluster shape" if entry.explicit_cluster else None
    if entry.cluster not in (None, cluster):
        return f"the cluster is {cluster}, and the kernel requires {entry.cluster}"
    largest = min(largest, entry.max_cluster_blocks or largest)
    if not 1 <= prod(cluster) <= largest:
        return f"the cluster has {prod(cluster)} blocks, and must have from 1 to {largest}"
    if any(blocks % size for blocks, size in zip(grid, cluster, strict=True)):
        return f"the cluster {cluster} does not divide the grid {grid}"
    return None
