"""cudaMemcpy and cudaMemset in all their forms. A form without `Async` uses the default stream."""

from warpsan.driver.calls.arrays import box_ends
from warpsan.driver.calls.device import require_device
from warpsan.driver.calls.table import Int32, alias, served
from warpsan.driver.state.allocations import DEVICE_KINDS
from warpsan.driver.state.process import Thread
from warpsan.driver.state.streams import Stream
from warpsan.driver.state.transfer import Copy, Extent, Fill, PitchedPointer
from warpsan.driver.status import CudaError, ErrorCode

_HOST_TO_HOST, _TO_DEVICE, _TO_HOST, _ON_DEVICE, _INFERRED = range(5)  # `cudaMemcpyKind`


def copy_box(
    thread: Thread,
    to: PitchedPointer,
    source: PitchedPointer,
    extent: Extent,
    kind: int,
    stream: Stream | None,
) -> None:
    if not _HOST_TO_HOST <= kind <= _INFERRED:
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
    target = to.region(thread, extent, on_device=kind in (_TO_DEVICE, _ON_DEVICE))
    origin = source.region(thread, extent, on_device=kind in (_TO_HOST, _ON_DEVICE))
    thread.submit(queue, Copy(to, source, extent, thread.site(writes=True)).run)
    kinds = [region and thread.process.allocations.kind_of(region) for region in (target, origin)]
    stays_on_device = all(kind in DEVICE_KINDS for kind in kinds)
    # CUDA's "API synchronization behavior": the host never waits for a copy within the device, and always
    # for one into pageable memory.
    if not queue.capture and (target is None or not (stream or stays_on_device)):
        thread.synchronise(queue)


@served
def cudaMemcpy(thread: Thread, to: int, source: int, size: int, kind: Int32) -> None:
    copy_box(thread, PitchedPointer(to), PitchedPointer(source), Extent(size), kind, None)


@served
def cudaMemcpyAsync(thread: Thread, to: int, source: int, size: int, kind: Int32, stream: Stream) -> None:
    copy_box(thread, PitchedPointer(to), PitchedPointer(source), Extent(size), kind, stream)


@served
def cudaMemcpyPeer(thread: Thread, to: int, to_device: Int32, source: int, device: Int32, size: int) -> None:
    require_device(to_device or device)
    cudaMemcpy(thread, to, source, size, _ON_DEVICE)


@served
def cudaMemcpyPeerAsync(
    thread: Thread, to: int, to_device: Int32, source: int, device: Int32, size: int, stream: Stream
) -> None:
    require_device(to_device or device)
    cudaMemcpyAsync(thread, to, source, size, _ON_DEVICE, stream)


@served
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
        cudaMemcpyAsync(thread, to, source, size, _INFERRED, stream)


@served
def cudaMemcpy2D(
    thread: Thread, to: int, to_pitch: int, source: int, pitch: int, width: int, height: int, kind: Int32
) -> None:
    copy_box(
        thread, PitchedPointer(to, to_pitch), PitchedPointer(source, pitch), Extent(width, height), kind, None
    )


@served
def cudaMemcpy2DAsync(
    thread: Thread, to: int, to_pitch: int, source: int, pitch: int, width: int, height: int, kind: Int32,
    stream: Stream,
) -> None:  # fmt: skip
    copy_box(
        thread,
        PitchedPointer(to, to_pitch),
        PitchedPointer(source, pitch),
        Extent(width, height),
        kind,
        stream,
    )


def _copy_3d(thread: Thread, parameters: int, stream: Stream | None) -> None:
    *words, kind = thread.link.get(parameters, "<19Qi")
    copy_box(thread, *box_ends(thread, words, kind), kind, stream)


@served
def cudaMemcpy3D(thread: Thread, parameters: int) -> None:
    _copy_3d(thread, parameters, None)


@served
def cudaMemcpy3DAsync(thread: Thread, parameters: int, stream: Stream) -> None:
    _copy_3d(thread, parameters, stream)


