"""AMDGPU's intrinsics, and the work-item functions of its device library, in terms of NVPTX."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from warpsan.languages.llvm.atomics import fenced_spaces
from warpsan.languages.llvm.body import Helpers, IrBody, IrValue, Prototype, Writer, assembly, i32
from warpsan.languages.llvm.builtins import work_items
from warpsan.languages.llvm.builtins.groups import active, ballot, broadcast_first, shuffled
from warpsan.languages.llvm.builtins.table import Rows
from warpsan.languages.llvm.targets import Triple
from warpsan.source.edits import Edit
from warpsan.source.ir import IrFunction, IrInstruction, IrOutline

# A buffer resource becomes its base address and its size in bytes.
RESOURCE = "{ ptr addrspace(1), i64 }"
RESOURCE_IN_TEXT = r"\bptr addrspace\(8\)(?: (?:no\w+|read\w+|writeonly|inreg|captures\([^)]*\)))*"
_NO_EFFECT = (
    r"s\.(waitcnt|wait\.\w+|setprio|nop|sethalt|(inc|dec)perflevel)|sched\.(group\.)?barrier"
    r"|iglp\.opt|s\.barrier\.signal"
)
_BARRIERS = ("llvm.amdgcn.s.barrier", "llvm.amdgcn.s.barrier.wait")
_ACROSS_LANES = (
    r"llvm\.amdgcn\.(ballot|[if]cmp|read(first)?lane|writelane|ds\.(b?permute|swizzle)|(mov|update)\.dpp|wave\."
    r"|permlane|s?mfma)|__ockl_wf"
)
_RECORD_BYTES = 256
# By what follows `llvm.amdgcn.`. A wave of 32 is a warp, and the second rows act on its active lanes.
_ROWS, _WAVE32_ROWS = Rows(), Rows()
_ROWS.add(_NO_EFFECT)(lambda _body, *_: None)
_ROWS.add(r"s\.mem(?:real)?time")(lambda body: body.call("i64", "llvm.nvvm.read.ptx.sreg.clock64"))
_ROWS.add(r"rcp\..*")(lambda body: body.binary("fdiv", IrValue(body.result, "1.0"), body.arguments[0]))
_ROWS.add("wavefrontsize")(lambda body: i32(body.target.wave_size))
_ROWS.add(r"s\.sleep")(lambda body: body.ptx("void", "nanosleep.u32 64"))
_ROWS.add("endpgm")(lambda body: body.ptx("void", "exit"))
_WAVE32_ROWS.add(r"wave\.barrier")(lambda body: body.call("void", "llvm.nvvm.bar.warp.sync", active(body)))
_WAVE32_ROWS.add(r"ballot\..*")(lambda body: ballot(body, body.arguments[0]))


def writer(declared: Prototype, target: Triple) -> Writer | None:
    name = declared.name
    if not name.startswith(("llvm.amdgcn.", "__ockl_")):
        return None
    short = name.removeprefix("llvm.amdgcn.").removeprefix("__ockl_")
    if re.match(_ACROSS_LANES, name):
        is_word = declared.result in ("i32", "float", "void") or short.startswith("ballot")
        row = _WAVE32_ROWS.find(short) if target.wave_size == 32 and is_word else None
        return row.write if row else lambda body: body.refuse(f"{name}.wave{target.wave_size}")
    if short.startswith("make.buffer.rsrc") and declared.result == RESOURCE:
        return _buffer_resource
    if row := _ROWS.find(short) or work_items.ROWS.find(short):
        return row.write
    return (lambda body: body.refuse(name)) if "." in name else None


@_ROWS.add(r"work(item|group)\.id\.([xyz])")
def _index(body: IrBody, of: str, axis: str) -> IrValue:
    return body.special(f"{'tid' if of == 'item' else 'ctaid'}.{axis}")


@_ROWS.add("lane_u32")
def _lane(body: IrBody) -> IrValue:
    return body.binary("and", work_items.local_linear_id(body), body.target.wave_size - 1)


@_ROWS.add(r"mbcnt\.(lo|hi)")
def _count_below(body: IrBody, half: str) -> IrValue:
    mask, addend = body.arguments
    below = body.binary("sub", body.binary("shl", IrValue("i64", "1"), body.resized(_lane(body), "i64")), 1)
    word = body.resized(body.binary("lshr", below, 32 * (half == "hi")), "i32")
    return body.binary("add", body.intrinsic("ctpop", body.binary("and", word, mask)), addend)


@_ROWS.add(r"is\.(shared|private)")
def _is_in(body: IrBody, space: str) -> IrValue:
    return body.call("i1", f"llvm.nvvm.isspacep.{space.replace('private', 'local')}", body.arguments[0])


def _buffer_resource(body: IrBody) -> IrValue:
    base, _stride, size, *_ = body.arguments
    start = body.cast("addrspacecast", base, "ptr addrspace(1)")
    half = body.value(RESOURCE, f"insertvalue {RESOURCE} poison, {start}, 0")
    return body.value(RESOURCE, f"insertvalue {half}, {body.resized(size, 'i64')}, 1")


@_ROWS.add(r"raw\.ptr\.buffer\.(load|store)\.(?:v(\d+))?(?:i|b?f)(\d+)")
def _buffer_access(body: IrBody, operation: str, lanes: str, bits: str) -> IrValue:
    """Outside the buffer, a load gives zero and a store is dropped. Masked accesses are made that way."""
    buffer, own, scalar, *_ = body.arguments[operation == "store" :]
    offset, size = body.resized(own, "i64"), int(lanes or 1) * int(bits) // 8

    def inside() -> IrValue:
        base = body.value("ptr addrspace(1)", f"extractvalue {buffer}, 0")
        pointer = body.offset(base, body.binary("add", offset, body.resized(scalar, "i64")), "i8")
        what = body.result if operation == "load" else body.arguments[0]
        return body.value(body.result, f"{operation} {what}, {pointer}, align {min(size & -size, 4)}")

    fits = body.binary("icmp ult", offset, body.value("i64", f"extractvalue {buffer}, 1"))
    return body.choose(fits, {0: lambda: IrValue(body.result, "zeroinitializer")}, inside)


@_WAVE32_ROWS.add(r"read(first|)lane.*")
def _read_lane(body: IrBody, first: str) -> IrValue:
    value, *lane = body.arguments
    return broadcast_first(body) if first else shuffled(body, value, lane[0], active(body))


@_WAVE32_ROWS.add(r"ds\.bpermute")
def _permute(body: IrBody) -> IrValue:
    address, value = body.arguments
    return shuffled(body, value, body.binary("lshr", address, 2), active(body))


def edits(ir: IrOutline, function: IrFunction, helpers: Helpers) -> Iterator[Edit]:
    """For the calls that no helper alone can stand in for."""
    instructions = list(ir.instructions(function))
    indices: set[str | None] = set()  # the values of threadIdx.x, for as long as every lane is active
    all_active = function.name in ir.kernels
    for index, instruction in enumerate(instructions):
        all_active &= instruction.opcode not in ("br", "switch")
        if not (call := ir.call(instruction)):
            continue
        operand = ir.text[instruction.start : call.attributes_at - 1].rpartition(" ")[2]
        if all_active and call.callee == "llvm.amdgcn.workitem.id.x":
            indices.add(instruction.result)
        elif all_active and call.callee == "llvm.amdgcn.readfirstlane.i32" and operand in indices:
            first = helpers.define("i32", [], _first_index)
            yield call.replaced_by(f"{instruction.result} = call i32 {first}()")
        elif call.callee in _BARRIERS:
            spaces = _published(ir, function, instructions[:index])
            yield call.replaced_by(assembly("bar.sync 0;" if spaces == 3 else f"bar.sync.opencl {spaces};"))
        elif call.callee in _RECORDS and instruction.result:
            # Each thread gets a copy of its own, which ends up in registers.
            record, entry = f"%warpsan.record.{index}", instructions[0].start
            fill = helpers.define("ptr", ["ptr"], partial(_filled, _RECORDS[call.callee]))
            yield Edit(entry, entry, f"{record} = alloca [{_RECORD_BYTES} x i8], align 8\n  ")
            yield call.replaced_by(f"{instruction.result} = call ptr {fill}(ptr {record})")


def _first_index(body: IrBody) -> IrValue:
    """The threadIdx.x of a wave's first lane, which is how Triton numbers its waves."""
    indices, sizes = ([body.special(f"{name}.{axis}") for axis in "xyz"] for name in ("tid", "ntid"))
    first = body.binary("and", work_items.linear(body, indices, sizes), -body.target.wave_size)
    return body.binary("urem", first, sizes[0])


