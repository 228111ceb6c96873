"""Work-item functions (OpenCL C 3.0 §6.15.1). A sub-group is a warp, and the global offset is zero."""

from collections.abc import Callable
from functools import partial

from warpsan.languages.llvm.body import IrBody, IrValue, i32
from warpsan.languages.llvm.builtins.table import Rows

ROWS = Rows()
SUB_GROUP_SIZE = 32
Along = Callable[[IrBody, str], IrValue]


def _special(register: str) -> Along:
    return lambda body, axis: body.special(f"{register}.{axis}")


def global_size(body: IrBody, axis: str) -> IrValue:
    return body.binary("mul", body.special(f"nctaid.{axis}"), body.special(f"ntid.{axis}"))


def _global_id(body: IrBody, axis: str) -> IrValue:
    start = body.binary("mul", body.special(f"ctaid.{axis}"), body.special(f"ntid.{axis}"))
    return body.binary("add", start, body.special(f"tid.{axis}"))


# OpenCL C's name, SPIR-V's, the value along an axis, and the value for a dimension that does not exist.
_BY_AXIS: tuple[tuple[str, str, Along, int], ...] = (
    ("local_id", "LocalInvocationId", _special("tid"), 0),
    ("group_id", "WorkgroupId", _special("ctaid"), 0),
    ("global_id", "GlobalInvocationId", _global_id, 0),
    ("(?:enqueued_)?local_size", "(?:Enqueued)?WorkgroupSize", _special("ntid"), 1),
    ("num_groups", "NumWorkgroups", _special("nctaid"), 1),
    ("global_size", "GlobalSize", global_size, 1),
    ("global_offset", "GlobalOffset", lambda _body, _axis: i32(0), 0),
)


def _by_axis(along: Along, beyond: int, body: IrBody) -> IrValue:
    axes = {number: partial(along, body, axis) for number, axis in enumerate("xyz")}
    return body.choose(body.arguments[0], axes, lambda: i32(beyond))


for _name, _spirv, _along, _beyond in _BY_AXIS:
    ROWS.add(f"get_{_name}|__spirv_BuiltIn{_spirv}")(partial(_by_axis, _along, _beyond))


def linear(body: IrBody, indices: list[IrValue], sizes: list[IrValue]) -> IrValue:
    total = indices[-1]
    for index, size in reversed(list(zip(indices[:-1], sizes, strict=False))):
        total = body.binary("add", body.binary("mul", total, size), index)
    return total


@ROWS.add("get_local_linear_id|__spirv_BuiltInLocalInvocationIndex")
def local_linear_id(body: IrBody) -> IrValue:
    start = body.binary("mul", sub_group_id(body), SUB_GROUP_SIZE)
    return body.binary("add", start, sub_group_local_id(body))


@ROWS.add("get_global_linear_id|__spirv_BuiltInGlobalLinearId")
def _global_linear_id(body: IrBody) -> IrValue:
    return linear(
        body, [_global_id(body, axis) for axis in "xyz"], [global_size(body, axis) for axis in "xy"]
    )


def work_group_size(body: IrBody) -> IrValue:
    x, y, z = (body.special(f"ntid.{axis}") for axis in "xyz")
    return body.binary("mul", body.binary("mul", x, y), z)


@ROWS.add("get_work_dim|__spirv_BuiltInWorkDim")
def work_dimensions(body: IrBody) -> IrValue:
    dimensions = i32(1)
    for number, axis in ((2, "y"), (3, "z")):
        dimensions = body.select(body.binary("icmp ugt", global_size(body, axis), 1), i32(number), dimensions)
    return dimensions


@ROWS.add("get_sub_group_local_id|__spirv_BuiltInSubgroupLocalInvocationId")
def sub_group_local_id(body: IrBody) -> IrValue:
    return body.special("laneid")


@ROWS.add("get_sub_group_id|__spirv_BuiltInSubgroupId")
def sub_group_id(body: IrBody) -> IrValue:
    return body.special("warpid")


@ROWS.add("get_max_sub_group_size|__spirv_BuiltInSubgroupMaxSize")
def _largest_sub_group(body: IrBody) -> IrValue:
    return body.intrinsic("umin", work_group_size(body), i32(SUB_GROUP_SIZE))


@ROWS.add("get_sub_group_size|__spirv_BuiltInSubgroupSize")
def sub_group_size(body: IrBody) -> IrValue:
    left = body.binary("sub", work_group_size(body), body.binary("mul", sub_group_id(body), SUB_GROUP_SIZE))
    return body.intrinsic("umin", left, i32(SUB_GROUP_SIZE))


@ROWS.add("get_(?:enqueued_)?num_sub_groups|__spirv_BuiltInNum(?:Enqueued)?Subgroups")
def sub_groups(body: IrBody) -> IrValue:
    return body.binary("udiv", body.binary("add", work_group_size(body), SUB_GROUP_SIZE - 1), SUB_GROUP_SIZE)


def present_lanes(body: IrBody) -> IrValue:
    return body.binary("lshr", i32(-1), body.binary("sub", i32(SUB_GROUP_SIZE), sub_group_size(body)))


@ROWS.add("get_sub_group_(eq|ge|gt|le|lt)_mask")
def _lane_mask(body: IrBody, relation: str) -> IrValue:
    mask = body.binary("and", body.special(f"lanemask.{relation}"), present_lanes(body))
    return body.vector(lambda lane: i32(0) if lane else mask)
