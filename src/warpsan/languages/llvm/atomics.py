"""Atomics and fences as inline PTX, since LLVM's back end drops the order and scope of many."""

import re
from functools import partial
from typing import NamedTuple

from warpsan.languages.llvm.body import Helpers, IrBody, IrValue, Prototype, Writer, nothing, state_space
from warpsan.languages.llvm.legacy import RELAXED_PREFIX
from warpsan.source.edits import Edit
from warpsan.source.ir import IrInstruction, IrOutline

# LLVM's own names, then NVPTX's, AMDGPU's and SPIR-V's. None: atomic for its own thread alone.
_SCOPES = {
    **dict.fromkeys(("", "system", "all_svm_devices", "allsvmdevices", "crossdevice"), "sys"),
    **dict.fromkeys(("singlethread", "work_item", "workitem", "invocation")),
    **dict.fromkeys(("block", "workgroup", "work_group"), "cta"),
    "cluster": "cluster",
    **dict.fromkeys(("device", "agent"), "gpu"),
}
_WARP_SCOPES = ("wavefront", "subgroup", "sub_group")
_ORDERING = re.compile(
    r'(?: syncscope\("([^"]*)"\))?((?: (?:unordered|monotonic|acquire|release|acq_rel|seq_cst))+)$'
)
_TYPE = re.compile(r"ptr(?: addrspace\(\d+\))?|<[^>]*>|\w+")
_REALS = {"half": "f16", "bfloat": "bf16", "float": "f32", "double": "f64"}
_INTEGER_OPERATIONS = {
    **{name: f"{name}.b" for name in ("and", "or", "xor")},
    **{"xchg": "exch.b", "add": "add.u", "sub": "add.u"},
    **{"max": "max.s", "min": "min.s", "umax": "max.u", "umin": "min.u"},
}
_WRAPPING = {"uinc_wrap": "inc.u32", "udec_wrap": "dec.u32"}


class IrAtomic(NamedTuple):
    operation: str  # load, store, cmpxchg, or that of an atomicrmw
    type: str
    orders: frozenset[str]
    scope: str
    own_space: bool = False  # AMDGPU's one-as scopes order only the address space of the atomic itself

    @property
    def bits(self) -> int:
        found = re.fullmatch(r"(?:<(\d+) x )?(\w+)>?", self.type)
        spelt = _REALS.get(found[2], found[2]) if found else ""
        return int(found[1] or 1) * int(re.sub(r"\D", "", spelt) or 0) if found else 0


def lowered(ir: IrOutline, instruction: IrInstruction, helpers: Helpers) -> Edit | None:
    """`ir` is as LLVM prints it."""
    opcode = instruction.opcode
    start = ir.code.index(opcode, instruction.start + len(instruction.result or ""))
    if opcode in ("load", "store") and not ir.code.startswith(f"{opcode} atomic ", start):
        return None
    items = ir.items(start, instruction.end)
    attached = "".join(f", {item}" for item in items if item.startswith("!dbg"))
    *operands, last = (item for item in items if not item.startswith(("!", "align ")))
    ordering = _ORDERING.search(last)
    assert ordering
    operands.append(last[: ordering.start()])
    scope, own_space = re.subn(r"-?one-as$", "", ordering[1] or "")
    if opcode == "fence":
        write = partial(_fence, ordering[2].strip(), scope, fenced_spaces(ir, instruction))
        return Edit(start, instruction.end, f"call void {helpers.define('void', [], write)}(){attached}")
    operands[0] = re.sub(r"^\w+( atomic| weak| volatile)* ", "", operands[0])
    operation = opcode
    if opcode == "atomicrmw":
        operation, operands[0] = operands[0].split(" ", 1)
    elif opcode in ("load", "store"):
        operands.reverse()
    pointer, value = (found[0] for found in map(_TYPE.match, operands[:2]) if found)
    atomic = IrAtomic(operation, value, frozenset(ordering[2].split()), scope, bool(own_space))
    result = {"store": "void", "cmpxchg": f"{{ {value}, i1 }}"}.get(opcode, value)
    arguments = operands[:1] if opcode == "load" else operands
    name = helpers.define(result, [pointer, value, value][: len(arguments)], partial(_write, atomic))
    return Edit(start, instruction.end, f"call {result} {name}({', '.join(arguments)}){attached}")


def writer(declared: Prototype) -> Writer | None:
    """For one of NVVM's old atomic intrinsics."""
    if not declared.name.startswith(RELAXED_PREFIX) or len(declared.parameters) != 2:
        return None
    name = declared.name.removeprefix(RELAXED_PREFIX)[:3]
    operation = {"inc": "uinc_wrap", "dec": "udec_wrap"}.get(name, "fadd")
    return partial(_write, IrAtomic(operation, declared.result, frozenset(["monotonic"]), "device"))


def fenced_spaces(ir: IrOutline, fence: IrInstruction) -> int:
    """As OpenCL's flags: 1 for shared memory and 2 for global. An AMDGPU fence may name just one."""
    attached = re.search(r"!mmra (!\d+)", ir.code[fence.start : fence.end])
    waiting, flags = [attached[1]] if attached else [], 0
    while waiting:
        node = ir.node(waiting.pop())
        waiting += re.findall(r"!\d+", node)
        if tag := re.search(r'!"amdgpu-(?:synchronize-)?as", !"(local|global)"', node):
            flags |= 1 if tag[1] == "local" else 2
    return flags or 3


