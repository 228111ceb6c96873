"""The prover's back end for `isa`: gives each operation on values a meaning as a term."""

from collections.abc import Callable, Hashable, Sequence

from warpsan.isa.types import PRED, Type
from warpsan.isa.values import Value
from warpsan.prove.symbolic import arithmetic
from warpsan.prove.symbolic.launch import is_fixed
from warpsan.prove.symbolic.logic import (
    at_least,
    at_most,
    below,
    both,
    choice,
    differs,
    either,
    either_way,
    equal,
    flag,
    is_condition,
    least,
    negation,
    truth,
)
from warpsan.prove.symbolic.terms import ZERO, Sort, Term, apply, by_age, combination, leaf, number
from warpsan.prove.symbolic.words import interpreted, reduced, same_bits

_DEEPEST_OPERAND = 24
_WIDE_MASK = 1 << 21
_LARGEST_BLOCK_SPAN = 1 << 16
_HIGHEST_DEGREE = 6
_MOST_WEIGHED_BITS = 24


def vague(name: Hashable, bits: int, terms: Sequence[Term]) -> Term:
    """A function of the leaves that the terms depend on."""
    return unknown(name, bits, sorted({leaf(one) for term in terms for one in term.leaves}, key=by_age))


def unknown(name: Hashable, bits: int, operands: Sequence[Term]) -> Term:
    """A function of the operands about which nothing else is known."""
    if any(operand.depth > _DEEPEST_OPERAND for operand in operands):
        return vague((name, *operands), bits, operands)
    numbers = [flag(operand) if is_condition(operand) else operand for operand in operands]
    if bits == 1:
        return differs(apply(name, 0, 1, numbers), 0)
    low = -1 << bits - 1 if bits >= 32 else 0
    return apply(name, low, low + (1 << bits) - 1, numbers)


def constant(value: int, type: Type) -> Term:
    return truth(bool(value)) if type == PRED else reduced(number(value), type.bits)


def read(term: Term, type: Type) -> Term:
    return interpreted(term, type.bits, type.signed)


def evaluate(results: Sequence[Value], sources: Sequence[Term]) -> list[Term]:
    """An input's `detail` is its place among the sources."""
    done: dict[int, Term] = {}

    def term_of(value: Value) -> Term:
        if (term := done.get(id(value))) is None:
            if value.operation == "input":
                assert isinstance(value.detail, int)
                term = sources[value.detail]
            else:
                term = _meaning(value, [term_of(operand) for operand in value.operands])
            done[id(value)] = term
        return term

    return [term_of(result) for result in results]


def _meaning(value: Value, operands: list[Term]) -> Term:
    operation, type = value.operation, value.type
    if operation == "constant":
        assert isinstance(value.detail, int)
        return constant(value.detail, type)
    if operation == "view":
        return operands[0]
    if operation == "select":
        return choice(*operands)
    source = value.operands[0].type
    if source.is_real or type.is_real:
        if operation in _RELATIONS and len({one for one in operands if not is_fixed(one)}) < 2:
            return _compare_reals(operation, source, *operands)
        return unknown((operation, source.name, type.name, value.detail), type.bits, operands)
    if operation == "convert":
        return _convert(operands[0], source, type)
    return (_ON_CONDITIONS if source == PRED else _ON_INTEGERS)[operation](source, *operands)


def _convert(term: Term, source: Type, target: Type) -> Term:
    if source == PRED:
        return flag(term)
    if target.bits <= source.bits:
        return reduced(term, target.bits)
    return interpreted(term, source.bits, source.signed, index=True)


def _compare_reals(operation: str, type: Type, a: Term, b: Term) -> Term:
    """Reals are ordered as their bits are, but for the sign and NaNs."""
    ranks, numbers = [], []
    for term in (interpreted(each, type.bits, True) for each in (a, b)):
        ranks.append(rank := choice(below(term, 0), -term - type.sign_bit, term))
        numbers += [at_most(rank, type.infinity), at_least(rank, -type.infinity)]
    holds = both(*numbers, _RELATIONS[operation](*ranks))
    return negation(holds) if operation == "ne" else holds


def _multiply(type: Type, a: Term, b: Term) -> Term:
    product = a * b
    if any(len(part.factors) > _HIGHEST_DEGREE for part in product.coefficients):
        return unknown("mul", type.bits, sorted((a, b), key=by_age))
    return product if type.bits == 64 and product.magnitude < 1 << 64 else reduced(product, type.bits)


def _divide(type: Type, a: Term, b: Term) -> Term:
    a, b = read(a, type), read(b, type)
    return unknown("div", type.bits, (a, b)) if type.signed else arithmetic.divide(a, b)


def _is_launch_size(term: Term) -> bool:
    """Whether it is a modest multiple of the size of the grid."""
    is_size = all(one.sort is Sort.SIZE for one in term.leaves) and any(one.sized for one in term.leaves)
    return is_size and 0 < term.low <= _LARGEST_BLOCK_SPAN


