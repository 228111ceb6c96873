"""Collects the instructions that replace one of a function's own."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import count

from warpsan.model.effects.decoder import split_opcode
from warpsan.ptx.instruction import CodeLabel, Instruction, Integer, Operand, Real, Register
from warpsan.ptx.variables import TYPE_BITS

Source = Operand | int | float


class Writer:
    def __init__(self, file: str, line: int) -> None:
        self.statements: list[Instruction | CodeLabel] = []
        self.near = Instruction("", (), (), line=line)  # lends its position to what is written
        self._file = file
        self._numbers = count(-1, -1)  # the parser counts upward

    @property
    def position(self) -> str:
        return f"{self._file}:{self.near.line}"

    def register(self, bits: int) -> Register:
        return Register(next(self._numbers), bits)

    def label(self) -> CodeLabel:
        return CodeLabel(str(next(self._numbers)))

    def place(self, label: CodeLabel) -> CodeLabel:
        self.statements.append(label)
        return label

    def write(self, opcode: str, *sources: Source, guard: Register | None = None) -> None:
        operands, near = tuple(map(_operand, sources)), self.near
        self.statements.append(Instruction(*split_opcode(opcode), operands, guard, near.stack, near.line))

    def compute(self, opcode: str, *sources: Source) -> Register:
        """Computes into a new register."""
        result = self.register(_result_bits(opcode))
        self.write(opcode, result, *sources)
        return result

    __call__ = compute  # for code that does little else

    @contextmanager
    def only_if(self, condition: Register) -> Iterator[None]:
        after = self.label()
        self.write("bra", after, guard=negation(condition))
        yield
        self.place(after)


def negation(predicate: Register) -> Register:
    return Register(predicate.number, 1, not predicate.negated)


@cache
def _result_bits(opcode: str) -> int:
    words = opcode.split(".")
    bits = next(TYPE_BITS[word] for word in words if word in TYPE_BITS)
    return 1 if words[0] == "setp" else 2 * bits if "wide" in words else bits


def _operand(source: Source) -> Operand:
    if isinstance(source, float):
        return Real.of(source)
    return Integer(int(source)) if isinstance(source, int) else source
