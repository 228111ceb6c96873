"""The cvt instruction (PTX ISA 9.7.9)."""

from warpsan.isa.formats import canonical, clamp, flush, flush_if_tiny, is_nan, narrow, rounds_outwards, widen
from warpsan.isa.rows import ROUNDING, ROUNDINGS, Flow, Modifiers, Row, elementwise
from warpsan.isa.types import F16, F32, F64, INTEGERS, TYPES, U32, Type, integer
from warpsan.isa.values import Value, join, saturate, select

TF32 = Type("tf32", 19, exponent=8)  # as it lies at the top of its register


def read_real(m: Modifiers, a: Value) -> Value:
    # The manual flushes every f32 source, but an H100 does not on the way to f16.
    real = canonical(flush(a)) if m.has("ftz") and a.type == F32 and m.type != F16 else widen(a)
    to_whole = m.among(*(f"{rounding}i" for rounding in ROUNDINGS))
    return real.apply("integral", detail=to_whole[:2]) if to_whole else real


def float_to_float(m: Modifiers, a: Value) -> Value:
    target = m.type.element
    real = clamp(m, read_real(m, a))

    def rounded(real: Value) -> Value:
        if target.is_real and m.rounding == "rn":
            return real.to(target)
        return narrow(real, target, m.rounding, finite=m.has("satfinite"), payload=a.type == F64)

    result = rounded(real)
    if target != F32:
        return result
    if real.type == F32 and (m.flags or a.type == F16):
        result = canonical(result)
    if m.has("ftz") and a.type == F64:
        return flush_if_tiny(result, rounded(real * 2), F32)
    return flush(result) if m.has("ftz") else result


def float_to_integer(m: Modifiers, a: Value) -> Value:
    target, real = m.type, read_real(m, a)
    inside = real.to(target if target.bits >= 32 else integer(32, signed=True)).to(target)
    bounded = select(
        real >= target.highest + 1, target.highest, select(real < target.lowest, target.lowest, inside)
    )
    return select(is_nan(real), target.sign_bit if 64 in (target.bits, a.type.bits) else 0, bounded)


def integer_to_float(m: Modifiers, a: Value) -> Value:
    target = m.type
    real = F64 if target == F64 else F32
    if a.type.bits <= real.mantissa or (target.is_real and m.rounding == "rn"):
        result = a.to(real)
    else:
        magnitude = abs(a).bits if a.type.signed else a
        excess = a.type.bits - real.mantissa - 1
        leading = magnitude.apply("leading_zeros")
        dropped = select(leading < excess, excess - leading, 0)
        kept = magnitude >> dropped << dropped
        truncated, inexact = kept.to(real).bits, kept != magnitude
        if target.is_real:
            truncated += (inexact & rounds_outwards(a < 0, m.rounding)).to(truncated.type)
        else:
            truncated |= inexact.to(truncated.type)  # rounded to odd, so it can be rounded again
        result = select(a < 0, -truncated.view(real), truncated)
    result = clamp(m, result)
    return result if target.is_real else narrow(result, target, m.rounding)


def float_pair(m: Modifiers, high: Value, low: Value) -> Value:
    return join([float_to_float(m, low), float_to_float(m, high)], m.type)


def to_tf32(m: Modifiers, a: Value) -> Value:
    return narrow(clamp(m, a), TF32, m.rounding).bits.to(U32) << 32 - TF32.bits


