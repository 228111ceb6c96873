"""Loads, stores and atomics as ops."""

from collections.abc import Sequence

from warpsan.engine.core.ops import AccessOp, PresetSource, Use, Width
from warpsan.errors import BadInput
from warpsan.lowering.encode.assembly import ALWAYS, Assembly, width_of
from warpsan.lowering.kernel import Step
from warpsan.model.effects.decoder import effect_of
from warpsan.model.effects.effect import COMMUTING, Effect, Kind
from warpsan.model.qualifiers import Space
from warpsan.native.alu.forms import combiner
from warpsan.ptx.instruction import Address, Instruction, Operand, Register, Symbol
from warpsan.ptx.shapes import access_elements, element_size

LARGEST_ACCESS = 16


def encode_access(assembly: Assembly, instruction: Instruction) -> None:
    _add_access(assembly, assembly.step, instruction.effect, *access_elements(instruction))


def encode_move(
    assembly: Assembly,
    instruction: Instruction,
    opcode: str,
    address: Address,
    values: Sequence[Operand],
    space: Space | None = None,
) -> None:
    """A plain ld or st that is only a part of this instruction, and by default in its state space."""
    effect = effect_of(opcode)._replace(space=instruction.effect.space if space is None else space)
    _add_access(assembly, Step(instruction), effect, address, [[value] for value in values])


def base_of(assembly: Assembly, address: Address, space: Space) -> dict[str, int]:
    match address.base:
        case Register(_, bits) as register if bits > 1:
            return {"base": assembly.offset(register), "wide_base": bits > 32}
        case Symbol() as symbol:
            return {"base": assembly.source(symbol, Width.WIDE), "wide_base": True}
    wide = space not in (Space.SHARED, Space.LOCAL)
    return {"base": assembly.preset(PresetSource.CONSTANT, Width(wide)), "wide_base": wide}


def _fields(assembly: Assembly, step: Step, effect: Effect) -> dict[str, int]:
    observed = effect.kind is Kind.ATOMIC and effect.result and step.result_used
    return {
        "space": Space.GLOBAL if effect.space in (Space.CONSTANT, Space.PARAMETER) else effect.space,
        "in_wait": assembly.in_wait,
        "reads": effect.reads,
        "writes": effect.writes,
        "strong": effect.semantics.strong,
        "volatile": effect.is_volatile,
        "polls": step.polls,
        "flag": step.flag,
        "scope": assembly.scope(effect),
        "acquires": effect.semantics.acquires,
        "releases": effect.semantics.releases,
        "read_only": effect.has("nc"),
        "unchecked": step.seeds_swap,
        "may_fail": effect.has("may_fail"),
        "own_space": effect.opencl,
        "actor": effect.actor,
        "quiet": step.quiet,
        "replaces": effect.operation == "exch",
        "observed": observed,
        "commutes": effect.operation in COMMUTING and "f" not in effect.type and not observed,
        "signed": effect.type.startswith("s"),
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


def _add_access(
    assembly: Assembly, step: Step, effect: Effect, address: Address, elements: list[list[Operand]]
) -> None:
    instruction, strong = step.instruction, effect.semantics.strong
    size = element_size(effect, instruction)
    combine = combiner(instruction) if effect.kind is Kind.ATOMIC else None
    if len(elements) not in (1, 2, 4, 8):
        raise BadInput(f"`{instruction.opcode}` cannot move {len(elements)} elements")
    widths = [item.bits for element in elements for item in element if isinstance(item, Register)]
    if min(widths, default=64) < 8 * size:
        raise BadInput(f"`{instruction.opcode}` needs registers of at least {8 * size} bits")
    width = width_of(max(widths, default=8 * size))
    real_bits = effect.bits if effect.type in ("f32", "f64") else 0
    fields = _fields(assembly, step, effect) | base_of(assembly, address, effect.space)
    fields |= {"size": size, "wide_values": width == Width.WIDE, "guard": assembly.offset(instruction.guard)}
    assembly.use(instruction, address.base, Use.ADDRESS)
    # Strong vectors are judged element by element, but no other thread runs between the elements.
    together = 1 if strong else min(4, LARGEST_ACCESS // size)
    starts = sorted(range(0, len(elements), together), key=lambda start: address.base in elements[start])
    handler = _handler(assembly, fields)
    action = "atomic" if combine else "write" if effect.writes else "read"
    for start in starts:
        part = elements[start : start + together]
        values = [
            assembly.destination(item, width)
            if position == 0 and (combine or effect.reads)
            else assembly.source(item, width, real_bits)
            for element in part
            for position, item in enumerate(element)
        ]
        site = assembly.site(instruction, action, handler, action, step.polls)
        fields |= {"step": site, "count": len(part), "bytes": len(part) * size}
        placed = assembly.add(
            handler,
            AccessOp,
            alignment=size * (len(part) if start else len(elements)),
            offset=address.offset + start * size,
            values=values,
            splits=strong and not assembly.in_wait and start == starts[0],
            preempts=strong and start == starts[-1],
            **fields,
        )
        if combine:
            assembly.call_form(combine, placed, AccessOp, "combine")
        if fields["may_fail"]:
            assembly.sites[site].ops.append(assembly.here)
            assembly.add(handler, AccessOp, **fields | {"guard": ALWAYS + 1, "writes": 0, "releases": 0})
    size *= min(together, len(elements))
    # A store of a whole variable, such as a bool, may as well cover the gap after it.
    is_direct = size < 4 and address.base is None and not (combine or address.offset % 4)
    if is_direct and any((one.offset, one.size) == (address.offset, size) for one in assembly.kernel.shared):
        size = 4
    assembly.abilities.note_access(effect, assembly.scope(effect), size, is_flag=step.flag)
