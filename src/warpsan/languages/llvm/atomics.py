"""Atomics and fences as inline PTX, since LLVM's back end drops the order and scope of many."""

import re
from typing import NamedTuple

from warpsan.languages.llvm.builtins.body import Prototype
from warpsan.languages.llvm.helpers import Helpers, assembly, refusal
from warpsan.languages.llvm.legacy import RELAXED_PREFIX
from warpsan.source.ir import IrEdit, IrInstruction, IrOutline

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
_POINTER = re.compile(r"ptr(?: addrspace\((\d+)\))?")
_TYPE = re.compile(r"ptr(?: addrspace\(\d+\))?|<[^>]*>|\w+")
_SPACES = {"1": ".global", "3": ".shared"}
_REGISTERS = {8: "h", 16: "h", 32: "r", 64: "l"}
_REALS = {"half": "f16", "bfloat": "bf16", "float": "f32", "double": "f64"}
_INTEGER_OPERATIONS = {
    **{name: f"{name}.b" for name in ("and", "or", "xor")},
    **{"xchg": "exch.b", "add": "add.u", "sub": "add.u"},
    **{"max": "max.s", "min": "min.s", "umax": "max.u", "umin": "min.u"},
}
_WRAPPING = {"uinc_wrap": "inc.u32", "udec_wrap": "dec.u32"}


class IrAtomic(NamedTuple):
    operation: str  # load, store, cmpxchg, or that of an atomicrmw
    pointer: str
    type: str
    orders: frozenset[str]
    scope: str

    @property
    def bits(self) -> int:
        found = re.fullmatch(r"(?:<(\d+) x )?(\w+)>?", self.type)
        spelt = _REALS.get(found[2], found[2]) if found else ""
        return int(found[1] or 1) * int(re.sub(r"\D", "", spelt) or 0) if found else 0


def lowered(ir: IrOutline, instruction: IrInstruction, helpers: Helpers) -> IrEdit | None:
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
    scope, orders = ordering[1] or "", frozenset(ordering[2].split())
    if opcode == "fence":
        call = _fence(orders, scope, fenced_spaces(ir, instruction), helpers)
        return IrEdit(start, instruction.end, call + attached)
    operands[0] = re.sub(r"^\w+( atomic| weak| volatile)* ", "", operands[0])
    operation = opcode
    if opcode == "atomicrmw":
        operation, operands[0] = operands[0].split(" ", 1)
    elif opcode in ("load", "store"):
        operands.reverse()
    pointer, value = (found[0] for found in map(_TYPE.match, operands[:2]) if found)
    atomic = IrAtomic(operation, pointer, value, orders, scope)
    result = {"store": "void", "cmpxchg": f"{{ {value}, i1 }}"}.get(opcode, value)
    arguments = operands[:1] if opcode == "load" else operands
    name = helpers.define(result, [pointer, value, value][: len(arguments)], _body(atomic, result, helpers))
    return IrEdit(start, instruction.end, f"call {result} {name}({', '.join(arguments)}){attached}")


def body(declared: Prototype, helpers: Helpers) -> str | None:
    """Of one of NVVM's old atomic intrinsics."""
    if not declared.name.startswith(RELAXED_PREFIX) or len(declared.parameters) != 2:
        return None
    name = declared.name.removeprefix(RELAXED_PREFIX)[:3]
    operation = {"inc": "uinc_wrap", "dec": "udec_wrap"}.get(name, "fadd")
    atomic = IrAtomic(operation, declared.parameters[0], declared.result, frozenset(["monotonic"]), "device")
    return _body(atomic, declared.result, helpers)


def fenced_spaces(ir: IrOutline, fence: IrInstruction) -> int:
    """As OpenCL's flags: 1 for shared memory and 2 for global. An AMDGPU fence may name just one."""
    attached = re.search(r"!mmra (!\d+)", ir.code[fence.start : fence.end])
    waiting, flags = [attached[1]] if attached else [], 0
    while waiting:
        node = re.search(rf"^{waiting.pop()} = (.*)", ir.text, re.MULTILINE)
        assert node
        waiting += re.findall(r"!\d+", node[1])
        if tag := re.search(r'!"amdgpu-(?:synchronize-)?as", !"(local|global)"', node[1]):
            flags |= 1 if tag[1] == "local" else 2
    return flags or 3


def _plain_scope(scope: str) -> str:
    return re.sub(r"-?one-as$", "", scope)