def _shift_left(type: Type, a: Term, count: Term) -> Term:
    count = interpreted(count, type.bits, False)
    shifted = a * arithmetic.power(least(count, number(type.bits - 1)))
    return choice(below(count, type.bits), reduced(shifted, type.bits), ZERO)


def _shift_right(type: Type, a: Term, count: Term) -> Term:
    count, a = interpreted(count, type.bits, False), reduced(a, type.bits)
    if count.is_number and count.low == type.bits - 1:
        return flag(arithmetic.is_negative(interpreted(a, type.bits, True))) * (-1 if type.signed else 1)
    # What was shifted left first, to extend a field, is meant to overflow.
    zeros = (a.content & -a.content).bit_length() - 1
    if 0 < zeros < type.bits and (zeros >= 8 or zeros >= count.high) and not _is_launch_size(a):
        whole = interpreted(a.divided(1 << zeros), type.bits - zeros, type.signed) * (1 << zeros)
    else:
        whole = read(a, type)
    return arithmetic.divide(whole, arithmetic.power(count))


def _and(type: Type, a: Term, b: Term) -> Term:
    for term, mask in ((a, b), (b, a)):
        if type.bits == 64 and mask.is_number and mask.low > 0 and (mask.low + 1 | mask.low) >> 32 == 1:
            # Compilers extend an index, and scale it, in this way.
            scale = mask.low & -mask.low
            if mask.low + scale == 1 << 32 and not term.content % scale:
                return interpreted(term, 32, False, index=True)
        if mask.is_number and mask.low >= _WIDE_MASK and _is_launch_size(term):
            # What is left of shifting a size left and then right.
            scale = mask.low & -mask.low
            if (mask.low + scale).bit_count() == 1 and not term.content % scale:
                return term
    return arithmetic.and_bits(reduced(a, type.bits), reduced(b, type.bits))


def _less(type: Type, a: Term, b: Term) -> Term:
    a, b = read(a, type), read(b, type)
    return arithmetic.is_negative(a) if b is ZERO else below(a, b)


def _weighted_bits(type: Type, a: Term, weights: Sequence[int]) -> Term:
    """The sum of the weights of the bits that are set. It is worked out only for a narrow value."""
    a = interpreted(a, type.bits, False)
    if not a.is_number and a.high >> _MOST_WEIGHED_BITS:
        return apply(tuple(weights), 0, sum(weights), (a,))
    return combination(
        (arithmetic.remainder(arithmetic.quotient(a, 1 << at), 2), weight)
        for at, weight in enumerate(weights[: a.high.bit_length()])
    )


def _ones(type: Type, a: Term) -> Term:
    if a.kind == "mod" and (limit := a.operands[1]).kind == "power" and limit.high <= type.ones:
        return arithmetic.ones_below(a.operands[0], limit)
    return _weighted_bits(type, a, [1] * type.bits)


def _leading_zeros(type: Type, a: Term) -> Term:
    a = interpreted(a, type.bits, False)
    count = number(type.bits - max(a.low, 0).bit_length())
    for length in range(max(a.low, 0).bit_length(), min(a.high.bit_length(), type.bits)):
        count -= flag(at_least(a, 1 << length))
    return count


_RELATIONS: dict[str, Callable[[Term, Term], Term]] = {"eq": equal, "ne": equal, "lt": below, "le": at_most}
_ON_CONDITIONS: dict[str, Callable[..., Term]] = {
    "and": lambda _, a, b: both(a, b),
    "or": lambda _, a, b: either(a, b),
    "xor": lambda _, a, b: either_way(a, negation(b), b),
    "eq": lambda _, a, b: either_way(a, b, negation(b)),
    "ne": lambda _, a, b: either_way(a, negation(b), b),
}
_ON_INTEGERS: dict[str, Callable[..., Term]] = {
    "add": lambda _, a, b: arithmetic.with_remainders(a + b),
    "sub": lambda _, a, b: arithmetic.with_remainders(a - b),
    "mul": _multiply,
    "div": _divide,
    "and": _and,
    "or": lambda type, a, b: arithmetic.or_bits(reduced(a, type.bits), reduced(b, type.bits)),
    "xor": lambda type, a, b: arithmetic.xor_bits(reduced(a, type.bits), reduced(b, type.bits)),
    "shl": _shift_left,
    "shr": _shift_right,
    "eq": lambda type, a, b: same_bits(a, b, type.bits),
    "ne": lambda type, a, b: negation(same_bits(a, b, type.bits)),
    "lt": _less,
    "le": lambda type, a, b: at_most(read(a, type), read(b, type)),
    "popcount": _ones,
    "reverse": lambda type, a: _weighted_bits(type, a, [1 << at for at in reversed(range(type.bits))]),
    "leading_zeros": _leading_zeros,
}
