"""Tensor maps, checked as the driver's manual says and written in the engine's layout."""

import ctypes
from typing import NamedTuple

from warpsan.driver.calls.table import Int32, always_served
from warpsan.driver.state.thread import Thread
from warpsan.driver.status import require
from warpsan.errors import Unsupported

_MAP_BYTES, _MAP_ALIGNMENT = 128, 64
# By `CUtensorMapDataType`. An H100 has none of the later, packed ones.
_TYPES = ("u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32", "f64", "bf16", "f32.ftz", "tf32", "tf32.ftz")
_INTERLEAVE_32, _SWIZZLE_32 = 2, 1


class Tiling(NamedTuple):
    address: int
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    box: tuple[int, ...]
    steps: tuple[int, ...]
    interleave: int
    swizzle: int

    def check(self, element_bytes: int) -> None:
        unit, row = _alignment(self.interleave), self.box[0] * element_bytes
        require(self.address % unit == 0, f"globalAddress must be a multiple of {unit}")
        require(all(0 < size < 1 << 32 for size in self.sizes), "globalDim must be from 1 to 2^32 - 1")
        require(
            all(stride % unit == 0 and stride < 1 << 40 for stride in self.strides),
            f"globalStrides must be multiples of {unit} below 2^40",
        )
        require(all(0 < size <= 256 for size in self.box), "boxDim must be from 1 to 256")
        require(all(0 < step <= 8 for step in self.steps), "elementStrides must be from 1 to 8")
        if self.interleave:
            require(len(self.sizes) >= 3, "an interleaved tensor needs three dimensions or more")
            require(
                self.interleave != _INTERLEAVE_32 or self.swizzle == _SWIZZLE_32,
                "32-byte interleaving needs the 32-byte swizzle",
            )
        else:
            span = 16 << self.swizzle
            require(row % 16 == 0, f"a row of the box has {row} bytes, which is no multiple of 16")
            require(
                not self.swizzle or row <= span,
                f"a row of the box has {row} bytes, and the swizzle spans {span}",
            )

    def encode(self, kind: int, fill: int) -> bytes:
        from warpsan.engine.core.tensor_map import ELEMENT_BYTES, ELEMENT_TYPES, TensorMap

        element = ELEMENT_TYPES.index(_TYPES[kind])
        self.check(ELEMENT_BYTES[element])

        storage = ctypes.create_string_buffer(_MAP_BYTES)
        encoded = TensorMap(ctypes.addressof(storage))
        encoded.global_address, encoded.rank, encoded.elemtype = self.address, len(self.sizes) - 1, element
        encoded.interleave_layout, encoded.swizzle_mode = self.interleave, self.swizzle
        encoded.fill_mode = fill
        for array, values in (
            (encoded.global_dim, self.sizes),
            (encoded.global_stride, self.strides),
            (encoded.box_dim, self.box),
            (encoded.element_stride, self.steps),
        ):
            for axis, value in enumerate(values):
                array[axis] = value
        return storage.raw


def _alignment(interleave: int) -> int:
    return 32 if interleave == _INTERLEAVE_32 else 16


@always_served()
def cuTensorMapEncodeTiled(
    thread: Thread, result: int, kind: Int32, rank: Int32, address: int, sizes: int, strides: int, box: int,
    steps: int, interleave: Int32, swizzle: Int32, promotion: Int32, fill: Int32,
) -> None:  # fmt: skip
    require(result % _MAP_ALIGNMENT == 0, f"the map's address must be a multiple of {_MAP_ALIGNMENT}")
    require(1 <= rank <= 5, "tensorRank must be from 1 to 5")
    for name, value, count in (
        ("tensorDataType", kind, len(_TYPES)),
        ("interleave", interleave, 3),
        ("swizzle", swizzle, 4),
        ("l2Promotion", promotion, 4),
        ("oobFill", fill, 2),
    ):
        require(0 <= value < count, f"{name} is {value}, which an H100 does not have")
    require(not fill or "f" in _TYPES[kind], "only floating-point elements can be filled with NaN")
    get = thread.link.get
    tiling = Tiling(
        address, get(sizes, f"<{rank}Q"), get(strides, f"<{rank - 1}Q") if rank > 1 else (),
        get(box, f"<{rank}I"), get(steps, f"<{rank}I"), interleave, swizzle,
    )  # fmt: skip
    thread.link.write(result, tiling.encode(kind, fill))


@always_served()
def cuTensorMapReplaceAddress(thread: Thread, result: int, address: int) -> None:
    from warpsan.engine.core.tensor_map import TensorMap

    storage = ctypes.create_string_buffer(thread.link.read(result, _MAP_BYTES), _MAP_BYTES)
    encoded = TensorMap(ctypes.addressof(storage))
    unit = _alignment(encoded.interleave_layout)
    require(address % unit == 0, f"globalAddress must be a multiple of {unit}")
    encoded.global_address = address
    thread.link.write(result, storage.raw)


@always_served("cuTensorMapEncodeIm2colWide")
def cuTensorMapEncodeIm2col(thread: Thread) -> None:
    """It can be linked and looked up, as libraries do whether or not they use it."""
    raise Unsupported(f"the program calls {thread.function}, which warpsan does not support")
