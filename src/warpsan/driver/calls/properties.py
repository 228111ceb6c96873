"""What the device says about itself. The values that its profile lacks were read from an H100."""

from struct import pack

from warpsan.device.profile import WARP_SIZE, DeviceProfile

UUID = b"warpsan"

# By `cudaDeviceAttr`. These are the same for every profile.
_ATTRIBUTES = {
    10: WARP_SIZE, 11: 2**31 - 1, 14: 512, 30: 512, 51: 32, 118: 100, 119: 9, 126: 4, 131: -1,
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
_ZEROS = dict.fromkeys(range(1, 161), 0)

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


def name(profile: DeviceProfile) -> bytes:
    return f"{profile.name} simulated by warpsan".encode()


def attributes(profile: DeviceProfile) -> dict[int, int]:
    return _ZEROS | _ATTRIBUTES | profile.reported | {
        1: profile.max_threads_per_block, **dict(enumerate(profile.max_block + profile.max_grid, 2)),
        8: profile.shared_bytes_per_block, 9: profile.constant_bytes,
        12: profile.registers_per_multiprocessor, 16: profile.multiprocessors,
        39: profile.threads_per_multiprocessor,
        **dict(enumerate(profile.capability, 75)), 81: profile.shared_bytes_per_multiprocessor,
        82: profile.registers_per_multiprocessor, 97: profile.max_shared_bytes_per_block,
        106: profile.blocks_per_multiprocessor, 111: profile.reserved_shared_bytes_per_block,
    }  # fmt: skip


def structure(profile: DeviceProfile, *, cuda_12: bool) -> bytes:
    """A `cudaDeviceProp`, without the reserved words at its end."""
    fields = (
        _FIELDS if cuda_12 else [field for field in _FIELDS if field not in _REMOVED_IN_13] + [*_ADDED_IN_13]
    )
    layout = "@256s16s8sIN" + "".join("N" if field in _SIZE_FIELDS else "i" for field in fields)
    values = map(attributes(profile).__getitem__, fields)
    return pack(layout, name(profile), UUID, b"", 0, profile.global_bytes, *values)
