"""The driver's arrays, textures and surfaces. Its descriptions are turned into the runtime's."""

from struct import pack

from warpsan.driver.calls import arrays, textures
from warpsan.driver.calls.table import HANDLERS, served
from warpsan.driver.state.process import Thread
from warpsan.driver.state.transfer import Extent
from warpsan.driver.status import CudaError, ErrorCode
from warpsan.errors import Unsupported

# By `CUarray_format`.
_CHANNELS = {
    1: ("u", 8), 2: ("u", 16), 3: ("u", 32), 8: ("s", 8), 9: ("s", 16), 10: ("s", 32), 16: ("f", 16),
    32: ("f", 32),
}  # fmt: skip
_LINEAR = 2  # the first `CUresourcetype` that is not an array
_AS_INTEGERS, _NORMALISED, _SRGB, _EXACT_TRILINEAR, _SEAMLESS = 1, 2, 0x10, 0x20, 0x40

HANDLERS.update(
    cuArrayDestroy=arrays.cudaFreeArray,
    cuSurfObjectCreate=textures.cudaCreateSurfaceObject,
    cuSurfObjectDestroy=textures.cudaDestroySurfaceObject,
    cuTexObjectDestroy=textures.cudaDestroyTextureObject,
)


def _texel(format: int, channels: int) -> bytes:
    if format not in _CHANNELS:
        raise Unsupported(f"the program uses texels of CUarray_format {format:#x}, which is not supported")
    if channels not in (1, 2, 4):
        raise CudaError(ErrorCode.INVALID_VALUE, "a texel has 1, 2 or 4 channels")
    return arrays.Format(*_CHANNELS[format], channels).packed()


@served
def cuArrayCreate(thread: Thread, result: int, description: int) -> None:
    width, height, format, channels = thread.link.get(description, "<2Q2I")
    arrays.create_array(thread, result, _texel(format, channels), Extent(width, height, 0), 0)


@served
def cuArray3DCreate(thread: Thread, result: int, description: int) -> None:
    *sizes, format, channels, flags = thread.link.get(description, "<3Q3I")
    arrays.create_array(thread, result, _texel(format, channels), Extent(*sizes), flags)


@served
def cuTexObjectCreate(thread: Thread, result: int, resource_at: int, sampling_at: int, view: int) -> None:
    if view:
        raise Unsupported("the program makes a texture with a resource view, which is not supported")
    kind, handle, format, channels, *sizes = thread.link.get(resource_at, "<i4xQ2I3Q")
    texel = _texel(format, channels) if kind >= _LINEAR else b""
    resource = textures.RESOURCE.pack(kind, handle, texel, *sizes)
    *modes, flags, anisotropy, levels, border = thread.link.get(sampling_at, "<6I16s16s")
    held = textures.resource_of(thread, resource).format
    scales = not flags & _AS_INTEGERS and held.kind != "f" and held.bits < 32
    sampling = pack("<6i16s2i", *modes, scales, flags & _SRGB, border, flags & _NORMALISED, anisotropy)
    sampling += levels + pack("<2i", flags & _EXACT_TRILINEAR, flags & _SEAMLESS)
    textures.create_texture(thread, result, resource, sampling)
