"""How doubt crosses a tile: from a row of A or a column of B to all of D's, and from C to one element."""

from collections.abc import Sequence
from functools import reduce

from warpsan.isa.matrices import partners_in_transpose, to_column, transpose
from warpsan.isa.rows import Flow, Row
from warpsan.isa.types import U16, U64, Type
from warpsan.isa.values import Value, elements, from_lanes, join, pattern, select
from warpsan.native.abi import COMPUTED_BIT
from warpsan.native.alu.doubt import ALWAYS, NEVER, Reach, Source, everywhere, is_doubtful

ACROSS_LANES = (Flow.TILES, Flow.TRANSPOSES)


def spread_across_lanes(row: Row, sources: list[Source]) -> list[list[Reach]]:
    """For each destination, what reaches it."""
    if row.flow is Flow.TRANSPOSES:
        return [_transposed(sources[0])]
    _, a_count, b_count, _ = row.layout
    return spread_in_tile(sources[:a_count], sources[a_count:][:b_count], sources[a_count + b_count :])


def _transposed(source: Source) -> list[Reach]:
    if source.doubt is None:
        return []
    moved, origins = transpose(source.doubt), partners_in_transpose(source.origins)
    return [Reach(moved & 0xFFFF << 16 * half, NEVER, origins[half]) for half in (0, 1)]


def _origins_by_row(registers: Sequence[Source]) -> Value:
    """Not zero in the four lanes of a row that has doubt in any of these registers."""
    origins = pattern(U64, 0)
    for _, doubt, own in registers:
        if doubt is not None:
            origins |= select(is_doubtful(doubt), own | 1 << COMPUTED_BIT, 0)
    origins |= from_lanes(origins, lambda lane: lane ^ 1)
    return origins | from_lanes(origins, lambda lane: lane ^ 2)


def _bits(spoilt: list[Value], type: Type) -> Value:
    """From a condition for each element of a register."""
    return join([everywhere(one, U16) for one in spoilt], type) if spoilt[1:] else everywhere(spoilt[0], type)


def spread_in_tile(a: Sequence[Source], b: Sequence[Source], c: Sequence[Source]) -> list[list[Reach]]:
    halves, type = len(a) // len(b), c[0].value.type
    in_b = _origins_by_row(b)
    rows = [_origins_by_row(a[half::halves]) for half in range(halves)]
    by_element = (row | to_column(in_b, column, 0) for row in rows for column in (0, 1))
    reaches = []
    for addend in c:
        origins = [next(by_element) for _ in range(type.packed)]
        found = [Reach(_bits([one != 0 for one in origins], type), ALWAYS, reduce(Value.__or__, origins))]
        if addend.doubt is not None:
            spoilt = [is_doubtful(element) for element in elements(addend.doubt)]
            found.append(Reach(_bits(spoilt, type), ALWAYS, addend.origins))
        reaches.append(found)
    return reaches