def _dispatch_packet(body: IrBody) -> Iterator[tuple[int, str, IrValue]]:
    """The offset, type and value of each field that is not zero."""
    yield 2, "i16", work_items.work_dimensions(body)
    for number, axis in enumerate("xyz"):
        yield 4 + 2 * number, "i16", body.special(f"ntid.{axis}")
        yield 12 + 4 * number, "i32", work_items.global_size(body, axis)


def _implicit_arguments(body: IrBody) -> Iterator[tuple[int, str, IrValue]]:
    """Those of code object 5."""
    yield 64, "i16", work_items.work_dimensions(body)
    for number, axis in enumerate("xyz"):
        yield 4 * number, "i32", body.special(f"nctaid.{axis}")
        yield 12 + 2 * number, "i16", body.special(f"ntid.{axis}")


_RECORDS = {"llvm.amdgcn.dispatch.ptr": _dispatch_packet, "llvm.amdgcn.implicitarg.ptr": _implicit_arguments}


def _filled(fields: Callable[[IrBody], Iterator[tuple[int, str, IrValue]]], body: IrBody) -> IrValue:
    [record] = body.arguments
    body.do(f"call void @llvm.memset(ptr align 8 {record.text}, i8 0, i64 {_RECORD_BYTES}, i1 false)")
    for offset, kind, value in fields(body):
        body.do(f"store {body.resized(value, kind)}, {body.offset(record, i32(offset), 'i8')}")
    return record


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
            if call.callee in ir.definitions or re.search(r"s[._]wait", call.callee or call.assembly or ""):
                return 3
        elif instruction.opcode in ("load", "store") and re.search(r"addrspace\([13]\) [^,]+, align", code):
            return spaces
    # A wrapper's callers may bring the fence.
    return spaces or 3 * (function.name not in ir.kernels and bool(re.search(r"\bfence |s[._]wait", ir.text)))
