"""Branches that only choose between computations, as the maths library's do.

Like `selp`, one is no use of a tainted value: the taint passes to whatever its arms may write.
"""

from warpsan.isa.table import NAMES as DEFINED
from warpsan.lowering.encode.assembly import Assembly, width_of
from warpsan.lowering.ir.ops import MOVE_TYPES
from warpsan.model.effects.effect import Kind
from warpsan.ptx.instruction import Instruction, Integer, Register, registers_in

_LONGEST = 1024  # steps


class Choices:
    def __init__(self, assembly: Assembly) -> None:
        self._assembly, self._kernel = assembly, assembly.kernel
        self._start = self._end = -1  # of the choice that is being encoded
        if assembly.tracked:
            self._taint = assembly.named(assembly.new_register(width_of(1)), 1)  # its value does not matter
            self._clear()

    def absorbs(self, instruction: Instruction) -> bool:
        """Whether this step is the branch of a choice; if so, it takes on the taint of its guard."""
        index = self._assembly.index
        if not (self._assembly.tracked and instruction.name == "bra" and instruction.guard):
            return False
        if index >= self._end:
            self._start, self._end = index, self._join(index)
        if index < self._end:
            self._assembly.emit("xor.pred", self._taint, self._taint, Register(instruction.guard.number, 1))
        return index < self._end

    def arrive(self, index: int) -> None:
        if index != self._end:
            return
        written = {
            register.number: None
            for step in self._kernel.steps[self._start : index]
            for register in registers_in(step.instruction.operands[0])
        }
        for number in written:
            register = Register(number, self._kernel.registers[number])
            self._assembly.emit(f"mov.{MOVE_TYPES[register.bits]}", register, register, guard=self._taint)
        self._clear()

    def _clear(self) -> None:
        self._assembly.emit("mov.pred", self._taint, Integer(0))

    def _join(self, start: int) -> int:
        """The step at which all ways on from this branch meet, if they only compute; else -1."""
        end = start + 1
        for index in range(start, min(start + _LONGEST, len(self._kernel.steps))):
            if index == end:
                return end
            instruction = self._kernel.steps[index].instruction
            effect = instruction.effect
            if instruction.name == "bra":
                if (target := self._kernel.graph.targets[index][0]) <= index:
                    break
                end = max(end, target)
            elif instruction.name not in DEFINED or effect.kind is not Kind.COMPUTE or effect.writes_carry:
                break
        return -1
