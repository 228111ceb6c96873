"""Block barriers and warp collectives as ops."""

from dataclasses import replace

from warpsan.engine.ops import Arrival, BarrierOp, Collective, CollectiveOp, Use, Width
from warpsan.errors import BadInput, Unsupported
from warpsan.flow.kernel import Step
from warpsan.machine.assembly import Assembly
from warpsan.machine.encode_memory import add_use, items
from warpsan.native.alu.forms import combiner
from warpsan.ptx.instruction import Instruction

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
        raise Unsupported(f"the instruction `{instruction.opcode}` is not supported")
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
        raise BadInput(f"`{instruction.opcode}` has the wrong operands")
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
        raise Unsupported(f"the instruction `{instruction.opcode}` is not supported")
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
