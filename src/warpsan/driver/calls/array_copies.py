"""Copies to and from CUDA arrays, apart from cudaMemcpy3D. Offsets and widths are in bytes."""

from typing import NamedTuple

from warpsan.driver.calls.arrays import CudaArray, source_array, target_array
from warpsan.driver.calls.copies import cudaMemcpy2D, cudaMemcpy2DAsync
from warpsan.driver.calls.table import Int32, alias, served
from warpsan.driver.state.process import Thread
from warpsan.driver.state.transfer import Extent, PitchedPointer
from warpsan.driver.status import CudaError, ErrorCode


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


def _plain(address: int, size: int) -> _Run:
    return _Run(address, 0, size, size)


def _run(array: CudaArray, x: int, y: int, size: int) -> _Run:
    offset = y * array.row_bytes + x
    if x >= array.row_bytes or offset + size > array.row_bytes * array.extent.height:
        raise CudaError(ErrorCode.INVALID_VALUE, "the copy does not fit in the array")
    if array.pitch == array.row_bytes:
        return _plain(array.address + offset, size)
    return _Run(array.address, offset, array.row_bytes, array.pitch)


def _copy_box(
    thread: Thread, to: PitchedPointer, source: PitchedPointer, box: Extent, kind: int, stream: int
) -> None:
    arguments = (thread, to.address, to.pitch, source.address, source.pitch, box.width, box.height, kind)
    if thread.function.endswith("Async"):
        cudaMemcpy2DAsync(*arguments, thread.stream(stream))
    else:
        cudaMemcpy2D(*arguments)


def _copy_run(thread: Thread, to: _Run, source: _Run, size: int, kind: int, stream: int) -> None:
    done = 0
    while done < size:
        width = min(size - done, to.unbroken(done), source.unbroken(done))
        _copy_box(
            thread,
            PitchedPointer(to.address(done)),
            PitchedPointer(source.address(done)),
            Extent(width),
            kind,
            stream,
        )
        done += width


@served
def cudaMemcpy2DToArrayAsync(
    thread: Thread, to: int, x: int, y: int, source: int, pitch: int, width: int, height: int, kind: Int32,
    stream: int,
) -> None:  # fmt: skip
    box, array = Extent(width, height), target_array(thread, to, kind)
    _copy_box(thread, array.place(x, y, 0, box), PitchedPointer(source, pitch), box, kind, stream)


@served
def cudaMemcpy2DFromArrayAsync(
    thread: Thread, to: int, pitch: int, source: int, x: int, y: int, width: int, height: int, kind: Int32,
    stream: int,
) -> None:  # fmt: skip
    box, array = Extent(width, height), source_array(thread, source, kind)
    _copy_box(thread, PitchedPointer(to, pitch), array.place(x, y, 0, box), box, kind, stream)


@served
def cudaMemcpy2DArrayToArray(
    thread: Thread, to: int, to_x: int, to_y: int, source: int, x: int, y: int, width: int, height: int,
    kind: Int32,
) -> None:  # fmt: skip
    origin = source_array(thread, source, kind).place(x, y, 0, Extent(width, height))
    cudaMemcpy2DToArrayAsync(thread, to, to_x, to_y, origin.address, origin.pitch, width, height, kind, 0)


@served
def cudaMemcpyToArrayAsync(
    thread: Thread, to: int, x: int, y: int, source: int, size: int, kind: Int32, stream: int
) -> None:
    target = _run(target_array(thread, to, kind), x, y, size)
    _copy_run(thread, target, _plain(source, size), size, kind, stream)


@served
def cudaMemcpyFromArrayAsync(
    thread: Thread, to: int, source: int, x: int, y: int, size: int, kind: Int32, stream: int
) -> None:
    origin = _run(source_array(thread, source, kind), x, y, size)
    _copy_run(thread, _plain(to, size), origin, size, kind, stream)


@served
def cudaMemcpyArrayToArray(
    thread: Thread, to: int, to_x: int, to_y: int, source: int, x: int, y: int, size: int, kind: Int32
) -> None:
    target = _run(target_array(thread, to, kind), to_x, to_y, size)
    origin = _run(source_array(thread, source, kind), x, y, size)
    _copy_run(thread, target, origin, size, kind, 0)


# These have no last argument, and `_copy_box` does not look at it.
alias(cudaMemcpy2DToArrayAsync, "cudaMemcpy2DToArray")
alias(cudaMemcpy2DFromArrayAsync, "cudaMemcpy2DFromArray")
alias(cudaMemcpyToArrayAsync, "cudaMemcpyToArray")
alias(cudaMemcpyFromArrayAsync, "cudaMemcpyFromArray")
