"""Invariants: what the registers that a loop carries hold at the top of any trip."""

from collections.abc import Callable, Hashable, Iterable, Sequence, Set
from typing import NamedTuple

from warpsan.digraphs import closure
from warpsan.prove.symbolic.arithmetic import modulo, remainder
from warpsan.prove.symbolic.logic import (
    at_least,
    choice,
    differs,
    equal,
    flag,
    is_condition,
    is_zero,
    negation,
)
from warpsan.prove.symbolic.substitution import Substitution, narrowing
from warpsan.prove.symbolic.terms import (
    FALSE,
    ONE,
    ZERO,
    Leaf,
    Sort,
    Term,
    apply,
    by_age,
    combination,
    leaf,
    number,
    polynomial,
    product,
)
from warpsan.prove.symbolic.words import interpreted, reduced
from warpsan.prove.tracing import backend

MOST_TRIPS = 1 << 64
_NARROW_LIMITS = (100, 200, 30_000, 60_000)  # tried as bounds for char and short counters
_LONGEST_PERIOD = 8
_DEEPEST_CYCLE = 48
_LARGEST_RATIO = 32


class Carried(NamedTuple):
    """A register that a loop changes."""

    stand_in: Leaf  # for its value at the top of a trip
    bits: int
    initial: Term
    following: Term  # its value at the top of the next
    steers: bool

    def as_stand_in(self, value: Term) -> Term:
        return flag(value) if self.bits == 1 else interpreted(value, self.bits, True)


def stand_in(name: str, bits: int) -> tuple[Leaf, Term]:
    detail = Leaf(Sort.CARRIED, name, *((0, 1) if bits == 1 else (-1 << bits - 1, (1 << bits - 1) - 1)))
    return detail, differs(leaf(detail), 0) if bits == 1 else leaf(detail)


def invariant_parts(terms: Iterable[Term], varying: Set[Leaf]) -> list[Term]:
    """The largest subterms that do not vary. They alone decide how the terms vary."""

    def inner(term: Term) -> Sequence[Term]:
        if varying.isdisjoint(term.leaves):
            return ()
        if term.kind != "sum":
            return term.operands[:1] if term.kind == "noted" else term.operands
        fixed = {part: times for part, times in term.coefficients.items() if varying.isdisjoint(part.leaves)}
        return [polynomial(fixed), *(part for part in term.operands if part not in fixed)]

    reached = sorted(closure(terms, inner), key=by_age)
    found = (term for term in reached if term.leaves and varying.isdisjoint(term.leaves))
    return sorted({flag(term) if is_condition(term) else term for term in found}, key=by_age)


def unwrapped(one: Carried, again: Term) -> tuple[Carried, int]:
    """A narrow counter without its wrapping, if it provably never wraps; and a bound on the trips."""
    start, own = one.as_stand_in(one.initial), leaf(one.stand_in)
    if one.bits == 1 or not any(part.kind in ("mod", "choice") for part in one.following.coefficients):
        return one, MOST_TRIPS
    for high in _NARROW_LIMITS:
        if start.low >= 0 and start.high <= high:
            bounded = Substitution({one.stand_in: leaf(one.stand_in._replace(low=0, high=high))})
            step = bounded(one.following) - bounded(own)
            reached = Substitution(narrowing(bounded(again)))(bounded(one.following))
            if step.is_number and reached.low >= 0 and reached.high <= high:
                most = high // step.magnitude + 1 if step.low else MOST_TRIPS
                return one._replace(following=own + step), most
    return one, MOST_TRIPS


def ratio(one: Carried) -> float | None:
    """By how much it is multiplied on each trip, if it doubles or halves, or the like."""
    if one.bits == 1:
        return None
    ratios = []
    for sample in (1 << 12, 1 << 14):
        value = Substitution({one.stand_in: number(sample)})(one.following)
        ratios.append((value.high if value.low >= sample else value.low) / sample)
    is_steady = ratios[0] > 0 and abs(ratios[0] / ratios[1] - 1) < 0.1 if ratios[1] else False
    return ratios[1] if is_steady and 1.9 < max(ratios[1], 1 / ratios[1]) <= _LARGEST_RATIO else None


