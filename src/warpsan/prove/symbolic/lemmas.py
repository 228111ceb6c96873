"""Facts that let a linear solver reason about products, quotients and unknown functions."""

from collections.abc import Iterator
from itertools import combinations, permutations

from warpsan.prove.symbolic.arithmetic import ONES_BELOW, and_bits, bit, divide, quotient, remainder
from warpsan.prove.symbolic.launch import is_fixed
from warpsan.prove.symbolic.logic import (
    at_least,
    at_most,
    below,
    both,
    equal,
    every,
    greatest,
    implies,
    is_zero,
    negation,
    within,
)
from warpsan.prove.symbolic.terms import TRUE, ZERO, Sort, Term, by_age, combination, product, subterms

_MOST_ALIKE = 12  # applications of one function that are all compared with each other
_MOST_PAIRS = 120
_MOST_ROUNDS = 6


def congruences(terms: list[Term]) -> Iterator[Term]:
    """A function gives equal results for equal operands."""
    groups: dict[object, list[Term]] = {}
    for term in terms:
        if term.kind == "apply":
            groups.setdefault(term.detail, []).append(term)
    for group in groups.values():
        for one, other in combinations(group[: _MOST_ALIKE**2], 2):
            if len(group) <= _MOST_ALIKE or one.depth == other.depth:
                same = every(equal(*pair) for pair in zip(one.operands, other.operands, strict=True))
                yield implies(same, equal(one, other))


def ranks(terms: list[Term]) -> Iterator[Term]:
    """Of the lanes in a ballot, a higher one has more below it."""
    counts = [term for term in terms if term.kind == "apply" and term.detail.name == ONES_BELOW][:_MOST_ALIKE]
    yield from (at_most(count, greatest(count.operands[1], ZERO)) for count in counts)
    for one, other in permutations(counts, 2):
        (mask, lane), (other_mask, other_lane) = one.operands, other.operands
        is_counted = both(
            equal(mask, other_mask), at_least(lane, 0), below(lane, other_lane), bit(mask, lane)
        )
        yield implies(is_counted, below(one, other))


def arithmetic_lemmas(condition: Term) -> list[Term]:
    lemmas = list(_involutions(subterms([condition])))
    done: set[Term] = set()
    factored: set[Term] = set()
    for term in subterms([condition, *lemmas]):
        if term.kind in ("le", "eq", "ne"):
            lemmas += _factorings(term.operands[0], factored)
    fresh = [condition, *lemmas]
    for _ in range(_MOST_ROUNDS):
        terms = [term for term in subterms(fresh) if term not in done]
        done.update(terms)
        fresh = [lemma for term in terms for lemma in _definition(term)]
        lemmas += fresh
    return [*lemmas, *_orderings(sorted(done, key=by_age))]


def _involutions(terms: list[Term]) -> Iterator[Term]:
    """An exclusive or with one mask pairs values off."""
    for one, other in combinations([term for term in terms if term.kind == "xor_bits"][:_MOST_ALIKE], 2):
        for mask in set(one.operands).intersection(other.operands):
            a, b = (term.operands[term.operands[0] is mask] for term in (one, other))
            for left, right in ((equal(one, other), equal(a, b)), (equal(one, b), equal(other, a))):
                yield both(implies(left, right), implies(right, left))


def cancellations(condition: Term) -> list[Term]:
    """Two products with a factor in common are ordered as their other factors are."""
    multiples: dict[Term, list[Term]] = {}
    for term in subterms([condition]):
        for atom in dict.fromkeys(term.operands) if term.kind == "product" else ():
            multiples.setdefault(atom, []).append(_without(term, atom))
    pairs = [
        (atom, *pair)
        for atom, others in multiples.items()
        if _is_radix(atom)
        for pair in combinations(others, 2)
    ]
    return [lemma for atom, one, other in pairs[:_MOST_PAIRS] for lemma in _signs(atom, one - other)]


def _without(monomial: Term, atom: Term) -> Term:
    atoms = list(monomial.factors)
    atoms.remove(atom)
    return product(atoms)


def _cases(exponent: Term) -> Iterator[tuple[Term, int]]:
    """Each condition on the exponent of a power, with the power's value."""
    low, high = max(exponent.low, 0), min(exponent.high, 64)
    for value in range(low, high + 1):
        if value == low:
            yield at_most(exponent, low), 1 << value
        else:
            yield (at_least if value == high else equal)(exponent, value), 1 << value


