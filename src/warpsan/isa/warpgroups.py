"""wgmma.mma_async: its forms, and where a descriptor says that a matrix lies in shared memory.

A matrix there is made of cores of eight 16-byte chunks. Read in order, a core is a register of `matrices`.
Two cores along k make a strip, which is eight rows of A or eight columns of B.
"""

import re
from typing import NamedTuple

from warpsan.isa.matrices import EIGHT_BIT_FLOATS, EIGHT_BIT_INTEGERS, multiply
from warpsan.isa.rows import Modifiers, Row
from warpsan.isa.types import U32
from warpsan.isa.values import Value, minimum, select

CHUNK_BYTES = 16
CHUNKS_A_STRIP = 16
MOST_COLUMNS = 256
_CHUNK_NUMBER = 0x3FFF


def _wgmma(depth: int, accumulators: str, factors: str, before: str = "", after: str = "") -> Row:
    syntax = f"wgmma.mma_async.sync.aligned.m64nNk{depth}{before}.T.S.U{after}"
    return Row(syntax, (accumulators, factors, factors), multiply)


ROWS = (
    _wgmma(16, "f16 f32", "f16"),
    _wgmma(16, "f32", "bf16"),
    _wgmma(8, "f32", "tf32"),
    _wgmma(32, "f16 f32", EIGHT_BIT_FLOATS),
    _wgmma(32, "s32", EIGHT_BIT_INTEGERS, "{.satfinite}"),
    _wgmma(256, "s32", "b1", after=".and.popc"),
)


def match(opcode: str) -> tuple[Modifiers, int] | None:
    """The modifiers of a wgmma.mma_async, and its number of strips of B."""
    found = re.fullmatch(r"wgmma\.(.*\.m64n)(\d{1,3})(k.*)", opcode)
    if not found or int(found[2]) not in range(8, MOST_COLUMNS + 1, 8):
        return None
    words = tuple(f"{found[1]}N{found[3]}".split("."))
    return next(((modifiers, int(found[2]) // 8) for row in ROWS if (modifiers := row.match(words))), None)


class MatrixDescriptor(NamedTuple):
    """A decoded descriptor. Distances are in chunks."""

    start: Value
    leading: Value
    stride: Value
    base: Value
    width_log: Value  # of the chunks in a row of the swizzle pattern: zero if there is none
    transposed: bool  # a chunk runs along m or n, and not along k

    @classmethod
    def of(cls, descriptor: Value, transposed: bool) -> "MatrixDescriptor":
        start, leading, stride = ((descriptor >> bit).to(U32) & _CHUNK_NUMBER for bit in (0, 16, 32))
        base, mode = (descriptor >> 49).to(U32) & 7, (descriptor >> 62).to(U32)
        return cls(start, leading, stride, base, -mode & 3, transposed)

    def address(self, first_strip: Value, index: Value) -> Value:
        """Of the chunks in the order that registers hold them: strip by strip, and core by core."""
        return self._swizzled(
            self._place(first_strip + (index >> 4), index >> 3 & 1, index & 7), index.like(0)
        )

    def address_in_runs(self, first_strip: Value, strips: int, index: Value) -> Value:
        """The same addresses, ordered so that adjacent chunks follow one another."""
        run_log = minimum(self.width_log, (strips & -strips).bit_length() - 1 if self.transposed else 1)
        last = (index.like(1) << run_log) - 1
        within, rest = index & last, index >> run_log
        if self.transposed:
            strip, core = rest >> 4 << run_log | within, rest >> 3 & 1
        else:
            strip, core = index >> 4, select(run_log == 0, rest >> 3 & 1, within)
        place = self._place(first_strip + strip, core, rest & 7)
        # A swizzle only shuffles an aligned run within itself, and that much can be left undone.
        return self._swizzled(place, select((place & last) == within, last, 0))

    def _place(self, strip: Value, core: Value, row: Value) -> Value:
        plain = self.width_log == 0
        if self.transposed:
            pattern = strip >> self.width_log
            swizzled = pattern * self.leading + strip - (pattern << self.width_log) + core * self.stride
        else:
            swizzled = strip * self.stride + core
        offset = select(plain, strip * self.stride + core * self.leading, swizzled)
        return self.start + offset + (row << self.width_log) & _CHUNK_NUMBER

    def _swizzled(self, place: Value, kept: Value) -> Value:
        flips = (place >> 3) - self.base & (place.like(1) << self.width_log) - 1
        return (place ^ flips & ~kept) * CHUNK_BYTES
