"""The instructions that we add to PTX for AMD's wavefronts, as ops. docs/hip.md lists them."""

from bisect import bisect_left

from warpsan.engine.core.ops import Collective, CollectiveOp, RegisterOp, Use
from warpsan.errors import unsupported_instruction, wrong_operands
from warpsan.lowering.encode.assembly import Assembly
from warpsan.model.effects.effect import Kind
from warpsan.ptx.instruction import Instruction, Integer, Operand, Register

_NOBODY = Integer(0)


class Waves:
    def __init__(self, assembly: Assembly) -> None:
        self._assembly = assembly
        self._wide = any(effect.kind is Kind.WAVEFRONT for effect in assembly.effects)
        meeting = {one for one in assembly.effects if one.kind is Kind.WAVEFRONT or one.has("wave32")}
        steps = assembly.kernel.steps if meeting else ()
        self._places = [place for place, step in enumerate(steps) if step.instruction.effect in meeting]

    def _meet(self, instruction: Instruction) -> None:
        self._add(instruction, "", Collective.WHOLE_WARP, _NOBODY)

    def before_branch(self, instruction: Instruction, origin: int, target: int) -> None:
        """Lanes that go round a loop first would otherwise meet those that are a trip behind."""
        if bisect_left(self._places, target) < bisect_left(self._places, origin):
            self._meet(instruction)

    def active_mask(self, assembly: Assembly, instruction: Instruction) -> None:
        if len(instruction.operands) != 1:
            raise wrong_operands(instruction.opcode)
        if instruction.effect.has("wave32"):
            self._meet(instruction)
        to = assembly.destination(instruction.operands[0])
        assembly.add("active_mask", RegisterOp, guard=assembly.offset(instruction.guard), register=to)

    def encode(self, assembly: Assembly, instruction: Instruction) -> None:
        match instruction.name, instruction.operands:
            case "bar", [awaited]:
                self._add(instruction, "syncwarp", Collective.SYNC, awaited)
                return
            case "vote", [Register() as to, value, awaited]:
                action, kind = "vote", Collective.VOTE_BALLOT
                fields = {"clamp": int(instruction.effect.has("high"))}
            case "shfl", [Register() as to, value, lane, _, awaited]:
                action, kind = "shuffle", Collective.SHFL_IDX
                fields = {"lane": assembly.used(instruction, lane, Use.ADDRESS)}
            case _:
                raise unsupported_instruction(instruction.opcode)
        # One half must not overwrite a value before the other has read it.
        result = assembly.scratch(32)
        fields |= {"value": assembly.source(value), "result": assembly.offset(result)}
        self._add(instruction, action, kind, awaited, **fields)
        assembly.emit("mov.b32", to, result, guard=instruction.guard)

    def _add(
        self, instruction: Instruction, action: str, kind: Collective, awaited: Operand, **fields: int
    ) -> None:
        fields |= {"kind": kind, "wide_value": self._wide, "members": self._assembly.source(awaited)}
        self._assembly.add_for(instruction, action, "wave", CollectiveOp, **fields)
