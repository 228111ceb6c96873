"""Works out the results of the few instructions that decide addresses and constant branches."""

import operator
from collections.abc import Callable

from warpsan.lowering.ir.layout import GENERIC_LOCAL, Layout, generic_symbol, local_symbol
from warpsan.lowering.ir.ops import Constant, Operation
from warpsan.ptx.instruction import Integer, Real, Symbol

INTEGER_BITS = {f"{kind}{bits}": bits for kind in "bus" for bits in (8, 16, 32, 64)}
_BITS = {**INTEGER_BITS, "pred": 1}
_COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
}
_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}
FOLDED = frozenset(["mov", "cvta", "cvt", "not", "setp", "selp", *_ARITHMETIC])


def fold(op: Operation, sources: list[Constant], layout: Layout) -> Integer | Symbol | None:
    """The result of an unguarded op whose operands are all scalars. Integers are bit patterns."""
    name, modifiers, first = op.name, op.modifiers, sources[0]
    if name == "mov" and isinstance(first, Real):
        return Integer(first.pattern) if modifiers in ((f"f{first.bits}",), (f"b{first.bits}",)) else None
    if not modifiers or modifiers[-1] not in _BITS:
        return None
    if isinstance(first, Symbol):
        return _address(op, first, sources[1:], layout)
    patterns = [source.value for source in sources if isinstance(source, Integer)]
    if len(patterns) != len(sources):
        return None
    kind = modifiers[-1]
    values = [_as(kind, pattern) for pattern in patterns]
    match name, modifiers[:-1], values:
        case "mov", (), [value]:
            result = bool(patterns[0]) if kind == "pred" else value
        case "not", (), [value]:
            result = ~value
        case "selp", (), [chosen, other, _]:
            result = chosen if patterns[2] else other
        case "setp", (test,), [left, right] if test in _COMPARISONS:
            return Integer(int(_COMPARISONS[test](left, right)))
        case "cvt", (target,), [value] if target in INTEGER_BITS:
            return Integer(_as(target, value) % (1 << 64))  # the register may be wider than the type
        case _, (), [left, right] if name in _ARITHMETIC:
            result = _ARITHMETIC[name](left, right)
        case _:
            return None
    return Integer(result % (1 << _BITS[kind]))


def _as(kind: str, pattern: int) -> int:
    limit = 1 << _BITS[kind]
    return (pattern + limit // 2) % limit - limit // 2 if kind[0] == "s" else pattern % limit


def _address(
    op: Operation, symbol: Symbol, others: list[Constant], layout: Layout
) -> Integer | Symbol | None:
    space, kind = layout.spaces.get(symbol.name), op.modifiers[-1]
    if _BITS[kind] < (32 if space in ("shared", "local") else 64):
        return None
    match op.name, op.modifiers[:-1], others:
        case "setp", ("eq" | "ne" as test,), [Integer(0)] if space == GENERIC_LOCAL:
            return Integer(int(test == "ne"))
        case "mov", (), []:
            return symbol
        case "cvta", ("local",), [] if space == "local":
            return Symbol(generic_symbol(symbol.name), symbol.offset)
        case "cvta", ("to", "local"), [] if space == GENERIC_LOCAL:
            return Symbol(local_symbol(symbol.name), symbol.offset)
        case "add", (), [Integer(value)]:
            return Symbol(symbol.name, symbol.offset + _as(f"s{_BITS[kind]}", value))
        case "or", (), [Integer(value)] if symbol.name in layout.addresses:
            # Compilers add to an aligned address in this way.
            if not (layout.addresses[symbol.name] + symbol.offset) & value:
                return Symbol(symbol.name, symbol.offset + value)
    return None
