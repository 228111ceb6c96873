"""Loads, stores, atomics and fences as ops."""

import re
from dataclasses import dataclass, field, replace

from warpsan.engine.core.ops import (
    BOTH_FLAGS,
    AccessOp,
    CheckedOp,
    FenceOp,
    PresetSource,
    RegisterOp,
    Use,
    Width,
)
from warpsan.errors import BadInput, unsupported_instruction, wrong_operands
from warpsan.lowering.encode.assembly import ALWAYS, Assembly, width_of
from warpsan.lowering.kernel import Step
from warpsan.model.qualifiers import Actor, Proxy, Scope, Space
from warpsan.native.alu.forms import combiner
from warpsan.ptx.instruction import (
    Address,
    Instruction,
    Integer,
    Operand,
    Register,
    Sink,
    Symbol,
    items,
)

SPACES = {
    **dict.fromkeys(("global", "const", "param", "param::entry"), Space.GLOBAL),
    **dict.fromkeys(("shared", "shared::cta", "shared::cluster"), Space.SHARED),
    "local": Space.LOCAL,
}
TYPE = re.compile(r"(b|u|s|f|bf)(8|16|32|64|128)(x2)?")
HINT = re.compile(r"ca|cg|cs|lu|cv|wb|wt|weak|nc|noftz|v2|v4|v8|L[12]::\w+")
SEMANTICS = {"relaxed", "acquire", "release", "acq_rel", "volatile", "mmio"}
SCOPES = {"cta": Scope.BLOCK, "cluster": Scope.CLUSTER, **dict.fromkeys(("gpu", "gl", "sys"), Scope.DEVICE)}
ASYNC_PROXIES = {Space.SHARED: Proxy.ASYNC_SHARED, Space.GLOBAL: Proxy.ASYNC_GLOBAL}
COMMUTING = {"add", "min", "max", "and", "or", "xor", "inc", "dec"}
OPERATIONS = {*COMMUTING, "cas", "exch"}
LARGEST_ACCESS = 16
# Modifiers of our own, which docs/model.md describes.
OPENCL = {"opencl", "implicit", "in_flight", "sub_group", "may_fail"}


@dataclass
class MemoryFacts:
    """What the kernel's accesses and fences, taken together, can do."""

    variables: set[tuple[int, int]]  # the address and size of each shared variable
    smallest_shared_store: int = 4
    shared_atomic_sizes: set[int] = field(default_factory=set)
    abilities: set[str] = field(default_factory=set)
    scopes: int = 1 << Scope.DEVICE  # of its releases and acquires, a bit each
    group_depth: int = 0

    def note(self, **abilities: object) -> None:
        self.abilities.update(name for name, present in abilities.items() if present)


def scope_of(instruction: Instruction, default: Scope = Scope.DEVICE) -> Scope:
    return next((SCOPES[one] for one in instruction.modifiers if one in SCOPES), default)


def spaces_of(instruction: Instruction) -> list[Space]:
    return [SPACES[one] for one in instruction.modifiers if one in SPACES]


