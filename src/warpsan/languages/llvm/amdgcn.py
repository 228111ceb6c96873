"""AMDGPU's intrinsics, and the work-item functions of its device library, in terms of NVPTX."""

import re
from collections.abc import Iterator

from warpsan.languages.llvm import buffers
from warpsan.languages.llvm.atomics import fenced_spaces
from warpsan.languages.llvm.builtins.body import Prototype
from warpsan.languages.llvm.helpers import Helpers, assembly, refusal
from warpsan.source.ir import IrEdit, IrFunction, IrInstruction, IrOutline

_AXES = "xyz"
_REGISTERS = {"local_id": "tid", "group_id": "ctaid", "local_size": "ntid", "num_groups": "nctaid"}
_NO_EFFECT = (
    r"s\.(waitcnt|wait\.\w+|setprio|nop|sethalt|(inc|dec)perflevel)|sched\.(group\.)?barrier"
    r"|iglp\.opt|s\.barrier\.signal"
)
_BARRIERS = ("llvm.amdgcn.s.barrier", "llvm.amdgcn.s.barrier.wait")
_ACROSS_LANES = (
    r"llvm\.amdgcn\.(ballot|[if]cmp|read(first)?lane|writelane|ds\.(b?permute|swizzle)|(mov|update)\.dpp|wave\."
    r"|permlane|s?mfma)|__ockl_wf"
)
_WHOLE_WARP = "%mask = " + assembly("activemask.b32 $0;", "i32", ["=r"])
# Fields as (offset, type, value). Code object 5 has the implicit arguments; in 4 they are all offsets of 0.
_DISPATCH_PACKET = [
    (2, "i16", "%rank"),
    *((4 + 2 * n, "i16", f"%ntid.{axis}") for n, axis in enumerate(_AXES)),
    *((12 + 4 * n, "i32", f"%size.{axis}") for n, axis in enumerate(_AXES)),
]
_IMPLICIT_ARGUMENTS = [
    *((4 * n, "i32", f"%nctaid.{axis}") for n, axis in enumerate(_AXES)),
    *((12 + 2 * n, "i16", f"%ntid.{axis}") for n, axis in enumerate(_AXES)),
    *((18 + 2 * n, "i16", "0") for n in range(3)),
    *((40 + 8 * n, "i64", "0") for n in range(3)),
    (64, "i16", "%rank"),
]
_RECORDS = {"llvm.amdgcn.dispatch.ptr": _DISPATCH_PACKET, "llvm.amdgcn.implicitarg.ptr": _IMPLICIT_ARGUMENTS}
_RECORD_BYTES = 256


def _register(name: str) -> str:
    return f"call i32 @llvm.nvvm.read.ptx.sreg.{name}()"


def _launch() -> str:
    """Names everything about the launch, such as %ntid.x. What is not used costs nothing."""
    lines = [
        f"%{name}.{axis} = {_register(f'{name}.{axis}')}" for name in _REGISTERS.values() for axis in _AXES
    ]
    for axis in _AXES:
        lines += [
            f"%size.{axis} = mul i32 %nctaid.{axis}, %ntid.{axis}",
            f"%base.{axis} = mul i32 %ctaid.{axis}, %ntid.{axis}",
            f"%id.{axis} = add i32 %base.{axis}, %tid.{axis}",
            f"%long.{axis} = icmp ugt i32 %size.{axis}, 1",
        ]
    lines += ["%flat = select i1 %long.y, i32 2, i32 1", "%rank = select i1 %long.z, i32 3, i32 %flat"]
    return "\n".join(lines)


def body(declared: Prototype, width: int) -> str | None:
    name, result = declared.name, declared.result
    if not name.startswith(("llvm.amdgcn.", "__ockl_")):
        return None
    if name.startswith("__ockl_get_"):
        return _work_item(name.removeprefix("__ockl_get_"), result)
    if re.match(_ACROSS_LANES, name):
        return (_across_lanes(declared) if width == 32 else None) or refusal(f"{name}.wave{width}", result)
    known = _within_lane(declared, width) or buffers.body(declared)
    return known or (refusal(name, result) if "." in name else None)


