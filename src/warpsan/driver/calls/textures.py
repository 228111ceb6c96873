"""Texture and surface objects. Each is a descriptor in device memory, which ends with the program's own
descriptions of it, so that they can be read back.
"""

from math import ceil, floor, isfinite, isnan
from struct import Struct, pack, unpack, unpack_from
from typing import NamedTuple

from warpsan.driver.calls.arrays import CUBEMAP, LAYERED, CudaArray, Format, Mipmap, driver_texel, format_of
from warpsan.driver.calls.table import alias, served
from warpsan.driver.state.allocations import MemoryKind
from warpsan.driver.state.thread import Thread
from warpsan.driver.state.transfer import Extent
from warpsan.driver.status import CudaError, ErrorCode, require
from warpsan.errors import Unsupported
from warpsan.lowering.textures import descriptor as layout
from warpsan.lowering.textures.descriptor import WHOLE, Geometry, TextureAxis, packed

_ARRAY, _MIPMAP, _LINEAR, _PITCHED = range(4)  # `cudaResourceType`
_WRAP, _CLAMP, _MIRROR, _BORDER = range(4)  # `cudaTextureAddressMode`
_RESOURCE = Struct("<i4xQ24s3Q")
_SAMPLING = Struct("<6i16s3i3f2i")
_AS_INTEGERS, _NORMALISED, _SRGB, _EXACT_TRILINEAR, _SEAMLESS = 1, 2, 0x10, 0x20, 0x40  # the driver's flags
_START_ALIGNMENT, _PITCH_ALIGNMENT = 512, 32
_TEXTURE, _SURFACE = "texture object", "surface object"
_POSITION_BITS = layout.WEIGHT_BITS + 1


class _Sampling(NamedTuple):
    """A `cudaTextureDesc`."""

    mode_x: int = _CLAMP
    mode_y: int = _CLAMP
    mode_z: int = _CLAMP
    blends_texels: int = 0
    scales: int = 0
    srgb: int = 0
    border: bytes = bytes(16)
    normalised: int = 0
    anisotropy: int = 0
    blends_levels: int = 0
    level_bias: float = 0
    least_level: float = 0
    most_level: float = 0
    exact_trilinear: int = 0
    seamless: int = 0


class _Image(NamedTuple):
    address: int
    pitch: int
    extent: Extent


class _Resource(NamedTuple):
    kind: int
    shape: Geometry
    format: Format
    levels: list[_Image]


def _shape(array: CudaArray) -> Geometry:
    _, height, depth = array.declared
    if array.flags & CUBEMAP:
        return Geometry.CUBES if array.flags & LAYERED else Geometry.CUBE
    if array.flags & LAYERED:
        return Geometry.PLANES if height else Geometry.LINES
    return Geometry.VOLUME if depth else Geometry.PLANE if height else Geometry.LINE


