"""How taint passes from an instruction's sources to its destinations, by the `Flow` of its row."""

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from warpsan.isa.matrices import TileRow, partners_in_transpose, register_type, to_column, transpose
from warpsan.isa.rows import Flow, Modifiers, Row
from warpsan.isa.types import PRED, U64, Type, integer
from warpsan.isa.values import Value, elements, from_lanes, join, pattern, select
from warpsan.native.abi import COMPUTED_BIT

NEVER, ALWAYS = pattern(PRED, 0), pattern(PRED, 1)


class TaintedSource(NamedTuple):
    value: Value
    taint: Value | None = None  # in the value's own type; None for what is never tainted
    origins: Value = pattern(U64, 0)


Fragment = Sequence[TaintedSource]  # the registers of one matrix


class Spread(NamedTuple):
    """The bits of one destination that one source taints."""

    bits: Value
    computed: Value
    origins: Value


def is_tainted(taint: Value) -> Value:
    return taint if taint.type == PRED else taint.bits != 0


def _everywhere(condition: Value, type: Type) -> Value:
    return condition if type == PRED else select(condition, pattern(type, -1), pattern(type, 0))


def _by_element(conditions: list[Value], type: Type) -> Value:
    """All the bits of each element of a register whose condition holds."""
    if len(conditions) == 1:
        return _everywhere(conditions[0], type)
    return join([_everywhere(one, integer(type.bits // len(conditions))) for one in conditions], type)


def spoiled_by(choice: Value, origins: Value, type: Type) -> Spread:
    """What a tainted predicate does to the value that it chooses."""
    return Spread(_everywhere(choice, type), ALWAYS, origins)


def merge(reaches: list[Spread], type: Type) -> tuple[Value, Value]:
    """A destination's taint and origins."""
    taint, origins = pattern(type, 0).bits, pattern(U64, 0)
    for reach in reaches:
        taint |= reach.bits
        marked = select(reach.computed, reach.origins | 1 << COMPUTED_BIT, reach.origins)
        origins |= select(is_tainted(reach.bits), marked, 0)
    return taint.view(type), origins


def spread(row: Row, modifiers: Modifiers, sources: list[TaintedSource]) -> list[list[Spread]]:
    """For each destination, what reaches it."""
    if isinstance(row, TileRow):
        sums = register_type(modifiers.type)
        return [reaches for block in row.blocks for reaches in spread_in_tile(sums, *block.of(sources))]
    if row.flow is Flow.TRANSPOSES:
        return [_transposed(sources[0])]
    reaches: list[list[Spread]] = [[] for _ in row.slots(modifiers)[0]]
    for index, source in enumerate(sources):
        if source.taint is not None:
            spoilt, computed = _spoil(row, modifiers, sources, index, source.taint)
            for found, bits in zip(reaches, spoilt, strict=True):
                found.append(Spread(bits, computed, source.origins))
    return reaches


def _spoil(
    row: Row, modifiers: Modifiers, sources: list[TaintedSource], index: int, taint: Value
) -> tuple[list[Value], Value]:
    targets = [slot.type for slot in row.slots(modifiers)[0]]
    tainted = is_tainted(taint)
    match row.flow:
        case Flow.MOVES | Flow.SHIFTS if index < row.data:
            # The instruction moves taint just as it moves data.
            inputs = [
                taint if n == index else pattern(source.value.type, 0) if n < row.data else source.value
                for n, source in enumerate(sources)
            ]
            computed = (sources[-1].value & 7) != 0 if row.flow is Flow.SHIFTS else NEVER
            return row.evaluate(modifiers, inputs), computed
        case Flow.REBASES:
            return [taint], NEVER
        case Flow.AND:
            return [taint & _may_be_set(sources[1 - index])], NEVER
        case Flow.OR:
            other = sources[1 - index]
            return [taint & _may_be_set(other._replace(value=~other.value))], NEVER
        case Flow.MULTIPLIES if index < 2:
            tainted &= _may_be_set(sources[1 - index]) != 0
        case Flow.PAIRS:
            return [_by_element([tainted if n == index else NEVER for n in (1, 0)], targets[0])], ALWAYS
        case Flow.COMPUTES if taint.type.packed == 2:
            spoilt = [is_tainted(element) for element in elements(taint)]
            return spoilt if targets == [PRED, PRED] else [_by_element(spoilt, targets[0])], ALWAYS
    return [_everywhere(tainted, target) for target in targets], ALWAYS


def _may_be_set(source: TaintedSource) -> Value:
    return source.value if source.taint is None else source.value | source.taint


def _transposed(source: TaintedSource) -> list[Spread]:
    if source.taint is None:
        return []
    moved, origins = transpose(source.taint), partners_in_transpose(source.origins)
    return [Spread(moved & 0xFFFF << 16 * half, NEVER, origins[half]) for half in (0, 1)]


def _marked(taint: Value, origins: Value) -> Value:
    """Zero just where there is no taint."""
    return select(is_tainted(taint), origins | 1 << COMPUTED_BIT, 0)


def _origins_by_row(registers: Fragment) -> Value:
    """Not zero in the four lanes of a row that has taint in any of these registers."""
    origins = pattern(U64, 0)
    for _, taint, own in registers:
        if taint is not None:
            origins |= _marked(taint, own)
    origins |= from_lanes(origins, lambda lane: lane ^ 1)
    return origins | from_lanes(origins, lambda lane: lane ^ 2)


def spread_in_tile(sums: Type, a: Fragment, b: Fragment, c: Fragment) -> list[list[Spread]]:
    """For each register of D, whose type is `sums`. A row of A or a column of B taints all of D's."""
    halves, in_b = len(a) // len(b), _origins_by_row(b)
    rows = [_origins_by_row(a[half::halves]) for half in range(halves)]
    crossing = (row | to_column(in_b, column, 0) for row in rows for column in (0, 1))
    of_element = [
        next(crossing) | _marked(element, origins)
        for value, taint, origins in c
        for element in elements(value.like(0) if taint is None else taint)
    ]
    by_register = (of_element[start:][: sums.packed] for start in range(0, len(of_element), sums.packed))
    return [
        [Spread(_by_element([one != 0 for one in origins], sums), ALWAYS, reduce(or_, origins))]
        for origins in by_register
    ]
