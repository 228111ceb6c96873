"""Integer expressions as polynomials, so that the lengths of loops can be compared and folded."""

import operator
import re
from collections.abc import Callable
from typing import NamedTuple

from warpsan.languages.okl.syntax.ast import Binding, BindingKind, Expression
from warpsan.source.types import cxx_integer, cxx_type

_MOST_TERMS = 64  # a product with more is left as it is written
_FOLDED: dict[str, Callable[[int, int], int]] = {
    "<<": operator.lshift, ">>": operator.rshift, "&": operator.and_, "|": operator.or_, "^": operator.xor,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq,
    "!=": operator.ne, "&&": lambda left, right: bool(left and right),
    "||": lambda left, right: bool(left or right), "min": min, "max": max,
    "/": lambda left, right: _quotient(left, right),
    "%": lambda left, right: left - right * _quotient(left, right),
}  # fmt: skip


class Atom(NamedTuple):
    """A factor that is not looked into."""

    text: str  # in C, and safe as an operand
    symbols: frozenset[Binding]
    whole: bool  # known to be an integer


class Polynomial:
    def __init__(self, terms: dict[tuple[Atom, ...], int]) -> None:
        self.terms = {atoms: factor for atoms, factor in terms.items() if factor}

    @classmethod
    def of(cls, value: int | Atom) -> "Polynomial":
        return cls({(value,): 1} if isinstance(value, Atom) else {(): int(value)})

    @property
    def constant(self) -> int | None:
        return None if any(self.terms) else self.terms.get((), 0)

    @property
    def symbols(self) -> frozenset[Binding]:
        return frozenset(symbol for atoms in self.terms for atom in atoms for symbol in atom.symbols)

    @property
    def whole(self) -> bool:
        return all(atom.whole for atoms in self.terms for atom in atoms)

    @property
    def operand(self) -> str:
        is_single = len(self.terms) < 2 and all(len(atoms) < 2 for atoms in self.terms)
        plain = is_single and not re.match(r"-|\d+ \*", str(self))
        return self._spelt() if plain else f"({self._spelt()})"

    def __add__(self, other: "Polynomial") -> "Polynomial":
        both = self.terms | other.terms
        return Polynomial({atoms: self.terms.get(atoms, 0) + other.terms.get(atoms, 0) for atoms in both})

    def __sub__(self, other: "Polynomial") -> "Polynomial":
        return self + other * Polynomial.of(-1)

    def __mul__(self, other: "Polynomial") -> "Polynomial":
        terms: dict[tuple[Atom, ...], int] = {}
        for left, first in self.terms.items():
            for right, second in other.terms.items():
                atoms = tuple(sorted(left + right, key=lambda atom: atom.text))
                terms[atoms] = terms.get(atoms, 0) + first * second
        return Polynomial(terms)

    def __str__(self) -> str:
        spelt = self._spelt()
        alone = list(self.terms.values()) == [1] and all(len(atoms) == 1 for atoms in self.terms)
        return spelt[1:-1] if alone and spelt.startswith("(") else spelt

    def _spelt(self) -> str:
        spelt = ""
        for atoms, factor in sorted(self.terms.items(), key=lambda term: (term[1] < 0, not term[0])):
            factors = [str(abs(factor))] * (abs(factor) != 1 or not atoms) + [atom.text for atom in atoms]
            spelt += (" - " if factor < 0 else " + ") + " * ".join(factors)
        return re.sub(r"^ \+ |(?<=^ -) ", "", spelt).strip() or "0"

    def steps_of(self, step: "Polynomial") -> "Polynomial":
        """How many of `step` cover it."""
        size = step.constant
        if size and not any(factor % size for factor in self.terms.values()):
            return Polynomial({atoms: factor // size for atoms, factor in self.terms.items()})
        return _applied("/", self + step - Polynomial.of(1), step)


def is_settled(symbol: Binding) -> bool:
    """Whether its initialiser gives the same value wherever the variable is in scope."""
    value = symbol.value
    return (
        symbol.kind is BindingKind.VARIABLE
        and symbol.changed_at is None
        and value is not None
        and all(one.changed_at is None and one is not symbol for one in value.symbols())
    )


def evaluate(expression: Expression) -> Polynomial:
    """Variables that are settled give way to their values."""
    expression = expression.bare
    fields, sign = expression.fields, expression.operator
    match expression.kind:
        case "number_literal" if (literal := cxx_integer(str(expression))) is not None:
            return Polynomial.of(literal)
        case "true" | "false":
            return Polynomial.of(expression.kind == "true")
        case "identifier" if symbol := expression.symbol:
            return _value(symbol)
        case "binary_expression":
            return _applied(sign, evaluate(fields["left"]), evaluate(fields["right"]))
        case "unary_expression" if sign != "~":
            return _applied("==" if sign == "!" else sign, Polynomial.of(0), evaluate(fields["argument"]))
        case "cast_expression":
            return _converted(evaluate(fields["value"]), str(fields["type"]))
        case "conditional_expression" if (test := evaluate(fields["condition"]).constant) is not None:
            return evaluate(fields["consequence" if test else "alternative"])
        case "sizeof_expression" if "type" in fields and (size := cxx_type(str(fields["type"]))).scalar:
            return Polynomial.of(8 if size.indirection else size.element_size or 0)
        case "call_expression" if str(fields["function"]) in _FOLDED and not fields["function"].symbol:
            values = [evaluate(one).constant for one in fields["arguments"].operands]
            if len(values) == 2 and values[0] is not None and values[1] is not None:
                return Polynomial.of(_FOLDED[str(fields["function"])](values[0], values[1]))
    spelt, symbols = _substituted(expression)
    tight = expression.kind in ("call_expression", "identifier", "number_literal")
    return Polynomial.of(Atom(spelt if tight else f"({spelt})", symbols, whole=False))


def _value(symbol: Binding) -> Polynomial:
    if symbol.value and not symbol.rank and is_settled(symbol) and cxx_type(symbol.base).scalar:
        return _converted(evaluate(symbol.value), symbol.base)
    return Polynomial.of(Atom(symbol.name, frozenset([symbol]), symbol.is_integer))


def _converted(value: Polynomial, type_name: str) -> Polynomial:
    scalar = cxx_type(type_name).scalar
    whole = scalar is not None and not scalar.is_real
    if scalar and whole and value.whole and (scalar.size >= 4 or 0 <= (value.constant or -1) < 128):
        return value
    return Polynomial.of(Atom(f"(({type_name}) {value.operand})", value.symbols, whole))


def _applied(sign: str, left: Polynomial, right: Polynomial) -> Polynomial:
    whole = left.whole and right.whole
    if sign in ("+", "-"):
        return left + right if sign == "+" else left - right
    if sign == "*" and len(left.terms) * len(right.terms) <= _MOST_TERMS:
        return left * right
    if left.constant is not None and right.constant is not None:
        by_zero = sign in "/%" and right.constant == 0
        if not by_zero and (sign not in ("<<", ">>") or 0 <= right.constant < 64):
            return Polynomial.of(_FOLDED[sign](left.constant, right.constant))
    spelt = f"({left.operand} {sign} {right.operand})"
    return Polynomial.of(Atom(spelt, left.symbols | right.symbols, whole))


def _quotient(left: int, right: int) -> int:
    """C rounds towards zero."""
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


def _substituted(expression: Expression) -> tuple[str, frozenset[Binding]]:
    if expression.kind == "identifier" and expression.symbol:
        value = _value(expression.symbol)
        return value.operand, value.symbols
    parts = [
        (re.sub(r"\s+", " ", part), frozenset[Binding]()) if isinstance(part, str) else _substituted(part)
        for part in expression.parts
    ]
    return "".join(spelt for spelt, _ in parts), frozenset(one for _, symbols in parts for one in symbols)
