"""Bounds on the registers of a loop that have no closed form: guessed, and kept if inductive (Houdini)."""

from collections.abc import Iterator

from warpsan.prove.symbolic.logic import at_least, at_most, both, every, negation
from warpsan.prove.symbolic.solver import Solver
from warpsan.prove.symbolic.substitution import Substitution
from warpsan.prove.symbolic.terms import FALSE, ZERO, Leaf, Term, leaf, subterms
from warpsan.prove.tracing.induction import Carried, Induction

_MOST_GUESSES = 24
_LARGEST_STEP = 1 << 16


def _guesses(one: Carried, tests: list[Term], counter: Leaf) -> Iterator[Term]:
    own, start = leaf(one.stand_in), one.as_stand_in(one.initial)
    yield from (at_least(own, 0), at_least(own, start), at_most(own, start))
    if (step := one.following - own).high - step.low < _LARGEST_STEP:
        yield at_most(own, start + leaf(counter) * step.high)
        yield at_least(own, start + leaf(counter) * step.low)
    for side in tests:
        if abs(side.coefficients.get(own, 0)) == 1:
            yield from (at_most(side, 0), at_most(side, 1), at_least(side, 0), at_least(side, 1))


def inductive_bounds(induction: Induction, again: Term, entered: Term, solver: Solver) -> Term:
    """What holds at the top of each trip. `again` is the condition for another, in terms of stand-ins."""
    counter, unsolved = induction.counter, [one for one in induction.unsolved if one.steers and one.bits > 1]
    values = {key: one.as_stand_in(induction.values[key]) for key, one in induction.carried.items()}
    solved = Substitution(values | {one.stand_in: leaf(one.stand_in) for one in unsolved}, provided=FALSE)
    conditions = subterms([solved(again), *(solved(one.following) for one in unsolved)])
    tests = [term.operands[0] for term in conditions if term.kind == "le"]
    guesses = [guess for one in unsolved for guess in _guesses(one, tests, counter)]
    # Only the stand-ins and the counter are moved on a trip, so nothing else in a guess may vary.
    moving = {counter, *(one.stand_in for one in unsolved)}
    guesses = [guess for guess in dict.fromkeys(guesses) if _is_plain(guess, moving)][:_MOST_GUESSES]
    first = Substitution({counter: ZERO} | {one.stand_in: one.as_stand_in(one.initial) for one in unsolved})
    following = {one.stand_in: solved(one.as_stand_in(one.following)) for one in unsolved}
    after = Substitution({counter: leaf(counter) + 1} | following, provided=FALSE)
    kept = [
        each for each in guesses if solver.is_impossible(both(entered, negation(first(each))), quickly=True)
    ]
    while True:
        before = both(entered, solved(again), *kept)
        lasting = [
            each for each in kept if solver.is_impossible(both(before, negation(after(each))), quickly=True)
        ]
        if lasting == kept:
            return Substitution(values)(every(kept))
        kept = lasting


def _is_plain(guess: Term, moving: set[Leaf]) -> bool:
    return all(term.kind != "apply" or moving.isdisjoint(term.mentions) for term in subterms([guess]))