def _definition(term: Term) -> Iterator[Term]:
    kind, operands = term.kind, term.operands
    if kind == "power":
        yield from (implies(holds, equal(term, value)) for holds, value in _cases(operands[0]))
    elif kind == "product":
        yield from _product_definition(term)
    elif kind in ("div", "mod") and not operands[1].is_number:
        dividend, divisor = operands
        power, times, constant = divisor.as_affine()
        if power.kind == "power" and times > 0 and not constant:
            by_number = quotient if kind == "div" else remainder
            for holds, value in _cases(power.operands[0]):
                yield implies(holds, equal(term, by_number(dividend, value * times)))
            return
        rest = dividend - divide(dividend, divisor) * divisor
        is_rest = equal(term, rest) if kind == "mod" else TRUE
        yield implies(at_least(divisor, 1), both(within(rest, 0, divisor - 1), is_rest))
    elif kind == "and_bits":
        yield from (implies(at_least(one, 0), within(term, 0, one)) for one in operands)
        yield implies(equal(*operands), equal(term, operands[0]))
    elif kind == "xor_bits":
        yield equal(term, operands[0] + operands[1] - and_bits(*operands) * 2)


def _product_definition(term: Term) -> Iterator[Term]:
    for atom in term.operands:
        rest = _without(term, atom)
        if atom.kind == "choice":
            condition, chosen, other = atom.operands
            yield implies(condition, equal(term, chosen * rest))
            yield implies(negation(condition), equal(term, other * rest))
            return
        if atom.kind == "power":
            cases = _cases(atom.operands[0])
        elif atom.high - atom.low < 4:
            cases = ((equal(atom, value), value) for value in range(atom.low, atom.high + 1))
        else:
            continue
        yield from (implies(holds, equal(term, rest * value)) for holds, value in cases)
        return
    for atom in dict.fromkeys(term.operands):
        yield from _signs(atom, _without(term, atom))


def _signs(factor: Term, other: Term) -> Iterator[Term]:
    """A product is zero, or at least as far from zero as either factor."""
    whole = factor * other
    yield implies(is_zero(other), is_zero(whole))
    for sign in (1, -1):
        has_sign = at_least(factor * sign, 0)
        yield implies(both(has_sign, at_least(other, 1)), at_least(whole * sign, factor * sign))
        yield implies(both(has_sign, below(other, 0)), at_most(whole * sign, -factor * sign))


def _factorings(term: Term, done: set[Term]) -> Iterator[Term]:
    """Reads a difference of two indices as digits in mixed radix: `n * (row - row') + column - column'`."""
    coefficients = term.coefficients
    atoms = dict.fromkeys(atom for part in coefficients if part.kind == "product" for atom in part.factors)
    for radix in filter(_is_radix, atoms):
        inner = combination(
            (_without(part, radix), times) for part, times in coefficients.items() if radix in part.factors
        )
        if len(inner.coefficients) + bool(inner.constant) > 1 and (whole := inner * radix) not in done:
            done.add(whole)
            yield from _signs(radix, inner.divided(inner.content))
            yield from _factorings(inner, done)


def _is_radix(atom: Term) -> bool:
    varies = any(one.sort in (Sort.THREAD, Sort.COUNTER) for one in atom.leaves)
    return not varies and (is_fixed(atom) or atom.kind != "leaf")


def _orderings(terms: list[Term]) -> Iterator[Term]:
    """Multiplies each bound of an index by its size through by whatever else multiplies the index."""
    bounds = {}
    for side in (term.operands[0] for term in terms if term.kind == "le"):
        if side.kind == "sum" and side.detail in ((1, 1, -1), (1, -1, 1)):
            index, size = side.operands if side.detail[1] == 1 else side.operands[::-1]
            if index.sort in (Sort.THREAD, Sort.BLOCK) and is_fixed(size):
                bounds[index] = size
    for term in terms:
        for index in term.operands if term.kind == "product" else ():
            if index in bounds:
                rest = _without(term, index)
                applies = both(at_least(rest, 0), below(index, bounds[index]))
                yield implies(applies, at_most(term + rest, rest * bounds[index]))
