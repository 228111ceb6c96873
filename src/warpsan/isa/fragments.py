"""wmma. PTX leaves open where a fragment's elements are; these are the places that a Hopper GPU uses."""

from itertools import product
from typing import NamedTuple

from warpsan.errors import unsupported_instruction
from warpsan.isa.matrices import ColumnGroup, TileRow, register_type
from warpsan.isa.rows import ROUNDING
from warpsan.isa.types import F16, F64, TYPES, Type

_USUAL_SHAPES = ((16, 16, 16), (32, 8, 16), (8, 32, 16))
_F16_REGISTERS = 8  # in A and in B, whatever the shape. Those left over repeat the first.


class TileShape(NamedTuple):
    m: int
    n: int
    k: int

    def __str__(self) -> str:
        return f"m{self.m}n{self.n}k{self.k}"


class Fragment(NamedTuple):
    """Eight lines make a core, and lane 4r + w has the w-th `run` of elements in line r of each core."""

    cores: list[tuple[int, int]]  # in the registers' order: how many cores across the lines, and along them
    run: int
    lines_are_rows: bool


def fragment(shape: TileShape, matrix: str, type: Type) -> Fragment:
    """`matrix` is a, b, c or d."""
    if matrix in "cd":
        lines_are_rows = shape.m >= shape.n
        across, along = sorted((shape.m // 8, shape.n // 8), reverse=True)
        return Fragment(_cores(across, along), 2, lines_are_rows)
    run = 1 if type == F64 else 32 // type.bits
    strips, depth = (shape.m if matrix == "a" else shape.n) // 8, shape.k // (4 * run)
    is_first_factor = (matrix == "a") == (shape.m >= shape.n)
    cores = _cores(strips, depth) if is_first_factor else list(product(range(strips), range(depth)))
    return Fragment(cores * (_F16_REGISTERS // len(cores) if type == F16 else 1), run, matrix == "a")


def _cores(across: int, along: int) -> list[tuple[int, int]]:
    """As mma.sync has them, sixteen lines at a time."""
    return sorted(product(range(across), range(along)), key=lambda core: (core[0] // 2, core[1], core[0]))


def _wmma(shape: TileShape, d: str, factors: str, c: str, syntax: str) -> TileRow:
    factor = TYPES[factors.split()[0]]
    a, b, sums = (fragment(shape, matrix, factor) for matrix in "abc")
    c_registers = 2 // register_type(TYPES[c]).packed

    def strip(of: Fragment, start: int, number: int) -> list[int]:
        return [start + of.cores.index(core) for core in sorted(set(of.cores)) if core[0] == number]

    first, second = ((a, 0), (b, len(a.cores)))[:: 1 if sums.lines_are_rows else -1]
    blocks = []
    for number, (across, along) in enumerate(sums.cores):
        start = len(a.cores) + len(b.cores) + number * c_registers
        blocks.append(
            ColumnGroup(strip(*first, across), strip(*second, along), range(start, start + c_registers))
        )
    types = (d, c) if factor == F16 else (d, factors, factors, c)
    return TileRow(
        f"wmma.mma{syntax.replace('SHAPE', str(shape))}", types, (len(a.cores), len(b.cores)), blocks
    )


_ANY, _ROW_COLUMN = ".sync.aligned(.row|.col)(.row|.col).SHAPE", ".sync.aligned.row.col.SHAPE"
# A shape, the types of D, of the factors and of C, and the rest of the opcode.
FORMS = [
    (TileShape(*shape), *types, syntax)
    for shapes, all_types, syntax in (
        (_USUAL_SHAPES, product(("f16", "f32"), ["f16"], ("f16", "f32")), f"{_ANY}.T.S"),
        (_USUAL_SHAPES, [("f32", "bf16", "f32")], f"{_ANY}.T.S.U.V"),
        (_USUAL_SHAPES, product(["s32"], ("s8", "u8"), ["s32"]), f"{_ANY}.T.S.U.V{{.satfinite}}"),
        ([(16, 16, 8)], [("f32", "tf32", "f32")], f"{_ANY}.T.S.U.V"),
        ([(8, 8, 4)], [("f64", "f64", "f64")], f"{_ANY}{{{ROUNDING}}}.T.S.U.V"),
        ([(8, 8, 32)], product(["s32"], ("s4", "u4"), ["s32"]), f"{_ROW_COLUMN}.T.S.U.V{{.satfinite}}"),
        ([(8, 8, 128)], [("s32", "b1", "s32")], f"(.and|.xor).popc{_ROW_COLUMN}.T.S.U.V"),
    )
    for types in all_types
    for shape in shapes
]
ROWS = tuple(_wmma(*form) for form in FORMS)
# What can be loaded or stored: a shape, a matrix and a type.
MOVABLE = dict.fromkeys(
    (shape, matrix, TYPES[name])
    for shape, d, factor, c, _ in FORMS
    for matrix, name in zip("abcd", (factor, factor, c, d), strict=True)
)


class TileInMemory(NamedTuple):
    type: Type
    fragment: Fragment
    row_major: bool
    lines: int  # rows if so, or else columns
    line_length: int


def tile_in_memory(opcode: str) -> TileInMemory:
    """What a wmma.load or wmma.store moves."""
    words = set(opcode.split("."))
    for shape, matrix, type in MOVABLE:
        is_named = words >= {str(shape), matrix, type.name} and ("store" in words) == (matrix == "d")
        if is_named and words & {"row", "col"}:
            sides = (shape.k if matrix == "b" else shape.m, shape.k if matrix == "a" else shape.n)
            lines, length = sides if "row" in words else sides[::-1]
            return TileInMemory(type, fragment(shape, matrix, type), "row" in words, lines, length)
    raise unsupported_instruction(opcode)
