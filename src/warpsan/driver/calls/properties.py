"""What the device says about itself. The values that `profile` lacks were read from an H100."""

from functools import cache
from struct import pack

from warpsan.device import profile

NAME = b"NVIDIA H100 simulated by warpsan"

_MULTIPROCESSORS = 16
# By `cudaDeviceAttr`. Any other number up to _LAST_ATTRIBUTE is 0.
_ATTRIBUTES = {
    1: profile.MAX_THREADS_PER_BLOCK, **dict(enumerate(profile.MAX_BLOCK + profile.MAX_GRID, 2)),
    8: profile.SHARED_BYTES_PER_BLOCK, 9: profile.CONSTANT_BYTES, 10: profile.WARP_SIZE,
    12: profile.REGISTERS_PER_MULTIPROCESSOR, 39: profile.THREADS_PER_MULTIPROCESSOR,
    81: profile.SHARED_BYTES_PER_MULTIPROCESSOR, 82: profile.REGISTERS_PER_MULTIPROCESSOR,
    97: profile.SHARED_BYTES_PER_BLOCK_OPT_IN, 106: profile.BLOCKS_PER_MULTIPROCESSOR,
    111: profile.SHARED_BYTES_RESERVED_PER_BLOCK,
    11: 2**31 - 1, 13: 1980000, 14: 512, 30: 512, 36: 2619000, 37: 5120, 38: 52428800, 40: 3, 51: 32, 75: 9,
    87: 2, 108: 32768000, 109: 134217728, 118: 100, 119: 9, 126: 4, 131: -1, 139: 590352606, 140: 381751518,
    # The extents of textures and surfaces.
    69: 268435456, 71: 65000, 72: 2097120,
    **dict.fromkeys((21, 22, 56, 70), 131072), **dict.fromkeys((23, 57), 65536),
    **dict.fromkeys((27, 28, 42, 45, 46, 49, 52, 53, 55, 61, 63, 64, 66, 67, 73, 74, 77), 32768),
    **dict.fromkeys((24, 25, 26, 58, 59, 60), 16384), **dict.fromkeys((47, 48), 8192),
    **dict.fromkeys((29, 43, 62, 65), 2048), **dict.fromkeys((54, 68), 2046),
    # Features that it has.
    **dict.fromkeys((15, 19, 31, 32, 41, 44, 78, 79, 80, 83, 89, 90, 91, 95, 96, 99, 102, 103, 107, 110), 1),
    **dict.fromkeys((*range(112, 118), *range(120, 126), 127, 128, 129, 141, 142, 144, 145), 1),
}  # fmt: skip
_LAST_ATTRIBUTE = 160

# `cudaDeviceProp` from sharedMemPerBlock on, as the attribute behind each field.
_FIELDS = (
    8, 12, 10, 11, 1, 2, 3, 4, 5, 6, 7, 13, 9, 75, 76, 14, 51, 15, 16, 17, 18, 19, 20, 21, 77, 69, 22, 23,
    73, 74, 70, 71, 72, 45, 46, 24, 25, 26, 47, 48, 49, 52, 42, 43, 27, 28, 29, 53, 54, 55, 56, 57, 58, 59,
    60, 61, 62, 63, 64, 65, 66, 67, 68, 30, 31, 32, 33, 34, 50, 35, 40, 41, 36, 37, 38, 108, 39, 78, 79, 80,
    81, 82, 83, 84, 85, 86, 87, 88, 89, 90, 91, 95, 96, 97, 100, 101, 106, 109, 111, 99, 112, 113, 114, 115,
    116, 117, 118, 119, 121, 125, 120, 129,
)  # fmt: skip
_ADDED_IN_13 = (130, 131, 133, 134, 139, 140, 143)
_REMOVED_IN_13 = {13, 15, 17, 20, 36, 69, 87, 96}
_SIZE_FIELDS = {8, 9, 11, 14, 30, 51, 81, 97, 111}


@cache
def attributes(multiprocessors: int) -> dict[int, int]:
    return dict.fromkeys(range(1, _LAST_ATTRIBUTE + 1), 0) | _ATTRIBUTES | {_MULTIPROCESSORS: multiprocessors}


def structure(multiprocessors: int, *, cuda_12: bool) -> bytes:
    """A `cudaDeviceProp`, without the reserved words at its end."""
    fields = (
        _FIELDS if cuda_12 else [field for field in _FIELDS if field not in _REMOVED_IN_13] + [*_ADDED_IN_13]
    )
    layout = "@256s16s8sIN" + "".join("N" if field in _SIZE_FIELDS else "i" for field in fields)
    values = attributes(multiprocessors)
    return pack(layout, NAME, b"warpsan", b"", 0, profile.GLOBAL_BYTES, *(values[field] for field in fields))
