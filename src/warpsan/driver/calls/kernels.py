"""A kernel's attributes and occupancy."""

from math import prod

from warpsan.device import profile
from warpsan.device.launch import Launch
from warpsan.driver.calls.configuration import read_configuration
from warpsan.driver.calls.table import Int32, alias, always_served, served, succeed
from warpsan.driver.state.process import Thread
from warpsan.driver.state.registry import RegisteredKernel
from warpsan.driver.status import CudaError, ErrorCode

# PTX fixes no register count. This is the most that never limits occupancy.
_REGISTERS = profile.REGISTERS_PER_MULTIPROCESSOR // profile.THREADS_PER_MULTIPROCESSOR
_BINARY_VERSION = 90
_MAX_DYNAMIC_SHARED, _CARVEOUT = 8, 9  # `cudaFuncAttribute`
_REQUIRED_CLUSTER_SIZES = (11, 12, 13)
_LARGE_CLUSTERS, _CLUSTER_POLICY = 14, 15

alias(succeed, "cudaFuncSetCacheConfig", "cudaFuncSetSharedMemConfig")


def find_function(thread: Thread, address: int) -> RegisteredKernel:
    return thread.process.loader.function(thread, address, ErrorCode.INVALID_DEVICE_FUNCTION)


@always_served
def cudaGetKernel(thread: Thread, result: int, address: int) -> None:
    if address not in thread.process.registry.kernels:
        raise CudaError(ErrorCode.INVALID_DEVICE_FUNCTION)
    thread.link.put(result, "<Q", address)


alias(cudaGetKernel, "__cudaGetKernel", "cudaGetFuncBySymbol")


def attributes_of(function: RegisteredKernel) -> tuple[int, ...]:
    """In the order of `cudaFuncAttributes`."""
    entry, declarations = function.entry, function.module.declarations
    constant_bytes = sum(item.size for item in declarations.variables.values() if item.space == "const")
    max_threads = entry.max_threads or prod(entry.required_block or (profile.MAX_THREADS_PER_BLOCK,))
    ptx_version = int("".join(filter(str.isdigit, declarations.target)))
    return (
        function.kernel.static_shared_bytes, constant_bytes, function.kernel.local_bytes,
        max_threads, _REGISTERS, ptx_version, max(ptx_version, _BINARY_VERSION), 0,
        function.max_dynamic_shared_bytes, function.carveout, entry.explicit_cluster,
        *function.required_cluster, function.cluster_policy, function.allows_large_clusters,
    )  # fmt: skip


@served
def cudaFuncGetAttributes(thread: Thread, result: int, address: int) -> None:
    thread.link.put(result, "<3Q13i", *attributes_of(find_function(thread, address)))


@served
def cudaFuncSetAttribute(thread: Thread, address: int, attribute: Int32, value: Int32) -> None:
    function = find_function(thread, address)
    if attribute == _MAX_DYNAMIC_SHARED:
        room = profile.SHARED_BYTES_PER_BLOCK_OPT_IN - function.kernel.static_shared_bytes
        if not 0 <= value <= room:
            raise CudaError(
                ErrorCode.INVALID_VALUE, f"there is room for {room} bytes of dynamic shared memory"
            )
        function.dynamic_shared_limit = value
    elif attribute == _CARVEOUT:
        if not -1 <= value <= 100:
            raise CudaError(ErrorCode.INVALID_VALUE)
        function.carveout = value
    elif attribute in _REQUIRED_CLUSTER_SIZES:
        if function.entry.cluster:
            raise CudaError(
                ErrorCode.NOT_PERMITTED, "the kernel's cluster shape was fixed when it was compiled"
            )
        if value < 0:
            raise CudaError(ErrorCode.INVALID_VALUE)
        function.required_cluster[_REQUIRED_CLUSTER_SIZES.index(attribute)] = value
    elif attribute == _LARGE_CLUSTERS:
        function.allows_large_clusters = bool(value)
    elif attribute == _CLUSTER_POLICY:
        function.cluster_policy = value


alias(cudaFuncSetAttribute, "cudaKernelSetAttributeForDevice")


@served
def cudaFuncGetName(thread: Thread, result: int, address: int) -> None:
    thread.link.put(result, "<Q", find_function(thread, address).name_address)


@served
def cudaFuncGetParamInfo(thread: Thread, address: int, index: int, offset: int, size: int) -> None:
    parameters = find_function(thread, address).entry.parameters
    if index >= len(parameters):
        raise CudaError(ErrorCode.INVALID_VALUE)
    thread.link.put(offset, "<Q", parameters[index].offset)
    if size:
        thread.link.put(size, "<Q", parameters[index].size)


@served
def cudaOccupancyMaxActiveBlocksPerMultiprocessor(
    thread: Thread, result: int, address: int, threads: Int32, shared_bytes: int
) -> None:
    function = find_function(thread, address)
    if threads < 1:
        raise CudaError(ErrorCode.INVALID_VALUE)
    thread.link.put(result, "<i", function.blocks_per_multiprocessor(threads, shared_bytes))


alias(cudaOccupancyMaxActiveBlocksPerMultiprocessor, "cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags")


@served
def cudaOccupancyAvailableDynamicSMemPerBlock(
    thread: Thread, result: int, address: int, blocks: Int32, threads: Int32
) -> None:
    function = find_function(thread, address)
    if not 1 <= blocks <= function.blocks_per_multiprocessor(threads, 0):
        raise CudaError(ErrorCode.INVALID_VALUE)
    share = profile.SHARED_BYTES_PER_MULTIPROCESSOR // blocks
    room = share - share % profile.SHARED_ALLOCATION_UNIT - function.kernel.static_shared_bytes
    thread.link.put(result, "<Q", min(room, function.max_dynamic_shared_bytes))


@served
def cudaOccupancyMaxActiveClusters(thread: Thread, result: int, address: int, configuration: int) -> None:
    function = find_function(thread, address)
    launch, _, asked, _ = read_configuration(thread.link, configuration)
    size = prod(function.cluster(launch.grid, asked))
    thread.link.put(result, "<i", _capacity(thread, function, launch) // size)


@served
def cudaOccupancyMaxPotentialClusterSize(
    thread: Thread, result: int, address: int, configuration: int
) -> None:
    function = find_function(thread, address)
    capacity = _capacity(thread, function, read_configuration(thread.link, configuration).launch)
    wanted = prod(function.required_cluster) or function.entry.max_cluster_blocks or capacity
    thread.link.put(result, "<i", min(wanted, capacity, function.largest_cluster))


def _capacity(thread: Thread, function: RegisteredKernel, launch: Launch) -> int:
    each = function.blocks_per_multiprocessor(prod(launch.block), launch.shared_bytes)
    return thread.process.options.multiprocessors * each