def element_type(instruction: Instruction) -> tuple[str, int]:
    """The type's letter and an element's size. 128 bits are two elements."""
    for modifier in instruction.modifiers:
        if found := TYPE.fullmatch(modifier):
            return found[1], min(8, int(found[2]) // 8 * (2 if found[3] else 1))
    raise BadInput(f"`{instruction.opcode}` has no type")


def flattened(operand: Operand) -> list[Operand]:
    return [inner for item in items(operand) for inner in items(item)]


def add_use(
    assembly: Assembly, instruction: Instruction, operand: Operand | None, use: Use, guard: int
) -> None:
    """While values are tracked, a tainted one is a finding once it gets here."""
    if assembly.tracked and isinstance(operand, Register):
        assembly.add(
            "use_register",
            RegisterOp,
            step=assembly.site(instruction, "", "use_register", use),
            guard=guard,
            register=assembly.offset(operand) & -2,
            width=width_of(operand.bits),
            bits=operand.bits,
            use=use,
        )


def flag_fields(
    assembly: Assembly, facts: MemoryFacts, instruction: Instruction, flags: Operand
) -> dict[str, int]:
    """For an `OrderingOp` that follows OpenCL's rules."""
    facts.note(flagged=True)
    add_use(assembly, instruction, flags, Use.BRANCH, assembly.offset(instruction.guard))
    spaces = flags.value & BOTH_FLAGS if isinstance(flags, Integer) else 0
    return {"flags": assembly.source(flags, Width.NARROW), "spaces": spaces}


def _fenced_proxies(instruction: Instruction) -> int:
    modifiers = instruction.modifiers
    if "tensormap::generic" in modifiers:
        return 1 << (Proxy.TENSOR_MAP if "acquire" in modifiers else Proxy.MAP_RELEASED)
    if "alias" in modifiers:
        return 0
    return sum(1 << ASYNC_PROXIES[space] for space in spaces_of(instruction) or ASYNC_PROXIES)


def encode_fence(assembly: Assembly, facts: MemoryFacts, instruction: Instruction, guard: int) -> None:
    modifiers = {one for one in instruction.modifiers if not one.startswith("sync_restrict")}
    handler = "fence_mbarrier_init" if "mbarrier_init" in modifiers else "memory_fence"
    ordered = {"spaces": BOTH_FLAGS}
    if "opencl" in modifiers and instruction.operands:
        ordered = flag_fields(assembly, facts, instruction, instruction.operands[0])
    step = assembly.site(instruction, "fence", handler)
    if "mbarrier_init" in modifiers:
        assembly.add(handler, CheckedOp, step=step, guard=guard)
    elif "proxy" in modifiers:
        assembly.add(
            handler, FenceOp, step=step, guard=guard, scope=Scope.DEVICE, proxies=_fenced_proxies(instruction)
        )
    elif modifiers - SCOPES.keys() - OPENCL - {"sc", "acq_rel", "acquire", "release"}:
        raise unsupported_instruction(instruction.opcode)
    else:
        flags = {"acquires": "release" not in modifiers, "releases": "acquire" not in modifiers}
        facts.note(acquire=flags["acquires"], release=flags["releases"])
        facts.scopes |= 1 << scope_of(instruction)
        sequential = instruction.name == "membar" or "sc" in modifiers
        assembly.add(
            handler,
            FenceOp,
            step=step,
            guard=guard,
            scope=scope_of(instruction),
            sequential=sequential,
            **flags,
            **ordered,
        )


def _semantics(step: Step, in_wait: bool) -> dict[str, int]:
    instruction = step.instruction
    modifiers = set(instruction.modifiers)
    atomic = instruction.name in ("atom", "red")
    known = SPACES.keys() | SEMANTICS | SCOPES.keys() | OPENCL | (OPERATIONS if atomic else set())
    if any(not (TYPE.fullmatch(one) or HINT.fullmatch(one)) for one in modifiers - known):
        raise unsupported_instruction(instruction.opcode)
    observed = instruction.name == "atom" and step.result_used
    exact = element_type(instruction)[0] in "bus"
    return {
        "space": (*spaces_of(instruction), Space.GENERIC)[0],
        "in_wait": in_wait,
        "reads": instruction.name not in ("st", "red"),
        "writes": atomic or instruction.name == "st",
        "strong": atomic or bool(modifiers & SEMANTICS),
        "volatile": "volatile" in modifiers,
        "polls": step.polls,
        "flag": step.flag,
        "scope": scope_of(instruction),
        "acquires": bool(modifiers & {"acquire", "acq_rel"}),
        "releases": bool(modifiers & {"release", "acq_rel"}),
        "read_only": "nc" in modifiers,
        "unchecked": step.seeds_swap,
        "may_fail": "may_fail" in modifiers,
        "own_space": "opencl" in modifiers,
        "actor": Actor.EVENT if "in_flight" in modifiers else Actor.THREAD,
        "quiet": step.quiet,
        "replaces": "exch" in modifiers,
        "observed": observed,
        "commutes": atomic and exact and not observed and bool(modifiers & COMMUTING),
    }


def _handler(assembly: Assembly, fields: dict[str, int]) -> str:
    if fields["actor"]:
        return "access_in_flight"
    if assembly.tracked or fields["polls"] or fields["unchecked"]:
        return "access"
    if fields["strong"]:
        is_plain = fields["volatile"] and not (fields["flag"] or fields["in_wait"])
        return "volatile_shared" if is_plain and fields["space"] == Space.SHARED else "access"
    if fields["space"] == Space.SHARED:
        return "load_shared" if fields["reads"] else "access" if fields["in_wait"] else "store_shared"
    in_global = fields["space"] in (Space.GLOBAL, Space.GENERIC) and fields["wide_base"]
    return "load_global" if in_global and fields["reads"] else "access"


def base_of(assembly: Assembly, address: Address, space: int) -> dict[str, int]:
    match address.base:
        case Register(_, bits) as register if bits > 1:
            return {"base": assembly.offset(register), "wide_base": bits > 32}
        case Symbol() as symbol:
            return {"base": assembly.source(symbol, Width.WIDE), "wide_base": True}
    wide = space not in (Space.SHARED, Space.LOCAL)
    return {"base": assembly.preset(PresetSource.CONSTANT, Width(wide)), "wide_base": wide}


def _elements(instruction: Instruction) -> tuple[Address, list[list[Operand]]]:
    """For each element, its register; or an atomic's result and two operands."""
    match instruction.name, instruction.operands:
        case ("ld" | "ldu", [values, Address() as address, *_]) | ("st", [Address() as address, values, *_]):
            return address, [[value] for value in flattened(values)]
        case "red", [Address() as address, values, *_]:
            return address, [[Sink(), value, value] for value in items(values)]
        case "atom", [result, Address() as address, compare, value, *_] if "cas" in instruction.modifiers:
            return address, [[result, compare, value]]
        case "atom", [results, Address() as address, values, *_] if "cas" not in instruction.modifiers:
            padded = (*items(results), *[Sink()] * len(items(values)))
            return address, [
                [result, value, value] for result, value in zip(padded, items(values), strict=False)
            ]
    raise wrong_operands(instruction.opcode)


def encode_access(
    assembly: Assembly, facts: MemoryFacts, step: Step, in_wait: bool, shown: Instruction | None = None
) -> None:
    """`shown` is the instruction that findings name, if this access is only a part of it."""
    instruction = step.instruction
    guard = assembly.offset(instruction.guard)
    fields = _semantics(step, in_wait)
    plain = replace(instruction, modifiers=tuple(one for one in instruction.modifiers if one not in OPENCL))
    combine = combiner(plain) if instruction.name in ("atom", "red") else None
    address, elements = _elements(instruction)
    letter, size = element_type(instruction)
    if len(elements) not in (1, 2, 4, 8):
        raise BadInput(f"`{instruction.opcode}` cannot move {len(elements)} elements")
    widths = [item.bits for element in elements for item in element if isinstance(item, Register)]
    if min(widths, default=64) < 8 * size:
        raise BadInput(f"`{instruction.opcode}` needs registers of at least {8 * size} bits")
    width = width_of(max(widths, default=8 * size))
    real_bits = 8 * size if letter == "f" and size >= 4 and not instruction.opcode.endswith("x2") else 0
    fields |= base_of(assembly, address, fields["space"])
    fields |= {"size": size, "signed": letter == "s", "wide_values": width == Width.WIDE, "guard": guard}
    add_use(assembly, instruction, address.base, Use.ADDRESS, guard)
    # Strong vectors are judged element by element, but no other thread runs between the elements.
    together = 1 if fields["strong"] else min(4, LARGEST_ACCESS // size)
    starts = sorted(range(0, len(elements), together), key=lambda start: address.base in elements[start])
    handler = _handler(assembly, fields)
    for start in starts:
        part = elements[start : start + together]
        values = [
            assembly.destination(item, width)
            if position == 0 and (combine or fields["reads"])
            else assembly.source(item, width, real_bits)
            for element in part
            for position, item in enumerate(element)
        ]
        action = "atomic" if combine else "write" if fields["writes"] else "read"
        site = assembly.site(shown or instruction, action, handler, action, step.polls)
        fields |= {"step": site, "count": len(part), "bytes": len(part) * size}
        placed = assembly.add(
            handler,
            AccessOp,
            alignment=size * (len(part) if start else len(elements)),
            offset=address.offset + start * size,
            values=values,
            splits=fields["strong"] and not in_wait and start == starts[0],
            preempts=fields["strong"] and start == starts[-1],
            **fields,
        )
        if combine:
            assembly.handlers[combine].append(assembly.word_of(placed, AccessOp, "combine"))
        if fields["may_fail"]:
            assembly.sites[site].ops.append(assembly.here)
            assembly.add(handler, AccessOp, **fields | {"guard": ALWAYS + 1, "writes": 0, "releases": 0})
    size *= min(together, len(elements))
    # A store of a whole variable, such as a bool, may as well cover the gap after it.
    whole = address.base is None and (address.offset, size) in facts.variables and not address.offset % 4
    _note_access(facts, fields, max(4, size) if whole and not combine else size, combine is not None)


def _note_access(facts: MemoryFacts, fields: dict[str, int], size: int, atomic: bool) -> None:
    if fields["writes"] and fields["space"] in (Space.SHARED, Space.GENERIC):
        facts.smallest_shared_store = min(facts.smallest_shared_store, size)
        if atomic:
            facts.shared_atomic_sizes.add(size)
    acquires, releases, strong = fields["acquires"], fields["releases"], fields["strong"]
    facts.note(acquire=acquires, release=releases, acquire_accesses=acquires, release_accesses=releases)
    facts.note(strong_read=strong and fields["reads"], strong_write=strong and fields["writes"])
    facts.note(flagged=fields["own_space"], asynchronous=fields["actor"])
    facts.note(volatile=fields["volatile"], flag_stores=fields["flag"] and fields["writes"])
    facts.scopes |= (acquires or releases) << fields["scope"]
