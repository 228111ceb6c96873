"""Allocation, and questions about pointers."""

from warpsan.device.profile import GLOBAL_BYTES
from warpsan.driver.calls.device import require_device
from warpsan.driver.calls.table import Int32, alias, served, succeed
from warpsan.driver.ordering.happens_before import Timeline, Touch
from warpsan.driver.ordering.history import Accessor, pages_of
from warpsan.driver.state.allocations import DEVICE_KINDS, HOST_KINDS, MANAGED_KINDS, Kind
from warpsan.driver.state.graphs import Work
from warpsan.driver.state.process import Thread
from warpsan.driver.state.streams import Stream
from warpsan.driver.status import CudaError, ErrorCode
from warpsan.errors import Unsupported
from warpsan.sizes import round_up

_PITCH_UNIT = 512
_DEFAULT_POOL = 0x5600_0000
_UNREGISTERED, _HOST, _DEVICE, _MANAGED = range(4)  # `cudaMemoryType`
_NO_DEVICE = -2
_RELEASE_THRESHOLD = 4  # the first `cudaMemPoolAttr` that has 64 bits
_PINNED_ON_DEVICE = (1, 1)  # a pool's allocation type and location type

alias(
    succeed,
    "cudaDeviceGraphMemTrim",
    "cudaDeviceSetGraphMemAttribute",
    "cudaDeviceSetMemPool",
    "cudaMemAdvise",
    "cudaMemAdvise_v2",
    "cudaMemPoolDestroy",
    "cudaMemPoolSetAccess",
    "cudaMemPoolSetAttribute",
    "cudaMemPoolTrimTo",
    "cudaMemPrefetchAsync",
    "cudaMemPrefetchAsync_v2",
    "cudaMemPrefetchBatchAsync",
    "cudaStreamAttachMemAsync",
)


def _allocate(thread: Thread, result: int, size: int, kind: Kind, flags: int = 0) -> int:
    if not result:
        raise CudaError(ErrorCode.INVALID_VALUE)
    allocations, address = thread.process.allocations, 0
    if size and kind in DEVICE_KINDS:
        address = allocations.allocate(size, kind).address
    elif size:
        address = allocations.share(thread, size, kind, flags).address
    thread.link.put(result, "<Q", address)
    return address


def _require_allocation(thread: Thread, address: int, *kinds: Kind) -> None:
    allocation = thread.process.allocations.live.get(address)
    if allocation is None or allocation.kind not in kinds:
        raise CudaError(
            ErrorCode.INVALID_VALUE, "the pointer is not the start of a live allocation of that kind"
        )


@served
def cudaMalloc(thread: Thread, result: int, size: int) -> None:
    _allocate(thread, result, size, Kind.DEVICE)


@served
def cudaMallocPitch(thread: Thread, result: int, pitch: int, width: int, height: int) -> None:
    _allocate(thread, result, round_up(width, _PITCH_UNIT) * height, Kind.DEVICE)
    thread.link.put(pitch, "<Q", round_up(width, _PITCH_UNIT))


@served
def cudaMalloc3D(
    thread: Thread,
    result: int,
    _1: int,
    _2: int,
    _3: int,
    _4: int,
    _5: int,
    width: int,
    height: int,
    depth: int,
) -> None:
    cudaMallocPitch(thread, result, result + 8, width, height * depth)
    thread.link.put(result + 16, "<QQ", width, height)


@served
def cudaMallocManaged(thread: Thread, result: int, size: int) -> None:
    _allocate(thread, result, size, Kind.MANAGED)


@served
def cudaMallocHost(thread: Thread, result: int, size: int) -> None:
    _allocate(thread, result, size, Kind.PINNED)


@served
def cudaHostAlloc(thread: Thread, result: int, size: int, flags: Int32) -> None:
    _allocate(thread, result, size, Kind.PINNED, flags)


def _free(thread: Thread, address: int, *kinds: Kind) -> None:
    if address:
        _require_allocation(thread, address, *kinds)
        # While a stream is being captured the device cannot be waited for, yet destructors still free.
        if not thread.process.streams.captures:
            thread.synchronise()
        thread.process.allocations.free(thread, address)


@served
def cudaFree(thread: Thread, address: int) -> None:
    _free(thread, address, Kind.DEVICE, Kind.POOLED, Kind.GRAPH, Kind.MANAGED)


@served
def cudaFreeHost(thread: Thread, address: int) -> None:
    _free(thread, address, Kind.PINNED)


@served
def cudaHostRegister(thread: Thread, address: int, size: int, flags: Int32) -> None:
    if not address or not size:
        raise CudaError(ErrorCode.INVALID_VALUE)
    thread.process.allocations.register(thread, address, size, flags)


@served
def cudaHostUnregister(thread: Thread, address: int) -> None:
    if address not in thread.process.allocations.live:
        raise CudaError(ErrorCode.HOST_MEMORY_NOT_REGISTERED)
    _free(thread, address, Kind.REGISTERED)


