"""The descriptor of a texture or surface object: the runtime writes it, and expanded instructions read it.

A handle is a descriptor's address with a tag in its top byte. A descriptor is a `Header` and then, for each
mipmap level, a `MipLevel` and three `TextureAxis` records. Every field takes four bytes. Texels lie in rows,
and the rows of each slice, layer or face follow those of the one before.
"""

from enum import IntEnum
from struct import pack
from typing import NamedTuple

TAG_SHIFT = 56
WEIGHT_BITS = 8  # of a filter's weights and of a level's fraction
WHOLE = 1 << WEIGHT_BITS
FACES = 6


class Geometry(IntEnum):
    """The tag: an instruction works only on an object of its own shape."""

    MEMORY = 0x60
    LINE = 0x61
    PLANE = 0x62
    VOLUME = 0x63
    LINES = 0x64
    PLANES = 0x65
    CUBE = 0x66
    CUBES = 0x67

    @property
    def texture_tag(self) -> int:
        """To a texture unit, a line is a plane with one row."""
        return Geometry.PLANE if self is Geometry.LINE else self

    @property
    def surface_tag(self) -> int:
        return 0x10 + (Geometry.PLANES if self in (Geometry.CUBE, Geometry.CUBES) else self)


CHANNEL_TYPES = ("u8", "s8", "u16", "s16", "f16", "b32")


class Header(NamedTuple):
    channel_type: int  # an index into CHANNEL_TYPES
    channels: int
    texel_bytes: int
    last_layer: int
    unit: float  # the integer that is read as 1.0; zero where integers are read as they are
    steps: float  # a blend of such integers is a multiple of one over this
    texel_fraction: int  # the bits of a position that blend texels: all WEIGHT_BITS, or none
    level_fraction: int  # likewise for levels
    level_bias: int  # these three have WEIGHT_BITS of fraction
    least_level: int
    most_level: int


BORDER_OFFSET = 48  # of a texel that stands for all those outside
LEVELS_OFFSET = 64


class MipLevel(NamedTuple):
    start_low: int
    start_high: int
    pitch: int
    rows: int


class TextureAxis(NamedTuple):
    """A coordinate is kept within `reach`, and cut to fixed point by `scale`. That number, under `mask`,
    times `multiplier` and shifted right by `shift`, is a position in 512ths of a texel.
    """

    reach: float
    scale: float
    mask: int
    multiplier: int
    shift: int
    size: int
    period: int  # in texels; zero unless it wraps or mirrors
    has_border: int
    least: int  # these two bound the position, in 256ths of a texel from the first one's centre
    most: int


LEVEL_BYTES = 4 * len(MipLevel._fields)
AXIS_BYTES = 4 * len(TextureAxis._fields)
LEVEL_STRIDE = LEVEL_BYTES + 3 * AXIS_BYTES


def packed(record: Header | MipLevel | TextureAxis) -> bytes:
    return b"".join(
        pack("<f", each) if isinstance(each, float) else pack("<I", each % 2**32) for each in record
    )
