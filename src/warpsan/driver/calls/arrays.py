"""CUDA arrays. Each is an ordinary allocation, with its rows one after another."""

from struct import Struct
from typing import NamedTuple

from warpsan.driver.calls.memory import cudaFree
from warpsan.driver.calls.table import Int32, always_served, served
from warpsan.driver.state.allocations import MemoryKind
from warpsan.driver.state.thread import Thread
from warpsan.driver.state.transfer import Extent, PitchedPointer
from warpsan.driver.status import CudaError, ErrorCode, require
from warpsan.errors import Unsupported
from warpsan.lowering.textures.descriptor import FACES
from warpsan.sizes import round_up

LAYERED, CUBEMAP = 1, 4
_SURFACE, _GATHER = 2, 8
_FORMAT = Struct("<5i")
_KINDS = "suf"  # `cudaChannelFormatKind`; then comes "none", and then the compressed and video kinds
# By `CUarray_format`.
_CHANNELS = {
    1: ("u", 8), 2: ("u", 16), 3: ("u", 32), 8: ("s", 8), 9: ("s", 16), 10: ("s", 32), 16: ("f", 16),
    32: ("f", 32),
}  # fmt: skip
_WIDEST_ACCESS = 16  # rows are aligned for it


class Format(NamedTuple):
    kind: str
    bits: int
    channels: int

    @property
    def size(self) -> int:
        return self.bits // 8 * self.channels

    def packed(self) -> bytes:
        return _FORMAT.pack(*(self.bits * (at < self.channels) for at in range(4)), _KINDS.index(self.kind))


class CudaArray(NamedTuple):
    address: int
    format: Format
    declared: Extent  # in texels, and zero along an axis that it lacks
    flags: int
    is_level: bool

    @property
    def extent(self) -> Extent:
        return Extent(*(max(1, size) for size in self.declared))

    @property
    def row_bytes(self) -> int:
        return self.declared.width * self.format.size

    @property
    def pitch(self) -> int:
        return round_up(self.row_bytes, _WIDEST_ACCESS)

    def place(self, x: int, y: int, z: int, box: Extent) -> PitchedPointer:
        """`x` and the box's width are in bytes."""
        _, height, depth = self.extent
        if x + box.width > self.row_bytes or y + box.height > height or z + box.depth > depth:
            raise CudaError(ErrorCode.INVALID_VALUE, "the copy does not fit in the array")
        return PitchedPointer(
            self.address + (z * height + y) * self.pitch + x, self.pitch, self.pitch * height
        )


class Mipmap(NamedTuple):
    levels: list[int]  # the handles of arrays


def format_of(description: bytes) -> Format:
    *widths, kind = _FORMAT.unpack_from(description)
    if kind > len(_KINDS):
        raise Unsupported(f"the program uses texels of cudaChannelFormatKind {kind}, which is not supported")
    if 0 <= kind < len(_KINDS):
        format = Format(_KINDS[kind], widths[0], 4 - widths.count(0))
        is_known = format.bits in (16, 32) or (format.bits == 8 and format.kind != "f")
        if is_known and format.channels != 3 and description.startswith(format.packed()):
            return format
    raise CudaError(
        ErrorCode.INVALID_CHANNEL_DESCRIPTOR, "a texel has 1, 2 or 4 channels of 8, 16 or 32 bits"
    )


def driver_texel(format: int, channels: int) -> bytes:
    """The driver's description of a texel, as the runtime's."""
    if format not in _CHANNELS:
        raise Unsupported(f"the program uses texels of CUarray_format {format:#x}, which is not supported")
    require(channels in (1, 2, 4), "a texel has 1, 2 or 4 channels")
    return Format(*_CHANNELS[format], channels).packed()


def _is_possible(extent: Extent, flags: int) -> bool:
    width, height, depth = extent
    if flags & CUBEMAP:
        layers, rest = divmod(depth, FACES)
        return width == height <= 32768 and not rest and 0 < layers <= (2046 if flags & LAYERED else 1)
    if flags & LAYERED:
        return max(width, height) <= 32768 and 0 < depth <= 2048
    if depth:
        return height > 0 and max(extent) <= 16384
    return width <= 131072 and height <= 65536


def _describe(result: int, description: bytes, extent: Extent, flags: int) -> CudaArray:
    if flags & ~(LAYERED | CUBEMAP | _SURFACE | _GATHER):
        raise Unsupported(
            f"the program makes a CUDA array with the flags {flags:#x}, which are not supported"
        )
    format = format_of(description)
    suits_gather = not flags & _GATHER or (extent.height and not extent.depth)
    is_valid = result and extent.width and suits_gather and _is_possible(extent, flags)
    require(is_valid, "no array of that kind can have that extent")
    return CudaArray(0, format, extent, flags, is_level=False)


