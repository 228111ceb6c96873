"""Which trips of a summarised loop happen, and which is the last."""

from collections.abc import Hashable
from typing import NamedTuple

from warpsan.prove.symbolic.arithmetic import quotient, remainder
from warpsan.prove.symbolic.logic import (
    at_least,
    at_most,
    both,
    conjuncts,
    either,
    every,
    greatest,
    implies,
    is_zero,
    negation,
)
from warpsan.prove.symbolic.substitution import Substitution
from warpsan.prove.symbolic.terms import ONE, TRUE, ZERO, Leaf, Term, apply, leaf, noted
from warpsan.prove.tracing.induction import invariant_parts


class Trips(NamedTuple):
    happens: Term  # that the trip which the counter numbers does
    last: Term  # the counter's value in the last


def _line(term: Term, counter: Leaf) -> tuple[Term, Term] | None:
    """The slope and the intercept, if the term is linear in the counter."""
    trips = leaf(counter)
    for part in term.coefficients:
        varying = [atom for atom in part.factors if counter in atom.mentions]
        if varying not in ([], [trips]):
            return None
    start = Substitution({counter: ZERO})(term)
    return Substitution({counter: ONE})(term) - start, start


def _stop(condition: Term, counter: Leaf) -> tuple[Term, Term] | None:
    """Whether a linear condition with a constant slope ever fails, and the first trip in which it does."""
    line = _line(condition.operands[0], counter) if condition.kind in ("le", "ne") else None
    if line is None or not line[0].is_number or line[0] is ZERO:
        return None
    slope, start = line[0].low, line[1]
    if condition.kind == "le":
        return (TRUE, greatest(quotient(-start, slope) + 1, ZERO)) if slope > 0 else None
    distance = -start if slope > 0 else start
    exact = is_zero(remainder(distance, abs(slope)))
    return both(exact, at_least(distance, 0)), greatest(quotient(distance, abs(slope)), ZERO)


def trips_of(again: Term, counter: Leaf, entered: Term, name: Hashable) -> Trips:
    """`again` is the condition for another trip, and `entered` the condition for the first."""
    trips, conditions = leaf(counter), conjuncts(again)
    start = Substitution({counter: ZERO})

    def before(value: Term) -> Substitution:
        return Substitution({counter: value - 1}, provided=at_least(value, 1))

    def came_to(value: Term) -> tuple[Term, bool]:
        """What is known once that many trips have gone round, and whether that is all."""
        known, is_all = [], True
        for condition in conditions:
            if condition.kind == "ne" and (stop := _stop(condition, counter)):
                known.append(implies(stop[0], at_most(value, stop[1])))
                continue
            line = _line(condition.operands[0], counter) if condition.kind in ("le", "eq") else None
            is_all &= line is not None or counter not in condition.mentions
            rises = line is not None and condition.kind == "le" and line[0].low >= 0
            known.append(
                either(is_zero(value), both(TRUE if rises else start(condition), before(value)(condition)))
            )
        return every(known), is_all

    known, is_all = came_to(trips)
    if len(conditions) == 1 and (stop := _stop(again, counter)):
        return Trips(known, stop[1])
    last = apply(name, 0, counter.high, invariant_parts([again], {counter}), sized=True)
    if not conditions:
        return Trips(TRUE, last)
    ends = both(came_to(last)[0], negation(Substitution({counter: last})(again)))
    last = noted(last, implies(entered, ends))
    if is_all:
        return Trips(known, last)
    happens = at_most(trips, last)
    return Trips(at_most(trips, noted(last, implies(both(entered, happens), known))), last)
