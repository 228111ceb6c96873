"""Floating-point arithmetic with exactly defined results (PTX ISA 9.7.3 and 9.7.4)."""

from collections.abc import Callable
from functools import partial

from warpsan.isa import formats
from warpsan.isa.rows import ROUNDING, Modifiers, Row, elementwise
from warpsan.isa.types import BFLOATS, F16, F32, F64, HALVES
from warpsan.isa.values import Value, select


def on_reals(operation: Callable[..., Value], nan_order: tuple[int, ...] = (1, 2, 0)) -> Callable[..., Value]:
    """Extends an operation on f32 and f64 to every format, with .ftz, .sat, .relu and the GPU's NaNs.

    Of several f64 NaNs, the one passed on is the first by `nan_order`.
    """

    def meaning(m: Modifiers, *sources: Value) -> Value:
        type = sources[0].type
        reals = [formats.widen(formats.flush(source) if m.has("ftz") else source) for source in sources]
        result = formats.clamp(m, operation(m, *reals))
        preferred = (reals[index] for index in nan_order if index < len(reals))
        result = formats.canonical(result, *preferred) if type.is_real else formats.narrow(result, type)
        return formats.flush(result) if m.has("ftz") else result

    return elementwise(meaning)


def scaling(operation: Callable[..., Value], nan_order: tuple[int, ...] = (1, 2, 0)) -> Callable[..., Value]:
    """As `on_reals`, for an operation whose result doubles when all but its second source do."""

    def underflowing(m: Modifiers, a: Value, b: Value, *c: Value) -> Value:
        result = operation(m, a, b, *c)
        if not m.has("ftz"):
            return result
        doubled = operation(m, a * 2, b, *(one * 2 for one in c))
        if not m.type.is_real:
            doubled = formats.widen(formats.narrow(doubled, m.type.element))
        return formats.flush_if_tiny(result, doubled, m.type.element)

    return on_reals(underflowing, nan_order)


def rounded(operation: str) -> Callable[..., Value]:
    # For 16-bit formats this rounds twice, which is harmless: f32 has over twice their precision.
    return lambda m, a, *others: a.apply(operation, *others, detail=m.rounding)


def narrow_fma(m: Modifiers, a: Value, b: Value, c: Value) -> Value:
    exact = F32 if m.type.element == F16 else F64  # holds every product
    return formats.sum_rounded_to_odd(a.to(exact) * b.to(exact), c.to(exact))


def extreme(greatest: bool, m: Modifiers, a: Value, b: Value) -> Value:
    sign = a.like(a.bits ^ b)
    if m.has("abs"):
        a, b = abs(a), abs(b)
    # Equal values differ only if they are zeros, and then -0 counts as the lesser.
    tie = a.like(a.bits & b if greatest else a.bits | b)
    result = select(a == b, tie, select(a > b if greatest else a < b, a, b))
    result = select(formats.is_nan(a if m.has("NaN") else b), a, result)
    return formats.with_sign_of(sign, result) if m.has("xorsign") else result


add = on_reals(rounded("add"))
divide = scaling(rounded("div"), nan_order=(0, 1))
# The sign changes no root. It hides the root from LLVM, which would otherwise keep the host's NaN.
root = on_reals(lambda m, a: formats.with_sign_of(a, rounded("sqrt")(m, a)))


def reciprocal(m: Modifiers, a: Value) -> Value:
    return divide(m, a.like(1), a)


ROWS = (
    *(
        Row(f"{name}{modifiers}.T d, a, b", types, meaning)
        for name, meaning in (
            ("add", add),
            ("sub", on_reals(rounded("sub"))),
            ("mul", scaling(rounded("mul"))),
        )
        for modifiers, types in (
            (f"{{{ROUNDING}}}{{.ftz}}{{.sat}}", "f32"),
            (f"{{{ROUNDING}}}", "f64"),
            ("{.rn}{.ftz}{.sat}", HALVES),
            ("{.rn}", BFLOATS),
        )
    ),
    *(
        Row(f"{name}({ROUNDING}){modifiers}.T d, a, b, c", types, scaling(rounded("fma")))
        for name in ("fma", "mad")
        for modifiers, types in (("{.ftz}{.sat}", "f32"), ("", "f64"))
    ),
    Row("fma.rn{.ftz}{.sat|.relu}.T d, a, b, c", HALVES, scaling(narrow_fma)),
    Row("fma.rn{.relu}.T d, a, b, c", BFLOATS, scaling(narrow_fma)),
    *(
        Row(f"{name}({ROUNDING}){ftz}.T {operands}", types, meaning)
        for name, operands, meaning in (
            ("div", "d, a, b", divide),
            ("sqrt", "d, a", root),
            ("rcp", "d, a", reciprocal),
        )
        for ftz, types in (("{.ftz}", "f32"), ("", "f64"))
    ),
    *(
        Row(f"{name}{ftz}.T d, a", types, meaning)
        for name, meaning in (("abs", on_reals(lambda m, a: abs(a))), ("neg", on_reals(lambda m, a: -a)))
        for ftz, types in (("{.ftz}", f"f32 {HALVES}"), ("", f"f64 {BFLOATS}"))
    ),
    *(
        Row(f"{name}{modifiers}.T d, a, b", types, on_reals(partial(extreme, name == "max")))
        for name in ("min", "max")
        for modifiers, types in (
            ("{.ftz}{.NaN}", f"f32 {HALVES}"),
            ("{.ftz}{.NaN}.xorsign.abs", f"f32 {HALVES}"),
            ("{.NaN}", BFLOATS),
            ("{.NaN}.xorsign.abs", BFLOATS),
            ("", "f64"),
        )
    ),
    Row("copysign.T d, a, b", "f32 f64", lambda m, a, b: formats.with_sign_of(a, b)),
)
