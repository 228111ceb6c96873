"""A kernel's attributes and occupancy."""

from math import prod

from warpsan.device.launch import Launch
from warpsan.device.profile import WARP_SIZE
from warpsan.driver.calls.launches import read_configuration
from warpsan.driver.calls.table import Int32, alias, always_served, served, succeed
from warpsan.driver.state.registry import RegisteredKernel
from warpsan.driver.state.thread import Thread
from warpsan.driver.status import CudaError, ErrorCode, require

# Where each `CUfunction_attribute` comes in a `cudaFuncAttributes`.
_ATTRIBUTE_PLACES = (3, 0, 1, 2, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 15, 14)
_MAX_DYNAMIC_SHARED, _CARVEOUT = 8, 9  # `cudaFuncAttribute`
_REQUIRED_CLUSTER_SIZES = (11, 12, 13)
_LARGE_CLUSTERS, _CLUSTER_POLICY = 14, 15

alias(
    succeed,
    "cudaFuncSetCacheConfig",
    "cudaFuncSetSharedMemConfig",
    "cuFuncSetCacheConfig",
    "cuKernelSetCacheConfig",
)


@always_served("__cudaGetKernel", "cudaGetFuncBySymbol")
def cudaGetKernel(thread: Thread, result: int, address: int) -> None:
    if address not in thread.process.registry.kernels:
        raise CudaError(ErrorCode.INVALID_DEVICE_FUNCTION)
    thread.link.put(result, "<Q", address)


def _attributes(function: RegisteredKernel) -> tuple[int, ...]:
    """In the order of `cudaFuncAttributes`."""
    entry, declarations = function.entry, function.module.declarations
    profile = function.device.profile
    # PTX fixes no register count. This is the most that never limits occupancy.
    registers = profile.registers_per_multiprocessor // profile.threads_per_multiprocessor
    binary_version = 10 * profile.capability[0] + profile.capability[1]
    constant_bytes = sum(item.size for item in declarations.variables.values() if item.space == "const")
    max_threads = entry.max_threads or prod(entry.required_block or (profile.max_threads_per_block,))
    ptx_version = int("".join(filter(str.isdigit, declarations.target)))
    return (
        function.kernel.static_shared_bytes, constant_bytes, function.kernel.local_bytes,
        max_threads, registers, ptx_version, max(ptx_version, binary_version), 0,
        function.max_dynamic_shared_bytes, function.carveout, entry.explicit_cluster,
        *function.required_cluster, function.cluster_policy, function.allows_large_clusters,
    )  # fmt: skip


@served()
def cudaFuncGetAttributes(thread: Thread, result: int, function: RegisteredKernel) -> None:
    thread.link.put(result, "<3Q13i", *_attributes(function))


@served("cudaKernelSetAttributeForDevice", "cuFuncSetAttribute")
def cudaFuncSetAttribute(thread: Thread, function: RegisteredKernel, attribute: Int32, value: Int32) -> None:
    if attribute == _MAX_DYNAMIC_SHARED:
        room = thread.process.profile.max_shared_bytes_per_block - function.kernel.static_shared_bytes
        require(0 <= value <= room, f"there is room for {room} bytes of dynamic shared memory")
        function.dynamic_shared_limit = value
    elif attribute == _CARVEOUT:
        require(-1 <= value <= 100)
        function.carveout = value
    elif attribute in _REQUIRED_CLUSTER_SIZES:
        if function.entry.cluster:
            raise CudaError(
                ErrorCode.NOT_PERMITTED, "the kernel's cluster shape was fixed when it was compiled"
            )
        require(value >= 0)
        function.required_cluster[_REQUIRED_CLUSTER_SIZES.index(attribute)] = value
    elif attribute == _LARGE_CLUSTERS:
        function.allows_large_clusters = bool(value)
    elif attribute == _CLUSTER_POLICY:
        function.cluster_policy = value