def _fence(orders: frozenset[str], scope: str, spaces: int, helpers: Helpers) -> str:
    name = _plain_scope(scope)
    if name not in _SCOPES and name not in _WARP_SCOPES:
        body = refusal(f"fence.syncscope.{name}", "void")
    elif _SCOPES.get(name) is None:  # what a warp's own fence orders, its warp barrier orders too
        body = "ret void"
    else:
        (order,) = orders
        only = "" if spaces == 3 else f".opencl {spaces}"
        body = f"{assembly(f'''fence.{order.replace('seq_cst', 'sc')}.{_SCOPES[name]}{only};''')}\nret void"
    return f"call void {helpers.define('void', [], body)}()"


def _body(atomic: IrAtomic, result: str, helpers: Helpers) -> str:
    """The arguments are %a0, the address, and then the values."""
    name, space = _plain_scope(atomic.scope), atomic.pointer
    if name not in _SCOPES:
        return refusal(f"atomic.syncscope.{name}", result)
    if _SCOPES[name] is None or space == "ptr addrspace(5)":
        return _unshared(atomic, result)
    if pointer := _POINTER.fullmatch(atomic.type):
        return _on_addresses(atomic, helpers.pointer_bits(pointer[1]), helpers)
    if atomic.bits not in _REGISTERS or (atomic.bits == 8 and atomic.operation not in ("load", "store")):
        return refusal(f"atomic.{atomic.operation}.b{atomic.bits}", result)
    return _Writer(atomic, _SCOPES[name] or "", helpers).body(result)


def _on_addresses(atomic: IrAtomic, bits: int, helpers: Helpers) -> str:
    """The same operation on integers."""
    word, kind = f"i{bits}", atomic.type
    count = {"load": 0, "cmpxchg": 2}.get(atomic.operation, 1)
    result = {"store": "void", "cmpxchg": f"{{ {word}, i1 }}"}.get(atomic.operation, word)
    body = _body(atomic._replace(type=word), result, helpers)
    name = helpers.define(result, [atomic.pointer] + [word] * count, body)
    lines = [f"%v{n} = ptrtoint {kind} %a{n + 1} to {word}" for n in range(count)]
    call = f"call {result} {name}({atomic.pointer} %a0{''.join(f', {word} %v{n}' for n in range(count))})"
    if atomic.operation == "store":
        return "\n".join([*lines, call, "ret void"])
    lines += (
        [f"%pair = {call}", f"%word = extractvalue {result} %pair, 0"] if count == 2 else [f"%word = {call}"]
    )
    lines.append(f"%old = inttoptr {word} %word to {kind}")
    return "\n".join([*lines, _paired(kind) if count == 2 else f"ret {kind} %old"])


def _paired(kind: str) -> str:
    return f"""%same = icmp eq {kind} %old, %a1
%half = insertvalue {{ {kind}, i1 }} poison, {kind} %old, 0
%both = insertvalue {{ {kind}, i1 }} %half, i1 %same, 1
ret {{ {kind}, i1 }} %both"""


def _unshared(atomic: IrAtomic, result: str) -> str:
    kind, address = atomic.type, f"{atomic.pointer} %a0"
    load, store = f"%old = load {kind}, {address}", f"store {kind} %new, {address}"
    match atomic.operation:
        case "load":
            return f"{load}\nret {kind} %old"
        case "store":
            return f"store {kind} %a1, {address}\nret void"
        case "cmpxchg":
            choice = f"%hit = icmp eq {kind} %old, %a1\n%new = select i1 %hit, {kind} %a2, {kind} %old"
            return f"{load}\n{choice}\n{store}\n{_paired(kind)}"
    return f"{load}\n{_new_value(atomic.operation, kind)}\n{store}\nret {result} %old"


def _new_value(operation: str, kind: str) -> str:
    """Computes %new from %old and %a1."""
    both = f"{kind} %old, {kind} %a1"
    match operation:
        case "xchg":
            return f"%new = select i1 false, {both}"
        case "nand":
            return f"%and = and {kind} %old, %a1\n%new = xor {kind} %and, -1"
        case "max" | "min" | "umax" | "umin":
            test = ("u" if operation[0] == "u" else "s") + ("gt" if "max" in operation else "lt")
            return f"%keep = icmp {test} {kind} %old, %a1\n%new = select i1 %keep, {both}"
        case "uinc_wrap":
            return (
                f"%next = add {kind} %old, 1\n%wrap = icmp uge {kind} %old, %a1\n"
                f"%new = select i1 %wrap, {kind} 0, {kind} %next"
            )
        case "udec_wrap":
            return (
                f"%next = sub {kind} %old, 1\n%wrap = icmp uge {kind} %next, %a1\n"
                f"%new = select i1 %wrap, {kind} %a1, {kind} %next"
            )
        case "usub_cond" | "usub_sat":
            return (
                f"%next = sub {kind} %old, %a1\n%fits = icmp uge {kind} %old, %a1\n"
                f"%new = select i1 %fits, {kind} %next, {kind} {'%old' if operation == 'usub_cond' else 0}"
            )
        case "fmax" | "fmin" | "fmaximum" | "fminimum":
            return f"%new = call {kind} @llvm.{operation[1:]}{'num' * (len(operation) == 4)}({both})"
    return f"%new = {operation} {kind} %old, %a1"


