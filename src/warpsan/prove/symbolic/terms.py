"""Polynomials over unbounded integers, and conditions on them.

Equal terms are one object, and each knows an interval that holds its value. The kinds are:

    sum          `detail` is the constant and then a coefficient for each operand. A number has no operands
    product      of two or more atoms, which are the integer terms that are neither sums nor products
    leaf         an input, such as threadIdx.x; `detail` is a `Leaf`
    apply        an unknown function of the operands; `detail` is an `Uninterpreted`
    noted        the first operand's value. The second is a fact about it
    choice       the second operand if the first holds, or else the third
    div mod      rounding down, by a divisor that is positive
    power        two to the operand, which is between 0 and 64
    and_bits xor_bits    in two's complement
    le eq ne     the operand against zero
    all any      of conditions
"""

from collections.abc import Hashable, Iterable, Mapping
from enum import Enum, auto
from itertools import count
from math import gcd
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from warpsan.digraphs import closure


class Sort(Enum):
    THREAD = auto()  # an index within the block
    BLOCK = auto()  # an index within the grid
    COUNTER = auto()  # the trips that a loop has finished
    SIZE = auto()  # of the launch
    ARGUMENT = auto()
    POINTER = auto()  # the address of an object
    CARRIED = auto()  # a register at the top of a loop, while the loop is being summarised
    AUXILIARY = auto()


class Leaf(NamedTuple):
    sort: Sort
    name: str
    low: int
    high: int
    sized: bool = False  # it counts or measures something, so arithmetic on it is taken not to overflow
    second: bool = False  # it belongs to the second of the two threads


class Uninterpreted(NamedTuple):
    name: Hashable
    low: int
    high: int
    sized: bool = False


