"""Allocation, and questions about pointers."""

from warpsan.driver.calls.table import Int32, Ordinal, alias, served, succeed
from warpsan.driver.host.link import Link
from warpsan.driver.ordering.happens_before import Timeline
from warpsan.driver.ordering.history import pages_of
from warpsan.driver.state.allocations import DEVICE_KINDS, HOST_KINDS, MANAGED_KINDS, MemoryKind
from warpsan.driver.state.graphs import Work
from warpsan.driver.state.streams import Stream
from warpsan.driver.state.thread import Thread
from warpsan.driver.state.transfer import Extent, PitchedPointer, record
from warpsan.driver.status import CudaError, ErrorCode, require
from warpsan.errors import Unsupported
from warpsan.sizes import round_up

_PITCH_UNIT = 512
_DEFAULT_POOL = 0x5600_0000
_UNREGISTERED, _HOST, _DEVICE, _MANAGED = range(4)  # `cudaMemoryType`
_NO_DEVICE = -2
_RELEASE_THRESHOLD = 4  # the first `cudaMemPoolAttr` that has 64 bits
PINNED_ON_DEVICE = (1, 1)  # an allocation type and a location type

alias(
    succeed, "cudaDeviceGraphMemTrim", "cudaDeviceSetGraphMemAttribute", "cudaDeviceSetMemPool",
    "cudaMemAdvise", "cudaMemAdvise_v2", "cuMemAdvise", "cudaMemPoolDestroy", "cudaMemPoolSetAccess",
    "cudaMemPoolSetAttribute", "cuMemPoolSetAttribute", "cudaMemPoolTrimTo", "cuMemPoolTrimTo",
    "cudaMemPrefetchAsync", "cudaMemPrefetchAsync_v2", "cuMemPrefetchAsync", "cudaMemPrefetchBatchAsync",
    "cudaStreamAttachMemAsync",
)  # fmt: skip


def _allocate(thread: Thread, result: int, size: int, kind: MemoryKind, flags: int = 0) -> int:
    require(result)
    allocations, address = thread.process.allocations, 0
    if size and kind in DEVICE_KINDS:
        address = allocations.allocate(size, kind).address
    elif size:
        address = allocations.share(thread.link, size, kind, flags).address
    thread.link.put(result, "<Q", address)
    return address


def _require_allocation(thread: Thread, address: int, *kinds: MemoryKind) -> None:
    allocation = thread.process.allocations.live.get(address)
    reason = "the pointer is not the start of a live allocation of that kind"
    require(allocation and allocation.kind in kinds, reason)


@served("cuMemAlloc")
def cudaMalloc(thread: Thread, result: int, size: int) -> None:
    _allocate(thread, result, size, MemoryKind.DEVICE)


@served("cuMemAllocPitch")
def cudaMallocPitch(thread: Thread, result: int, pitch: int, width: int, height: int) -> None:
    _allocate(thread, result, round_up(width, _PITCH_UNIT) * height, MemoryKind.DEVICE)
    thread.link.put(pitch, "<Q", round_up(width, _PITCH_UNIT))


@served()
def cudaMalloc3D(thread: Thread, result: int, extent: Extent) -> None:
    cudaMallocPitch(thread, result, result + 8, extent.width, extent.height * extent.depth)
    thread.link.put(result + 16, "<QQ", extent.width, extent.height)


@served("cuMemAllocManaged")
def cudaMallocManaged(thread: Thread, result: int, size: int) -> None:
    _allocate(thread, result, size, MemoryKind.MANAGED)


@served("cuMemAllocHost")
def cudaMallocHost(thread: Thread, result: int, size: int) -> None:
    _allocate(thread, result, size, MemoryKind.PINNED)


@served("cuMemHostAlloc")
def cudaHostAlloc(thread: Thread, result: int, size: int, flags: Int32) -> None:
    _allocate(thread, result, size, MemoryKind.PINNED, flags)