@served()
def cudaFuncGetName(thread: Thread, result: int, function: RegisteredKernel) -> None:
    thread.link.put(result, "<Q", function.name_address)


@served("cuFuncGetParamInfo", "cuKernelGetParamInfo")
def cudaFuncGetParamInfo(
    thread: Thread, function: RegisteredKernel, index: int, offset: int, size: int
) -> None:
    parameters = function.entry.parameters
    require(index < len(parameters))
    thread.link.put(offset, "<Q", parameters[index].offset)
    thread.link.put_optional(size, "<Q", parameters[index].size)


@served(
    "cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags",
    "cuOccupancyMaxActiveBlocksPerMultiprocessor",
    "cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags",
)
def cudaOccupancyMaxActiveBlocksPerMultiprocessor(
    thread: Thread, result: int, function: RegisteredKernel, threads: Int32, shared_bytes: int
) -> None:
    require(threads >= 1)
    thread.link.put(result, "<i", function.occupancy(threads, shared_bytes))


@served()
def cudaOccupancyAvailableDynamicSMemPerBlock(
    thread: Thread, result: int, function: RegisteredKernel, blocks: Int32, threads: Int32
) -> None:
    require(1 <= blocks <= function.occupancy(threads, 0))
    profile = thread.process.profile
    share = profile.shared_bytes_per_multiprocessor // blocks
    room = share - share % profile.shared_allocation_unit - function.kernel.static_shared_bytes
    thread.link.put(result, "<Q", min(room, function.max_dynamic_shared_bytes))


@served()
def cudaOccupancyMaxActiveClusters(
    thread: Thread, result: int, function: RegisteredKernel, configuration: int
) -> None:
    launch = read_configuration(thread.link, configuration).launch
    thread.link.put(result, "<i", _capacity(thread, function, launch) // prod(function.cluster(launch)))


@served()
def cudaOccupancyMaxPotentialClusterSize(
    thread: Thread, result: int, function: RegisteredKernel, configuration: int
) -> None:
    capacity = _capacity(thread, function, read_configuration(thread.link, configuration).launch)
    wanted = prod(function.required_cluster) or function.entry.max_cluster_blocks or capacity
    largest = thread.process.profile.largest_cluster(opted_in=function.allows_large_clusters)
    thread.link.put(result, "<i", min(wanted, capacity, largest))


def _capacity(thread: Thread, function: RegisteredKernel, launch: Launch) -> int:
    each = function.occupancy(prod(launch.block), launch.shared_bytes)
    return thread.process.profile.multiprocessors * each


@served("cuKernelGetAttribute")
def cuFuncGetAttribute(thread: Thread, result: int, attribute: Int32, function: RegisteredKernel) -> None:
    require(0 <= attribute < len(_ATTRIBUTE_PLACES))
    thread.link.put(result, "<i", _attributes(function)[_ATTRIBUTE_PLACES[attribute]])


@served()
def cuKernelSetAttribute(thread: Thread, attribute: Int32, value: Int32, function: RegisteredKernel) -> None:
    cudaFuncSetAttribute(thread, function, attribute, value)


@served("cuOccupancyMaxPotentialBlockSizeWithFlags")
def cuOccupancyMaxPotentialBlockSize(
    thread: Thread,
    blocks: int,
    threads: int,
    function: RegisteredKernel,
    bytes_for: int,
    shared_bytes: int,
    limit: Int32,
) -> None:
    """The largest of the sizes that keep the most threads resident."""
    most = thread.process.profile.max_threads_per_block
    largest = min(limit or most, function.entry.max_threads or most)
    fitting = {
        size: function.occupancy(size, thread.link.call(bytes_for, size) if bytes_for else shared_bytes)
        for size in (largest, *reversed(range(WARP_SIZE, largest, WARP_SIZE)))
    }
    best = max(fitting, key=lambda size: size * fitting[size])
    thread.link.put(blocks, "<i", fitting[best] * thread.process.profile.multiprocessors)
    thread.link.put(threads, "<i", best)