def _whole(site: Accessor, address: int, size: int) -> Work:
    """Allocating and freeing count as writes, so that any use that is not ordered between them races."""

    def work(thread: Thread, timeline: Timeline) -> None:
        is_watched = thread.process.may_overlap(timeline, kernel=False)
        thread.process.perform(timeline, [Touch(site, pages_of([address], size))] if is_watched else None)

    return work


@served
def cudaMallocAsync(thread: Thread, result: int, size: int, stream: Stream) -> None:
    address = _allocate(thread, result, size, Kind.GRAPH if stream.capture else Kind.POOLED)
    write_all = _whole(thread.site(writes=True), address, size)

    def allocate_again(thread: Thread, timeline: Timeline) -> None:
        """Each launch of a graph gets uninitialised memory at the same address."""
        allocations = thread.process.allocations
        if address in allocations.live:
            allocations.free(thread, address)
        allocations.place(address, size, Kind.GRAPH)
        write_all(thread, timeline)

    if address:
        thread.submit(stream, allocate_again if stream.capture else write_all)


@served
def cudaMallocFromPoolAsync(thread: Thread, result: int, size: int, _pool: int, stream: Stream) -> None:
    cudaMallocAsync(thread, result, size, stream)


@served
def cudaFreeAsync(thread: Thread, address: int, stream: Stream) -> None:
    if not address:
        return
    allocations = thread.process.allocations
    if stream.capture:
        allocations.wake(address)
    _require_allocation(thread, address, Kind.DEVICE, Kind.POOLED, Kind.GRAPH)
    region, kind, _ = allocations.live[address]
    write_all = _whole(thread.site(writes=True), address, region.size)

    def free_until_the_next_launch(thread: Thread, timeline: Timeline) -> None:
        write_all(thread, timeline)
        if address in allocations.live:
            allocations.free(thread, address)

    thread.submit(stream, free_until_the_next_launch if kind is Kind.GRAPH else write_all)
    if kind is not Kind.GRAPH and not stream.capture:
        thread.process.streams.ordering.forget(pages_of([address], region.size), stream.timeline)
        allocations.free(thread, address)


@served
def cudaDeviceGetDefaultMemPool(thread: Thread, result: int, ordinal: Int32) -> None:
    require_device(ordinal)
    thread.link.put(result, "<Q", _DEFAULT_POOL)


alias(cudaDeviceGetDefaultMemPool, "cudaDeviceGetMemPool")


@served
def cudaMemPoolCreate(thread: Thread, result: int, properties: int) -> None:
    if thread.link.get(properties, "<i4xi") != _PINNED_ON_DEVICE:
        raise Unsupported(
            "the program calls cudaMemPoolCreate for host or managed memory, which is not supported"
        )
    thread.link.put(result, "<Q", thread.process.streams.new_handle(None))


@served
def cudaMemPoolGetAttribute(thread: Thread, _: int, attribute: Int32, result: int) -> None:
    """A pool here keeps nothing back and reuses nothing."""
    thread.link.put(result, "<i" if attribute < _RELEASE_THRESHOLD else "<Q", 0)


@served
def cudaDeviceGetGraphMemAttribute(thread: Thread, ordinal: Int32, _: Int32, result: int) -> None:
    require_device(ordinal)
    live = thread.process.allocations.live.values()
    thread.link.put(result, "<Q", sum(region.size for region, kind, _ in live if kind is Kind.GRAPH))


@served
def cudaMemGetInfo(thread: Thread, free: int, total: int) -> None:
    for result, size in (
        (free, GLOBAL_BYTES - thread.process.allocations.bytes_in_use),
        (total, GLOBAL_BYTES),
    ):
        if result:
            thread.link.put(result, "<Q", size)


def _kind_at(thread: Thread, address: int) -> Kind | None:
    allocations = thread.process.allocations
    region = allocations.memory.find(address)
    return allocations.kind_of(region) if region else None


@served
def cudaPointerGetAttributes(thread: Thread, result: int, address: int) -> None:
    kind = _kind_at(thread, address)
    if kind is None:
        fields = (_UNREGISTERED, _NO_DEVICE, 0, address)
    elif kind in HOST_KINDS + MANAGED_KINDS:
        fields = (_HOST if kind in HOST_KINDS else _MANAGED, 0, address, address)
    else:
        fields = (_DEVICE, 0, address, 0)
    thread.link.put(result, "<iiQQ", *fields)


@served
def cudaHostGetDevicePointer(thread: Thread, result: int, address: int) -> None:
    if _kind_at(thread, address) not in HOST_KINDS + MANAGED_KINDS:
        raise CudaError(ErrorCode.INVALID_VALUE, "the pointer is not to pinned memory")
    thread.link.put(result, "<Q", address)


@served
def cudaHostGetFlags(thread: Thread, result: int, address: int) -> None:
    _require_allocation(thread, address, *HOST_KINDS)
    thread.link.put(result, "<i", thread.process.allocations.live[address].flags)


@served
def cudaGetSymbolAddress(thread: Thread, result: int, symbol: int) -> None:
    thread.link.put(result, "<Q", thread.process.loader.variable(thread, symbol).address)


@served
def cudaGetSymbolSize(thread: Thread, result: int, symbol: int) -> None:
    thread.link.put(result, "<Q", thread.process.loader.variable(thread, symbol).size)