def _free(thread: Thread, address: int, *kinds: MemoryKind) -> None:
    if address:
        _require_allocation(thread, address, *kinds)
        # While a stream is being captured the device cannot be waited for, yet destructors still free.
        if not thread.process.streams.captures:
            thread.synchronise()
        thread.process.allocations.free(thread.link, address)


@served("cuMemFree")
def cudaFree(thread: Thread, address: int) -> None:
    _free(thread, address, MemoryKind.DEVICE, MemoryKind.POOLED, MemoryKind.GRAPH, MemoryKind.MANAGED)


@served("cuMemFreeHost")
def cudaFreeHost(thread: Thread, address: int) -> None:
    _free(thread, address, MemoryKind.PINNED)


@served("cuMemHostRegister")
def cudaHostRegister(thread: Thread, address: int, size: int, flags: Int32) -> None:
    require(address and size)
    thread.process.allocations.register(thread.link, address, size, flags)


@served("cuMemHostUnregister")
def cudaHostUnregister(thread: Thread, address: int) -> None:
    if address not in thread.process.allocations.live:
        raise CudaError(ErrorCode.HOST_MEMORY_NOT_REGISTERED)
    _free(thread, address, MemoryKind.REGISTERED)


def _whole(thread: Thread, address: int, size: int) -> Work:
    """Allocating and freeing count as writes, so that any use that is not ordered between them races."""
    process, side = thread.process, (thread.site(), PitchedPointer(address))
    return lambda _, timeline: record(process, timeline, Extent(size), side)


@served("cuMemAllocAsync")
def cudaMallocAsync(thread: Thread, result: int, size: int, stream: Stream) -> None:
    address = _allocate(thread, result, size, MemoryKind.GRAPH if stream.capture else MemoryKind.POOLED)
    write_all = _whole(thread, address, size)

    def allocate_again(link: Link, timeline: Timeline) -> None:
        """Each launch of a graph gets uninitialised memory at the same address."""
        allocations = thread.process.allocations
        if address in allocations.live:
            allocations.free(link, address)
        allocations.allocate(size, MemoryKind.GRAPH, address)
        write_all(link, timeline)

    if address:
        thread.submit(stream, allocate_again if stream.capture else write_all)


@served("cuMemAllocFromPoolAsync")
def cudaMallocFromPoolAsync(thread: Thread, result: int, size: int, _pool: int, stream: Stream) -> None:
    cudaMallocAsync(thread, result, size, stream)


@served("cuMemFreeAsync")
def cudaFreeAsync(thread: Thread, address: int, stream: Stream) -> None:
    if not address:
        return
    allocations = thread.process.allocations
    if stream.capture:
        allocations.wake(address)
    _require_allocation(thread, address, MemoryKind.DEVICE, MemoryKind.POOLED, MemoryKind.GRAPH)
    region, kind, _ = allocations.live[address]
    write_all = _whole(thread, address, region.size)

    def free_until_the_next_launch(link: Link, timeline: Timeline) -> None:
        write_all(link, timeline)
        if address in allocations.live:
            allocations.free(link, address)

    thread.submit(stream, free_until_the_next_launch if kind is MemoryKind.GRAPH else write_all)
    if kind is not MemoryKind.GRAPH and not stream.capture:
        thread.process.streams.ordering.forget(pages_of([address], region.size), stream.timeline)
        allocations.free(thread.link, address)


@served("cuDeviceGetDefaultMemPool", "cuDeviceGetMemPool", "cudaDeviceGetMemPool")
def cudaDeviceGetDefaultMemPool(thread: Thread, result: int, _: Ordinal) -> None:
    thread.link.put(result, "<Q", _DEFAULT_POOL)


@served()
def cudaMemPoolCreate(thread: Thread, result: int, properties: int) -> None:
    if thread.link.get(properties, "<i4xi") != PINNED_ON_DEVICE:
        raise Unsupported(
            "the program calls cudaMemPoolCreate for host or managed memory, which is not supported"
        )
    thread.give(result, None)


