"""Collects the instructions that replace one of a function's own."""

from itertools import count

from warpsan.ptx.instruction import BranchLabel, Instruction, Operand, Register


class Writer:
    def __init__(self, file: str, line: int) -> None:
        self.statements: list[Instruction | BranchLabel] = []
        self.near = Instruction("", (), (), line=line)  # lends its position to what is written
        self._file = file
        self._numbers = count(-1, -1)  # the parser counts upward

    @property
    def position(self) -> str:
        return f"{self._file}:{self.near.line}"

    def register(self, bits: int) -> Register:
        return Register(next(self._numbers), bits)

    def label(self) -> BranchLabel:
        return BranchLabel(str(next(self._numbers)))

    def write(self, opcode: str, *operands: Operand, guard: Register | None = None) -> None:
        name, *modifiers = opcode.split(".")
        self.statements.append(
            Instruction(name, tuple(modifiers), operands, guard, self.near.stack, self.near.line)
        )

    def compute(self, opcode: str, bits: int, *sources: Operand) -> Register:
        result = self.register(bits)
        self.write(opcode, result, *sources)
        return result