def to_tf32_ties_away(m: Modifiers, a: Value) -> Value:
    unit = 1 << 32 - TF32.bits
    rounded = select(abs(a).bits < F32.infinity, a.bits + unit // 2, a) & -unit
    overflows = (rounded & F32.infinity) == F32.infinity
    return select(overflows, rounded - unit, rounded) if m.has("satfinite") else rounded


def pack_saturated(m: Modifiers, high: Value, low: Value, rest: Value | None = None) -> Value:
    pair = join([saturate(low, m.type), saturate(high, m.type)], U32)
    return pair if rest is None else pair | rest << 2 * m.type.bits


WHOLE = f"u8 s8 {INTEGERS}"
TO_WHOLE = ".rni|.rzi|.rmi|.rpi"
FP8 = "e4m3x2 e5m2x2"


def exceeding(target: Type) -> str:
    """The integer types with values that `target` cannot hold."""
    sources = (TYPES[name] for name in WHOLE.split())
    return " ".join(one.name for one in sources if one.lowest < target.lowest or one.highest > target.highest)


ROWS = (
    Row("cvt.T.S d, a:S", (WHOLE, WHOLE), lambda m, a: a.to(m.type), Flow.MOVES),
    *(
        Row("cvt.sat.T.S d, a:S", (target, exceeding(TYPES[target])), lambda m, a: saturate(a, m.type))
        for target in WHOLE.split()
    ),
    Row(f"cvt({TO_WHOLE}){{.ftz}}{{.sat}}.T.S d, a:S", (WHOLE, "f32"), float_to_integer),
    Row(f"cvt({TO_WHOLE}){{.sat}}.T.S d, a:S", (WHOLE, "f16 f64"), float_to_integer),
    Row(f"cvt({TO_WHOLE}).T.S d, a:S", (WHOLE, "bf16"), float_to_integer),
    Row(f"cvt({ROUNDING}){{.ftz}}{{.sat}}.T.S d, a:S", ("f32", WHOLE), integer_to_float),
    Row(f"cvt({ROUNDING}){{.sat}}.T.S d, a:S", ("f16 f64", WHOLE), integer_to_float),
    Row(f"cvt({ROUNDING}).T.S d, a:S", ("bf16", WHOLE), integer_to_float),
    *(
        Row(f"cvt{modifiers}.T.S d, a:S", (targets, sources), float_to_float)
        for modifiers, targets, sources in (
            (f"{{{TO_WHOLE}}}{{.ftz}}{{.sat}}", "f32", "f32"),
            (f"{{{TO_WHOLE}}}{{.sat}}", "f64", "f64"),
            (f"{{{TO_WHOLE}}}{{.sat}}", "f16", "f16"),
            (f"{{{TO_WHOLE}}}", "bf16", "bf16"),
            ("{.ftz}{.sat}", "f32", "f16"),
            ("{.ftz}", "f32", "bf16"),
            ("{.ftz}{.sat}", "f64", "f32"),
            ("{.sat}", "f64", "f16"),
            ("", "f64", "bf16"),
            (f"({ROUNDING}){{.ftz}}{{.sat}}", "f32", "f64"),
            (f"({ROUNDING}){{.sat}}", "f16", "f64"),
            (f"({ROUNDING})", "bf16", "f64"),
            (f"({ROUNDING}){{.ftz}}{{.sat}}", "f16", "f32"),
            (f"({ROUNDING}){{.ftz}}", "bf16", "f32"),
            ("(.rn|.rz){.relu}.satfinite", "f16 bf16", "f32"),
            ("(.rn|.rz).relu", "f16 bf16", "f32"),
            (f"{{{ROUNDING}}}", "f16", "bf16"),
            (f"{{{ROUNDING}}}", "bf16", "f16"),
        )
    ),
    Row("cvt(.rn|.rz){.relu}{.satfinite}.T.S d, a:S, b:S", ("f16x2 bf16x2", "f32"), float_pair, Flow.PAIRS),
    Row("cvt.rn.satfinite{.relu}.T.S d, a:S, b:S", (FP8, "f32"), float_pair, Flow.PAIRS),
    Row("cvt.rn.satfinite{.relu}.T.S d, a:S", (FP8, "f16x2"), elementwise(float_to_float)),
    Row("cvt.rn{.relu}.T.S d, a:S", ("f16x2", FP8), elementwise(float_to_float)),
    Row("cvt.rna{.satfinite}.T.S d, a:S", ("tf32", "f32"), to_tf32_ties_away),
    Row("cvt(.rn|.rz){.relu}.T.S d, a:S", ("tf32", "f32"), to_tf32),
    Row("cvt.pack.sat.T.S d:u32, a:S, b:S", ("u16 s16", "s32"), pack_saturated, Flow.PAIRS),
    Row("cvt.pack.sat.T.S.U d:u32, a:S, b:S, c:U", ("u8 s8 u4 s4 u2 s2", "s32", "b32"), pack_saturated),
)
