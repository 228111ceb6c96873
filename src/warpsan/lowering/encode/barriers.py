"""The barriers of a block and of a cluster as ops, and OpenCL's."""

from warpsan.engine.core.ops import Arrival, BarrierOp, Collective, CollectiveOp, FenceOp, Use, Width
from warpsan.errors import wrong_operands
from warpsan.lowering.encode.assembly import Assembly
from warpsan.lowering.encode.collectives import encode_collective, gather_warp
from warpsan.lowering.encode.fences import flag_fields
from warpsan.lowering.kernel import Step
from warpsan.model.effects.effect import Meeting
from warpsan.model.qualifiers import Semantics
from warpsan.native.abi import ALL_LANES
from warpsan.ptx.instruction import Instruction, Integer


def encode_barrier(assembly: Assembly, step: Step) -> None:
    effect = step.instruction.effect
    if effect.opencl:
        _opencl_barrier(assembly, step)
    elif effect.meets is Meeting.LANES:
        encode_collective(assembly, step)
    elif effect.meets is Meeting.CLUSTER:
        _cluster_barrier(assembly, step.instruction)
    else:
        _add_block_barrier(assembly, step, _operand_fields(assembly, step.instruction))


def _operand_fields(assembly: Assembly, instruction: Instruction) -> dict[str, int]:
    effect, operands, fields = instruction.effect, list(instruction.operands), {}
    if not 1 + (effect.operation == "arrive") <= len(operands) - 2 * effect.result <= 2:
        raise wrong_operands(instruction.opcode)
    if effect.result:
        result, predicate = operands.pop(0), operands.pop()
        fields["result"] = assembly.destination(
            result, Width.NARROW if effect.operation == "popc" else Width.PREDICATE
        )
        fields["predicate"] = assembly.source(predicate, Width.PREDICATE)
        assembly.use(instruction, predicate, Use.BRANCH)
    for name, operand in zip(("number", "count"), operands, strict=False):
        fields[name] = assembly.source(operand, Width.NARROW)
        assembly.use(instruction, operand, Use.BRANCH)
    return fields


def _add_block_barrier(assembly: Assembly, step: Step, fields: dict[str, int]) -> None:
    effect = step.instruction.effect
    fields |= {"arrival": Arrival[effect.operation.upper()], "aligned": effect.aligned}
    fields |= {"in_wait": assembly.in_wait, "iteration": assembly.offset(step.iteration)}
    assembly.add_for(step.instruction, "barrier", "block_barrier", BarrierOp, **fields)


def _opencl_barrier(assembly: Assembly, step: Step) -> None:
    instruction = step.instruction
    if len(instruction.operands) != 1:
        raise wrong_operands(instruction.opcode)
    fields = flag_fields(assembly, instruction, instruction.operands[0])
    if instruction.effect.meets is Meeting.BLOCK:
        _add_block_barrier(assembly, step, fields)
    else:
        fields |= {"kind": Collective.SUB_GROUP, "members": assembly.source(Integer(ALL_LANES), Width.NARROW)}
        assembly.add_for(instruction, "barrier", "collective", CollectiveOp, **fields)


def _cluster_barrier(assembly: Assembly, instruction: Instruction) -> None:
    effect = instruction.effect
    assembly.abilities.note_relaxed(effect)
    if effect.aligned:
        gather_warp(assembly, instruction, Collective.LIVE_LANES)
    fields = {"in_wait": assembly.in_wait, "releases": effect.semantics is not Semantics.RELAXED}
    assembly.add_for(instruction, "barrier", f"cluster_{effect.operation}", FenceOp, **fields)