@served("cuMemPoolGetAttribute")
def cudaMemPoolGetAttribute(thread: Thread, _: int, attribute: Int32, result: int) -> None:
    """A pool here keeps nothing back and reuses nothing."""
    thread.link.put(result, "<i" if attribute < _RELEASE_THRESHOLD else "<Q", 0)


@served()
def cudaDeviceGetGraphMemAttribute(thread: Thread, _device: Ordinal, _: Int32, result: int) -> None:
    live = thread.process.allocations.live.values()
    thread.link.put(result, "<Q", sum(region.size for region, kind, _ in live if kind is MemoryKind.GRAPH))


@served("cuMemGetInfo")
def cudaMemGetInfo(thread: Thread, free: int, total: int) -> None:
    allocations = thread.process.allocations
    thread.link.put_optional(free, "<Q", allocations.memory.capacity - allocations.bytes_in_use)
    thread.link.put_optional(total, "<Q", allocations.memory.capacity)


@served()
def cudaPointerGetAttributes(thread: Thread, result: int, address: int) -> None:
    kind = thread.process.allocations.kind_at(address)
    if kind is None:
        fields = (_UNREGISTERED, _NO_DEVICE, 0, address)
    elif kind in HOST_KINDS + MANAGED_KINDS:
        fields = (_HOST if kind in HOST_KINDS else _MANAGED, 0, address, address)
    else:
        fields = (_DEVICE, 0, address, 0)
    thread.link.put(result, "<iiQQ", *fields)


@served()
def cuMemGetAddressRange(thread: Thread, start: int, size: int, address: int) -> None:
    region = require(thread.process.device.memory.find(address))
    thread.link.put_optional(start, "<Q", region.address)
    thread.link.put_optional(size, "<Q", region.size)


@served()
def cuPointerGetAttribute(thread: Thread, result: int, attribute: Int32, address: int) -> None:
    allocations = thread.process.allocations
    region = require(allocations.memory.find(address))
    kind = allocations.kind_of(region)
    answers = {  # by `CUpointer_attribute`
        2: ("<i", 1 if kind in HOST_KINDS else 2),
        3: ("<Q", address),
        4: ("<Q", address if kind in HOST_KINDS + MANAGED_KINDS else 0),
        8: ("<i", kind in MANAGED_KINDS),
        9: ("<i", 0),
        11: ("<Q", region.address),
        12: ("<Q", region.size),
    }
    require(attribute in answers, f"warpsan does not know pointer attribute {attribute}")
    thread.link.put(result, *answers[attribute])


@served()
def cuPointerGetAttributes(thread: Thread, count: Int32, attributes: int, results: int, address: int) -> None:
    listed = thread.link.get(attributes, f"<{count}i"), thread.link.get(results, f"<{count}Q")
    for attribute, result in zip(*listed, strict=True):
        cuPointerGetAttribute(thread, result, attribute, address)


@served("cuMemHostGetDevicePointer")
def cudaHostGetDevicePointer(thread: Thread, result: int, address: int) -> None:
    kind = thread.process.allocations.kind_at(address)
    require(kind in HOST_KINDS + MANAGED_KINDS, "the pointer is not to pinned memory")
    thread.link.put(result, "<Q", address)


@served()
def cudaHostGetFlags(thread: Thread, result: int, address: int) -> None:
    _require_allocation(thread, address, *HOST_KINDS)
    thread.link.put(result, "<i", thread.process.allocations.live[address].flags)


@served()
def cudaGetSymbolAddress(thread: Thread, result: int, symbol: int) -> None:
    thread.link.put(result, "<Q", thread.process.loader.variable(thread.link, symbol).address)


@served()
def cudaGetSymbolSize(thread: Thread, result: int, symbol: int) -> None:
    thread.link.put(result, "<Q", thread.process.loader.variable(thread.link, symbol).size)
