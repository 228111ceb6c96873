"""Copies and fills of linear memory. A form without `Async` uses the default stream."""

from warpsan.driver.calls.table import AsyncStream, Int32, Ordinal, alias, served
from warpsan.driver.state.allocations import DEVICE_KINDS
from warpsan.driver.state.streams import Stream
from warpsan.driver.state.thread import Thread
from warpsan.driver.state.transfer import Copy, Extent, Fill, PitchedPointer
from warpsan.driver.status import CudaError, ErrorCode, require

HOST_TO_HOST, TO_DEVICE, TO_HOST, ON_DEVICE, INFERRED = range(5)  # `cudaMemcpyKind`


def copy_box(
    thread: Thread,
    to: PitchedPointer,
    source: PitchedPointer,
    extent: Extent,
    kind: int,
    stream: Stream | None,
) -> None:
    if not HOST_TO_HOST <= kind <= INFERRED:
        raise CudaError(ErrorCode.INVALID_MEMCPY_DIRECTION)
    if 0 in extent:
        return
    if extent.height > 1 and min(to.pitch, source.pitch) < extent.width:
        raise CudaError(ErrorCode.INVALID_PITCH_VALUE, "a pitch is less than the width")
    if extent.depth == 1 and to.pitch == source.pitch == extent.width:
        extent = Extent(extent.width * extent.height)
    queue = stream or thread.stream(0)
    for place in (to, source) if queue.capture else ():
        thread.process.allocations.wake(place.address)
    target = to.region(thread.process, extent, on_device=kind in (TO_DEVICE, ON_DEVICE))
    origin = source.region(thread.process, extent, on_device=kind in (TO_HOST, ON_DEVICE))
    thread.submit(queue, Copy(thread.process, to, source, extent, thread.site()).run)
    kinds = [region and thread.process.allocations.kind_of(region) for region in (target, origin)]
    stays_on_device = all(kind in DEVICE_KINDS for kind in kinds)
    # CUDA's "API synchronization behavior": the host never waits for a copy within the device, and always
    # for one into pageable memory.
    if not queue.capture and (target is None or not (stream or stays_on_device)):
        thread.synchronise(queue)


@served("cudaMemcpyAsync")
def cudaMemcpy(thread: Thread, to: int, source: int, size: int, kind: Int32, stream: AsyncStream) -> None:
    copy_box(thread, PitchedPointer(to), PitchedPointer(source), Extent(size), kind, stream)


@served(
    "cuMemcpyAsync", *(f"cuMemcpy{way}{end}" for way in ("HtoD", "DtoH", "DtoD") for end in ("", "Async"))
)
def cuMemcpy(thread: Thread, to: int, source: int, size: int, stream: AsyncStream) -> None:
    cudaMemcpy(thread, to, source, size, INFERRED, stream)


@served("cudaMemcpyPeerAsync")
def cudaMemcpyPeer(
    thread: Thread, to: int, _to: Ordinal, source: int, _from: Ordinal, size: int, stream: AsyncStream
) -> None:
    cudaMemcpy(thread, to, source, size, ON_DEVICE, stream)


@served()
def cudaMemcpyBatchAsync(
    thread: Thread,
    targets: int,
    sources: int,
    sizes: int,
    count: int,
    _1: int,
    _2: int,
    _3: int,
    stream: Stream,
) -> None:
    columns = [thread.link.get(array, f"<{count}Q") for array in (targets, sources, sizes)]
    for to, source, size in zip(*columns, strict=True):
        cudaMemcpy(thread, to, source, size, INFERRED, stream)


@served("cudaMemcpy2DAsync")
def cudaMemcpy2D(
    thread: Thread, to: int, to_pitch: int, source: int, pitch: int, width: int, height: int, kind: Int32,
    stream: AsyncStream,
) -> None:  # fmt: skip
    box = Extent(width, height)
    copy_box(thread, PitchedPointer(to, to_pitch), PitchedPointer(source, pitch), box, kind, stream)


def _within(thread: Thread, symbol: int, size: int, offset: int, kind: int, usual_kind: int) -> int:
    region = thread.process.loader.variable(thread.link, symbol)
    if kind not in (usual_kind, ON_DEVICE, INFERRED):
        raise CudaError(ErrorCode.INVALID_MEMCPY_DIRECTION, "the direction does not suit a device variable")
    require(offset + size <= region.size, f"it would run past the end of a variable of {region.size} bytes")
    return region.address + offset


@served("cudaMemcpyToSymbolAsync")
def cudaMemcpyToSymbol(
    thread: Thread, symbol: int, source: int, size: int, offset: int, kind: Int32, stream: AsyncStream
) -> None:
    cudaMemcpy(thread, _within(thread, symbol, size, offset, kind, TO_DEVICE), source, size, kind, stream)


@served("cudaMemcpyFromSymbolAsync")
def cudaMemcpyFromSymbol(
    thread: Thread, to: int, symbol: int, size: int, offset: int, kind: Int32, stream: AsyncStream
) -> None:
    cudaMemcpy(thread, to, _within(thread, symbol, size, offset, kind, TO_HOST), size, kind, stream)


def fill_box(
    thread: Thread, to: PitchedPointer, element: bytes, extent: Extent, stream: Stream | None
) -> None:
    if 0 in extent:
        return
    require(extent.height == 1 or to.pitch >= extent.width, "the pitch is less than the width")
    queue = stream or thread.stream(0)
    if queue.capture:
        thread.process.allocations.wake(to.address)
    region = to.region(thread.process, extent, on_device=True)
    assert region is not None
    thread.submit(queue, Fill(thread.process, to, element, extent, thread.site()).run)
    # cudaMemset returns before it has finished, except on memory that the host can reach.
    on_device = thread.process.allocations.kind_of(region) in DEVICE_KINDS
    if not (stream or on_device or queue.capture):
        thread.synchronise(queue)


def _serve_fill(bits: int, *names: str) -> None:
    def fill(thread: Thread, to: int, value: Int32, count: int, stream: AsyncStream) -> None:
        element = (value % 2**bits).to_bytes(bits // 8, "little")
        fill_box(thread, PitchedPointer(to), element, Extent(count * len(element)), stream)

    alias(fill, f"cuMemsetD{bits}", f"cuMemsetD{bits}Async", *names)


_serve_fill(8, "cudaMemset", "cudaMemsetAsync")
_serve_fill(16)
_serve_fill(32)


@served("cudaMemset2DAsync")
def cudaMemset2D(
    thread: Thread, to: int, pitch: int, value: Int32, width: int, height: int, stream: AsyncStream
) -> None:
    fill_box(thread, PitchedPointer(to, pitch), bytes([value & 0xFF]), Extent(width, height), stream)


@served("cudaMemset3DAsync")
def cudaMemset3D(
    thread: Thread, value: Int32, stream: AsyncStream, to: PitchedPointer, extent: Extent
) -> None:
    fill_box(thread, to, bytes([value & 0xFF]), extent, stream)
