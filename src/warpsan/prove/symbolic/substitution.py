"""Putting terms in the place of leaves."""

from collections.abc import Callable, Mapping
from functools import lru_cache, reduce

from warpsan.prove.symbolic import arithmetic, logic, terms
from warpsan.prove.symbolic.terms import NOTE, TRUE, Leaf, Sort, Term, leaf

_BUILDERS: dict[str, Callable[..., Term]] = {
    "product": lambda first, *rest: reduce(terms.multiply, rest, first),
    "choice": logic.choice,
    "div": arithmetic.divide,
    "mod": arithmetic.modulo,
    "power": arithmetic.power,
    "and_bits": arithmetic.and_bits,
    "xor_bits": arithmetic.xor_bits,
    "le": logic.not_positive,
    "eq": logic.is_zero,
    "ne": lambda term: logic.negation(logic.is_zero(term)),
    "all": logic.both,
    "any": logic.either,
}


class Substitution:
    """Terms were simplified for their leaves' intervals, so the result means nothing outside those.

    Notes are therefore kept only for where `provided` holds.
    """

    def __init__(self, values: Mapping[Leaf, Term], provided: Term = TRUE) -> None:
        self._values = values
        self._leaves = frozenset(values)
        self._provided = provided
        self._done: dict[Term, Term] = {}

    def __call__(self, term: Term) -> Term:
        if self._leaves.isdisjoint(term.mentions):
            return term
        if (result := self._done.get(term)) is None:
            result = self._done[term] = self._rebuilt(term)
        return result

    def _rebuilt(self, term: Term) -> Term:
        if term.kind == "leaf":
            return self._values[term.detail]
        operands = [self(operand) for operand in term.operands]
        if term.kind == "sum":
            weighted = zip(operands, term.detail[1:], strict=True)
            return arithmetic.with_remainders(terms.combination(weighted, term.detail[0]))
        if term.kind == "apply":
            return terms.make("apply", tuple(operands), term.low, term.high, term.detail)
        if term.kind == "noted":
            return self._noted(*operands)
        return _BUILDERS[term.kind](*operands)

    def _noted(self, value: Term, fact: Term) -> Term:
        return terms.noted(value, logic.implies(self._provided, fact))


class _NoteTaker(Substitution):
    def __init__(self) -> None:
        super().__init__({NOTE: TRUE})
        self.facts: list[Term] = []

    def _noted(self, value: Term, fact: Term) -> Term:
        self.facts.append(fact)
        return value


def with_notes_stated(condition: Term) -> Term:
    taker = _NoteTaker()
    return logic.both(taker(condition), *taker.facts)


def notes_in(term: Term) -> Term:
    taker = _NoteTaker()
    taker(term)
    return logic.every(taker.facts)


def narrowing(condition: Term, eliminable: Sort | None = None) -> dict[Leaf, Term]:
    """For each leaf that the condition bounds, one with a smaller interval.

    Failing that, the value of a leaf of the sort `eliminable`, if an equation gives one.
    """
    bounds: dict[Leaf, tuple[int, int]] = {}
    relations = [each for each in logic.conjuncts(condition) if each.kind in ("le", "eq")]
    for relation in relations:
        side = relation.operands[0]
        for part, times in side.coefficients.items():
            if part.sort in (None, Sort.POINTER):
                continue
            low, high = bounds.get(part.detail, (part.low, part.high))
            rest = side - part * times
            for scale, least in ((times, rest.low), (-times, -rest.high))[: 1 + (relation.kind == "eq")]:
                if scale > 0:
                    high = min(high, -least // scale)
                else:
                    low = max(low, -(-least // -scale))
            bounds[part.detail] = (low, high)
    narrower = {
        old: leaf(old._replace(low=low, high=high))
        for old, (low, high) in bounds.items()
        if low <= high and (low, high) != (old.low, old.high)
    }
    for side in () if narrower else (each.operands[0] for each in relations if each.kind == "eq"):
        for part, times in side.coefficients.items():
            is_alone = eliminable and part.sort is eliminable and abs(times) == 1
            if is_alone and part.detail not in (value := part - side * times).mentions:
                return {part.detail: value}
    return narrower


@lru_cache(maxsize=256)
def signs_known(guard: Term) -> tuple[Substitution, Substitution]:
    """To leaves for the arguments that the guard shows not to be negative, and back.

    What is worked out in between is free of the cases for a negative value, and right where the guard holds.
    """
    on_arguments = (
        one for one in logic.conjuncts(guard) if all(each.sort is Sort.ARGUMENT for each in one.mentions)
    )
    narrower = narrowing(logic.every(on_arguments)).items()
    return _to_and_from(
        frozenset((old, min(new.low, 1)) for old, new in narrower if old.low < 1 and new.low >= 0)
    )


@lru_cache(maxsize=64)
def _to_and_from(lows: frozenset[tuple[Leaf, int]]) -> tuple[Substitution, Substitution]:
    pairs = [(old, old._replace(low=low)) for old, low in lows if old.low < low < old.high]
    there, back = {old: leaf(new) for old, new in pairs}, {new: leaf(old) for old, new in pairs}
    return Substitution(there), Substitution(back)
