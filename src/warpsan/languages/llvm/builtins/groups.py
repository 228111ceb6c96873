"""Work-group and sub-group functions (OpenCL C 3.0 §6.15.16 and §6.15.20). They order no memory.

Sub-groups pass values by shuffles, and work-groups through the shared area that is not checked for races.
"""

from functools import partial

from warpsan.languages.llvm.body import IrBody, IrValue, bits_of, i32, is_real
from warpsan.languages.llvm.builtins import work_items
from warpsan.languages.llvm.builtins.arithmetic import extreme
from warpsan.languages.llvm.builtins.ordering import gather
from warpsan.languages.llvm.builtins.table import Rows
from warpsan.languages.llvm.builtins.work_items import SUB_GROUP_SIZE, sub_group_id, sub_group_local_id
from warpsan.lowering.kernel import RESERVED_SHARED

ROWS = Rows()
_EVERY_LANE = i32(-1)
_SCANS = "(reduce|scan_inclusive|scan_exclusive)"
_OPERATIONS = "(add|mul|min|max|(?:logical_)?(?:and|or|xor))"


def shuffled(
    body: IrBody, value: IrValue, lane: IrValue, members: IrValue = _EVERY_LANE, mode: str = "idx"
) -> IrValue:
    def word(bits: IrValue) -> IrValue:
        text = f"shfl.sync.{mode}.b32 $0, $1, $2, {0 if mode == 'up' else 31}, $3"
        return body.ptx("i32", text, body.resized(bits, "i32"), body.resized(lane, "i32"), members)

    bits = body.as_bits(value)
    if bits.type != "i64":
        return body.from_bits(word(bits), value.type)
    low, high = (body.resized(word(half), "i64") for half in (bits, body.binary("lshr", bits, 32)))
    return body.from_bits(body.binary("or", low, body.binary("shl", high, 32)), value.type)


def active(body: IrBody) -> IrValue:
    return body.ptx("i32", "activemask.b32 $0")


def _combined(body: IrBody, operation: str, first: IrValue, second: IrValue) -> IrValue:
    if operation in ("min", "max"):
        return extreme(body, operation, first, second)
    return body.binary("f" * is_real(first.type) + operation, first, second)


def _identity(body: IrBody, operation: str, kind: str) -> IrValue:
    if is_real(kind):
        texts = {"mul": "1.0", "min": "0x7FF0000000000000", "max": "0xFFF0000000000000"}
        return IrValue(kind, texts.get(operation, "0.0"))
    lowest = -(1 << bits_of(kind) - 1) * body.is_signed
    return IrValue(kind, str({"mul": 1, "and": -1, "min": ~lowest, "max": lowest}.get(operation, 0)))


def _truth(body: IrBody, value: IrValue) -> IrValue:
    return body.resized(body.binary("icmp ne", value, 0), "i32")


def _operand(body: IrBody, operation: str) -> tuple[str, IrValue]:
    value = body.arguments[0]
    return operation.removeprefix("logical_"), _truth(body, value) if "logical" in operation else value


def _slot(body: IrBody, index: IrValue) -> IrValue:
    return body.binary("add", body.ptx("i32", f"mov.u32 $0, {RESERVED_SHARED}"), body.binary("shl", index, 3))


def _leave(body: IrBody, index: IrValue, value: IrValue) -> IrValue:
    return body.ptx(
        "void", "st.shared.b64 [$0], $1", _slot(body, index), body.resized(body.as_bits(value), "i64")
    )


def _fetch(body: IrBody, index: IrValue, kind: str) -> IrValue:
    return body.from_bits(body.ptx("i64", "ld.shared.b64 $0, [$1]", _slot(body, index)), kind)


def _scan(body: IrBody, group: str, form: str, operation: str, value: IrValue) -> IrValue:
    gather(body, group)
    lane, identity = sub_group_local_id(body), _identity(body, operation, value.type)
    last = body.binary("sub", work_items.sub_group_size(body), 1)
    for distance in (1 << power for power in range(SUB_GROUP_SIZE.bit_length() - 1)):
        both = _combined(body, operation, shuffled(body, value, i32(distance), mode="up"), value)
        value = body.select(body.binary("icmp uge", lane, distance), both, value)
    result = value
    if form == "scan_exclusive":
        result = body.select(
            body.binary("icmp eq", lane, 0), identity, shuffled(body, value, i32(1), mode="up")
        )
    if group == "sub_group":
        return shuffled(body, value, last) if form == "reduce" else result
    body.when(body.binary("icmp eq", lane, last), partial(_leave, body, sub_group_id(body), value))
    gather(body, group)
    end = work_items.sub_groups(body) if form == "reduce" else sub_group_id(body)
    before = body.loop(
        (i32(0), end, i32(1)),
        lambda index, total: _combined(body, operation, total, _fetch(body, index, value.type)),
        identity,
    )
    return before if form == "reduce" else _combined(body, operation, before, result)


@ROWS.add(f"(work_group|sub_group)_{_SCANS}_{_OPERATIONS}", gathers=True)
def _uniform_scan(body: IrBody, group: str, form: str, operation: str) -> IrValue:
    result = _scan(body, group, form, *_operand(body, operation))
    return _truth(body, result) if "logical" in operation else result


@ROWS.add("(work_group|sub_group)_(all|any)", gathers=True)
def _uniform_vote(body: IrBody, group: str, which: str) -> IrValue:
    return _scan(body, group, "reduce", "and" if which == "all" else "or", _truth(body, body.arguments[0]))


