"""What the 128 opaque bytes of a tensor map hold here. Enumerations are numbered as in tensormap.replace."""

from typing import Annotated

from warpsan.native.dialect import U8, U16, U32, Ptr, Struct

ELEMENT_TYPES = (
    *("u8", "u16", "u32", "s32", "u64", "s64", "f16"),
    *("f32", "f32.ftz", "f64", "bf16", "tf32", "tf32.ftz"),
)
ELEMENT_BYTES = (1, 2, 4, 4, 8, 8, 2, 4, 4, 8, 2, 4, 4)


class TensorMap(Struct):
    """Arrays run from the innermost dimension outwards."""

    global_address: int
    unused: int  # libraries clear a bit in this word, to work round a driver's fault
    global_stride: Annotated[Ptr[int], 4]  # in bytes, from the second dimension on
    global_dim: Annotated[Ptr[U32], 5]
    box_dim: Annotated[Ptr[U16], 5]
    element_stride: Annotated[Ptr[U8], 5]
    rank: U8  # less one
    elemtype: U8
    interleave_layout: U8
    swizzle_mode: U8  # none, or 32, 64 or 128 bytes
    fill_mode: U8  # zero or NaN
