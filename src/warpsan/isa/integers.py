"""Integer arithmetic (PTX ISA 9.7.1 and 9.7.2) and the SIMD video instructions."""

from collections.abc import Callable
from functools import partial

from warpsan.isa.comparisons import ORDERINGS, compare
from warpsan.isa.rows import Flow, Modifiers, Row, elementwise
from warpsan.isa.types import INTEGERS, S32, S64, SIGNED, U32, WORDS, Type, integer
from warpsan.isa.values import Value, is_negative, join, maximum, minimum, saturate, select, split


def wide_product(a: Value, b: Value) -> Value:
    wide = integer(2 * a.type.bits, a.type.signed)
    return a.to(wide) * b.to(wide)


def high_product(a: Value, b: Value) -> Value:
    if a.type.bits < 64:
        return split(wide_product(a, b), a.type)[1]
    # By halves, because no vector unit multiplies to 128 bits.
    (a_low, a_high), (b_low, b_high) = split(a, U32), split(b, U32)
    first = wide_product(a_high, b_low) + (wide_product(a_low, b_low) >> 32)
    second = wide_product(a_low, b_high) + (first & U32.ones)
    high = wide_product(a_high, b_high) + (first >> 32) + (second >> 32)
    if a.type.signed:
        high = high - select(is_negative(a), b, 0) - select(is_negative(b), a, 0)
    return a.like(high)


def multiply(m: Modifiers, a: Value, b: Value) -> Value:
    if m.has("wide"):
        return wide_product(a, b)
    return high_product(a, b) if m.has("hi") else a * b


def multiply24(m: Modifiers, a: Value, b: Value) -> Value:
    return (wide_product(a << 8 >> 8, b << 8 >> 8) >> (16 if m.has("hi") else 0)).to(a.type)


def add(m: Modifiers, a: Value, b: Value) -> Value:
    return saturate(a.to(S64) + b.to(S64), S32) if m.has("sat") else a + b


def add_with_carry(m: Modifiers, a: Value, b: Value, carry: Value | None = None) -> list[Value]:
    total = a.bits + b
    overflow = total < a
    if carry is not None:
        overflow |= carry & (total == -1)
        total += carry.to(total.type)
    return [total, overflow] if m.has("cc") else [total]


def subtract_with_carry(m: Modifiers, a: Value, b: Value, carry: Value | None = None) -> list[Value]:
    # The flag is the carry of a + ~b + 1, so it is clear after a borrow. This shows if a chain mixes in addc.
    return [a - b, a.bits >= b] if carry is None else add_with_carry(m, a, ~b, carry)


def multiply_with_carry(
    m: Modifiers, a: Value, b: Value, c: Value, carry: Value | None = None
) -> list[Value]:
    return add_with_carry(m, multiply(m, a, b), c, carry)


def quotient(a: Value, b: Value) -> Value:
    """Wraps on overflow, and is arbitrary if `b` is zero."""
    if not a.type.signed:
        return a / maximum(b, 1)
    magnitude = quotient(abs(a).bits, abs(b).bits)
    return a.like(select(is_negative(a ^ b), -magnitude, magnitude))


def extreme(pick: Callable[[Value, Value], Value], m: Modifiers, a: Value, b: Value) -> Value:
    return maximum(pick(a, b), 0) if m.has("relu") else pick(a, b)


def distance(a: Value, b: Value) -> Value:
    return maximum(a, b) - minimum(a, b)


