"""The instructions that we add to PTX for AMD's wavefronts, as ops. docs/hip.md lists them."""

from bisect import bisect_left

from warpsan.engine.core.ops import Collective, CollectiveOp, Use, Width
from warpsan.errors import unsupported_instruction
from warpsan.lowering.encode.assembly import Assembly
from warpsan.lowering.encode.memory import add_use
from warpsan.lowering.kernel import Kernel
from warpsan.ptx.instruction import Instruction, Integer, Operand, Register

_NOBODY = Integer(0)


class Waves:
    def __init__(self, assembly: Assembly, kernel: Kernel) -> None:
        self._assembly = assembly
        modifiers = [step.instruction.modifiers for step in kernel.steps]
        self._places = [place for place, some in enumerate(modifiers) if "wave32" in some or "wave64" in some]
        self._wide = any("wave64" in modifiers[place] for place in self._places)

    def meet(self, instruction: Instruction) -> None:
        self._add(instruction, "", Collective.WHOLE_WARP, _NOBODY)

    def before_branch(self, instruction: Instruction, origin: int, target: int) -> None:
        """Lanes that go round a loop first would otherwise meet those that are a trip behind."""
        if bisect_left(self._places, target) < bisect_left(self._places, origin):
            self.meet(instruction)

    def encode(self, instruction: Instruction) -> None:
        assembly = self._assembly
        match instruction.name, instruction.operands:
            case "bar", [awaited]:
                self._add(instruction, "syncwarp", Collective.SYNC, awaited)
                return
            case "vote", [Register() as to, value, awaited]:
                action, kind, fields = (
                    "vote",
                    Collective.VOTE_BALLOT,
                    {"clamp": int("high" in instruction.modifiers)},
                )
            case "shfl", [Register() as to, value, lane, _, awaited]:
                add_use(assembly, instruction, lane, Use.ADDRESS, assembly.offset(instruction.guard))
                action, kind, fields = (
                    "shuffle",
                    Collective.SHFL_IDX,
                    {"lane": assembly.source(lane, Width.NARROW)},
                )
            case _:
                raise unsupported_instruction(instruction.opcode)
        # One half must not overwrite a value before the other has read it.
        result = assembly.scratch(32)
        fields |= {"value": assembly.source(value, Width.NARROW), "result": assembly.offset(result)}
        self._add(instruction, action, kind, awaited, **fields)
        assembly.emit("mov.b32", to, result, guard=instruction.guard)

    def _add(
        self, instruction: Instruction, action: str, kind: Collective, awaited: Operand, **fields: int
    ) -> None:
        assembly = self._assembly
        assembly.add(
            "wave",
            CollectiveOp,
            step=assembly.site(instruction, action, "wave", "wave"),
            guard=assembly.offset(instruction.guard),
            kind=kind,
            wide_value=self._wide,
            members=assembly.source(awaited, Width.NARROW),
            **fields,
        )
