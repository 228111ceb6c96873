"""Logic, shifts and bit fields (PTX ISA 9.7.1 and 9.7.8)."""

from warpsan.isa.rows import Flow, Modifiers, Row
from warpsan.isa.types import BITS, INTEGERS, S32, U32, U64, WORDS, integer
from warpsan.isa.values import Value, constant, is_negative, join, minimum, select

# The manual's table of prmt modes: for each value of the selector's low two bits, the generic selector.
PERMUTATIONS = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


def low_bits(model: Value, count: Value) -> Value:
    return ~(model.like(-1) << count)


def blend(mask: Value, ones: Value, zeros: Value) -> Value:
    return ones & mask | zeros & ~mask


def limit(m: Modifiers, count: Value) -> Value:
    return minimum(count, 32) if m.has("clamp") else count & 31


def look_up(m: Modifiers, a: Value, b: Value, c: Value, table: Value) -> Value:
    entries = [-(table >> index & 1) for index in range(8)]
    for source in (c, b, a):
        entries = [blend(source, one, zero) for zero, one in zip(entries[::2], entries[1::2], strict=True)]
    return entries[0]


def funnel_shift(m: Modifiers, low: Value, high: Value, count: Value) -> Value:
    count = limit(m, count)
    return high << count | low >> 32 - count if m.has("l") else high << 32 - count | low >> count


def find_top_bit(m: Modifiers, a: Value) -> Value:
    if a.type.signed:
        a = select(is_negative(a), ~a, a)
    above = a.apply("leading_zeros").to(U32)
    return select(a == 0, -1, above if m.has("shiftamt") else a.type.bits - 1 - above)


def find_nth_bit(m: Modifiers, mask: Value, base: Value, offset: Value) -> Value:
    backwards = offset < 0
    ahead = select(backwards, mask.apply("reverse") >> 31 - base, mask >> base)
    wanted = select(offset == 0, 1, abs(offset).bits)
    ahead = select(offset == 0, ahead & 1, ahead)
    steps = constant(U32, 0)
    for stride in (16, 8, 4, 2, 1):
        passed = (ahead & low_bits(ahead, steps + stride)).apply("popcount")
        steps = select(passed < wanted, steps + stride, steps)
    found = select(ahead.apply("popcount") < wanted, -1, select(backwards, base - steps, base + steps))
    return select(offset == S32.lowest, 0, found)  # an H100's answer to an offset that cannot be negated


def extend(a: Value, length: Value) -> Value:
    """Extends the low `length` bits of `a`, by its own signedness."""
    spare = a.type.bits - minimum(length, a.type.bits)
    return a << spare >> spare


def field_bound(m: Modifiers, bound: Value) -> Value:
    # The manual allows 0 to 255. Past that an H100 wraps, but only for 32-bit types.
    return bound & 0xFF if m.type.bits == 32 else bound


def extract_field(m: Modifiers, a: Value, start: Value, length: Value) -> Value:
    return extend(a >> field_bound(m, start), field_bound(m, length))


def insert_field(m: Modifiers, field: Value, base: Value, start: Value, length: Value) -> Value:
    start = field_bound(m, start)
    return blend(low_bits(base, field_bound(m, length)) << start, field << start, base)


def permute(m: Modifiers, a: Value, b: Value, selector: Value) -> Value:
    if mode := m.among(*PERMUTATIONS):
        table = sum(entry << 16 * index for index, entry in enumerate(PERMUTATIONS[mode]))
        selector = (constant(U64, table) >> (selector & 3) * 16).to(U32)

    def byte(choice: Value) -> Value:
        at_top = (select((choice & 4) == 0, a, b) << (~choice & 3) * 8).view(S32)
        return (at_top >> select((choice & 8) == 0, choice.like(24), 31)).to(integer(8))

    return join([byte(selector >> 4 * index) for index in range(4)], U32)


LOGICAL = f"pred {BITS}"

ROWS = (
    Row("and.T d, a, b", LOGICAL, lambda m, a, b: a & b, Flow.AND),
    Row("or.T d, a, b", LOGICAL, lambda m, a, b: a | b, Flow.OR),
    Row("xor.T d, a, b", LOGICAL, lambda m, a, b: a ^ b),
    Row("not.T d, a", LOGICAL, lambda m, a: ~a),
    Row("cnot.T d, a", BITS, lambda m, a: (a == 0).to(a.type)),
    Row("lop3.T d, a, b, c, table", "b32", look_up),
    Row("shl.T d, a, count:u32", BITS, lambda m, a, count: a << count, Flow.SHIFTS, data=1),
    Row("shr.T d, a, count:u32", f"{BITS} {INTEGERS}", lambda m, a, count: a >> count, Flow.SHIFTS, data=1),
    Row("shf(.l|.r)(.clamp|.wrap).T d, low, high, count", "b32", funnel_shift, Flow.SHIFTS, data=2),
    Row("popc.T d:u32, a", "b32 b64", lambda m, a: a.apply("popcount").to(U32)),
    Row("clz.T d:u32, a", "b32 b64", lambda m, a: a.apply("leading_zeros").to(U32)),
    Row("brev.T d, a", "b32 b64", lambda m, a: a.apply("reverse")),
    Row("bfind{.shiftamt}.T d:u32, a", WORDS, find_top_bit),
    Row("fns.T d, mask, base, offset:s32", "b32", find_nth_bit),
    Row("bfe.T d, a, start:u32, length:u32", WORDS, extract_field, Flow.MOVES, data=1),
    Row("bfi.T d, field, base, start:u32, length:u32", "b32 b64", insert_field, Flow.MOVES, data=2),
    Row(
        "bmsk(.clamp|.wrap).T d, start, length",
        "b32",
        lambda m, start, length: low_bits(start, limit(m, length)) << limit(m, start),
    ),
    Row(
        "szext(.clamp|.wrap).T d, a, length:u32",
        "u32 s32",
        lambda m, a, length: extend(a, limit(m, length)),
        Flow.MOVES,
        data=1,
    ),
    Row("prmt.T{.f4e|.b4e|.rc8|.ecl|.ecr|.rc16} d, a, b, selector", "b32", permute, Flow.MOVES, data=2),
)