class Term:
    __slots__ = (
        *("__weakref__", "depth", "detail", "high", "kind", "leaves", "low"),
        *("mentions", "operands", "opposite", "serial"),
    )
    kind: str
    operands: "tuple[Term, ...]"
    detail: Any
    low: int
    high: int
    leaves: "frozenset[Leaf]"  # that its value depends on
    mentions: "frozenset[Leaf]"  # those in its notes too
    depth: int
    serial: int
    opposite: "Term | None"

    @property
    def is_number(self) -> bool:
        return self.kind == "sum" and not self.operands

    @property
    def sort(self) -> Sort | None:
        """Of a leaf."""
        return self.detail.sort if self.kind == "leaf" else None

    @property
    def coefficients(self) -> "dict[Term, int]":
        """Of each monomial."""
        return dict(zip(self.operands, self.detail[1:], strict=True)) if self.kind == "sum" else {self: 1}

    @property
    def constant(self) -> int:
        return self.detail[0] if self.kind == "sum" else 0

    @property
    def content(self) -> int:
        """The greatest number that divides every coefficient and the constant."""
        return gcd(*self.detail) if self.kind == "sum" else 1

    @property
    def factors(self) -> "tuple[Term, ...]":
        """Of a monomial."""
        return self.operands if self.kind == "product" else (self,)

    @property
    def atoms(self) -> "list[Term]":
        return [atom for monomial in self.coefficients for atom in monomial.factors]

    @property
    def magnitude(self) -> int:
        """The greatest that it may have."""
        return max(self.high, -self.low)

    @property
    def has_pointer(self) -> bool:
        return any(one.sort is Sort.POINTER for one in self.leaves)

    def as_affine(self) -> "tuple[Term, int, int]":
        """Its one monomial, with the coefficient and the constant; or else itself, with 1 and 0."""
        if self.kind == "sum" and len(self.operands) == 1:
            return self.operands[0], self.detail[1], self.detail[0]
        return self, 1, 0

    def divided(self, divisor: int) -> "Term":
        """By a divisor of every coefficient. The constant is rounded down."""
        smaller = {part: times // divisor for part, times in self.coefficients.items()}
        return polynomial(smaller, self.constant // divisor)

    def __add__(self, other: "Term | int") -> "Term":
        return combination(((self, 1), (_term(other), 1)))

    def __sub__(self, other: "Term | int") -> "Term":
        return combination(((self, 1), (_term(other), -1)))

    def __neg__(self) -> "Term":
        return combination(((self, -1),))

    def __mul__(self, other: "Term | int") -> "Term":
        return multiply(self, _term(other))

    def __repr__(self, depth: int = 7) -> str:
        if self.kind == "leaf":
            return str(self.detail.name + "'" * self.detail.second)
        if not depth and self.operands:
            return f"#{self.serial}"
        shown = [operand.__repr__(depth - 1) for operand in self.operands]
        if self.kind == "sum":
            scaled = [f"{times}*{part}" for part, times in zip(shown, self.detail[1:], strict=True)]
            return " + ".join([*scaled, str(self.detail[0])])
        return f"{self.kind}({', '.join(shown)})"


NOTE = Leaf(Sort.AUXILIARY, "note", 0, 0)  # mentioned by every term that has one
DATA = Leaf(Sort.AUXILIARY, "data", 0, 0)  # and by every term that applies a function
SETTLED = Leaf(Sort.AUXILIARY, "settled", 0, 1)  # an operand of loads that are right until something races
_TERMS: "WeakValueDictionary[object, Term]" = WeakValueDictionary()
_SERIALS = count()
_NO_LEAVES: frozenset[Leaf] = frozenset()
_LARGEST_EXPANSION = 256  # monomials


def make(kind: str, operands: tuple[Term, ...], low: int, high: int, detail: object = None) -> Term:
    key = (kind, detail, *[operand.serial for operand in operands])
    if (term := _TERMS.get(key)) is not None:
        return term
    term = _TERMS[key] = Term()
    term.kind, term.operands, term.detail, term.low, term.high = kind, operands, detail, low, high
    term.serial, term.opposite = next(_SERIALS), None
    leaves = mentions = frozenset([detail]) if isinstance(detail, Leaf) else _NO_LEAVES
    depth = 0
    for operand in operands:
        if not operand.leaves <= leaves:
            leaves = leaves | operand.leaves if leaves else operand.leaves
        if not operand.mentions <= mentions:
            mentions = mentions | operand.mentions if mentions else operand.mentions
        depth = max(depth, operand.depth)
    if kind == "noted":
        leaves, mentions = operands[0].leaves, mentions | {NOTE}
    elif kind == "apply" and DATA not in mentions:
        mentions = mentions | {DATA}
    term.leaves, term.mentions, term.depth = leaves, mentions, depth + 1
    return term


def number(value: int) -> Term:
    return make("sum", (), value, value, (value,))


ZERO, ONE = number(0), number(1)
TRUE, FALSE = make("all", (), 1, 1), make("any", (), 0, 0)


def _term(value: Term | int) -> Term:
    return number(value) if isinstance(value, int) else value


def by_age(term: Term) -> int:
    return term.serial


def leaf(detail: Leaf) -> Term:
    if detail.low == detail.high and detail.sort is not Sort.POINTER:
        return number(detail.low)
    return make("leaf", (), detail.low, detail.high, detail)


def apply(name: Hashable, low: int, high: int, operands: Iterable[Term], *, sized: bool = False) -> Term:
    return make("apply", tuple(operands), low, high, Uninterpreted(name, low, high, sized))


def noted(value: Term, fact: Term) -> Term:
    """`fact` must hold in every run, whether or not the thread computes `value`."""
    return value if fact is TRUE else make("noted", (value, fact), value.low, value.high)


def polynomial(coefficients: Mapping[Term, int], constant: int = 0) -> Term:
    monomials = sorted([part for part, times in coefficients.items() if times], key=by_age)
    if len(monomials) == 1 and not constant and coefficients[monomials[0]] == 1:
        return monomials[0]
    low = high = constant
    detail = [constant]
    for part in monomials:
        detail.append(times := coefficients[part])
        low += times * (part.low if times > 0 else part.high)
        high += times * (part.high if times > 0 else part.low)
    return make("sum", tuple(monomials), low, high, tuple(detail))


def combination(weighted: Iterable[tuple[Term, int]], constant: int = 0) -> Term:
    coefficients: dict[Term, int] = {}
    for term, weight in weighted:
        if term.kind == "sum":
            constant += weight * term.detail[0]
            for part, times in zip(term.operands, term.detail[1:], strict=True):
                coefficients[part] = coefficients.get(part, 0) + weight * times
        else:
            coefficients[term] = coefficients.get(term, 0) + weight
    return polynomial(coefficients, constant)


def product(atoms: Iterable[Term]) -> Term:
    ordered = sorted(atoms, key=by_age)
    if len(ordered) < 2:
        return ordered[0] if ordered else ONE
    low = high = 1
    for atom in ordered:
        corners = (low * atom.low, low * atom.high, high * atom.low, high * atom.high)
        low, high = min(corners), max(corners)
    return make("product", tuple(ordered), low, high)


def multiply(a: Term, b: Term) -> Term:
    if a.is_number or b.is_number:
        return combination(((b, a.low),) if a.is_number else ((a, b.low),))
    left, right = a.coefficients, b.coefficients
    if len(left) * len(right) > _LARGEST_EXPANSION:
        corners = (a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high)
        return apply("times", min(corners), max(corners), (a, b))
    crossed = [
        (product((*one.factors, *other.factors)), times * other_times)
        for one, times in left.items()
        for other, other_times in right.items()
    ]
    return combination((*crossed, (a, b.constant), (b, a.constant)), -a.constant * b.constant)


def subterms(roots: Iterable[Term]) -> list[Term]:
    """Each once, after its operands."""
    return sorted(closure(roots, lambda term: term.operands), key=by_age)