class _Writer:
    def __init__(self, atomic: IrAtomic, scope: str, helpers: Helpers) -> None:
        self.atomic, self.scope, self.word = atomic, scope, f"i{atomic.bits}"
        found = _POINTER.fullmatch(atomic.pointer)
        assert found
        self.space = _SPACES.get(found[1], "")
        self.address_register = _REGISTERS[helpers.pointer_bits(found[1])]

    def body(self, result: str) -> str:
        atomic, word, bits = self.atomic, self.word, self.atomic.bits
        kind, operation = atomic.type, atomic.operation
        lines = [assembly(f"fence.sc.{self.scope};")] if "seq_cst" in atomic.orders else []
        give = f"%old = bitcast {word} %seen to {kind}\nret {result} %old"
        if operation != "load":
            negation = {"sub": f"sub {kind} 0,", "fsub": f"fneg {kind}"}.get(operation, f"freeze {kind}")
            lines += [f"%given = {negation} %a1", f"%value = bitcast {kind} %given to {word}"]
        if operation == "load":
            lines += [self._access("%seen", "ld", f"b{bits}"), give]
        elif operation == "store":
            lines += [self._access("", "st", f"b{bits}", "%value"), "ret void"]
        elif operation == "cmpxchg":
            lines += [self._access("%old", "atom", f"cas.b{bits}", "%a1", "%a2"), _paired(kind)]
        elif native := self._native():
            lines += [self._access("%seen", "atom", native, "%value"), give]
        else:
            lines += [
                self._access("%first", "ld", f"b{bits}", order="relaxed"),
                f"br label %retry\nretry:\n%known = phi {word} [ %first, %entry ], [ %seen, %retry ]",
                f"%old = bitcast {word} %known to {kind}",
                _new_value(operation, kind),
                f"%wanted = bitcast {kind} %new to {word}",
                self._access("%seen", "atom", f"cas.b{bits}", "%known", "%wanted"),
                f"%won = icmp eq {word} %seen, %known\nbr i1 %won, label %done, label %retry",
                f"done:\nret {kind} %old",
            ]
        return "\n".join(lines)

    def _native(self) -> str | None:
        operation, kind, bits = self.atomic.operation, self.atomic.type, self.atomic.bits
        if operation in ("fadd", "fsub"):
            pair = re.fullmatch(r"<2 x (half|bfloat)>", kind)
            real = f"{_REALS[pair[1]]}x2" if pair else _REALS.get(kind)
            return real and f"add.{'noftz.' * ('16' in real)}{real}"
        if operation in _INTEGER_OPERATIONS and bits >= 32:
            return f"{_INTEGER_OPERATIONS[operation]}{bits}"
        return _WRAPPING.get(operation) if bits == 32 else None

    def _access(self, result: str, name: str, suffix: str, *values: str, order: str = "") -> str:
        order = order or self._order(name)
        # AMDGPU's one-as scopes order only the address space of the atomic itself.
        own_space = self.atomic.scope.endswith("one-as") and order != "relaxed"
        opcode = f"{name}.{order}.{self.scope}{self.space}{'.opencl' * own_space}.{suffix}"
        register, first = _REGISTERS[self.atomic.bits], int(bool(result))
        operands = ["$0"] * first + [f"[${first}]"] + [f"${first + 1 + n}" for n in range(len(values))]
        constraints = [f"={register}"] * first + [self.address_register] + [register] * len(values)
        arguments = [f"{self.atomic.pointer} %a0", *(f"{self.word} {value}" for value in values)]
        call = assembly(
            f"{opcode} {', '.join(operands)};", self.word if result else "void", constraints, arguments
        )
        return f"{result} = {call}" if result else call

    def _order(self, name: str) -> str:
        acquires = name != "st" and self.atomic.orders & {"acquire", "acq_rel", "seq_cst"}
        releases = name != "ld" and self.atomic.orders & {"release", "acq_rel", "seq_cst"}
        return ("acq_rel" if acquires else "release") if releases else "acquire" if acquires else "relaxed"