def _fence(order: str, scope: str, spaces: int, body: IrBody) -> None:
    if scope not in _SCOPES and scope not in _WARP_SCOPES:
        body.refuse(f"fence.syncscope.{scope}")
    elif _SCOPES.get(scope):  # what a warp's own fence orders, its warp barrier orders too
        only = "" if spaces == 3 else f".opencl {spaces}"
        body.ptx("void", f"fence.{order.replace('seq_cst', 'sc')}.{_SCOPES[scope]}{only}")


def _write(atomic: IrAtomic, body: IrBody) -> IrValue:
    pointer, *values = body.arguments
    if atomic.scope not in _SCOPES:
        return body.refuse(f"atomic.syncscope.{atomic.scope}")
    if _SCOPES[atomic.scope] is None or pointer.type == "ptr addrspace(5)":
        old = nothing() if atomic.operation == "store" else body.load(atomic.type, pointer)
        if values:
            body.do(f"store {_new_value(body, atomic.operation, old, *values)}, {pointer}")
    elif atomic.type.startswith("ptr"):
        word = body.address_type(atomic.type)
        old = _shared(body, atomic._replace(type=word), *(body.cast("ptrtoint", one, word) for one in values))
        old = old if atomic.operation == "store" else body.cast("inttoptr", old, atomic.type)
    elif atomic.bits in (16, 32, 64) or (atomic.bits == 8 and atomic.operation in ("load", "store")):
        old = _shared(body, atomic, *values)
    else:
        return body.refuse(f"atomic.{atomic.operation}.b{atomic.bits}")
    if atomic.operation != "cmpxchg":
        return old
    half = body.value(body.result, f"insertvalue {body.result} poison, {old}, 0")
    return body.value(body.result, f"insertvalue {half}, {body.binary('icmp eq', old, values[0])}, 1")


def _new_value(body: IrBody, operation: str, old: IrValue, given: IrValue, *swapped: IrValue) -> IrValue:
    zero = IrValue(old.type, "0")
    match operation:
        case "store" | "xchg":
            return given
        case "cmpxchg":
            return body.select(body.binary("icmp eq", old, given), swapped[0], old)
        case "nand":
            return body.binary("xor", body.binary("and", old, given), -1)
        case "max" | "min" | "umax" | "umin":
            return body.intrinsic(operation if operation[0] == "u" else f"s{operation}", old, given)
        case "uinc_wrap":
            return body.select(body.binary("icmp uge", old, given), zero, body.binary("add", old, 1))
        case "udec_wrap":
            less = body.binary("sub", old, 1)
            return body.select(body.binary("icmp uge", less, given), given, less)
        case "usub_cond" | "usub_sat":
            fits, less = body.binary("icmp uge", old, given), body.binary("sub", old, given)
            return body.select(fits, less, old if operation == "usub_cond" else zero)
        case "fmax" | "fmin" | "fmaximum" | "fminimum":
            name = operation[1:] + "num" * (len(operation) == 4)
            return body.value(old.type, f"call {old.type} @llvm.{name}({old}, {given})")
    return body.binary(operation, old, given)


def _shared(body: IrBody, atomic: IrAtomic, *values: IrValue) -> IrValue:
    """Returns the old value. What PTX has no instruction for is a loop around a compare-and-swap."""
    operation, kind, orders, bits = atomic.operation, atomic.type, atomic.orders, atomic.bits
    pointer, scope, word = body.arguments[0], _SCOPES[atomic.scope], f"i{bits}"

    def access(name: str, suffix: str, *operands: IrValue, order: str = "") -> IrValue:
        order = order or _order(name, orders)
        own_space = ".opencl" * (atomic.own_space and order != "relaxed")
        opcode = f"{name}.{order}.{scope}{state_space(pointer)}{own_space}.{suffix}"
        return body.access(word, opcode, pointer, *(body.cast("bitcast", one, word) for one in operands))

    def swap(known: IrValue) -> IrValue:
        wanted = _new_value(body, operation, body.cast("bitcast", known, kind), *values)
        return access("atom", f"cas.b{bits}", known, wanted)

    if "seq_cst" in orders:
        body.ptx("void", f"fence.sc.{scope}")
    if operation == "store":
        return access("st", f"b{bits}", *values)
    if operation == "load":
        old = access("ld", f"b{bits}")
    elif native := _native(atomic):
        old = access("atom", native, *(map(body.negated, values) if operation in ("sub", "fsub") else values))
    else:
        old = body.until_unchanged(access("ld", f"b{bits}", order="relaxed"), swap)
    return body.cast("bitcast", old, kind)


def _native(atomic: IrAtomic) -> str | None:
    operation, kind, bits = atomic.operation, atomic.type, atomic.bits
    if operation == "cmpxchg":
        return f"cas.b{bits}"
    if operation in ("fadd", "fsub"):
        pair = re.fullmatch(r"<2 x (half|bfloat)>", kind)
        real = f"{_REALS[pair[1]]}x2" if pair else _REALS.get(kind)
        return real and f"add.{'noftz.' * ('16' in real)}{real}"
    if operation in _INTEGER_OPERATIONS and bits >= 32:
        return f"{_INTEGER_OPERATIONS[operation]}{bits}"
    return _WRAPPING.get(operation) if bits == 32 else None


def _order(name: str, orders: frozenset[str]) -> str:
    acquires = name != "st" and orders & {"acquire", "acq_rel", "seq_cst"}
    releases = name != "ld" and orders & {"release", "acq_rel", "seq_cst"}
    return ("acq_rel" if acquires else "release") if releases else "acquire" if acquires else "relaxed"
