"""The values that instructions' meanings are written in.

Operators build an expression for one thread. A back end gives a meaning to each `Value.operation`:

    input, constant            `detail` is the back end's own key, or the bits
    add sub mul div            wrapping on integers, where div truncates and never sees zero or overflow
    fma sqrt                   on reals, these six round as `detail` says: rn (or None), rz, rm or rp
    and or xor shl shr         a shift by the width or more shifts everything out
    eq ne lt le                of these only ne holds for a NaN
    select                     `detail` is true if the condition seldom holds
    convert                    keeps the number: wraps, rounds to nearest, or truncates a real that fits
    view                       keeps the bits
    integral                   rounds a real to a whole number as `detail` says
    popcount leading_zeros reverse
    lane shuffle               the thread's lane; another lane's value, with `detail` listing which
"""

import struct
from collections.abc import Callable, Sequence
from functools import reduce
from operator import or_
from typing import Union

from warpsan.isa.types import F32, PRED, U32, Type, integer

Operand = Union["Value", int, float]


def _operator(operation: str) -> Callable[["Value", Operand], "Value"]:
    return lambda left, right: left.apply(operation, right)


def _relation(operation: str) -> Callable[["Value", Operand], "Value"]:
    return lambda left, right: Value(operation, PRED, left, left.like(right))


class Value:
    __slots__ = ("detail", "operands", "operation", "type")

    def __init__(self, operation: str, type: Type, *operands: "Value", detail: object = None) -> None:
        self.operation = operation
        self.type = type
        self.operands = operands
        self.detail = detail

    def like(self, other: Operand) -> "Value":
        """`other` in this value's type: a number by its value, and a Value by its bits."""
        return other.view(self.type) if isinstance(other, Value) else constant(self.type, other)

    def view(self, type: Type) -> "Value":
        assert type.bits == self.type.bits, (self.type, type)
        return self if type == self.type else Value("view", type, self)

    def to(self, type: Type) -> "Value":
        return self if type == self.type else Value("convert", type, self)

    @property
    def bits(self) -> "Value":
        return self if self.type == PRED else self.view(integer(self.type.bits))

    def apply(self, operation: str, *others: Operand, detail: object = None) -> "Value":
        return Value(operation, self.type, self, *map(self.like, others), detail=detail)

    __add__ = _operator("add")
    __sub__ = _operator("sub")
    __mul__ = _operator("mul")
    __truediv__ = _operator("div")
    __and__ = _operator("and")
    __or__ = _operator("or")
    __xor__ = _operator("xor")
    __eq__ = _relation("eq")  # type: ignore[assignment]
    __ne__ = _relation("ne")  # type: ignore[assignment]
    __lt__ = _relation("lt")
    __le__ = _relation("le")

    def __rsub__(self, other: int | float) -> "Value":
        return self.like(other) - self

    def __rtruediv__(self, other: int | float) -> "Value":
        return self.like(other) / self

    def __invert__(self) -> "Value":
        return self ^ -1

    def __neg__(self) -> "Value":
        return self.like(self.bits ^ self.type.sign_bit) if self.type.exponent else 0 - self

    def __abs__(self) -> "Value":
        if self.type.exponent:
            return self.like(self.bits & ~self.type.sign_bit)
        return select(self < 0, -self, self)

    def __lshift__(self, count: Operand) -> "Value":
        return self.apply("shl", self._count(count))

    def __rshift__(self, count: Operand) -> "Value":
        return self.apply("shr", self._count(count))

    def _count(self, count: Operand) -> Operand:
        if not isinstance(count, Value):
            return count
        too_wide = count.type.bits > self.type.bits
        return (minimum(count.bits, self.type.bits) if too_wide else count.bits).to(self.type)

    def __gt__(self, other: Operand) -> "Value":
        return self.like(other) < self

    def __ge__(self, other: Operand) -> "Value":
        return self.like(other) <= self

    def __bool__(self) -> bool:
        raise TypeError("a Value differs from thread to thread: use select()")


LANE = Value("lane", U32)


def from_lanes(value: Value, source: Callable[[int], int]) -> Value:
    """In each lane, the value that the lane `source(lane)` has."""
    return Value("shuffle", value.type, value, detail=tuple(map(source, range(32))))


def pattern(type: Type, bits: int) -> Value:
    return Value("constant", type, detail=bits & type.ones)


def constant(type: Type, number: int | float) -> Value:
    if type.is_real:
        return pattern(type, int.from_bytes(struct.pack("<f" if type == F32 else "<d", number), "little"))
    assert isinstance(number, int)
    return pattern(type, number)


def select(condition: Value, chosen: Operand, otherwise: Operand, *, seldom: bool = False) -> Value:
    model = chosen if isinstance(chosen, Value) else otherwise
    assert isinstance(model, Value)
    return Value("select", model.type, condition, model.like(chosen), model.like(otherwise), detail=seldom)


def minimum(a: Value, b: Operand) -> Value:
    return select(a < b, a, b)


def maximum(a: Value, b: Operand) -> Value:
    return select(a > b, a, b)


def saturate(a: Value, type: Type) -> Value:
    """The integer of `type` that is nearest to the integer `a`."""
    if a.type.lowest < type.lowest:
        a = maximum(a, type.lowest)
    if a.type.highest > type.highest:
        a = minimum(a, type.highest)
    return a.to(type)


def is_negative(a: Value) -> Value:
    """Whether the top bit is set."""
    return a.view(integer(a.type.bits, signed=True)) < 0


def split(whole: Value, part: Type) -> list[Value]:
    """The pieces of `whole`, lowest first."""
    starts = range(0, whole.type.bits, part.bits)
    return [(whole.bits >> start).to(integer(part.bits)).view(part) for start in starts]


def join(parts: Sequence[Value], whole: Type) -> Value:
    placed = (part.bits.to(integer(whole.bits)) << n * part.type.bits for n, part in enumerate(parts))
    return reduce(or_, placed).view(whole)


def elements(packed: Value) -> list[Value]:
    return split(packed, packed.type.element) if packed.type.packed > 1 else [packed]