def _resource_of(thread: Thread, description: bytes) -> _Resource:
    kind, handle, texel, width, height, pitch = _RESOURCE.unpack(description)
    if kind in (_ARRAY, _MIPMAP):
        handles = thread.process.handles.find(handle, Mipmap).levels if kind == _MIPMAP else [handle]
        arrays = [thread.process.handles.find(each, CudaArray) for each in handles]
        images = [_Image(array.address, array.pitch, array.extent) for array in arrays]
        return _Resource(kind, _shape(arrays[0]), arrays[0].format, images)
    require(kind in (_LINEAR, _PITCHED))
    format = format_of(texel)
    require(
        handle and handle % _START_ALIGNMENT == 0,
        f"it needs a device pointer aligned to {_START_ALIGNMENT} bytes",
    )
    if kind == _LINEAR:
        return _Resource(kind, Geometry.MEMORY, format, [_Image(handle, 0, Extent(width // format.size))])
    require(pitch % _PITCH_ALIGNMENT == 0, f"the pitch is not a multiple of {_PITCH_ALIGNMENT}")
    return _Resource(kind, Geometry.PLANE, format, [_Image(handle, pitch, Extent(width, height))])


def _settled(sampling: _Sampling, resource: _Resource) -> _Sampling:
    """What the hardware makes of the request."""
    format = resource.format
    if resource.kind == _LINEAR:
        sampling = _Sampling(scales=sampling.scales, srgb=sampling.srgb)
    if resource.kind != _MIPMAP:
        sampling = sampling._replace(blends_levels=0)
    is_scalable = format.kind != "f" and format.bits < 32
    gives_floats = format.kind == "f" or (sampling.scales and is_scalable)
    if sampling.blends_texels and not gives_floats:
        raise CudaError(
            ErrorCode.INVALID_FILTER_SETTING, "only texels that are read as floats can be filtered"
        )
    if sampling.scales and not is_scalable:
        raise CudaError(ErrorCode.INVALID_NORM_SETTING, "only 8-bit and 16-bit integers can be normalised")
    if sampling.blends_levels and not gives_floats:
        raise Unsupported("the program blends mipmap levels of integers, which is not supported")
    if sampling.srgb:
        raise Unsupported("the program makes an sRGB texture, which is not supported")
    if sampling.seamless:
        raise Unsupported("the program makes a seamless cubemap, which is not supported")
    is_cube = resource.shape in (Geometry.CUBE, Geometry.CUBES)
    return sampling._replace(normalised=sampling.normalised or is_cube or resource.kind == _MIPMAP)


def _precisions(extent: Extent, shape: Geometry) -> tuple[int, int, int]:
    """How many bits of a normalised coordinate's fraction count along each axis, as measured on sm_90."""
    is_deep, longest = shape is Geometry.VOLUME and extent.depth > 2300, max(extent[:2])
    across = 21 + (is_deep or longest > 8192) + (longest > 65536)
    return across, across, 21 + is_deep


def _axis(size: int, mode: int, normalised: int, bits: int) -> TextureAxis:
    axis = TextureAxis(
        2.0**18, 2.0**_POSITION_BITS, -1, 1, 0, size, 0, int(mode == _BORDER), -(2**31), 2**31 - 1
    )
    repeats = normalised and mode in (_WRAP, _MIRROR)
    if not repeats and mode != _BORDER:
        axis = axis._replace(least=0, most=(size - 1) * WHOLE)
    if not normalised:
        return axis
    axis = axis._replace(reach=2.0, scale=2.0**bits, multiplier=size, shift=bits - _POSITION_BITS)
    if not repeats:
        return axis
    # Every float beyond this reach is an even number, so all of them mean the same place.
    return axis._replace(reach=2.0**24, mask=(2 << bits) - 1, period=size * (2 if mode == _MIRROR else 1))


def _unit(format: Format, bits: int) -> int:
    return (1 << bits - (format.kind == "s")) - 1


def _within(value: float, least: float, most: float) -> float:
    return 0 if isnan(value) else max(least, min(value, most))


def _border_channel(word: bytes, format: Format, scales: int) -> bytes:
    size, (value,) = format.bits // 8, unpack("<f", word)
    if scales:
        unit, bounded = _unit(format, format.bits), _within(value, -(format.kind == "s"), 1)
        steps = 16 * (unit + 1)  # it is first cut to four more bits than a channel has
        nearest = ceil(floor(abs(bounded) * steps) / steps * unit - 0.5)
        return pack("<i", -nearest if bounded < 0 else nearest)[:size]
    if format.kind == "f" and format.bits == 16:
        half = pack("<e", _within(value, -65504, 65504) if isfinite(value) else value)
        is_too_large = abs(unpack("<e", half)[0]) > abs(value)  # it is rounded towards zero
        return pack("<H", unpack("<H", half)[0] - is_too_large)
    return word[:size]


def _descriptor(resource: _Resource, sampling: _Sampling) -> bytes:
    format, top = resource.format, len(resource.levels) - 1
    name = "b32" if format.bits == 32 else f"{format.kind}{format.bits}"
    depth = resource.levels[0].extent.depth
    header = layout.Header(
        channel_type=layout.CHANNEL_TYPES.index(name),
        channels=format.channels,
        texel_bytes=format.size,
        last_layer=(depth // layout.FACES if resource.shape is Geometry.CUBES else depth) - 1,
        unit=float(_unit(format, format.bits) if sampling.scales else 0),
        steps=float(_unit(format, 16)),
        texel_fraction=WHOLE - 1 if sampling.blends_texels else 0,
        level_fraction=WHOLE - 1 if sampling.blends_levels else 0,
        level_bias=int(_within(sampling.level_bias, -15, 15) * WHOLE),
        least_level=int(_within(sampling.least_level, 0, top) * WHOLE),
        most_level=int(_within(sampling.most_level, 0, top) * WHOLE),
    )
    border = b"".join(
        _border_channel(sampling.border[at:][:4], format, sampling.scales) for at in (0, 4, 8, 12)
    )
    data = (packed(header).ljust(layout.BORDER_OFFSET, b"\0") + border).ljust(layout.LEVELS_OFFSET, b"\0")
    for address, pitch, extent in resource.levels:
        data += packed(layout.MipLevel(address, address >> 32, pitch, extent.height))
        for size, mode, bits in zip(extent, sampling[:3], _precisions(extent, resource.shape), strict=True):
            data += packed(_axis(size, mode, sampling.normalised, bits))
    return data


def _create(thread: Thread, result: int, name: str, tag: int, data: bytes) -> None:
    require(result)
    allocations = thread.process.allocations
    region = allocations.allocate(len(data), MemoryKind.DEVICE)
    region.name = name
    allocations.memory.write(region.address, data)
    thread.link.put(result, "<Q", tag << layout.TAG_SHIFT | region.address)


def _find(thread: Thread, handle: int, name: str) -> range:
    """The addresses of the object's descriptor; none if there is no such object."""
    allocation = thread.process.allocations.live.get(handle % (1 << layout.TAG_SHIFT))
    if allocation is None or allocation.region.name != name:
        return range(0)
    return range(allocation.region.address, allocation.region.address + allocation.region.size)


def _recall(thread: Thread, handle: int, name: str, size: int) -> bytes:
    addresses = require(_find(thread, handle, name), f"it was given no valid {name}")
    return thread.process.allocations.memory.read(addresses.stop - size, size)


@served()
def cudaCreateTextureObject(
    thread: Thread, result: int, resource_at: int, sampling_at: int, view: int
) -> None:
    if view:
        raise Unsupported("the program makes a texture with a cudaResourceViewDesc, which is not supported")
    if not sampling_at:
        raise CudaError(ErrorCode.INVALID_RESOURCE_HANDLE)
    description = thread.link.read(resource_at, _RESOURCE.size)
    _create_texture(thread, result, description, thread.link.read(sampling_at, _SAMPLING.size))


def _create_texture(thread: Thread, result: int, description: bytes, asked: bytes) -> None:
    resource = _resource_of(thread, description)
    descriptor = _descriptor(resource, _settled(_Sampling(*_SAMPLING.unpack(asked)), resource))
    _create(thread, result, _TEXTURE, resource.shape.texture_tag, descriptor + asked + description)


@served()
def cuTexObjectCreate(thread: Thread, result: int, resource_at: int, sampling_at: int, view: int) -> None:
    """Its descriptions are turned into the runtime's."""
    if view:
        raise Unsupported("the program makes a texture with a resource view, which is not supported")
    kind, handle, format, channels, *sizes = thread.link.get(resource_at, "<i4xQ2I3Q")
    texel = driver_texel(format, channels) if kind >= _LINEAR else b""
    resource = _RESOURCE.pack(kind, handle, texel, *sizes)
    *modes, flags, anisotropy, levels, border = thread.link.get(sampling_at, "<6I16s16s")
    held = _resource_of(thread, resource).format
    scales = not flags & _AS_INTEGERS and held.kind != "f" and held.bits < 32
    sampling = pack("<6i16s2i", *modes, scales, flags & _SRGB, border, flags & _NORMALISED, anisotropy)
    sampling += levels + pack("<2i", flags & _EXACT_TRILINEAR, flags & _SEAMLESS)
    _create_texture(thread, result, resource, sampling)


@served("cuSurfObjectCreate")
def cudaCreateSurfaceObject(thread: Thread, result: int, resource_at: int) -> None:
    description = thread.link.read(resource_at, _RESOURCE.size)
    require(unpack_from("<i", description) == (_ARRAY,), "a surface needs a CUDA array")
    resource = _resource_of(thread, description)
    descriptor = _descriptor(resource, _Sampling())
    _create(thread, result, _SURFACE, resource.shape.surface_tag, descriptor + description)


def _serve_object(name: str, runtime: str, driver: str) -> None:
    def destroy(thread: Thread, handle: int) -> None:
        if addresses := _find(thread, handle, name):
            thread.process.allocations.free(thread.link, addresses.start)

    def get_resource(thread: Thread, result: int, handle: int) -> None:
        thread.link.write(result, _recall(thread, handle, name, _RESOURCE.size))

    alias(destroy, f"cudaDestroy{runtime}", f"{driver}Destroy")
    alias(get_resource, f"cudaGet{runtime}ResourceDesc")


_serve_object(_TEXTURE, "TextureObject", "cuTexObject")
_serve_object(_SURFACE, "SurfaceObject", "cuSurfObject")


@served()
def cudaGetTextureObjectTextureDesc(thread: Thread, result: int, handle: int) -> None:
    both = _recall(thread, handle, _TEXTURE, _SAMPLING.size + _RESOURCE.size)
    thread.link.write(result, both[: _SAMPLING.size])
