"""Copies whose source or target may be a CUDA array. Offsets and widths are in bytes."""

from functools import partial
from typing import NamedTuple

from warpsan.driver.calls.arrays import CudaArray
from warpsan.driver.calls.copies import HOST_TO_HOST, INFERRED, TO_DEVICE, TO_HOST, copy_box, cudaMemcpy
from warpsan.driver.calls.table import AsyncStream, Int32, served
from warpsan.driver.state.streams import Stream
from warpsan.driver.state.thread import Thread
from warpsan.driver.state.transfer import Extent, PitchedPointer
from warpsan.driver.status import CudaError, ErrorCode, require

_HOST, _ARRAY = 1, 3  # `CUmemorytype`


class _Run(NamedTuple):
    """Bytes that go on from the end of one row to the start of the next."""

    start: int
    offset: int
    row_bytes: int
    pitch: int

    def address(self, done: int) -> int:
        row, x = divmod(self.offset + done, self.row_bytes)
        return self.start + row * self.pitch + x

    def unbroken(self, done: int) -> int:
        return self.row_bytes - (self.offset + done) % self.row_bytes


def _array(thread: Thread, handle: int, kind: int, host_kinds: tuple[int, int]) -> CudaArray:
    if kind in host_kinds:
        raise CudaError(ErrorCode.INVALID_MEMCPY_DIRECTION, "an array is in the device's memory")
    return thread.process.handles.find(handle, CudaArray)


_target_array = partial(_array, host_kinds=(HOST_TO_HOST, TO_HOST))
_source_array = partial(_array, host_kinds=(HOST_TO_HOST, TO_DEVICE))


def _box_ends(thread: Thread, words: list[int], kind: int) -> tuple[PitchedPointer, PitchedPointer, Extent]:
    """The target, source and extent of a `cudaMemcpy3DParms`. With an array, every x counts texels."""
    sides = ((words[8:16], _target_array), (words[:8], _source_array))
    arrays = [find(thread, side[0], kind) if side[0] else None for side, find in sides]
    sizes = {array.format.size for array in arrays if array} or {1}
    is_ambiguous = len(sizes) > 1 or any(side[0] and side[4] for side, _ in sides)
    require(not is_ambiguous, "each side needs an array or a pointer, with texels of one size")
    (size,) = sizes
    box = Extent(words[16] * size, *words[17:])
    places = []
    for array, ((_, x, y, z, start, pitch, _, rows), _) in zip(arrays, sides, strict=True):
        if array:
            places.append(array.place(x * size, y, z, box))
        elif any(arrays) and (x * size + box.width > pitch or (box.depth > 1 and y + box.height > rows)):
            raise CudaError(ErrorCode.INVALID_VALUE, "the copy does not fit in the pitched pointer's rows")
        else:
            places.append(PitchedPointer(start + (z * rows + y) * pitch + x * size, pitch, pitch * rows))
    return places[0], places[1], box


def _plain(address: int, size: int) -> _Run:
    return _Run(address, 0, size, size)


def _run(array: CudaArray, x: int, y: int, size: int) -> _Run:
    offset = y * array.row_bytes + x
    if x >= array.row_bytes or offset + size > array.row_bytes * array.extent.height:
        raise CudaError(ErrorCode.INVALID_VALUE, "the copy does not fit in the array")
    if array.pitch == array.row_bytes:
        return _plain(array.address + offset, size)
    return _Run(array.address, offset, array.row_bytes, array.pitch)


def _copy_run(thread: Thread, to: _Run, source: _Run, size: int, kind: int, stream: Stream | None) -> None:
    done = 0
    while done < size:
        width = min(size - done, to.unbroken(done), source.unbroken(done))
        cudaMemcpy(thread, to.address(done), source.address(done), width, kind, stream)
        done += width


@served("cudaMemcpy2DToArrayAsync")
def cudaMemcpy2DToArray(
    thread: Thread, to: int, x: int, y: int, source: int, pitch: int, width: int, height: int, kind: Int32,
    stream: AsyncStream,
) -> None:  # fmt: skip
    box, array = Extent(width, height), _target_array(thread, to, kind)
    copy_box(thread, array.place(x, y, 0, box), PitchedPointer(source, pitch), box, kind, stream)


@served("cudaMemcpy2DFromArrayAsync")
def cudaMemcpy2DFromArray(
    thread: Thread, to: int, pitch: int, source: int, x: int, y: int, width: int, height: int, kind: Int32,
    stream: AsyncStream,
) -> None:  # fmt: skip
    box, array = Extent(width, height), _source_array(thread, source, kind)
    copy_box(thread, PitchedPointer(to, pitch), array.place(x, y, 0, box), box, kind, stream)


@served()
def cudaMemcpy2DArrayToArray(
    thread: Thread, to: int, to_x: int, to_y: int, source: int, x: int, y: int, width: int, height: int,
    kind: Int32,
) -> None:  # fmt: skip
    origin = _source_array(thread, source, kind).place(x, y, 0, Extent(width, height))
    cudaMemcpy2DToArray(thread, to, to_x, to_y, origin.address, origin.pitch, width, height, kind, None)


@served("cudaMemcpyToArrayAsync")
def cudaMemcpyToArray(
    thread: Thread, to: int, x: int, y: int, source: int, size: int, kind: Int32, stream: AsyncStream
) -> None:
    target = _run(_target_array(thread, to, kind), x, y, size)
    _copy_run(thread, target, _plain(source, size), size, kind, stream)


@served("cudaMemcpyFromArrayAsync")
def cudaMemcpyFromArray(
    thread: Thread, to: int, source: int, x: int, y: int, size: int, kind: Int32, stream: AsyncStream
) -> None:
    origin = _run(_source_array(thread, source, kind), x, y, size)
    _copy_run(thread, _plain(to, size), origin, size, kind, stream)


@served()
def cudaMemcpyArrayToArray(
    thread: Thread, to: int, to_x: int, to_y: int, source: int, x: int, y: int, size: int, kind: Int32
) -> None:
    target = _run(_target_array(thread, to, kind), to_x, to_y, size)
    origin = _run(_source_array(thread, source, kind), x, y, size)
    _copy_run(thread, target, origin, size, kind, None)


@served("cudaMemcpy3DAsync")
def cudaMemcpy3D(thread: Thread, parameters: int, stream: AsyncStream) -> None:
    *words, kind = thread.link.get(parameters, "<19Qi")
    copy_box(thread, *_box_ends(thread, words, kind), kind, stream)


@served("cuMemcpy2DUnaligned", "cuMemcpy2DAsync")
def cuMemcpy2D(thread: Thread, parameters: int, stream: AsyncStream) -> None:
    *sides, width, height = thread.link.get(parameters, "<" + 2 * "2Qi4x4Q" + "2Q")
    extent = Extent(width, height)
    source, to = (
        thread.process.handles.find(array, CudaArray).place(x, y, 0, extent)
        if kind == _ARRAY
        else PitchedPointer((host if kind == _HOST else device) + y * pitch + x, pitch)
        for x, y, kind, host, device, array, pitch in (sides[:7], sides[7:])
    )
    copy_box(thread, to, source, extent, INFERRED, stream)
