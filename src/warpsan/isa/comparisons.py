"""Comparisons (PTX ISA 9.7.6 and 9.7.7)."""

import operator
from collections.abc import Callable, Iterator

from warpsan.isa.formats import flush, is_nan, widen
from warpsan.isa.rows import Modifiers, Row
from warpsan.isa.types import BITS, SIGNED, UNSIGNED, Type, integer
from warpsan.isa.values import Value, elements, join, pattern, select

RELATIONS: dict[str, Callable[[Value, Value], Value]] = {
    "eq": operator.eq,
    "ne": lambda a, b: (a < b) | (a > b) if a.type.is_real else a != b,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
    "lo": operator.lt,
    "ls": operator.le,
    "hi": operator.gt,
    "hs": operator.ge,
    "equ": lambda a, b: ~((a < b) | (a > b)),
    "neu": operator.ne,
    "ltu": lambda a, b: ~(a >= b),
    "leu": lambda a, b: ~(a > b),
    "gtu": lambda a, b: ~(a <= b),
    "geu": lambda a, b: ~(a < b),
    "num": lambda a, b: ~(is_nan(a) | is_nan(b)),
    "nan": lambda a, b: is_nan(a) | is_nan(b),
}


def compare(m: Modifiers, a: Value, b: Value) -> Value:
    if a.type.exponent:
        a, b = (widen(flush(one) if m.has("ftz") else one) for one in (a, b))
    return next(relation for name, relation in RELATIONS.items() if m.has(name))(a, b)


def combine(m: Modifiers, outcome: Value, others: tuple[Value, ...]) -> Value:
    operation = m.among("and", "or", "xor")
    return outcome.apply(operation, *others) if operation else outcome


def outcomes(m: Modifiers, a: Value, b: Value, *c: Value) -> list[Value]:
    return [combine(m, compare(m, x, y), c) for x, y in zip(elements(a), elements(b), strict=True)]


def outcome_and_opposite(m: Modifiers, a: Value, b: Value, *c: Value) -> list[Value]:
    outcome = compare(m, a, b)
    return [combine(m, outcome, c), combine(m, ~outcome, c)]


def truth(type: Type) -> Value:
    return pattern(type, type.bias << type.mantissa if type.exponent else -1)


def outcome_as_number(m: Modifiers, a: Value, b: Value, *c: Value) -> Value:
    part = m.type.element if m.type.exponent else integer(m.type.bits // a.type.packed)
    return join([select(outcome, truth(part), 0) for outcome in outcomes(m, a, b, *c)], m.type)


def classify(m: Modifiers, a: Value) -> Value:
    magnitude, infinity = abs(a).bits, a.type.infinity
    subnormal = (magnitude != 0) & (magnitude < 1 << a.type.mantissa)
    classes = {
        "finite": magnitude < infinity,
        "infinite": magnitude == infinity,
        "number": magnitude <= infinity,
        "notanumber": magnitude > infinity,
        "normal": (magnitude < infinity) & ~subnormal,  # the manual counts zero as normal
        "subnormal": subnormal,
    }
    return next(holds for name, holds in classes.items() if m.has(name))


ORDERINGS = ".eq|.ne|.lt|.le|.gt|.ge"
_REAL = f"({ORDERINGS}|.equ|.neu|.ltu|.leu|.gtu|.geu|.num|.nan)"
# Relations, the types they compare, and the types in which `set` can give the outcome.
_FAMILIES = (
    ("(.eq|.ne)", BITS, "u32 s32 f32 f16 bf16"),
    (f"({ORDERINGS})", SIGNED, "u32 s32 f32 f16 bf16"),
    (f"({ORDERINGS}|.lo|.ls|.hi|.hs)", UNSIGNED, "u32 s32 f32 f16 bf16"),
    (f"{_REAL}{{.ftz}}", "f32", "u32 s32 f32 f16"),
    (_REAL, "f64", "u32 s32 f32 f16 bf16"),
    (f"{_REAL}{{.ftz}}", "f16", "u16 s16 u32 s32 f16"),
    (_REAL, "bf16", "u16 s16 u32 s32 bf16"),
    (f"{_REAL}{{.ftz}}", "f16x2", "u32 s32 f16x2"),
    (_REAL, "bf16x2", "u32 s32 bf16x2"),
)


def _rows(logic: str, c: str) -> Iterator[Row]:
    for relations, types, numbers in _FAMILIES:
        how = relations + logic
        yield Row(f"set{how}.T.S d, a:S, b:S{c}", (numbers, types), outcome_as_number)
        results = "p:pred|q:pred" if types.endswith("x2") else "p:pred"
        yield Row(f"setp{how}.T {results}, a, b{c}", types, outcomes)
        if "f16" not in types:
            yield Row(f"setp{how}.T p:pred|q:pred, a, b{c}", types, outcome_and_opposite)
    yield Row(f"set{_REAL}{logic}.T.S d, a:S, b:S{c}", ("bf16", "f32 f16"), outcome_as_number)


ROWS = (
    *_rows("", ""),
    *_rows("(.and|.or|.xor)", ", c:pred"),
    Row("testp(.finite|.infinite|.number|.notanumber|.normal|.subnormal).T p:pred, a", "f32 f64", classify),
)