def fields(word: Value, count: int, like: Type) -> list[Value]:
    """The equal parts of `word`, each extended to 32 bits as `like` would be."""
    return [part.to(S32) for part in split(word, integer(32 // count, like.signed))]


def dot_product(count: int, m: Modifiers, a: Value, b: Value, c: Value) -> Value:
    weights = fields(b, 4, b.type)[2 if m.has("hi") else 0 :]
    return sum((x * y for x, y in zip(fields(a, count, a.type), weights, strict=False)), c)


def video(count: int, operation: Callable[..., Value], m: Modifiers, a: Value, b: Value, c: Value) -> Value:
    results = list(map(partial(operation, m), fields(a, count, a.type), fields(b, count, b.type)))
    if m.has("add"):
        return sum(results, c)
    part = integer(32 // count, m.type.signed)
    return join([saturate(one, part) if m.has("sat") else one.to(part) for one in results], U32)


VIDEO: dict[str, Callable[[Modifiers, Value, Value], Value]] = {
    "vadd": lambda m, a, b: a + b,
    "vsub": lambda m, a, b: a - b,
    "vavrg": lambda m, a, b: select(a + b < 0, a + b, a + b + 1) >> 1,
    "vabsdiff": lambda m, a, b: distance(a, b),
    "vmin": lambda m, a, b: minimum(a, b),
    "vmax": lambda m, a, b: maximum(a, b),
}
INTS = "u32 s32"
NARROW = "u16 s16 u32 s32"

ROWS = (
    Row("add.T d, a, b", f"{INTEGERS} u16x2 s16x2", elementwise(add)),
    Row("add.sat.T d, a, b", "s32", add),
    Row("sub.T d, a, b", INTEGERS, lambda m, a, b: a - b),
    Row("sub.sat.T d, a, b", "s32", lambda m, a, b: saturate(a.to(S64) - b.to(S64), S32)),
    Row("mul(.lo|.hi).T d, a, b", INTEGERS, multiply, Flow.MULTIPLIES),
    Row("mul.wide.T d:wide, a, b", NARROW, multiply, Flow.MULTIPLIES),
    Row("mul24(.lo|.hi).T d, a, b", INTS, multiply24, Flow.MULTIPLIES),
    *(
        Row(syntax, types, lambda m, a, b, c, times=times: add(m, times(m, a, b), c), Flow.MULTIPLIES)
        for syntax, types, times in (
            ("mad(.lo|.hi).T d, a, b, c", INTEGERS, multiply),
            ("mad.wide.T d:wide, a, b, c:wide", NARROW, multiply),
            ("mad.hi.sat.T d, a, b, c", "s32", multiply),
            ("mad24(.lo|.hi).T d, a, b, c", INTS, multiply24),
            ("mad24.hi.sat.T d, a, b, c", "s32", multiply24),
        )
    ),
    Row("add.cc.T d|CF, a, b", WORDS, add_with_carry),
    Row("addc.T d, a, b, CF", WORDS, add_with_carry),
    Row("addc.cc.T d|CF, a, b, CF", WORDS, add_with_carry),
    Row("sub.cc.T d|CF, a, b", WORDS, subtract_with_carry),
    Row("subc.T d, a, b, CF", WORDS, subtract_with_carry),
    Row("subc.cc.T d|CF, a, b, CF", WORDS, subtract_with_carry),
    Row("mad(.lo|.hi).cc.T d|CF, a, b, c", WORDS, multiply_with_carry, Flow.MULTIPLIES),
    Row("madc(.lo|.hi).T d, a, b, c, CF", WORDS, multiply_with_carry, Flow.MULTIPLIES),
    Row("madc(.lo|.hi).cc.T d|CF, a, b, c, CF", WORDS, multiply_with_carry, Flow.MULTIPLIES),
    # PTX leaves division by zero to the machine. These are an H100's answers.
    Row("div.T d, a, b", INTEGERS, lambda m, a, b: select(b == 0, -1, quotient(a, b))),
    Row("rem.T d, a, b", INTEGERS, lambda m, a, b: select(b == 0, -1, a - quotient(a, b) * b)),
    Row("abs.T d, a", SIGNED, lambda m, a: abs(a)),
    Row("neg.T d, a", SIGNED, lambda m, a: -a),
    *(
        Row(f"{name}{relu}.T d, a, b", types, elementwise(partial(extreme, pick)))
        for name, pick in (("min", minimum), ("max", maximum))
        for relu, types in (("", f"{INTEGERS} u16x2 s16x2"), (".relu", "s32 s16x2"))
    ),
    Row("sad.T d, a, b, c", INTEGERS, lambda m, a, b, c: c + distance(a, b)),
    Row("dp4a.T.S d, a, b:S, c", (INTS, INTS), partial(dot_product, 4)),
    Row("dp2a(.lo|.hi).T.S d, a, b:S, c", (INTS, INTS), partial(dot_product, 2)),
    *(
        Row(f"{name}{count}.T.S.U{{.sat|.add}} d, a:S, b:U, c", (INTS,) * 3, partial(video, count, operation))
        for name, operation in VIDEO.items()
        for count in (2, 4)
    ),
    *(
        Row(
            f"vset{count}.T.S({ORDERINGS}){{.add}} d, a, b:S, c",
            (INTS, INTS),
            partial(video, count, lambda m, a, b: compare(m, a, b).to(S32)),
        )
        for count in (2, 4)
    ),
)