def _allocate(thread: Thread, array: CudaArray) -> int:
    allocations, rows = thread.process.allocations, array.extent.height * array.extent.depth
    region = allocations.allocate(array.pitch * rows, MemoryKind.DEVICE)
    region.name = "cudaArray " + "x".join(str(size) for size in array.declared if size)
    # Loads are quickest from a region that is wholly initialised, and nothing reads the padding.
    if padding := array.pitch - array.row_bytes:
        for row in range(rows):
            allocations.memory.mark_defined(region.address + row * array.pitch + array.row_bytes, padding)
    return thread.process.handles.new(array._replace(address=region.address))


def _free(thread: Thread, handle: int) -> None:
    cudaFree(thread, thread.process.handles.find(handle, CudaArray).address)
    thread.process.handles.destroy(handle, CudaArray)


@always_served()
def cudaCreateChannelDesc(
    thread: Thread, result: int, x: Int32, y: Int32, z: Int32, w: Int32, kind: Int32
) -> int:
    thread.link.write(result, _FORMAT.pack(x, y, z, w, kind))
    return result  # a structure is returned through a hidden first argument


@served()
def cudaMallocArray(
    thread: Thread, result: int, description: int, width: int, height: int, flags: Int32
) -> None:
    cudaMalloc3DArray(thread, result, description, flags, Extent(width, height, 0))


@served()
def cudaMalloc3DArray(thread: Thread, result: int, description: int, flags: Int32, extent: Extent) -> None:
    _create(thread, result, thread.link.read(description, _FORMAT.size), extent, flags)


def _create(thread: Thread, result: int, texel: bytes, extent: Extent, flags: int) -> None:
    thread.link.put(result, "<Q", _allocate(thread, _describe(result, texel, extent, flags)))


@served()
def cuArrayCreate(thread: Thread, result: int, description: int) -> None:
    width, height, format, channels = thread.link.get(description, "<2Q2I")
    _create(thread, result, driver_texel(format, channels), Extent(width, height, 0), 0)


@served()
def cuArray3DCreate(thread: Thread, result: int, description: int) -> None:
    *sizes, format, channels, flags = thread.link.get(description, "<3Q3I")
    _create(thread, result, driver_texel(format, channels), Extent(*sizes), flags)


@served()
def cudaMallocMipmappedArray(
    thread: Thread, result: int, description: int, count: Int32, flags: Int32, extent: Extent
) -> None:
    first = _describe(result, thread.link.read(description, _FORMAT.size), extent, flags)
    shrinking = extent[: 2 if flags & (LAYERED | CUBEMAP) else 3]
    levels = []
    for level in range(max(1, min(count % 2**32, max(shrinking).bit_length()))):
        sizes = [size and max(1, size >> level) for size in shrinking]
        declared = Extent(*sizes, *extent[len(sizes) :])
        levels.append(_allocate(thread, first._replace(declared=declared, is_level=True)))
    thread.give(result, Mipmap(levels))


@served()
def cudaGetMipmappedArrayLevel(thread: Thread, result: int, mipmap: Mipmap, level: Int32) -> None:
    levels = mipmap.levels
    require(0 <= level < len(levels), f"the array's last level is {len(levels) - 1}")
    thread.link.put(result, "<Q", levels[level])


@served("cuArrayDestroy")
def cudaFreeArray(thread: Thread, handle: int) -> None:
    if handle and not thread.process.handles.find(handle, CudaArray).is_level:
        _free(thread, handle)


@served()
def cudaFreeMipmappedArray(thread: Thread, handle: int) -> None:
    if handle:
        for level in thread.process.handles.find(handle, Mipmap).levels:
            _free(thread, level)
        thread.process.handles.destroy(handle, Mipmap)


@served()
def cudaGetChannelDesc(thread: Thread, result: int, array: CudaArray) -> None:
    thread.link.write(result, array.format.packed())


@served()
def cudaArrayGetInfo(thread: Thread, description: int, extent: int, flags: int, array: CudaArray) -> None:
    thread.link.put_optional(description, f"{_FORMAT.size}s", array.format.packed())
    thread.link.put_optional(extent, "<3Q", *array.declared)
    thread.link.put_optional(flags, "<I", array.flags)
