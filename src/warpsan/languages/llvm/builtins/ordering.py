"""Barriers and fences (OpenCL C 3.0 §6.15.8 and §6.15.12.5), and the orders and scopes of atomics."""

from collections.abc import Callable, Iterable
from functools import partial

from warpsan.engine.core.ops import ARGUMENTS_SHIFT, GLOBAL_FLAG, LOCAL_FLAG
from warpsan.languages.llvm.body import IrBody, IrValue, i32, nothing
from warpsan.languages.llvm.builtins.table import Rows

ROWS = Rows()
# clang's numbers for `memory_order` and `memory_scope`.
RELAXED, ACQUIRE, RELEASE, ACQ_REL, SEQ_CST = 0, 2, 3, 4, 5
WORK_ITEM, WORK_GROUP, DEVICE, ALL_DEVICES, SUB_GROUP = range(5)
_ORDERS = {RELAXED: "relaxed", 1: "acquire", ACQUIRE: "acquire", RELEASE: "release", ACQ_REL: "acq_rel"}
_SCOPES = {WORK_ITEM: "cta.sub_group", SUB_GROUP: "cta.sub_group", WORK_GROUP: "cta"}
_SPIRV_SCOPES = {1: DEVICE, 2: WORK_GROUP, 3: SUB_GROUP, 4: WORK_ITEM}
_SPIRV_ORDERS = {0: RELAXED, 2: ACQUIRE, 4: RELEASE, 8: ACQ_REL}
_SPIRV_ORDER_BITS, _SPIRV_FLAGS_SHIFT = 0x1E, 8
_MIXER = 0x01000193
_ALL_FLAGS = 7  # with CLK_IMAGE_MEM_FENCE


def for_order_and_scope(
    body: IrBody, order: IrValue, scope: IrValue, write: Callable[[str, str], IrValue]
) -> IrValue:
    """`write` is given them in PTX's words."""

    def at(spelt: str) -> IrValue:
        scopes = {number: partial(write, spelt, name) for number, name in _SCOPES.items()}
        return body.choose(scope, scopes, partial(write, spelt, "gpu"))

    return body.choose(
        order, {number: partial(at, name) for number, name in _ORDERS.items()}, partial(at, "sc")
    )


def gather(body: IrBody, group: str, flags: int = 0, agreed: Iterable[IrValue] = ()) -> None:
    """The barrier inside a built-in that every work-item of a group must call, with the same `agreed`."""
    operand = i32(flags)
    for value in agreed:
        bits = body.resized(body.as_bits(value), "i64")
        word = body.resized(body.binary("xor", bits, body.binary("lshr", bits, 24)), "i32")
        mixed = body.binary("mul", body.binary("lshr", operand, ARGUMENTS_SHIFT), _MIXER)
        digest = body.binary("shl", body.binary("add", mixed, word), ARGUMENTS_SHIFT)
        operand = body.binary("or", digest, flags)
    body.ptx("void", f"{_barrier(group)}.implicit $0", operand)


def _barrier(group: str) -> str:
    return "bar.warp.sync.opencl" if group == "sub_group" else "bar.sync.opencl"


def _fence(body: IrBody, flags: IrValue, order: IrValue, scope: IrValue, modifier: str = "") -> IrValue:
    def write(spelt: str, within: str) -> IrValue:
        if spelt == "relaxed":
            return nothing()
        return body.ptx("void", f"fence.{spelt}.{within}.opencl{modifier} $0", flags)

    return for_order_and_scope(body, order, scope, write)


def _synchronise(body: IrBody, group: str, flags: IrValue, scope: IrValue | None) -> IrValue:
    """A scope wider than the group makes the barrier a fence of that scope too."""
    wider = (DEVICE, ALL_DEVICES, *[WORK_GROUP] * (group == "sub_group"))

    def fence() -> None:
        if scope:
            fences = {one: partial(_fence, body, flags, i32(ACQ_REL), i32(one), ".implicit") for one in wider}
            body.choose(scope, fences, nothing)

    fence()
    body.ptx("void", f"{_barrier(group)} $0", flags)
    fence()
    return nothing()


@ROWS.add("(?:(work_group|sub_group)_)?barrier", gathers=True)
def _user_barrier(body: IrBody, group: str) -> None:
    flags, *scope = body.arguments
    _synchronise(body, group, body.binary("and", flags, _ALL_FLAGS), scope[0] if scope else None)


@ROWS.add("(read_|write_|)mem_fence")
def _old_fence(body: IrBody, kind: str) -> None:
    order = {"read_": ACQUIRE, "write_": RELEASE, "": SEQ_CST}[kind]
    _fence(body, body.arguments[0], i32(order), i32(WORK_GROUP))


@ROWS.add("atomic_work_item_fence")
def _work_item_fence(body: IrBody) -> None:
    flags, order, scope = body.arguments
    _fence(body, flags, order, scope)


def _translated(body: IrBody, value: IrValue, numbers: dict[int, int], otherwise: int) -> IrValue:
    result = i32(otherwise)
    for theirs, ours in numbers.items():
        result = body.select(body.binary("icmp eq", value, theirs), i32(ours), result)
    return result


def from_spirv(body: IrBody, scope: IrValue, semantics: IrValue) -> tuple[IrValue, IrValue, IrValue]:
    """The flags, the order and the scope."""
    return (
        body.binary("and", body.binary("lshr", semantics, _SPIRV_FLAGS_SHIFT), LOCAL_FLAG | GLOBAL_FLAG),
        _translated(body, body.binary("and", semantics, _SPIRV_ORDER_BITS), _SPIRV_ORDERS, SEQ_CST),
        _translated(body, scope, _SPIRV_SCOPES, ALL_DEVICES),
    )


@ROWS.add("__spirv_ControlBarrier", gathers=True)
def _control_barrier(body: IrBody) -> None:
    execution, memory, semantics = body.arguments
    flags, _, scope = from_spirv(body, memory, semantics)
    among = _translated(body, execution, _SPIRV_SCOPES, ALL_DEVICES)
    in_sub_group = {SUB_GROUP: partial(_synchronise, body, "sub_group", flags, scope)}
    body.choose(among, in_sub_group, partial(_synchronise, body, "work_group", flags, scope))


@ROWS.add("__spirv_MemoryBarrier")
def _memory_barrier(body: IrBody) -> None:
    _fence(body, *from_spirv(body, *body.arguments))


@ROWS.add("get_fence")
def _fence_of(body: IrBody) -> IrValue:
    is_local = body.call("i1", "llvm.nvvm.isspacep.shared", body.arguments[0])
    return body.select(is_local, i32(LOCAL_FLAG), i32(GLOBAL_FLAG))


@ROWS.add("__to_(global|local|private)")
def _to_space(body: IrBody, space: str) -> IrValue:
    pointer, own = body.arguments[0], {"local": "shared", "private": "local"}.get(space, space)
    inside = body.call("i1", f"llvm.nvvm.isspacep.{own}", pointer)
    return body.select(inside, body.cast("addrspacecast", pointer, body.result), IrValue(body.result, "null"))