def _within(
    thread: Thread, symbol: int, size: int, offset: int, kind: int, usual_kind: int
) -> PitchedPointer:
    region = thread.process.loader.variable(thread, symbol)
    if kind not in (usual_kind, _ON_DEVICE, _INFERRED):
        raise CudaError(ErrorCode.INVALID_MEMCPY_DIRECTION, "the direction does not suit a device variable")
    if offset + size > region.size:
        raise CudaError(
            ErrorCode.INVALID_VALUE, f"it would run past the end of a variable of {region.size} bytes"
        )
    return PitchedPointer(region.address + offset)


@served
def cudaMemcpyToSymbol(thread: Thread, symbol: int, source: int, size: int, offset: int, kind: Int32) -> None:
    to = _within(thread, symbol, size, offset, kind, _TO_DEVICE)
    copy_box(thread, to, PitchedPointer(source), Extent(size), kind, None)


@served
def cudaMemcpyToSymbolAsync(
    thread: Thread, symbol: int, source: int, size: int, offset: int, kind: Int32, stream: Stream
) -> None:
    to = _within(thread, symbol, size, offset, kind, _TO_DEVICE)
    copy_box(thread, to, PitchedPointer(source), Extent(size), kind, stream)


@served
def cudaMemcpyFromSymbol(thread: Thread, to: int, symbol: int, size: int, offset: int, kind: Int32) -> None:
    source = _within(thread, symbol, size, offset, kind, _TO_HOST)
    copy_box(thread, PitchedPointer(to), source, Extent(size), kind, None)


@served
def cudaMemcpyFromSymbolAsync(
    thread: Thread, to: int, symbol: int, size: int, offset: int, kind: Int32, stream: Stream
) -> None:
    source = _within(thread, symbol, size, offset, kind, _TO_HOST)
    copy_box(thread, PitchedPointer(to), source, Extent(size), kind, stream)


def fill_box(
    thread: Thread, to: PitchedPointer, element: bytes, extent: Extent, stream: Stream | None
) -> None:
    if 0 in extent:
        return
    if extent.height > 1 and to.pitch < extent.width:
        raise CudaError(ErrorCode.INVALID_VALUE, "the pitch is less than the width")
    queue = stream or thread.stream(0)
    if queue.capture:
        thread.process.allocations.wake(to.address)
    region = to.region(thread, extent, on_device=True)
    assert region is not None
    thread.submit(queue, Fill(to, element, extent, thread.site(writes=True)).run)
    # cudaMemset returns before it has finished, except on memory that the host can reach.
    on_device = thread.process.allocations.kind_of(region) in DEVICE_KINDS
    if not (stream or on_device or queue.capture):
        thread.synchronise(queue)


@served
def cudaMemset(thread: Thread, to: int, value: Int32, size: int) -> None:
    fill_box(thread, PitchedPointer(to), bytes([value & 0xFF]), Extent(size), None)


@served
def cudaMemsetAsync(thread: Thread, to: int, value: Int32, size: int, stream: Stream) -> None:
    fill_box(thread, PitchedPointer(to), bytes([value & 0xFF]), Extent(size), stream)


@served
def cudaMemset2D(thread: Thread, to: int, pitch: int, value: Int32, width: int, height: int) -> None:
    fill_box(thread, PitchedPointer(to, pitch), bytes([value & 0xFF]), Extent(width, height), None)


@served
def cudaMemset2DAsync(
    thread: Thread, to: int, pitch: int, value: Int32, width: int, height: int, stream: Stream
) -> None:
    fill_box(thread, PitchedPointer(to, pitch), bytes([value & 0xFF]), Extent(width, height), stream)


@served
def cudaMemset3D(
    thread: Thread, value: Int32, stream: int, _2: int, _3: int, _4: int, _5: int,
    to: int, pitch: int, _row_bytes: int, rows: int, width: int, height: int, depth: int,
) -> None:  # fmt: skip
    queue = thread.stream(stream) if thread.function.endswith("Async") else None
    fill_box(
        thread,
        PitchedPointer(to, pitch, pitch * rows),
        bytes([value & 0xFF]),
        Extent(width, height, depth),
        queue,
    )


alias(cudaMemset3D, "cudaMemset3DAsync")
