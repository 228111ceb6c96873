"""mma.sync and movmatrix, whose threads share a tile.

Across a warp, a register is a matrix with eight rows of four words: lane 4r + w has word w of row r.
The registers of A go down its rows and then along k. Those of B, whose "rows" are its columns, go along k.
In C and D, lane 4r + w has columns 2w and 2w + 1 of row r, and then of row r + 8.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple, TypeVar

from warpsan.isa.formats import canonical, narrow, widen
from warpsan.isa.rows import ROUNDING, Flow, Modifiers, Row
from warpsan.isa.types import BF16, F16, F32, F64, S32, TYPES, U16, U32, Type
from warpsan.isa.values import LANE, Value, elements, from_lanes, is_negative, join, pattern, select, split

T = TypeVar("T")

TF32_BITS = 0xFFFFE000
EIGHT_BIT_FLOATS = "e4m3 e5m2"
EIGHT_BIT_INTEGERS = "s8 u8"


def to_row(register: Value, word: int) -> Value:
    """Gives each holder of D this word of its row of A."""
    return from_lanes(register, lambda lane: lane - lane % 4 + word)


def to_column(register: Value, column: int, word: int) -> Value:
    """Gives each holder of D this word of its first or second column of B."""
    return from_lanes(register, lambda lane: 4 * (2 * (lane % 4) + column) + word)


def partners_in_transpose(register: Value) -> list[Value]:
    """The two words that hold what belongs in this lane of a transposed matrix of 16-bit elements."""
    return [from_lanes(register, lambda lane: 8 * (lane % 4) + lane // 8 + row) for row in (0, 4)]  # noqa: B023


def transpose(register: Value) -> Value:
    shift = (LANE & 4) << 2
    return join([(word.bits >> shift).to(U16) for word in partners_in_transpose(register)], U32)


def register_type(accumulator: Type) -> Type:
    return TYPES["f16x2"] if accumulator == F16 else accumulator


def _numbers(word: Value, type: Type) -> list[Value]:
    if type.name in ("f64", "b1"):
        return [word]
    # Products of these two can overflow an f32, though not a tensor core, on the way to a finite sum.
    if type.name == "tf32":
        return [(word.bits & TF32_BITS).view(F32).to(F64)]
    if type == BF16:
        return [widen(part).to(F64) for part in split(word, type)]
    if type.exponent:
        return [widen(part) for part in split(word, type)]
    whole, spare = word.view(S32 if type.signed else U32), 32 - type.bits
    return [(whole << spare - start >> spare).view(S32) for start in range(0, 32, type.bits)]


def _all_numbers(registers: Sequence[Value], type: Type) -> list[Value]:
    return [number for register in registers for number in _numbers(register, type)]


def _accumulate(m: Modifiers, pairs: list[tuple[Value, Value]], c: Value) -> Value:
    if c.type == F64:
        for a, b in pairs:
            c = canonical(a.apply("fma", b, c, detail=m.rounding), b, c, a)
        return c
    if c.type == S32:
        if m.has("popc"):
            terms = [(a ^ b if m.has("xor") else a & b).apply("popcount") for a, b in pairs]
        else:
            terms = [a * b for a, b in pairs]
        total = reduce(Value.__add__, terms).view(S32)
        result = c + total
        overflows = is_negative((c ^ result) & (total ^ result))
        return select(overflows, c >> 31 ^ S32.highest, result) if m.has("satfinite") else result
    # C comes last, so that a large sum is rounded once and not once a product.
    real = pairs[0][0].type
    total = reduce(lambda so_far, pair: pair[0].apply("fma", pair[1], so_far), pairs, pattern(real, 0))
    result = (total + widen(c).to(real)).to(F32)
    return narrow(result, F16) if m.type == F16 else canonical(result)


def multiply(m: Modifiers, a: Sequence[Value], b: Sequence[Value], c: Sequence[Value]) -> list[Value]:
    """The registers of D = A x B + C, for eight columns. The types are D's, A's and B's."""
    halves = len(a) // len(b)
    rows = [
        [to_row(number, word) for number in _all_numbers(a[half::halves], m.types[1]) for word in range(4)]
        for half in range(halves)
    ]
    numbers = _all_numbers(b, m.types[2])
    columns = [
        [to_column(number, column, word) for number in numbers for word in range(4)] for column in (0, 1)
    ]
    addends = (element for register in c for element in elements(register))
    d = [
        _accumulate(m, list(zip(row, column, strict=True)), next(addends))
        for row in rows
        for column in columns
    ]
    return [join(d[n : n + 2], register_type(F16)) for n in range(0, len(d), 2)] if m.type == F16 else d