class Induction:
    def __init__(self, carried: list[Carried], counter: Leaf, fresh: Callable[[], Hashable]) -> None:
        self.values: dict[Leaf, Term] = {}  # by stand-in
        self.carried = {one.stand_in: one for one in carried}
        self.counter, self._trips, self._fresh = counter, leaf(counter), fresh
        self._varying = {counter, *self.carried}
        for one in carried:
            if (value := self._additive(one)) is not None:
                self.values[one.stand_in] = value
        self._periodic()
        self._derived()
        self.unsolved = [one for one in carried if one.stand_in not in self.values]
        for one in self.unsolved:
            self.values[one.stand_in] = self._unknown(one)

    def _carried_in(self, term: Term) -> set[Leaf]:
        return {one for one in term.mentions if one in self.carried}

    def _additive(self, one: Carried) -> Term | None:
        if one.bits == 1:
            return None
        own, following = leaf(one.stand_in), one.following
        if self._varying.isdisjoint((step := reduced(following - own, one.bits)).mentions):
            return one.initial + step * self._trips
        if following.kind == "mod":
            step, period = following.operands[0] - own, following.operands[1]
            if self._varying.isdisjoint(step.mentions | period.mentions):
                start = one.as_stand_in(one.initial)
                value = modulo(start + step * self._trips, period)
                return value if modulo(start, period) is start else choice(is_zero(self._trips), start, value)
        return None

    def _closure(self, one: Carried) -> list[Carried]:
        """It and the registers that it depends on."""
        reached = closure([one.stand_in], lambda each: self._carried_in(self.carried[each].following))
        return [one, *(self.carried[each] for each in sorted(reached - {one.stand_in}, key=str))]

    def _periodic(self) -> None:
        """Buffers that swap, and indices that go round."""
        for one in self.carried.values():
            if one.stand_in in self.values or not one.steers:
                continue
            group = self._closure(one)
            updates = [each.following for each in group]
            if any(self.counter in term.mentions or term.depth > _DEEPEST_CYCLE for term in updates):
                continue
            orbit = [[each.as_stand_in(each.initial) for each in group]]
            while len(orbit) <= _LONGEST_PERIOD:
                step = Substitution(
                    {each.stand_in: value for each, value in zip(group, orbit[-1], strict=True)}
                )
                if (state := [each.as_stand_in(step(each.following)) for each in group]) in orbit:
                    value = self._cycle([row[0] for row in orbit], orbit.index(state))
                    self.values[one.stand_in] = differs(value, 0) if one.bits == 1 else value
                    break
                orbit.append(state)

    def _cycle(self, values: list[Term], lead: int) -> Term:
        phase = remainder(self._trips - lead, len(values) - lead)
        result = values[-1]
        for at in reversed(range(len(values) - 1)):
            is_due = equal(self._trips, at) if at < lead else equal(phase, at - lead)
            result = choice(is_due, values[at], result)
        return result

    def _derived(self) -> None:
        """Those that hold something from the trip before."""
        earlier = Substitution({self.counter: self._trips - 1}, provided=at_least(self._trips, 1))
        while ready := [
            one
            for one in self.carried.values()
            if one.steers
            and one.stand_in not in self.values
            and self._carried_in(one.following) <= self.values.keys()
        ]:
            known = {key: self.carried[key].as_stand_in(value) for key, value in self.values.items()}
            for one in ready:
                value = earlier(Substitution(known, provided=FALSE)(one.following))
                is_seamless = Substitution({self.counter: ZERO})(value) is one.initial
                self.values[one.stand_in] = (
                    value if is_seamless else choice(is_zero(self._trips), one.initial, value)
                )

    def _unknown(self, one: Carried) -> Term:
        """A value for a register with no closed form, which keeps what can be seen to be kept."""
        terms = [term for each in self._closure(one) for term in (each.initial, each.following)]
        operands = [self._trips, *invariant_parts(terms, self._varying)]
        first, following = is_zero(self._trips), one.following
        if one.steers and one.bits > 1 and following.coefficients.get(leaf(one.stand_in)) == 1:
            stride, count = self._common_factor(_spread(reduced(following - leaf(one.stand_in), one.bits)))
            if count.low >= 0 or count.high <= 0 or stride is not ONE:
                sized = count.magnitude < 1 << 16 or count.low >= 0
                low, high = min(count.low, 0) * MOST_TRIPS, max(count.high, 0) * MOST_TRIPS
                strides = apply(self._fresh(), low, high, operands, sized=sized)
                return one.initial + stride * choice(first, ZERO, strides)
        if one.bits > 1 and following.high - following.low < 1 << one.bits - 1:
            return choice(first, one.initial, apply(self._fresh(), following.low, following.high, operands))
        return choice(first, one.initial, backend.unknown(self._fresh(), one.bits, operands))

    def _common_factor(self, step: Term) -> tuple[Term, Term]:
        """An invariant, and what it is multiplied by."""
        scale = step.content or 1
        step = step.divided(scale)
        monomials = {part: list(part.factors) for part in step.coefficients}
        common = []
        for atom in () if step.constant or not monomials else next(iter(monomials)).factors:
            if self._varying.isdisjoint(atom.mentions) and all(atom in atoms for atoms in monomials.values()):
                common.append(atom)
                for atoms in monomials.values():
                    atoms.remove(atom)
        rest = [(product(monomials[part]), times) for part, times in step.coefficients.items()]
        return product(common) * scale, combination(rest, step.constant)


def _spread(term: Term) -> Term:
    """With each choice between nothing and something as a product."""
    weighted = []
    for part, times in term.coefficients.items():
        if part.kind == "choice" and ZERO in part.operands:
            condition, chosen, other = part.operands
            if not (chosen.is_number and other.is_number):
                part = flag(condition) * _spread(chosen) + flag(negation(condition)) * _spread(other)
        weighted.append((part, times))
    return combination(weighted, term.constant)
