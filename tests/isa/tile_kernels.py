"""Small kernels round one warp-wide or bulk instruction, which run alike on a GPU and in warpsan.

A kernel loads its registers and shared memory from one buffer, does its work, and stores them back.
"""

import hashlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

_PTX = """.version 8.7
.target sm_90a
.address_size 64
.extern .shared .align 1024 .b8 image[];
.visible .entry run(.param .align 64 .b8 map_bytes[128], .param .u64 buffer, .param .u32 image_bytes) {{
.reg .pred more, leader, flag;
.reg .b32 thread, tile, size, at, place, w<4>;
.reg .b64 start, own, copy, tensor, map, wide;
ld.param.u64 start, [buffer];
ld.param.u32 size, [image_bytes];
mov.u32 thread, %tid.x;
mov.u32 tile, image;
setp.eq.u32 leader, thread, 0;
mad.wide.u32 own, thread, 8, start;
add.u64 start, start, {register_bytes};
mad.wide.u32 tensor, size, 1, start;
{loads}
{copy_in}
fence.proxy.async;
bar.sync 0;
{body}
bar.sync 0;
{stores}
{copy_out}
ret;
}}
"""
_COPY = """shl.b32 at, thread, 4;
{label}:
setp.lt.u32 more, at, size;
mad.wide.u32 copy, at, 1, start;
add.u32 place, tile, at;
@more ld.{source}.v4.b32 {{w0, w1, w2, w3}}, [{origin}];
@more st.{target}.v4.b32 [{goal}], {{w0, w1, w2, w3}};
add.u32 at, at, {step};
@more bra {label};"""


class Tiling(NamedTuple):
    """The arguments of cuTensorMapEncodeTiled."""

    type: int
    sizes: list[int]
    strides: list[int]
    box: list[int]
    steps: list[int]
    swizzle: int = 0
    fill: int = 0


class Trial(NamedTuple):
    name: str
    registers: np.ndarray  # by register and thread
    shared: bytes = b""
    tensor: bytes = b""
    tiling: Tiling | None = None
    magnitudes: "Trial | None" = None  # for an inexact product: the same with no term cancelling another

    def buffer(self) -> bytes:
        return self.registers.astype("<u8").tobytes() + self.shared + self.tensor

    @property
    def tensor_offset(self) -> int:
        return 8 * self.registers.size + len(self.shared)


class Kernel(NamedTuple):
    name: str
    threads: int
    widths: list[int]  # of the registers r0, r1...
    body: str
    trials: Callable[[], Iterator[Trial]]
    sums: int = 0  # how many of the registers, from the first, get a product

    def ptx(self) -> str:
        places = [
            (f"r{n}", f"b{bits}", f"[own+{8 * self.threads * n}]") for n, bits in enumerate(self.widths)
        ]
        step = 16 * self.threads
        return _PTX.format(
            register_bytes=8 * self.threads * len(places),
            loads="\n".join(f".reg .{kind} {r}; ld.global.{kind} {r}, {place};" for r, kind, place in places),
            stores="\n".join(f"st.global.{kind} {place}, {r};" for r, kind, place in places),
            copy_in=_COPY.format(
                label="IN", source="global", origin="copy", target="shared", goal="place", step=step
            ),
            copy_out=_COPY.format(
                label="OUT", source="shared", origin="place", target="global", goal="copy", step=step
            ),
            body=self.body,
        )


class Noise:
    """Seeded numbers that no release of a library can change."""

    def __init__(self, seed: str) -> None:
        self.seed = seed

    def bytes(self, count: int) -> bytes:
        self.seed += "."
        return hashlib.shake_128(self.seed.encode()).digest(count)

    def words(self, count: int) -> np.ndarray:
        return np.frombuffer(self.bytes(8 * count), "<u8")

    def below(self, end: int) -> int:
        return int(self.words(1)[0]) % end

    def choices(self, values: object, count: int) -> np.ndarray:
        pool = np.array(values, np.uint64)
        return pool[np.frombuffer(self.bytes(2 * count), "<u2") % np.uint16(len(pool))]


def names(start: int, count: int) -> str:
    return f"{{{', '.join(f'r{start + n}' for n in range(count))}}}"