@ROWS.add("work_group_broadcast", gathers=True)
def _work_group_broadcast(body: IrBody) -> IrValue:
    value, *place = body.arguments
    gather(body, "work_group", agreed=place)
    sizes = [body.special(f"ntid.{axis}") for axis in "xy"]
    source = work_items.linear(body, [body.resized(one, "i32") for one in place], sizes)
    body.when(
        body.binary("icmp eq", work_items.local_linear_id(body), source), partial(_leave, body, i32(0), value)
    )
    gather(body, "work_group")
    return _fetch(body, i32(0), value.type)


@ROWS.add("sub_group_broadcast", gathers=True)
def _sub_group_broadcast(body: IrBody) -> IrValue:
    gather(body, "sub_group", agreed=body.arguments[1:])
    return body.lanewise(partial(shuffled, body), *body.arguments)


# The rest are among whichever work-items of the sub-group are active.
@ROWS.add("(?:intel_)?sub_group_(?:shuffle(_xor|)|non_uniform_broadcast)")
def _shuffle(body: IrBody, by_xor: str) -> IrValue:
    shuffle = partial(shuffled, body, members=active(body), mode="bfly" if by_xor else "idx")
    return body.lanewise(shuffle, *body.arguments)


@ROWS.add("sub_group_(shuffle_up|shuffle_down|rotate)")
def _shuffle_relative(body: IrBody, how: str) -> IrValue:
    value, distance = body.arguments
    lane = body.binary("sub" if how == "shuffle_up" else "add", sub_group_local_id(body), distance)
    if how == "rotate":
        lane = body.binary("and", lane, SUB_GROUP_SIZE - 1)
    inside = body.binary("icmp ult", lane, SUB_GROUP_SIZE)
    return shuffled(body, value, body.select(inside, lane, sub_group_local_id(body)), active(body))


def _first_active(body: IrBody) -> IrValue:
    return body.intrinsic("cttz", active(body), IrValue("i1", "false"))


@ROWS.add("sub_group_broadcast_first")
def broadcast_first(body: IrBody) -> IrValue:
    return shuffled(body, body.arguments[0], _first_active(body), active(body))


@ROWS.add("sub_group_elect")
def _elect(body: IrBody) -> IrValue:
    return body.binary("icmp eq", _first_active(body), sub_group_local_id(body))


def ballot(body: IrBody, holds: IrValue) -> IrValue:
    return body.call("i32", "llvm.nvvm.vote.ballot.sync", active(body), holds)


@ROWS.add("sub_group_(ballot|non_uniform_all|non_uniform_any|non_uniform_all_equal)")
def _vote(body: IrBody, which: str) -> IrValue:
    value = body.arguments[0]
    if which.endswith("equal"):
        holds = body.binary("fcmp oeq" if is_real(value.type) else "icmp eq", value, broadcast_first(body))
    else:
        holds = body.binary("icmp ne", value, 0)
    votes = ballot(body, holds)
    if which == "ballot":
        return body.vector(lambda lane: i32(0) if lane else votes)
    if which.endswith("any"):
        return body.binary("icmp ne", votes, 0)
    return body.binary("icmp eq", votes, active(body))


@ROWS.add("sub_group_(?:inverse_ballot|ballot_bit_extract)")
def _ballot_bit(body: IrBody) -> IrValue:
    votes, *index = body.arguments
    shifted = body.binary("lshr", body.lane(votes, 0), index[0] if index else sub_group_local_id(body))
    return body.binary("and", shifted, 1)


@ROWS.add("sub_group_ballot_(bit_count|inclusive_scan|exclusive_scan|find_lsb|find_msb)")
def _ballot_bits(body: IrBody, what: str) -> IrValue:
    counted = work_items.present_lanes(body)
    if what.endswith("scan"):
        counted = body.special("lanemask.le" if what == "inclusive_scan" else "lanemask.lt")
    votes = body.binary("and", body.lane(body.arguments[0], 0), counted)
    if not what.startswith("find"):
        return body.intrinsic("ctpop", votes)
    zeros = body.intrinsic("cttz" if what == "find_lsb" else "ctlz", votes, IrValue("i1", "false"))
    return zeros if what == "find_lsb" else body.binary("xor", zeros, SUB_GROUP_SIZE - 1)


@ROWS.add(f"sub_group_(?:non_uniform|clustered)_{_SCANS}_{_OPERATIONS}")
def _non_uniform_scan(body: IrBody, form: str, spelt: str) -> IrValue:
    (operation, value), lane, members = _operand(body, spelt), sub_group_local_id(body), active(body)

    def step(index: IrValue, total: IrValue) -> IrValue:
        is_active = body.resized(body.binary("lshr", members, index), "i1")
        if form == "reduce":
            cluster = body.arguments[1] if body.arguments[1:] else i32(SUB_GROUP_SIZE)
            counts = body.binary("icmp ult", body.binary("xor", index, lane), cluster)
        else:
            counts = body.binary("icmp ule" if form == "scan_inclusive" else "icmp ult", index, lane)
        other = shuffled(body, value, body.select(is_active, index, lane), members)
        return body.select(
            body.binary("and", counts, is_active), _combined(body, operation, total, other), total
        )

    result = body.loop((i32(0), i32(SUB_GROUP_SIZE), i32(1)), step, _identity(body, operation, value.type))
    return _truth(body, result) if "logical" in spelt else result
