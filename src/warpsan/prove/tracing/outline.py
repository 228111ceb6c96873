"""What can be told of a kernel before it is traced: which values matter."""

from typing import NamedTuple

from warpsan.errors import Unsupported
from warpsan.lowering.kernel import Kernel
from warpsan.model.effects.effect import Kind
from warpsan.model.qualifiers import Space
from warpsan.ptx.instruction import Address, Instruction, Operand, registers_in


def _bits(*operands: Operand | None) -> int:
    """A set of registers, as a mask."""
    return sum({1 << register.number for operand in operands for register in registers_in(operand)})


class _Flow(NamedTuple):
    written: int
    killed: int
    sources: int  # that its results come from
    steers: int  # that decide where it goes or what it touches, whether or not its results matter
    locates: int  # the same, if its results are needed
    stored: int


class Outline:
    """A value is `steering` if it reaches an address or a branch, and `needed` if so or if stored."""

    def __init__(self, kernel: Kernel) -> None:
        if not kernel.graph.is_structured:
            raise Unsupported("it has recursion, or a loop with more than one way in")
        self.kernel, self.graph, self.instructions = kernel, kernel.graph, kernel.graph.instructions
        self.carry = max(kernel.registers, default=0) + 1
        self._flows = [self._flow(instruction) for instruction in self.instructions]
        self.needed, self.steering = [0] * (self.graph.end + 1), [0] * (self.graph.end + 1)
        while self._spread():
            pass

    def results_needed(self, index: int) -> bool:
        return bool(self._flows[index].written & self.needed[index + 1])

    def results_steer(self, index: int) -> bool:
        return bool(self._flows[index].written & self.steering[index + 1])

    def written(self, first: int, last: int) -> int:
        union = 0
        for flow in self._flows[first : last + 1]:
            union |= flow.written
        return union

    def _flow(self, instruction: Instruction) -> _Flow:
        effect, operands, guard = instruction.effect, instruction.operands, _bits(instruction.guard)
        has_result = instruction.writes_first_operand
        written, rest = _bits(*operands[:has_result]), operands[has_result:]
        sources = _bits(*rest) | guard | effect.reads_carry << self.carry
        written |= effect.writes_carry << self.carry
        addresses = _bits(*(operand for operand in rest if isinstance(operand, Address))) | guard
        steers = locates = stored = 0
        if effect.kind is Kind.LOAD:
            locates = addresses
        elif effect.kind is Kind.MATRIX_TILE:
            steers, stored = addresses | _bits(*rest[-1:]), sources
        elif effect.writes or effect.kind in (Kind.CALL, Kind.MMA):
            private = effect.kind is Kind.CALL or effect.space is Space.LOCAL
            steers, stored = 0 if private else addresses, sources
        elif effect.kind is Kind.COLLECTIVE:
            steers = _bits(*rest[instruction.name != "elect" :]) | guard
        elif effect.kind not in (Kind.COMPUTE, Kind.TEXTURE):
            steers = sources
        return _Flow(written, 0 if instruction.guard else written, sources, steers, locates, stored)

    def _spread(self) -> bool:
        """Returns whether a loop's header learned anything."""
        needed, steering, changed = self.needed, self.steering, False
        for index in reversed(range(self.graph.end)):
            if self.graph.doomed[index]:
                continue
            flow, need, steer = self._flows[index], 0, 0
            for other in self.graph.successors[index]:
                need |= needed[other]
                steer |= steering[other]
            is_needed, does_steer = need & flow.written, steer & flow.written
            steer = steer & ~flow.killed | flow.steers | (flow.sources if does_steer else 0)
            steer |= flow.locates if is_needed else 0
            need = need & ~flow.killed | steer | flow.stored | (flow.sources if is_needed else 0)
            changed |= index in self.graph.latches and (need, steer) != (needed[index], steering[index])
            needed[index], steering[index] = need, steer
        return changed