def _work_item(query: str, result: str) -> str | None:
    if query == "work_dim":
        return f"{_launch()}\nret i32 %rank"
    if query == "global_offset":
        return f"ret {result} 0"
    values = {**_REGISTERS, "global_id": "id", "global_size": "size", "enqueued_local_size": "ntid"}
    if query not in values:
        return None
    lines, chosen = [_launch()], str(int("size" in query or "num" in query))
    for number, axis in enumerate(_AXES):
        lines.append(f"%is.{axis} = icmp eq i32 %a0, {number}")
        lines.append(f"%r.{axis} = select i1 %is.{axis}, i32 %{values[query]}.{axis}, i32 {chosen}")
        chosen = f"%r.{axis}"
    return "\n".join([*lines, _returned(chosen, result)])


def _returned(word: str, kind: str) -> str:
    return f"%r = {'zext' if kind == 'i64' else 'bitcast'} i32 {word} to {kind}\nret {kind} %r"


def _within_lane(declared: Prototype, width: int) -> str | None:
    name, kind = declared.name.removeprefix("llvm.amdgcn."), declared.result
    lane = f"%warp = {_register('warpid')}\n%own = {_register('laneid')}\n%first = shl i32 %warp, 5\n"
    lane += f"%flat = or i32 %first, %own\n%lane = and i32 %flat, {width - 1}"
    if found := re.fullmatch(r"work(item|group)\.id\.([xyz])", name):
        return f"%r = {_register(('tid.' if found[1] == 'item' else 'ctaid.') + found[2])}\nret i32 %r"
    if re.fullmatch(_NO_EFFECT, name):
        return "ret void"
    if found := re.fullmatch(r"mbcnt\.(lo|hi)", name):
        return f"""{lane}\n%wide = zext i32 %lane to i64\n%bit = shl i64 1, %wide\n%below = sub i64 %bit, 1
%moved = lshr i64 %below, {32 * (found[1] == "hi")}\n%half = trunc i64 %moved to i32
%set = and i32 %half, %a0
%count = call i32 @llvm.ctpop(i32 %set)\n%r = add i32 %count, %a1\nret i32 %r"""
    if found := re.fullmatch(r"is\.(shared|private)", name):
        return f"%r = call i1 @llvm.nvvm.isspacep.{found[1].replace('private', 'local')}(ptr %a0)\nret i1 %r"
    if re.fullmatch(r"s\.mem(real)?time", name):
        return "%r = call i64 @llvm.nvvm.read.ptx.sreg.clock64()\nret i64 %r"
    if name.startswith("rcp."):
        return f"%r = fdiv {kind} 1.0, %a0\nret {kind} %r"
    return {
        "wavefrontsize": f"ret i32 {width}",
        "__ockl_lane_u32": f"{lane}\nret i32 %lane",
        "s.sleep": f"{assembly('nanosleep.u32 64;')}\nret void",
        "endpgm": f"{assembly('exit;')}\nret void",
    }.get(name)


def _across_lanes(declared: Prototype) -> str | None:
    """A wave of 32 is a warp, and these act on whichever of its lanes are active."""
    name, kind = declared.name.removeprefix("llvm.amdgcn."), declared.result

    def shuffle(value: str, lane: str) -> str:
        arguments = [f"{kind} {value}", f"i32 {lane}", "i32 %mask"]
        call = assembly("shfl.sync.idx.b32 $0, $1, $2, 31, $3;", kind, ["=r", "r", "r", "r"], arguments)
        return f"%r = {call}\nret {kind} %r"

    if name == "wave.barrier":
        return f"{_WHOLE_WARP}\ncall void @llvm.nvvm.bar.warp.sync(i32 %mask)\nret void"
    if name.startswith("ballot."):
        vote = "%bits = call i32 @llvm.nvvm.vote.ballot.sync(i32 %mask, i1 %a0)"
        return f"{_WHOLE_WARP}\n{vote}\n{_returned('%bits', kind)}"
    if kind not in ("i32", "float"):
        return None
    if name.startswith("readfirstlane"):
        return f"{_WHOLE_WARP}\n%lane = call i32 @llvm.cttz(i32 %mask, i1 true)\n{shuffle('%a0', '%lane')}"
    if name.startswith("readlane"):
        return f"{_WHOLE_WARP}\n{shuffle('%a0', '%a1')}"
    if name == "ds.bpermute":
        return f"{_WHOLE_WARP}\n%lane = lshr i32 %a0, 2\n{shuffle('%a1', '%lane')}"
    return None


