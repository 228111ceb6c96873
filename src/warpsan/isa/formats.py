"""Floating-point formats. The narrow ones are handled as integers, so every processor gives one answer."""

from warpsan.isa.rows import Modifiers
from warpsan.isa.types import BF16, E4M3, F32, F64, U32, Type, integer
from warpsan.isa.values import Value, is_negative, maximum, minimum, pattern, select

F64_QUIET_BIT = 1 << 51
F64_DEFAULT_NAN = 0xFFF8 << 48


def is_nan(a: Value) -> Value:
    return a != a


def canonical(a: Value, *sources: Value) -> Value:
    """Replaces a NaN with the GPU's: fixed for f32; for f64, the first NaN in `sources`, made quiet."""
    if a.type == F32:
        return select(is_nan(a), pattern(F32, F32.sign_bit - 1), a, seldom=True)
    nan = pattern(F64, F64_DEFAULT_NAN)
    for source in reversed(sources):
        nan = select(is_nan(source), source.like(source.bits | F64_QUIET_BIT), nan)
    return select(is_nan(a), nan, a, seldom=True)


def with_sign_of(sign: Value, magnitude: Value) -> Value:
    return magnitude.like(abs(magnitude).bits | sign.bits & sign.type.sign_bit)


def flush(a: Value) -> Value:
    """Turns a subnormal into a zero of the same sign."""
    return a.like(select((a.bits & a.type.infinity) == 0, a.bits & a.type.sign_bit, a.bits))


def flush_if_tiny(result: Value, doubled: Value, type: Type) -> Value:
    """With .ftz, the GPU rounds as if exponents had no lower limit, and flushes what is then below normal.

    `doubled` is twice the exact result, rounded to `type`.
    """
    least_normal = 2.0 ** (1 - type.bias)
    at_risk = (abs(result) <= least_normal) & (result != 0)
    flushed = select(abs(doubled) < 2 * least_normal, with_sign_of(result, result.like(0)), result)
    return select(at_risk, flushed, result, seldom=True)


def clamp(m: Modifiers, a: Value) -> Value:
    """Applies .sat or .relu to a real."""
    if m.has("sat"):
        return minimum(maximum(a, 0), 1)
    return select(a <= 0, 0, a) if m.has("relu") else a


def widen(a: Value) -> Value:
    """The real that a value of any floating-point format stands for: f32 unless it is f64."""
    source = a.type
    if source.is_real:
        return a
    bits = a.bits.to(U32)
    if source == BF16:
        return (bits << 16).view(F32)
    magnitude = bits & (source.sign_bit - 1)
    aligned = magnitude << F32.mantissa - source.mantissa
    normal = (aligned + (F32.bias - source.bias << F32.mantissa)).view(F32)
    subnormal = normal * 2 - 2.0 ** (1 - source.bias)
    # e4m3 has no infinity, and keeps only its top pattern for NaN.
    is_special = magnitude >= (source.sign_bit - 1 if source == E4M3 else source.infinity)
    finite = select(magnitude < 1 << source.mantissa, subnormal, normal)
    sign = (bits & source.sign_bit) << 32 - source.bits
    return (select(is_special, aligned | F32.infinity, finite) | sign).view(F32)


def rounds_outwards(negative: Value, rounding: str) -> Value:
    """Whether a directed rounding takes an inexact value away from zero."""
    return {"rm": negative, "rp": ~negative, "rz": negative.like(0)}[rounding]


def narrow(
    a: Value, target: Type, rounding: str = "rn", *, finite: bool = False, payload: bool = False
) -> Value:
    """Rounds a real to a narrower format. With `finite` it saturates; with `payload`, NaNs keep theirs."""
    source = a.type
    negative, magnitude = is_negative(a), abs(a).bits
    spare = source.mantissa - target.mantissa
    # Below the target's least normal exponent, the significand loses one more bit for each step down.
    least = source.bias - target.bias + 1
    exponent = minimum(maximum(magnitude >> source.mantissa, 1), least)
    scaled = magnitude - (exponent - 1 << source.mantissa)
    dropped = minimum(least + spare - exponent, source.bits - 1)
    unit = scaled.like(1) << dropped

    largest = target.sign_bit - 2 if target == E4M3 else target.infinity - 1
    if rounding == "rn":
        increment = (unit >> 1) - 1 + (scaled >> dropped & 1)
        may_overflow = negative.like(1)
    else:
        outwards = rounds_outwards(negative, rounding)
        increment = select(outwards, unit - 1, 0)
        may_overflow = outwards | (magnitude == source.infinity)
    limit = scaled.like(largest) if finite else may_overflow.to(scaled.type) + largest
    sign = select(negative, scaled.like(target.sign_bit), 0)
    rounded = minimum(scaled + increment >> dropped, limit) | sign
    quiet = target.infinity | 1 << target.mantissa - 1
    nan = sign | magnitude >> spare & target.sign_bit - 1 | quiet if payload else target.sign_bit - 1
    return select(is_nan(a), nan, rounded).to(integer(target.bits)).view(target)


def sum_rounded_to_odd(a: Value, b: Value) -> Value:
    """A sum that can be rounded again, to a narrower format, as if it were exact (Boldo and Melquiond)."""
    total = a + b
    b_share = total - a
    error = (a - (total - b_share)) + (b - b_share)
    towards_zero = total.bits - is_negative(total.bits ^ error).to(total.bits.type)
    return total.like(select(abs(error) > 0, towards_zero | 1, total))
