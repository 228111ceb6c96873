"""The instructions for which the lanes of a warp meet, as ops."""

from warpsan.engine.core.ops import Collective, CollectiveOp, Use, Width
from warpsan.errors import BadInput, unsupported_instruction
from warpsan.lowering.encode.assembly import Assembly
from warpsan.model.effects.effect import Kind
from warpsan.native.abi import ALL_LANES
from warpsan.native.alu.forms import combiner
from warpsan.ptx.instruction import Instruction, Integer, Sink, items

# The action, and what the operands are before the member mask.
_COLLECTIVES = {
    "bar": ("syncwarp", ()),
    "elect": ("vote", ("result",)),
    "shfl": ("shuffle", ("result", "value", "lane", "clamp")),
    "vote": ("vote", ("result", "value")),
    "match": ("match", ("result", "value")),
    "redux": ("redux", ("result", "value")),
}
_OF_ONE_KIND = {"bar": Collective.SYNC, "elect": Collective.ELECT, "redux": Collective.REDUX}


def encode_collective(assembly: Assembly, instruction: Instruction) -> None:
    effect = instruction.effect
    if effect.type == "f32":
        raise unsupported_instruction(instruction.opcode)
    kind = _OF_ONE_KIND.get(instruction.name)
    if kind is None:
        kind = Collective[f"{instruction.name}_{effect.operation}".upper()]
    action, names = _COLLECTIVES[instruction.name]
    if len(instruction.operands) != len(names) + 1:
        raise BadInput(f"`{instruction.opcode}` takes {len(names) + 1} operands")
    wide = effect.bits == 64
    fields: dict[str, int] = {"kind": kind, "wide_value": wide}
    for name, operand in zip((*names, "members"), instruction.operands, strict=True):
        if name == "result":
            result, second, *_ = *items(operand), Sink()
            is_predicate = Collective.VOTE_ALL <= kind < Collective.VOTE_BALLOT
            fields[name] = assembly.destination(result, Width.PREDICATE if is_predicate else Width.NARROW)
            fields["predicate"] = assembly.destination(second, Width.PREDICATE)
        elif name == "value":
            width = Width.PREDICATE if instruction.name == "vote" else Width(wide)
            fields[name] = assembly.source(operand, width)
        else:
            fields[name] = assembly.used(instruction, operand, Use.ADDRESS)
    placed = assembly.add_for(instruction, action, "collective", CollectiveOp, **fields)
    if kind == Collective.REDUX:
        assembly.call_form(combiner(instruction), placed, CollectiveOp, "combine")


def gather_warp(
    assembly: Assembly, instruction: Instruction, kind: Collective = Collective.WHOLE_WARP
) -> None:
    """For an instruction that all the lanes of a warp must execute together."""
    action = "barrier" if instruction.effect.kind is Kind.BARRIER else "matrix"
    members = assembly.source(Integer(ALL_LANES))
    assembly.add_for(instruction, action, "collective", CollectiveOp, kind=kind, members=members)
