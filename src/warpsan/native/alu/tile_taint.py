"""How taint crosses a tile: from a row of A or a column of B to all of D's, and from C to one element."""

from collections.abc import Sequence
from functools import reduce

from warpsan.isa.matrices import TileRow, partners_in_transpose, register_type, to_column, transpose
from warpsan.isa.rows import Flow, Modifiers, Row
from warpsan.isa.types import U16, U64, Type
from warpsan.isa.values import Value, elements, from_lanes, join, pattern, select
from warpsan.native.abi import COMPUTED_BIT
from warpsan.native.alu.taint import ALWAYS, NEVER, Spread, TaintedSource, everywhere, is_tainted

ACROSS_LANES = (Flow.TILES, Flow.TRANSPOSES)


def spread_across_lanes(row: Row, modifiers: Modifiers, sources: list[TaintedSource]) -> list[list[Spread]]:
    """For each destination, what reaches it."""
    if not isinstance(row, TileRow):
        return [_transposed(sources[0])]
    sums = register_type(modifiers.type)
    return [reaches for block in row.blocks for reaches in spread_in_tile(sums, *block.of(sources))]


def _transposed(source: TaintedSource) -> list[Spread]:
    if source.taint is None:
        return []
    moved, origins = transpose(source.taint), partners_in_transpose(source.origins)
    return [Spread(moved & 0xFFFF << 16 * half, NEVER, origins[half]) for half in (0, 1)]


def _marked(taint: Value, origins: Value) -> Value:
    """Zero just where there is no taint."""
    return select(is_tainted(taint), origins | 1 << COMPUTED_BIT, 0)


def _origins_by_row(registers: Sequence[TaintedSource]) -> Value:
    """Not zero in the four lanes of a row that has taint in any of these registers."""
    origins = pattern(U64, 0)
    for _, taint, own in registers:
        if taint is not None:
            origins |= _marked(taint, own)
    origins |= from_lanes(origins, lambda lane: lane ^ 1)
    return origins | from_lanes(origins, lambda lane: lane ^ 2)


def _bits(spoilt: list[Value], type: Type) -> Value:
    """From a condition for each element of a register."""
    return join([everywhere(one, U16) for one in spoilt], type) if spoilt[1:] else everywhere(spoilt[0], type)


def spread_in_tile(
    sums: Type, a: Sequence[TaintedSource], b: Sequence[TaintedSource], c: Sequence[TaintedSource]
) -> list[list[Spread]]:
    """For each register of D, whose type is `sums`."""
    halves, in_b = len(a) // len(b), _origins_by_row(b)
    rows = [_origins_by_row(a[half::halves]) for half in range(halves)]
    crossing = (row | to_column(in_b, column, 0) for row in rows for column in (0, 1))
    by_element = [
        next(crossing) | _marked(element, origins)
        for value, taint, origins in c
        for element in elements(value.like(0) if taint is None else taint)
    ]
    by_register = (by_element[start:][: sums.packed] for start in range(0, len(by_element), sums.packed))
    return [
        [Spread(_bits([one != 0 for one in origins], sums), ALWAYS, reduce(Value.__or__, origins))]
        for origins in by_register
    ]