def edits(ir: IrOutline, function: IrFunction, helpers: Helpers) -> Iterator[IrEdit]:
    """For the calls that no helper alone can stand in for."""
    instructions = list(ir.instructions(function))
    indices: set[str | None] = set()  # the values of threadIdx.x, for as long as every lane is active
    all_active = function.name in ir.kernels
    for index, instruction in enumerate(instructions):
        call = ir.call(instruction)
        all_active &= instruction.opcode not in ("br", "switch")
        if call and all_active:
            operand = ir.text[instruction.start : call.attributes_at - 1].rpartition(" ")[2]
            if call.callee == "llvm.amdgcn.workitem.id.x":
                indices.add(instruction.result)
            elif call.callee == "llvm.amdgcn.readfirstlane.i32" and operand in indices:
                first = helpers.define("i32", [], _first_index(helpers.target.wave_size))
                yield IrEdit(
                    instruction.start, call.attributes_at, f"{instruction.result} = call i32 {first}()"
                )
        if call and call.callee in _BARRIERS:
            spaces = _published(ir, function, instructions[:index])
            barrier = "bar.sync 0;" if spaces == 3 else f"bar.sync.opencl {spaces};"
            yield IrEdit(instruction.start, call.attributes_at, assembly(barrier))
        elif call and call.callee in _RECORDS and instruction.result:
            # Each thread gets a copy of its own, which ends up in registers.
            record, entry = f"%warpsan.record.{index}", instructions[0].start
            fill = helpers.define("ptr", ["ptr"], _filling(_RECORDS[call.callee]))
            yield IrEdit(entry, entry, f"{record} = alloca [{_RECORD_BYTES} x i8], align 8\n  ")
            yield IrEdit(
                instruction.start, call.attributes_at, f"{instruction.result} = call ptr {fill}(ptr {record})"
            )


def _first_index(width: int) -> str:
    """The threadIdx.x of a wave's first lane, which is how Triton numbers its waves."""
    return f"""{_launch()}
%plane = mul i32 %tid.z, %ntid.y\n%row = add i32 %plane, %tid.y\n%start = mul i32 %row, %ntid.x
%own = add i32 %start, %tid.x\n%first = and i32 %own, -{width}\n%r = urem i32 %first, %ntid.x\nret i32 %r"""


def _filling(fields: list[tuple[int, str, str]]) -> str:
    lines = [_launch(), f"call void @llvm.memset(ptr align 8 %a0, i8 0, i64 {_RECORD_BYTES}, i1 false)"]
    for offset, kind, value in fields:
        if kind == "i16" and value != "0":
            lines.append(f"%v{offset} = trunc i32 {value} to i16")
            value = f"%v{offset}"
        lines += [
            f"%p{offset} = getelementptr i8, ptr %a0, i64 {offset}",
            f"store {kind} {value}, ptr %p{offset}",
        ]
    return "\n".join([*lines, "ret ptr %a0"])


def _published(ir: IrOutline, function: IrFunction, before: list[IrInstruction]) -> int:
    """The barrier itself orders no memory: the fences or waits that lead up to it do. As OpenCL's flags."""
    spaces = 0
    for instruction in reversed(before):
        code = ir.text[instruction.start : instruction.end]
        if instruction.opcode == "fence":
            if not re.search(r'"(wavefront|singlethread)|\bacquire\b', code):
                spaces |= fenced_spaces(ir, instruction)
        elif call := ir.call(instruction):
            if call.callee in _BARRIERS:
                return spaces
            waits = re.search(r"s[._]wait", call.callee or call.assembly or "")
            if waits or (call.callee in ir.functions and ir.functions[call.callee].is_defined):
                return 3
        elif instruction.opcode in ("load", "store") and re.search(r"addrspace\([13]\) [^,]+, align", code):
            return spaces
    # A wrapper's callers may bring the fence.
    return spaces or 3 * (function.name not in ir.kernels and bool(re.search(r"\bfence |s[._]wait", ir.text)))
