"""The instructions that we add to PTX for OpenCL's barriers and events, as ops. docs/model.md lists them."""

from dataclasses import replace

from warpsan.engine.core.ops import Arrival, BarrierOp, Collective, CollectiveOp, EventOp, Use, Width
from warpsan.errors import wrong_operands
from warpsan.lowering.encode.assembly import ALWAYS, Assembly
from warpsan.lowering.encode.memory import MemoryFacts, add_use, flag_fields
from warpsan.lowering.kernel import Kernel, Step
from warpsan.native.abi import ALL_LANES
from warpsan.ptx.instruction import Instruction, Integer, Operand


def with_wider_scopes(kernel: Kernel) -> Kernel:
    """With no clusters, a cluster's scope is a block's. That frees the narrowest for sub-groups."""

    def widened(instruction: Instruction) -> Instruction:
        if "sub_group" in instruction.modifiers or instruction.name not in (
            "ld",
            "st",
            "atom",
            "red",
            "fence",
        ):
            return instruction
        return replace(
            instruction, modifiers=tuple("cluster" if one == "cta" else one for one in instruction.modifiers)
        )

    return replace(
        kernel, steps=tuple(replace(one, instruction=widened(one.instruction)) for one in kernel.steps)
    )


def encode_opencl_barrier(
    assembly: Assembly, facts: MemoryFacts, step: Step, flags: Operand, in_wait: bool
) -> None:
    instruction = step.instruction
    fields = flag_fields(assembly, facts, instruction, flags) | {"guard": assembly.offset(instruction.guard)}
    if "warp" in instruction.modifiers:
        fields |= {"kind": Collective.SUB_GROUP, "members": assembly.source(Integer(ALL_LANES), Width.NARROW)}
        assembly.add(
            "collective", CollectiveOp, step=assembly.site(instruction, "barrier", "collective"), **fields
        )
    else:
        fields |= {"arrival": Arrival.SYNC, "aligned": True, "iteration": assembly.offset(step.iteration)}
        site = assembly.site(instruction, "barrier", "block_barrier")
        assembly.add("block_barrier", BarrierOp, step=site, in_wait=in_wait, **fields)


def encode_event(assembly: Assembly, facts: MemoryFacts, instruction: Instruction) -> None:
    facts.note(asynchronous=True)
    match instruction.modifiers, instruction.operands:
        case ("record",), [result, event]:
            handler, fields = "open_event", {"result": assembly.destination(result, Width.NARROW)}
        case ("wait",), [event]:
            handler, fields = "wait_for_event", {}
        case _:
            raise wrong_operands(instruction.opcode)
    add_use(assembly, instruction, event, Use.BRANCH, ALWAYS)
    step = assembly.site(instruction, "wait", handler)
    assembly.add(handler, EventOp, step=step, event=assembly.source(event, Width.NARROW), **fields)
