"""All the rows, and how to find an instruction's."""

from functools import cache

from warpsan.isa import (
    approximations,
    atomics,
    bitwise,
    comparisons,
    conversions,
    floats,
    fragments,
    integers,
    matrices,
    moves,
)
from warpsan.isa.rows import Modifiers, Row

_PARTS = (integers, bitwise, moves, comparisons, floats, approximations, conversions, atomics)
LANEWISE_ROWS: tuple[Row, ...] = tuple(row for part in _PARTS for row in part.ROWS)
ROWS = (*LANEWISE_ROWS, *matrices.ROWS, *fragments.ROWS)
NAMES = frozenset(row.name for row in ROWS)


@cache
def matches(opcode: str) -> dict[tuple[int, ...], tuple[Row, Modifiers]]:
    """The rows that accept this opcode, by the layout of their operands."""
    name, *words = opcode.split(".")
    candidates = ((row, row.match(tuple(words))) for row in ROWS if row.name == name)
    return {row.layout: (row, modifiers) for row, modifiers in candidates if modifiers}
