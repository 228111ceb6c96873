"""The instructions whose results PTX only bounds. Ours are within those bounds, but not the GPU's bits.

The series use only f64 sums and products, so they vectorise and do not depend on a maths library.
"""

from collections.abc import Callable, Sequence
from math import factorial, inf, log, nan, sqrt, tau

from warpsan.isa.floats import divide, on_reals, reciprocal, root
from warpsan.isa.formats import is_nan, with_sign_of
from warpsan.isa.rows import Modifiers, Row
from warpsan.isa.types import BFLOATS, F32, F64, HALVES, S32, S64, U32
from warpsan.isa.values import Value, maximum, minimum, select


def series(x: Value, coefficients: Sequence[float]) -> Value:
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


def nearest(x: Value) -> Value:
    return x.apply("integral", detail="rn")


def exp2(x: Value) -> Value:
    bounded = minimum(maximum(x, -200), 200)
    whole = nearest(bounded)
    power = ((whole.to(S32) + F64.bias).to(S64) << F64.mantissa).view(F64)
    fraction = series(bounded - whole, [log(2) ** n / factorial(n) for n in range(9)])
    return select(is_nan(x), x, fraction * power)


def log2(x: Value) -> Value:
    exponent = (x.bits - x.like(sqrt(0.5))).view(S64) >> F64.mantissa
    near_one = x.like(x.bits - (exponent << F64.mantissa))
    ratio = (near_one - 1) / (near_one + 1)
    fraction = ratio * series(ratio * ratio, [2 / log(2) / n for n in range(1, 13, 2)])
    special = select(x == 0, -inf, select(x < 0, nan, x))
    return select((x > 0) & (x < inf), exponent.to(S32).to(F64) + fraction, special)


def turns(m: Modifiers, angle: Value) -> Value:
    """The angle as at most half a turn either way."""
    whole = angle.to(F64) if m.has("2pi") else angle.to(F64) * (1 / tau)
    return select(abs(whole) > 0.5, whole - nearest(whole), whole)


def sine(part_turn: Value) -> Value:
    folded = with_sign_of(part_turn, minimum(abs(part_turn), 0.5 - abs(part_turn)))
    terms = [(-1) ** (n // 2) * tau**n / factorial(n) for n in range(1, 15, 2)]
    return folded * series(folded * folded, terms)


def tanh(x: Value) -> Value:
    large = 1 - 2 / (exp2(abs(x) * (2 / log(2))) + 1)
    return select(abs(x) < 0.125, x * series(x * x, [1, -1 / 3, 2 / 15, -17 / 315]), with_sign_of(x, large))


def in_f64(function: Callable[[Value], Value]) -> Callable[..., Value]:
    return on_reals(lambda m, a: function(a.to(F64)).to(F32))


@on_reals
def quick_quotient(m: Modifiers, a: Value, b: Value) -> Value:
    # The manual: a * (1 / b), where the reciprocal of anything above 2**126 is zero.
    return select(abs(b) > 2.0**126, a * with_sign_of(b, b.like(0)), a / b)


sin = on_reals(lambda m, a: sine(turns(m, a)).to(F32))
cos = on_reals(lambda m, a: sine(0.25 - abs(turns(m, a))).to(F32))
reciprocal_root = on_reals(lambda m, a: 1 / a.apply("sqrt"))


def upper_word_only(meaning: Callable[..., Value]) -> Callable[..., Value]:
    def coarse(m: Modifiers, a: Value) -> Value:
        result = meaning(m, a.like(a.bits & ~U32.ones))
        return select(is_nan(result), F64.sign_bit - 1, result.bits) & ~U32.ones

    return coarse


ROWS = (
    Row("div.approx{.ftz}.T d, a, b", "f32", quick_quotient),
    Row("div.full{.ftz}.T d, a, b", "f32", divide),
    Row("rcp.approx{.ftz}.T d, a", "f32", reciprocal),
    Row("rcp.approx.ftz.T d, a", "f64", upper_word_only(reciprocal)),
    Row("sqrt.approx{.ftz}.T d, a", "f32", root),
    Row("rsqrt.approx{.ftz}.T d, a", "f32", reciprocal_root),
    Row("rsqrt.approx.T d, a", "f64", reciprocal_root),
    Row("rsqrt.approx.ftz.T d, a", "f64", upper_word_only(reciprocal_root)),
    Row("sin.approx{.ftz}.T d, a", "f32", sin),
    Row("sin.approx.2pi.ftz.T d, a", "f32", sin),
    Row("cos.approx{.ftz}.T d, a", "f32", cos),
    Row("cos.approx.2pi.ftz.T d, a", "f32", cos),
    Row("lg2.approx{.ftz}.T d, a", "f32", in_f64(log2)),
    Row("ex2.approx{.ftz}.T d, a", "f32", in_f64(exp2)),
    Row("ex2.approx.T d, a", HALVES, in_f64(exp2)),
    Row("ex2.approx.ftz.T d, a", BFLOATS, in_f64(exp2)),
    Row("tanh.approx.T d, a", f"f32 {HALVES} {BFLOATS}", in_f64(tanh)),
)
