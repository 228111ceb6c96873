"""Conditions, and choices between terms. Each is simplified as it is made."""

from collections.abc import Iterable
from math import gcd

from warpsan.prove.symbolic.terms import FALSE, ONE, TRUE, ZERO, Term, by_age, make, polynomial


def is_condition(term: Term) -> bool:
    return term.kind in {"le", "eq", "ne", "all", "any"}


def truth(holds: bool) -> Term:
    return TRUE if holds else FALSE


def _lone_choice(term: Term) -> tuple[Term, int, int] | None:
    """The condition and the two values, if the term is one of two numbers."""
    part, times, constant = term.as_affine()
    if part.kind != "choice":
        return None
    condition, chosen, other = part.operands
    if not (chosen.is_number and other.is_number):
        return None
    return condition, times * chosen.low + constant, times * other.low + constant


def not_positive(term: Term) -> Term:
    if term.high <= 0 or term.low > 0:
        return truth(term.high <= 0)
    if two := _lone_choice(term):
        return two[0] if two[1] <= 0 else negation(two[0])
    if term.kind == "sum" and (common := gcd(*term.detail[1:])) > 1:
        term = (term + (common - 1)).divided(common)
    return make("le", (term,), 0, 1)


def is_zero(term: Term) -> Term:
    if term.low > 0 or term.high < 0:
        return FALSE
    if two := _lone_choice(term):
        return either_way(two[0], truth(two[1] == 0), truth(two[2] == 0))
    if term.kind == "sum" and term.operands:
        common = gcd(*term.detail[1:])
        if term.detail[0] % common:
            return FALSE
        term = term.divided(common if term.detail[1] > 0 else -common)
    if term.low == 0 or term.high == 0:
        return not_positive(term if term.low == 0 else -term)
    return make("eq", (term,), 0, 1)


def at_most(a: Term, b: Term | int) -> Term:
    return not_positive(a - b)


def at_least(a: Term, b: Term | int) -> Term:
    return not_positive(-(a - b))


def below(a: Term, b: Term | int) -> Term:
    return not_positive(a - b + 1)


def equal(a: Term, b: Term | int) -> Term:
    return is_zero(a - b)


def differs(a: Term, b: Term | int) -> Term:
    return negation(equal(a, b))


def within(term: Term, low: Term | int, high: Term | int) -> Term:
    return both(at_least(term, low), at_most(term, high))


def negation(condition: Term) -> Term:
    if condition.opposite is None:
        kind, operands = condition.kind, condition.operands
        if kind == "le":
            opposite = make("le", (-operands[0] + 1,), 0, 1)
        elif kind in ("eq", "ne"):
            opposite = make("ne" if kind == "eq" else "eq", operands, 0, 1)
        else:
            negated = tuple(sorted([negation(operand) for operand in operands], key=by_age))
            opposite = make("any" if kind == "all" else "all", negated, 0, 1)
        condition.opposite, opposite.opposite = opposite, condition
    return condition.opposite


def conjuncts(condition: Term) -> tuple[Term, ...]:
    return condition.operands if condition.kind == "all" else (condition,)


def _joined(kind: str, conditions: Iterable[Term]) -> Term:
    dual, decisive = ("any", FALSE) if kind == "all" else ("all", TRUE)
    items: set[Term] = set()
    for condition in conditions:
        if condition.kind == kind:
            items.update(condition.operands)
        else:
            items.add(condition)
    if len(items) == 1:
        return items.pop()
    for item in items:
        if item is decisive or item.opposite in items:
            return decisive
    for item in sorted([item for item in items if item.kind == dual], key=by_age):
        if not items.isdisjoint(item.operands):
            items.remove(item)
        elif len(left := [one for one in item.operands if negation(one) not in items]) < len(item.operands):
            items.remove(item)
            return _joined(kind, [*items, _joined(dual, left)])
    return items.pop() if len(items) == 1 else make(kind, tuple(sorted(items, key=by_age)), 0, 1)


def every(conditions: Iterable[Term]) -> Term:
    return _joined("all", conditions)


def some(conditions: Iterable[Term]) -> Term:
    return _joined("any", conditions)


def both(*conditions: Term) -> Term:
    return _joined("all", conditions)


def either(*conditions: Term) -> Term:
    return _joined("any", conditions)


def implies(premise: Term, conclusion: Term) -> Term:
    return either(negation(premise), conclusion)


def either_way(condition: Term, chosen: Term, other: Term) -> Term:
    if chosen is other:
        return chosen
    return either(both(condition, chosen), both(negation(condition), other))


def common_and_rest(a: Term, b: Term) -> tuple[Term, Term, Term]:
    """The conjuncts that two conditions share, and what is left of each."""
    mine, theirs = set(conjuncts(a)), set(conjuncts(b))
    return every(mine & theirs), every(mine - theirs), every(theirs - mine)


def _bounds_given(condition: Term, term: Term) -> tuple[int, int]:
    low, high = term.low, term.high
    if condition.kind == "le" and not term.is_number:
        excess = condition.operands[0]
        low, high = max(low, (term + excess).low), min(high, (term - excess).high)
    return low, high


def flag(condition: Term) -> Term:
    """One if it holds, and otherwise zero."""
    return make("choice", (condition, ONE, ZERO), 0, 1) if condition.operands else (ZERO, ONE)[condition.low]


def choice(condition: Term, chosen: Term, other: Term) -> Term:
    if condition is TRUE or chosen is other:
        return chosen
    if condition is FALSE:
        return other
    if is_condition(chosen):
        return either_way(condition, chosen, other)
    mine, theirs = chosen.coefficients, other.coefficients
    if mine == theirs and (mine or not chosen.constant or not other.constant):
        if other.constant and not chosen.constant:
            return chosen + flag(negation(condition)) * other.constant
        return other + flag(condition) * (chosen.constant - other.constant)
    # What the two share is kept outside, where a pointer's object and a common factor can be seen.
    if shared := {part: times for part, times in mine.items() if theirs.get(part) == times}:
        common = polynomial(shared)
        return common + choice(condition, chosen - common, other - common)
    if (scale := gcd(chosen.content, other.content)) > 1:
        return choice(condition, chosen.divided(scale), other.divided(scale)) * scale
    low, high = _bounds_given(condition, chosen)
    other_low, other_high = _bounds_given(negation(condition), other)
    return make("choice", (condition, chosen, other), min(low, other_low), max(high, other_high))


def least(a: Term, b: Term) -> Term:
    return choice(at_most(a, b), a, b)


def greatest(a: Term, b: Term) -> Term:
    return choice(at_most(a, b), b, a)
