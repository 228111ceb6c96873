"""How taint passes from an instruction's sources to its destinations, by the `Flow` of its row."""

from typing import NamedTuple

from warpsan.isa.rows import Flow, Modifiers, Row
from warpsan.isa.types import PRED, U64, Type, integer
from warpsan.isa.values import Value, elements, join, pattern, select
from warpsan.native.abi import COMPUTED_BIT

NEVER, ALWAYS = pattern(PRED, 0), pattern(PRED, 1)


class TaintedSource(NamedTuple):
    value: Value
    taint: Value | None = None  # in the value's own type; None for what is never tainted
    origins: Value = pattern(U64, 0)


class Spread(NamedTuple):
    """The bits of one destination that one source taints."""

    bits: Value
    computed: Value
    origins: Value


def is_tainted(taint: Value) -> Value:
    return taint if taint.type == PRED else taint.bits != 0


def everywhere(condition: Value, type: Type) -> Value:
    return condition if type == PRED else select(condition, pattern(type, -1), pattern(type, 0))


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
    targets = [slot.type for slot in row.slots(modifiers)[0]]
    reaches: list[list[Spread]] = [[] for _ in targets]
    for index, source in enumerate(sources):
        if source.taint is not None:
            spoilt, computed = _spoil(row, modifiers, sources, index, source.taint, targets)
            for found, bits in zip(reaches, spoilt, strict=True):
                found.append(Spread(bits, computed, source.origins))
    return reaches


def _spoil(
    row: Row,
    modifiers: Modifiers,
    sources: list[TaintedSource],
    index: int,
    taint: Value,
    targets: list[Type],
) -> tuple[list[Value], Value]:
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
            half = integer(targets[0].bits // 2)
            halves = [everywhere(tainted if n == index else NEVER, half) for n in (1, 0)]
            return [join(halves, targets[0])], ALWAYS
        case Flow.COMPUTES if taint.type.packed == 2:
            spoilt = [is_tainted(element) for element in elements(taint)]
            if targets == [PRED, PRED]:
                return spoilt, ALWAYS
            return [
                join([everywhere(one, integer(targets[0].bits // 2)) for one in spoilt], targets[0])
            ], ALWAYS
    return [everywhere(tainted, target) for target in targets], ALWAYS


def _may_be_set(source: TaintedSource) -> Value:
    return source.value if source.taint is None else source.value | source.taint
