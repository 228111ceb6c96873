"""Barriers, fences and griddepcontrol as ops."""

from dataclasses import replace

from warpsan.engine.core import ops
from warpsan.engine.core.ops import Collective, Use, Width
from warpsan.errors import wrong_operands
from warpsan.lowering.encode.assembly import Assembly
from warpsan.lowering.encode.collectives import encode_collective, gather_warp
from warpsan.model.effects.effect import Kind, Meeting
from warpsan.model.qualifiers import Scope, Semantics
from warpsan.native.abi import ALL_LANES
from warpsan.ptx.instruction import Instruction, Integer, Operand


def encode_barrier(assembly: Assembly, instruction: Instruction) -> None:
    effect = instruction.effect
    if effect.opencl:
        _opencl_barrier(assembly, instruction)
    elif effect.meets is Meeting.LANES:
        encode_collective(assembly, instruction)
    elif effect.meets is Meeting.CLUSTER:
        _cluster_barrier(assembly, instruction)
    else:
        _add_block_barrier(assembly, instruction, _operand_fields(assembly, instruction))


def _operand_fields(assembly: Assembly, instruction: Instruction) -> dict[str, int]:
    effect, operands, fields = instruction.effect, list(instruction.operands), {}
    if not 1 + (effect.operation == "arrive") <= len(operands) - 2 * effect.result <= 2:
        raise wrong_operands(instruction.opcode)
    if effect.result:
        result, predicate = operands.pop(0), operands.pop()
        width = Width.NARROW if effect.operation == "popc" else Width.PREDICATE
        fields["result"] = assembly.destination(result, width)
        fields["predicate"] = assembly.used(instruction, predicate, Use.BRANCH, Width.PREDICATE)
    for name, operand in zip(("number", "count"), operands, strict=False):
        fields[name] = assembly.used(instruction, operand, Use.BRANCH)
    return fields


def _add_block_barrier(assembly: Assembly, instruction: Instruction, fields: dict[str, int]) -> None:
    effect = instruction.effect
    fields |= {"arrival": ops.Arrival[effect.operation.upper()], "aligned": effect.aligned}
    fields |= {"in_wait": assembly.in_wait, "iteration": assembly.offset(assembly.step.iteration)}
    assembly.add_for(instruction, "barrier", "block_barrier", ops.BarrierOp, **fields)


def _opencl_barrier(assembly: Assembly, instruction: Instruction) -> None:
    if len(instruction.operands) != 1:
        raise wrong_operands(instruction.opcode)
    fields = _flag_fields(assembly, instruction, instruction.operands[0])
    if instruction.effect.meets is Meeting.BLOCK:
        _add_block_barrier(assembly, instruction, fields)
    else:
        fields |= {"kind": Collective.SUB_GROUP, "members": assembly.source(Integer(ALL_LANES))}
        assembly.add_for(instruction, "barrier", "collective", ops.CollectiveOp, **fields)


def _cluster_barrier(assembly: Assembly, instruction: Instruction) -> None:
    effect = instruction.effect
    assembly.abilities.note_relaxed(effect)
    if effect.aligned:
        gather_warp(assembly, instruction, Collective.LIVE_LANES)
    fields = {"in_wait": assembly.in_wait, "releases": effect.semantics is not Semantics.RELAXED}
    assembly.add_for(instruction, "barrier", f"cluster_{effect.operation}", ops.FenceOp, **fields)


def _flag_fields(assembly: Assembly, instruction: Instruction, flags: Operand) -> dict[str, int]:
    """For an `OrderingOp` that follows OpenCL's rules."""
    assembly.abilities.note(flagged=True)
    spaces = flags.value & ops.BOTH_FLAGS if isinstance(flags, Integer) else 0
    return {"flags": assembly.used(instruction, flags, Use.BRANCH), "spaces": spaces}


def encode_fence(assembly: Assembly, instruction: Instruction) -> None:
    effect = instruction.effect
    fields = {"spaces": ops.BOTH_FLAGS}
    if effect.opencl and instruction.operands:
        fields = _flag_fields(assembly, instruction, instruction.operands[0])
    fields |= {"acquires": effect.semantics.acquires, "releases": effect.semantics.releases}
    fields |= {"scope": assembly.scope(effect), "sequential": effect.semantics is Semantics.SC}
    assembly.abilities.note_ordering(effect, assembly.scope(effect))
    assembly.add_for(instruction, "fence", "memory_fence", ops.FenceOp, **fields)


def encode_proxy_fence(assembly: Assembly, instruction: Instruction) -> None:
    proxies = sum(1 << proxy for proxy in instruction.effect.proxies)
    assembly.add_for(instruction, "fence", "memory_fence", ops.FenceOp, scope=Scope.DEVICE, proxies=proxies)


def encode_mbarrier_fence(assembly: Assembly, instruction: Instruction) -> None:
    assembly.add_for(instruction, "fence", "fence_mbarrier_init", ops.CheckedOp)


class Dependents:
    """griddepcontrol, by which a kernel and the next one in its stream overlap."""

    def __init__(self, assembly: Assembly) -> None:
        if any(effect.kind is Kind.GRID_DEPENDENCY for effect in assembly.effects):
            # The lanes that have yet to issue launch_dependents.
            self._untriggered = assembly.named(assembly.new_register(Width.PREDICATE), 1)
            assembly.emit("mov.pred", self._untriggered, Integer(1))

    def encode(self, assembly: Assembly, instruction: Instruction) -> None:
        if instruction.effect.operation == "launch_dependents":
            assembly.emit("mov.pred", self._untriggered, Integer(0), guard=instruction.guard)
            return
        early = replace(instruction, guard=assembly.both(self._untriggered, instruction.guard))
        assembly.abilities.note(signals=True)
        assembly.add_for(early, "", "hold_back_dependents", ops.AccessOp)
        assembly.add_for(instruction, "wait", "wait_for_dependency", ops.CheckedOp)
