"""Machine words as integers.

A register holds any integer that is congruent to its bits, so adding and multiplying never wrap. Only an
instruction that reads it as signed or unsigned must know which one is meant. That is worked out exactly,
except for arithmetic on sizes, which is taken not to overflow.
"""

from functools import lru_cache
from math import prod

from warpsan.prove.symbolic.arithmetic import and_bits, is_negative, remainder, xor_bits
from warpsan.prove.symbolic.logic import at_least, either, flag, is_zero
from warpsan.prove.symbolic.terms import Sort, Term, polynomial

_MODEST_SIZE = 64  # arithmetic that wraps even for sizes as small as this is meant to, as a hash's is
_NARROWEST_INDEX = 32  # bits


def _nearest_zero(value: int, bits: int) -> int:
    half = 1 << bits - 1
    return (value + half) % (2 * half) - half


def reduced(term: Term, bits: int) -> Term:
    """A congruent term with the smallest coefficients."""
    half = 1 << bits - 1
    if term.kind != "sum" or all(-half <= value < half for value in term.detail):
        return term
    small = {part: _nearest_zero(times, bits) for part, times in term.coefficients.items()}
    return polynomial(small, _nearest_zero(term.constant, bits))


@lru_cache(maxsize=4096)
def _is_sized(atom: Term, data: bool) -> bool:
    if atom.kind in ("leaf", "apply"):
        return atom.detail.sized or (data and (atom.kind == "apply" or atom.detail.sort is Sort.CARRIED))
    inner = atom.operands[1:] if atom.kind == "choice" else atom.operands[:1]
    if atom.kind == "mod" and not atom.operands[1].is_number:
        inner = atom.operands[1:]
    elif atom.kind in ("mod", "xor_bits"):
        return False
    elif atom.kind == "power":
        return data
    return any(_is_sized(each, data) for term in inner for each in term.atoms)


def _modest_reach(term: Term, data: bool) -> tuple[int, int]:
    """The term's interval when every size is small. If `data`, values from memory count as sizes."""
    low = high = term.constant
    for part, times in term.coefficients.items():
        limit = _MODEST_SIZE if len(part.factors) < 3 else 4
        reach = prod(
            max(min(limit, atom.magnitude), atom.low, -atom.high) if _is_sized(atom, data) else atom.magnitude
            for atom in part.factors
        )
        ends = (times * max(part.low, -reach), times * min(part.high, reach))
        low, high = low + min(ends), high + max(ends)
    return low, high


def _may_assume(term: Term, bits: int, low: int, high: int, data: bool) -> bool:
    if bits < _NARROWEST_INDEX:
        return False
    modest = _modest_reach(term, data or any(one.sort in (Sort.COUNTER, Sort.POINTER) for one in term.atoms))
    return modest != (term.low, term.high) and low <= modest[0] and modest[1] <= high


def interpreted(term: Term, bits: int, signed: bool, *, index: bool = False) -> Term:
    """The number that the bits stand for. An `index` is on its way to an address."""
    size = 1 << bits
    low = -size // 2 if signed else 0
    if not low <= term.low <= term.high < low + size:
        term = reduced(term, bits)
    if (turns := (term.low - low) // size) == (term.high - low) // size:
        return term - turns * size if turns else term
    if term.kind in ("and_bits", "xor_bits"):
        operation = and_bits if term.kind == "and_bits" else xor_bits
        return operation(*(interpreted(one, bits, signed, index=index) for one in term.operands))
    if signed:
        recast = term.kind not in ("sum", "product") and -size // 2 <= term.low and term.high < size
        if not recast and _may_assume(term, bits, low, low + size - 1, index):
            return term
        if low <= term.low and term.high < low + 2 * size:
            return term - flag(at_least(term, size // 2)) * size
    elif (-size <= term.low and term.high < size) or _may_assume(term, bits, -size, size - 1, index):
        return term + flag(is_negative(term)) * size
    return remainder(term - low, size) + low


def same_bits(a: Term, b: Term, bits: int) -> Term:
    size, difference = 1 << bits, reduced(a - b, bits)
    if -2 * size < difference.low and difference.high < 2 * size:
        return either(*(is_zero(difference - turn) for turn in (-size, 0, size)))
    # A test for one value of an argument is no index arithmetic, and that value may be a large one.
    tests_argument = [one.sort for one in difference.leaves] == [Sort.ARGUMENT]
    if not tests_argument and _may_assume(difference, bits, -size // 2, size // 2, False):
        return is_zero(difference)
    return is_zero(remainder(difference, size))
