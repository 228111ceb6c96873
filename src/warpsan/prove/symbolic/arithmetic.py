"""Division and bit operations on unbounded integers, in two's complement."""

from collections.abc import Callable
from fractions import Fraction
from functools import reduce
from math import gcd
from operator import or_

from warpsan.prove.symbolic.logic import below, choice, either_way, flag, is_zero, negation, some, within
from warpsan.prove.symbolic.terms import ZERO, Term, apply, by_age, combination, make, number, polynomial

ONES_BELOW = "ones below"
_SMALLEST_RECIPROCAL = 1 << 16
_LARGEST_DIVISOR = 1 << 16  # that is recognised from its reciprocal
_MOST_RUNS = 4  # of ones, in a mask that is turned into divisions
_MOST_CASES = 40


def _resolved(term: Term) -> Term:
    """With the addresses of shared and local variables as numbers."""
    coefficients, constant = term.coefficients, term.constant
    fixed = [part for part in coefficients if part.low == part.high]
    for part in fixed:
        constant += part.low * coefficients.pop(part)
    return polynomial(coefficients, constant) if fixed else term


def _split(term: Term, divisor: int) -> tuple[Term, Term]:
    """`whole` and `rest` such that the term is `divisor * whole + rest`, with `rest` as simple as can be."""
    term = _resolved(term)
    coefficients, constant = term.coefficients, term.constant
    whole = {part: times // divisor for part, times in coefficients.items() if not times % divisor}
    rest = {part: times for part, times in coefficients.items() if times % divisor}
    return polynomial(whole, constant // divisor), polynomial(rest, constant % divisor)


def _small_part(term: Term, divisor: int) -> tuple[int, Term, Term] | None:
    """A factor of the divisor, `large` and `small`, where the term is `factor * large + small`."""
    for factor in sorted({gcd(times, divisor) for times in term.coefficients.values()} - {1}, reverse=True):
        large, small = _split(term, factor)
        if (carry := small.low // factor) == small.high // factor:
            return factor, large + carry, small - carry * factor
    return None


def _by_reciprocal(term: Term, divisor: int) -> Term | None:
    """Compilers divide by multiplying with a reciprocal that is rounded up, and shifting."""
    multiplier = term.content
    if multiplier < _SMALLEST_RECIPROCAL or divisor % _SMALLEST_RECIPROCAL or not multiplier % divisor:
        return None
    ratio = Fraction(multiplier, divisor)
    near, dividend = ratio.limit_denominator(_LARGEST_DIVISOR), term.divided(multiplier)
    reach = dividend.magnitude
    if not near or ratio <= near:
        return None
    if reach > 1 << 32 and divisor >= 1 << 32 and multiplier < near.numerator << 33:
        reach = -(-(1 << 31) // near.numerator)  # it is a 32-bit value that is taken not to overflow
    if (ratio - near) * reach * near.denominator > 1 - Fraction(1, divisor):
        return None
    return quotient(dividend * near.numerator - flag(is_negative(dividend)), near.denominator)


def is_negative(term: Term) -> Term:
    if term.kind == "xor_bits":
        first, second = map(is_negative, term.operands)
        return either_way(first, negation(second), second)
    return below(term, 0)


def quotient(term: Term, divisor: int) -> Term:
    if divisor == 1:
        return term
    if term.low // divisor == term.high // divisor:
        return number(term.low // divisor)
    if (found := _by_reciprocal(term, divisor)) is not None:
        return found
    for part, times in term.coefficients.items():
        if times == 1 and part.kind == "div" and part.operands[1].is_number:
            inner, scale = part.operands[0], part.operands[1].low
            return quotient(inner + (term - part) * scale, scale * divisor)
    whole, rest = _split(term, divisor)
    if rest.low // divisor == rest.high // divisor:
        return whole + rest.low // divisor
    if cut := _small_part(rest, divisor):
        return whole + quotient(cut[1], divisor // cut[0])
    return whole + make("div", (rest, number(divisor)), rest.low // divisor, rest.high // divisor)


def remainder(term: Term, divisor: int) -> Term:
    if divisor == 1:
        return ZERO
    if term.low // divisor == term.high // divisor:
        return _resolved(term) - term.low // divisor * divisor
    congruent = ((_unreduced(part, times, divisor), times) for part, times in term.coefficients.items())
    _, rest = _split(combination(congruent, term.constant), divisor)
    if rest.low // divisor == rest.high // divisor:
        return rest - rest.low // divisor * divisor
    if cut := _small_part(rest, divisor):
        return remainder(cut[1], divisor // cut[0]) * cut[0] + cut[2]
    return make("mod", (rest, number(divisor)), 0, divisor - 1)


def _unreduced(part: Term, times: int, divisor: int) -> Term:
    """The dividend of a remainder, if that many of either are congruent."""
    is_remainder = part.kind == "mod" and part.operands[1].is_number
    return part.operands[0] if is_remainder and not times * part.operands[1].low % divisor else part


def with_remainders(term: Term) -> Term:
    """Rewrites `a - a / b * b`, whose interval would be lost, as a remainder."""
    for part in term.operands if term.kind == "sum" else ():
        for atom in part.factors:
            if atom.kind != "div":
                continue
            dividend, divisor = atom.operands
            written = dividend - atom * divisor
            mine, theirs = term.coefficients, written.coefficients
            if part in theirs and not mine[part] % theirs[part]:
                scale = mine[part] // theirs[part]
                if all(mine.get(each) == scale * times for each, times in theirs.items()):
                    return with_remainders(term + (modulo(dividend, divisor) - written) * scale)
    return term


def divide(dividend: Term, divisor: Term) -> Term:
    """Rounds down. The result means nothing unless the divisor is positive."""
    if divisor.high < 1:
        return ZERO
    if divisor.is_number:
        return quotient(dividend, divisor.low)
    if dividend.low >= 0 and dividend.high < divisor.low:
        return ZERO
    if _is_table(divisor):
        return _tabulated(divide, dividend, divisor)
    ends = [
        end // size for end in (dividend.low, dividend.high) for size in (max(divisor.low, 1), divisor.high)
    ]
    return make("div", (dividend, divisor), min(ends), max(ends))


def modulo(dividend: Term, divisor: Term) -> Term:
    if divisor.high < 1:
        return ZERO
    if divisor.is_number:
        return remainder(dividend, divisor.low)
    highest = divisor.high - 1 if dividend.low < 0 else min(divisor.high - 1, dividend.high)
    return make("mod", (dividend, divisor), 0, highest)


def power(exponent: Term) -> Term:
    """Two to the exponent, which counts as 0 or 64 outside those bounds."""
    low, high = (min(max(end, 0), 64) for end in (exponent.low, exponent.high))
    return number(1 << low) if low == high else make("power", (exponent,), 1 << low, 1 << high)


def _is_table(term: Term) -> bool:
    """Whether it chooses among a few numbers."""
    pending, cases = [term], 0
    while pending and cases < _MOST_CASES:
        if not (each := pending.pop()).is_number:
            if (atom := each.as_affine()[0]).kind != "choice":
                return False
            pending += atom.operands[1:]
            cases += 1
    return not pending


def _tabulated(operation: Callable[[Term, Term], Term], other: Term, table: Term) -> Term:
    atom, times, constant = table.as_affine()
    condition, *cases = atom.operands
    chosen, otherwise = (operation(other, case * times + constant) for case in cases)
    return choice(condition, chosen, otherwise)


def _runs(mask: int) -> list[tuple[int, int]]:
    """The lowest bit and the length of each run of ones."""
    runs = []
    while mask:
        start = (mask & -mask).bit_length() - 1
        length = ((mask >> start) + 1 & ~(mask >> start)).bit_length() - 1
        runs.append((start, length))
        mask &= -1 << start + length
    return runs


def _masked(term: Term, mask: int) -> Term | None:
    if term.low >= 0 and not term.has_pointer:
        mask &= (1 << term.high.bit_length()) - 1
    if mask < 0:
        start = (~mask).bit_length()
        if (lower := _masked(term, mask & (1 << start) - 1)) is None:
            return None
        if term.has_pointer:
            return term - remainder(term, 1 << start) + lower
        return quotient(term, 1 << start) * (1 << start) + lower
    if len(runs := _runs(mask)) > _MOST_RUNS:
        return None
    return combination(
        (remainder(quotient(term, 1 << start), 1 << length), 1 << start) for start, length in runs
    )


def _possible_bits(term: Term) -> int:
    """A mask of those that may be set."""
    term = _resolved(term)
    lowest, coefficients = term.content & -term.content, term.coefficients.items()
    if term.low < 0:
        return -lowest
    if term.constant >= 0 and all(times > 0 and part.low >= 0 for part, times in coefficients):
        masks = [(1 << (times * part.high).bit_length()) - (times & -times) for part, times in coefficients]
        if (union := reduce(or_, masks, term.constant)) == term.constant + sum(masks):
            return union
    return (1 << term.high.bit_length()) - lowest


def _width(*terms: Term) -> int:
    return max(max(term.high, ~term.low).bit_length() for term in terms)


def _rewritten_and(a: Term, b: Term) -> Term | None:
    if a is b:
        return a
    if not _possible_bits(a) & _possible_bits(b):
        return ZERO
    for one, other in ((a, b), (b, a)):
        if other.is_number:
            return _masked(one, other.low)
    for one, other in ((a, b), (b, a)):
        if _is_table(other):
            return _tabulated(and_bits, one, other)
        if (other + 1).kind == "power":
            return modulo(one, other + 1)
        if (-other).kind == "power":
            return one - modulo(one, -other)
        if other.kind == "power":
            return modulo(one, other * 2) - modulo(one, other)
    return None


def and_bits(a: Term, b: Term) -> Term:
    if (found := _rewritten_and(a, b)) is not None:
        return found
    bounded = [term.high for term in (a, b) if term.low >= 0]
    low, high = (0, min(bounded)) if bounded else (-1 << _width(a, b), max(a.high, b.high))
    return make("and_bits", tuple(sorted((a, b), key=by_age)), low, high)


def or_bits(a: Term, b: Term) -> Term:
    if (common := _rewritten_and(a, b)) is not None and (common.is_number or (a + b).has_pointer):
        return a + b - common
    if a.is_number or b.is_number:
        term, mask = (b, a.low) if a.is_number else (a, b.low)
        return and_bits(term, number(~mask)) + mask
    inverse = and_bits(-a - 1, -b - 1) if min(a.low, b.low) < 0 else None
    return a + b - and_bits(a, b) if inverse is None else -inverse - 1


def xor_bits(a: Term, b: Term) -> Term:
    for one, other in ((a, b), (b, a)):
        if other.is_number and other.low < 0:
            return -xor_bits(one, -other - 1) - 1
        if other.is_number and len(_runs(other.low)) < _MOST_RUNS:
            return and_bits(one, number(~other.low)) + other - and_bits(one, other)
    if a is b or not _possible_bits(a) & _possible_bits(b):
        return ZERO if a is b else a + b
    for one, other in ((a, b), (b, a)):
        if _is_table(other) and not other.is_number:
            return _tabulated(xor_bits, one, other)
    limit = 1 << _width(a, b)
    low = 0 if min(a.low, b.low) >= 0 else -limit
    return make("xor_bits", tuple(sorted((a, b), key=by_age)), low, limit - 1)


def ones_below(term: Term, limit: Term) -> Term:
    """How many bits are set below this power of two: a lane's rank among those of a ballot."""
    return apply(ONES_BELOW, 0, limit.high.bit_length() - 1, (term, limit.operands[0]))


def bit(term: Term, position: Term) -> Term:
    """Whether the bit is set."""
    if term.is_number and term.low >= 0:
        return some(within(position, start, start + length - 1) for start, length in _runs(term.low))
    return negation(is_zero(remainder(divide(term, power(position)), 2)))
