"""Fences as ops."""

from warpsan.engine.core.ops import BOTH_FLAGS, CheckedOp, FenceOp, Use, Width
from warpsan.lowering.encode.assembly import Assembly
from warpsan.lowering.kernel import Step
from warpsan.model.qualifiers import Scope, Semantics
from warpsan.ptx.instruction import Instruction, Integer, Operand


def flag_fields(assembly: Assembly, instruction: Instruction, flags: Operand) -> dict[str, int]:
    """For an `OrderingOp` that follows OpenCL's rules."""
    assembly.abilities.note(flagged=True)
    assembly.use(instruction, flags, Use.BRANCH)
    spaces = flags.value & BOTH_FLAGS if isinstance(flags, Integer) else 0
    return {"flags": assembly.source(flags, Width.NARROW), "spaces": spaces}


def encode_fence(assembly: Assembly, step: Step) -> None:
    instruction, effect = step.instruction, step.instruction.effect
    fields = {"spaces": BOTH_FLAGS}
    if effect.opencl and instruction.operands:
        fields = flag_fields(assembly, instruction, instruction.operands[0])
    fields |= {"acquires": effect.semantics.acquires, "releases": effect.semantics.releases}
    fields |= {"scope": assembly.scope(effect), "sequential": effect.semantics is Semantics.SC}
    assembly.abilities.note_ordering(effect, assembly.scope(effect))
    assembly.add_for(instruction, "fence", "memory_fence", FenceOp, **fields)


def encode_proxy_fence(assembly: Assembly, step: Step) -> None:
    proxies = sum(1 << proxy for proxy in step.instruction.effect.proxies)
    assembly.add_for(step.instruction, "fence", "memory_fence", FenceOp, scope=Scope.DEVICE, proxies=proxies)


def encode_mbarrier_fence(assembly: Assembly, step: Step) -> None:
    assembly.add_for(step.instruction, "fence", "fence_mbarrier_init", CheckedOp)