class ColumnGroup(NamedTuple):
    """The sources, by position, of eight columns of D."""

    a: Sequence[int]
    b: Sequence[int]
    c: Sequence[int]

    def of(self, sources: Sequence[T]) -> list[list[T]]:
        return [[sources[position] for position in positions] for positions in self]


class TileRow(Row):
    """`types` are D's, A's, B's and C's; or D's and C's alone, if the factors are halves."""

    def __init__(
        self,
        opcode: str,
        types: tuple[str, ...],
        factor_registers: tuple[int, int],
        blocks: list[ColumnGroup],
    ) -> None:
        d, c = (register_type(TYPES[types[end]]) for end in (0, -1))
        word, addends = "f64" if d == F64 else "b32", sum(len(block.c) for block in blocks)
        counts = (addends * c.packed // d.packed, *factor_registers, addends)
        fields = (f"d:{d.name}", f"a:{word}", f"b:{word}", f"c:{c.name}")
        operands = ", ".join("|".join([field] * count) for field, count in zip(fields, counts, strict=True))
        super().__init__(f"{opcode} {operands}", types, self._multiply, Flow.TILES)
        self.blocks = blocks

    def _multiply(self, m: Modifiers, *sources: Value) -> list[Value]:
        m = m if m.types[2:] else m._replace(types=(m.type, F16, F16))
        return [register for block in self.blocks for register in multiply(m, *block.of(sources))]


def _mma(rows: int, depth: int, accumulator: str, factors: str, before: str = "", after: str = "") -> Row:
    bits = TYPES[factors.split()[0]].bits
    b = depth * bits // (4 * max(32, bits))
    a, c = b * rows // 8, rows // 4 // register_type(TYPES[accumulator]).packed
    return TileRow(
        f"mma.sync.aligned.m{rows}n8k{depth}.row.col{before}.T.S.U.V{after}",
        (accumulator, factors, factors, accumulator),
        (a, b),
        [ColumnGroup(range(a), range(a, a + b), range(a + b, a + b + c))],
    )


ROWS = (
    *(_mma(16, depth, sums, "f16") for depth in (8, 16) for sums in ("f16", "f32")),
    *(_mma(16, depth, "f32", "bf16") for depth in (8, 16)),
    *(_mma(16, depth, "f32", "tf32") for depth in (4, 8)),
    *(_mma(16, depth, sums, EIGHT_BIT_FLOATS) for depth in (16, 32) for sums in ("f16", "f32")),
    *(_mma(*shape, "f64", "f64", after=f"{{{ROUNDING}}}") for shape in ((8, 4), (16, 4), (16, 8), (16, 16))),
    *(_mma(*shape, "s32", EIGHT_BIT_INTEGERS, "{.satfinite}") for shape in ((8, 16), (16, 16), (16, 32))),
    *(_mma(*shape, "s32", "s4 u4", "{.satfinite}") for shape in ((8, 32), (16, 32), (16, 64))),
    *(_mma(*shape, "s32", "b1", after="(.and|.xor).popc") for shape in ((8, 128), (16, 128), (16, 256))),
    Row(
        "movmatrix.sync.aligned.m8n8.trans.T d:b32, a:b32", "b16", lambda _, a: transpose(a), Flow.TRANSPOSES
    ),
)
