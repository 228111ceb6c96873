"""Whether a device takes a launch. Every launch passes through `admit` on its way to the engine."""

from enum import Enum, auto
from math import prod

from warpsan.device.launch import UNSTATED, Launch
from warpsan.device.profile import DeviceProfile
from warpsan.errors import BadInput
from warpsan.options import Dim3
from warpsan.ptx.declarations import Entry


class Limit(Enum):
    CLUSTER = auto()
    SHAPE = auto()  # of the grid or the block
    SHARED_MEMORY = auto()
    RESIDENCY = auto()  # all of a cooperative grid must run at once


class LaunchRefused(BadInput):
    def __init__(self, limit: Limit, reason: str) -> None:
        super().__init__(reason)
        self.limit = limit

    def naming(self, kernel: str) -> BadInput:
        return BadInput(f"cannot launch `{kernel}`: {self}")


def admit(
    profile: DeviceProfile, entry: Entry, launch: Launch, static_shared_bytes: int,
    dynamic_shared_limit: int | None = None, *, large_clusters: bool = True,
) -> Launch:  # fmt: skip
    """The launch, with its cluster shape filled in. By default the kernel has opted in to all that it can."""
    cluster = cluster_shape(profile, entry, launch, large_clusters=large_clusters)
    _check_shape(profile, entry, launch)
    shared_bytes = static_shared_bytes + launch.shared_bytes
    if shared_bytes > (limit := profile.max_shared_bytes_per_block):
        reason = f"the block needs {shared_bytes} bytes of shared memory, and the limit is {limit}"
        raise LaunchRefused(Limit.SHARED_MEMORY, reason)
    if dynamic_shared_limit is not None and launch.shared_bytes > dynamic_shared_limit:
        raise LaunchRefused(
            Limit.SHARED_MEMORY,
            f"it asks for {launch.shared_bytes} bytes of dynamic shared memory, and the limit is "
            f"{dynamic_shared_limit} until cudaFuncSetAttribute raises it",
        )
    if launch.cooperative:
        capacity = profile.multiprocessors * profile.occupancy(prod(launch.block), shared_bytes)
        if (blocks := prod(launch.grid)) > capacity:
            reason = f"the cooperative grid has {blocks} blocks, and {capacity} fit on the device"
            raise LaunchRefused(Limit.RESIDENCY, reason)
    return launch if cluster == launch.cluster else launch._replace(cluster=cluster)


def cluster_shape(profile: DeviceProfile, entry: Entry, launch: Launch, *, large_clusters: bool) -> Dim3:
    """The part of `admit` that CUDA's occupancy queries ask too."""
    cluster = entry.cluster if launch.cluster == UNSTATED else launch.cluster
    if cluster is None:
        if entry.explicit_cluster:
            raise LaunchRefused(Limit.CLUSTER, "the kernel must be launched with a cluster shape")
        return 1, 1, 1
    largest = profile.largest_cluster(opted_in=large_clusters)
    largest = min(largest, entry.max_cluster_blocks or largest)
    if entry.cluster not in (None, cluster):
        reason = f"the cluster is {cluster}, and the kernel requires {entry.cluster}"
    elif not 1 <= prod(cluster) <= largest:
        reason = f"the cluster has {prod(cluster)} blocks, and must have from 1 to {largest}"
    elif any(blocks % size for blocks, size in zip(launch.grid, cluster, strict=True)):
        reason = f"the cluster {cluster} does not divide the grid {launch.grid}"
    else:
        return cluster
    raise LaunchRefused(Limit.CLUSTER, reason)


def _check_shape(profile: DeviceProfile, entry: Entry, launch: Launch) -> None:
    block, threads = launch.block, prod(launch.block)
    for what, shape, limits in (("grid", launch.grid, profile.max_grid), ("block", block, profile.max_block)):
        for axis, size, limit in zip("xyz", shape, limits, strict=True):
            if not 1 <= size <= limit:
                reason = f"the {what}'s {axis} size is {size}, and must be from 1 to {limit}"
                raise LaunchRefused(Limit.SHAPE, reason)
    if threads > profile.max_threads_per_block:
        reason = f"the block has {threads} threads, and the limit is {profile.max_threads_per_block}"
    elif entry.max_threads is not None and threads > entry.max_threads:
        reason = f"the block has {threads} threads, and the kernel's launch bound is {entry.max_threads}"
    elif entry.required_block not in (None, block):
        reason = f"the block is {block}, and the kernel requires {entry.required_block}"
    else:
        return
    raise LaunchRefused(Limit.SHAPE, reason)
