"""Barriers, warp collectives and cluster addresses as ops."""

from dataclasses import replace

from warpsan.engine.core.ops import (
    RANK_SHIFT,
    Arrival,
    BarrierOp,
    Collective,
    CollectiveOp,
    FenceOp,
    PresetSource,
    Use,
    Width,
)
from warpsan.errors import BadInput, unsupported_instruction, wrong_operands
from warpsan.lowering.encode.assembly import Assembly
from warpsan.lowering.encode.memory import MemoryFacts, add_use
from warpsan.lowering.kernel import Step
from warpsan.native.abi import ALL_LANES
from warpsan.native.alu.forms import combiner
from warpsan.ptx.instruction import Instruction, Integer, Register, items

ARRIVALS = {
    ("sync",): Arrival.SYNC,
    ("arrive",): Arrival.ARRIVE,
    ("red", "popc", "u32"): Arrival.POPC,
    ("red", "and", "pred"): Arrival.AND,
    ("red", "or", "pred"): Arrival.OR,
}
# The action, and what the operands are before the member mask.
COLLECTIVES = {
    "bar": ("syncwarp", ()),
    "elect": ("vote", ("result",)),
    "shfl": ("shuffle", ("result", "value", "lane", "clamp")),
    "vote": ("vote", ("result", "value")),
    "match": ("match", ("result", "value")),
    "redux": ("redux", ("result", "value")),
}


def encode_barrier(assembly: Assembly, step: Step, guard: int, in_wait: bool) -> None:
    instruction = step.instruction
    arrival = ARRIVALS.get(tuple(one for one in instruction.modifiers if one not in ("cta", "aligned")))
    if arrival is None:
        raise unsupported_instruction(instruction.opcode)
    operands = list(instruction.operands)
    fields = {}
    if arrival >= Arrival.POPC and len(operands) > 2:
        result, predicate = operands.pop(0), operands.pop()
        fields["result"] = assembly.destination(
            result, Width.NARROW if arrival == Arrival.POPC else Width.PREDICATE
        )
        fields["predicate"] = assembly.source(predicate, Width.PREDICATE)
        add_use(assembly, instruction, predicate, Use.BRANCH, guard)
    if not 1 + (arrival == Arrival.ARRIVE) <= len(operands) <= 2 or (arrival >= Arrival.POPC and not fields):
        raise wrong_operands(instruction.opcode)
    for name, operand in zip(("number", "count"), operands, strict=False):
        fields[name] = assembly.source(operand, Width.NARROW)
        add_use(assembly, instruction, operand, Use.BRANCH, guard)
    assembly.add(
        "block_barrier",
        BarrierOp,
        step=assembly.site(instruction, "barrier", "block_barrier"),
        guard=guard,
        in_wait=in_wait,
        arrival=arrival,
        aligned=instruction.name == "bar" or "aligned" in instruction.modifiers,
        iteration=assembly.offset(step.iteration),
        **fields,
    )


def _kind(instruction: Instruction) -> Collective:
    name, modifiers = instruction.name, instruction.modifiers
    names = ["SYNC"] if name == "bar" else [name, *(f"{name}_{one}" for one in modifiers)]
    kinds = [Collective[one.upper()] for one in names if one.upper() in Collective.__members__]
    if not kinds or "sync" not in modifiers or "f32" in modifiers:
        raise unsupported_instruction(instruction.opcode)
    return kinds[0]


def encode_collective(assembly: Assembly, instruction: Instruction, guard: int) -> None:
    kind = _kind(instruction)
    action, names = COLLECTIVES[instruction.name]
    if len(instruction.operands) != len(names) + 1:
        raise BadInput(f"`{instruction.opcode}` takes {len(names) + 1} operands")
    wide = "b64" in instruction.modifiers
    fields = {}
    for name, operand in zip((*names, "members"), instruction.operands, strict=True):
        if name == "result":
            result, *second = items(operand)
            is_predicate = Collective.VOTE_ALL <= kind < Collective.VOTE_BALLOT
            fields[name] = assembly.destination(result, Width.PREDICATE if is_predicate else Width.NARROW)
            fields["predicate"] = (
                assembly.destination(second[0], Width.PREDICATE) if second else assembly.sink
            )
        elif name == "value":
            fields[name] = assembly.source(
                operand, Width.PREDICATE if instruction.name == "vote" else Width(wide)
            )
        else:
            fields[name] = assembly.source(operand, Width.NARROW)
            add_use(assembly, instruction, operand, Use.ADDRESS, guard)
    step = assembly.site(instruction, action, "collective")
    placed = assembly.add(
        "collective", CollectiveOp, step=step, guard=guard, kind=kind, wide_value=wide, **fields
    )
    if kind == Collective.REDUX:
        atomic = replace(
            instruction, name="atom", modifiers=tuple(one for one in instruction.modifiers if one != "sync")
        )
        assembly.handlers[combiner(atomic)].append(assembly.word_of(placed, CollectiveOp, "combine"))


def gather_warp(
    assembly: Assembly, instruction: Instruction, kind: Collective = Collective.WHOLE_WARP
) -> None:
    """For an instruction that all the lanes of a warp must execute together."""
    action = "barrier" if instruction.name == "barrier" else "matrix"
    assembly.add(
        "collective",
        CollectiveOp,
        step=assembly.site(instruction, action, "collective", "gather"),
        guard=assembly.offset(instruction.guard),
        kind=kind,
        members=assembly.source(Integer(ALL_LANES), Width.NARROW),
    )


def encode_cluster_barrier(
    assembly: Assembly, facts: MemoryFacts, instruction: Instruction, guard: int, in_wait: bool
) -> None:
    handler = "cluster_arrive" if "arrive" in instruction.modifiers else "cluster_wait"
    relaxed = "relaxed" in instruction.modifiers
    facts.note(strong_read=relaxed, strong_write=relaxed)
    if "aligned" in instruction.modifiers:
        gather_warp(assembly, instruction, Collective.LIVE_LANES)
    step = assembly.site(instruction, "barrier", handler)
    assembly.add(handler, FenceOp, step=step, guard=guard, in_wait=in_wait, releases=not relaxed)


def encode_cluster_address(assembly: Assembly, instruction: Instruction) -> None:
    bits = 64 if "u64" in instruction.modifiers else 32
    first, second, guard = assembly.scratch(bits), assembly.scratch(bits, 1), instruction.guard
    match instruction.name, instruction.operands:
        case "mapa", [Register() as to, address, rank]:
            unit = Integer(1 << RANK_SHIFT)
            assembly.emit("mad.wide.u32" if bits == 64 else "mad.lo.u32", first, rank, unit, unit)
            assembly.emit(f"and.b{bits}", second, address, Integer(~(0xFF << RANK_SHIFT)))
            assembly.emit(f"or.b{bits}", to, first, second, guard=guard)
        case "getctarank", [Register() as to, address]:
            mapped, own = (
                assembly.scratch(32, 2),
                assembly.named(assembly.preset(PresetSource.CLUSTER_CTARANK, Width.NARROW)),
            )
            assembly.emit(f"bfe.u{bits}", first, address, Integer(RANK_SHIFT), Integer(8))
            assembly.emit(f"cvt.u32.u{bits}", mapped, first)
            assembly.emit("sub.s32", mapped, mapped, Integer(1))
            assembly.emit("slct.b32.s32", to, mapped, own, mapped, guard=guard)
        case _:
            raise wrong_operands(instruction.opcode)
