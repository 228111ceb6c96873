"""The growing list of a kernel's steps."""

from warpsan.lowering.ir.ops import MOVE_TYPES, Operation
from warpsan.lowering.kernel import Step, WaitingLoop
from warpsan.model.effects.decoder import split_opcode
from warpsan.ptx.instruction import CodeLabel, Instruction, Operand, Register
from warpsan.source.frames import Frame


class Steps:
    def __init__(self, fallback: Frame | None) -> None:
        self.steps: list[Step] = []
        self.widths: dict[int, int] = {}
        self.near = Operation("")  # lends its position to what is written
        self._fallback = (fallback,) if fallback else ()  # for code that has no line information
        self._places: dict[str, int] = {}
        self._targets: set[str] = set()

    def labels(self) -> dict[str, int]:
        return {name: index for name, index in self._places.items() if name in self._targets}

    def new_register(self, width: int) -> Register:
        self.widths[len(self.widths)] = width
        return Register(len(self.widths) - 1, width)

    def target(self, name: str) -> CodeLabel:
        self._targets.add(name)
        return CodeLabel(name)

    def is_target(self, name: str) -> bool:
        return name in self._targets

    def place(self, name: str) -> None:
        self._places[name] = len(self.steps)

    def instruction(
        self, name: str, modifiers: tuple[str, ...], operands: tuple[Operand, ...], guard: Register | None
    ) -> Instruction:
        near = self.near
        stack = near.stack or self._fallback
        return Instruction(name, modifiers, operands, guard, stack, near.line)

    def write(
        self, opcode: str, *operands: Operand, guard: Register | None = None, wait: WaitingLoop | None = None
    ) -> None:
        self.steps.append(Step(self.instruction(*split_opcode(opcode), operands, guard), wait))

    def move(self, target: Register, source: Operand) -> None:
        self.write(f"mov.{MOVE_TYPES[target.bits]}", target, source)
