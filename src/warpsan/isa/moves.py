"""Moves, selections and conversions between address spaces."""

from warpsan.isa.formats import flush
from warpsan.isa.rows import Flow, Modifiers, Row
from warpsan.isa.types import BITS, INTEGERS, integer
from warpsan.isa.values import Value, join, select, split
from warpsan.isa.windows import LOCAL_WINDOW, SHARED_WINDOW, WINDOW_BITS

SHARED = ("shared", "shared::cta", "shared::cluster")
WINDOWED = "|".join(f".{space}" for space in (*SHARED, "local"))


def window(m: Modifiers) -> int:
    return SHARED_WINDOW if m.among(*SHARED) else LOCAL_WINDOW if m.has("local") else 0


def is_in_space(m: Modifiers, address: Value) -> Value:
    def within(start: int) -> Value:
        return address >> WINDOW_BITS == start >> WINDOW_BITS

    if m.has("global"):
        return ~(within(SHARED_WINDOW) | within(LOCAL_WINDOW)) & (address != 0)
    return within(window(m))


def select_by_sign(m: Modifiers, a: Value, b: Value, c: Value) -> Value:
    return select((flush(c) if m.has("ftz") else c) >= 0, a, b)


SCALARS = f"{BITS} {INTEGERS} f32 f64"

ROWS = (
    Row("mov.T d, a", f"pred {SCALARS}", lambda m, a: a, Flow.MOVES),
    Row("mov.T d, a:part|b:part", BITS, lambda m, *parts: join(parts, m.type), Flow.MOVES),
    Row("mov.T d, a:part|b:part|c:part|e:part", "b32 b64", lambda m, *parts: join(parts, m.type), Flow.MOVES),
    Row("mov.T d:part|e:part, a", BITS, lambda m, a: split(a, integer(a.type.bits // 2)), Flow.MOVES),
    Row(
        "mov.T d:part|e:part|f:part|g:part, a",
        "b32 b64",
        lambda m, a: split(a, integer(a.type.bits // 4)),
        Flow.MOVES,
    ),
    Row("mov.v2.T d|e, a|b", SCALARS, lambda m, *parts: list(parts), Flow.MOVES),
    Row(
        "mov.v4.T d|e|f|g, a|b|c|h", "b16 u16 s16 b32 u32 s32 f32", lambda m, *parts: list(parts), Flow.MOVES
    ),
    Row("selp.T d, a, b, c:pred", SCALARS, lambda m, a, b, c: select(c, a, b), Flow.MOVES, data=2),
    Row("slct.T.S d, a, b, c:S", (SCALARS, "s32"), select_by_sign, Flow.MOVES, data=2),
    Row("slct{.ftz}.T.S d, a, b, c:S", (SCALARS, "f32"), select_by_sign, Flow.MOVES, data=2),
    Row(
        f"cvta{{.to}}({WINDOWED}|.global|.const|.param|.param::entry).T d, a",
        "u32 u64",
        lambda m, a: a - window(m) if m.has("to") else a + window(m),
        Flow.REBASES,
    ),
    # Constants and parameters lie among global addresses, so there is no row that asks for those spaces.
    Row(f"isspacep({WINDOWED}|.global) p:pred, a:u64", (), is_in_space),
)
