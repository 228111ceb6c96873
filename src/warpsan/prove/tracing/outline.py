"""What can be told of a kernel before it is traced: its loops, its dead ends, and which values matter."""

from collections.abc import Iterator
from typing import NamedTuple

from warpsan.errors import Unsupported
from warpsan.isa.table import NAMES
from warpsan.lowering.functions.names import space_of
from warpsan.lowering.kernel import Kernel
from warpsan.ptx.instruction import Address, BranchLabel, Group, Instruction, Operand, Register
from warpsan.ptx.shapes import writes_first_operand

COLLECTIVES = ("shfl", "vote", "match", "redux", "elect")
_STORES = ("st", "atom", "red", "stmatrix")
_READS = ("ld", "ldu", "tex", "tld4", "txq")


def registers_in(operand: Operand | None) -> Iterator[Register]:
    if isinstance(operand, Register):
        yield operand
    elif isinstance(operand, Group | Address):
        for item in operand.items if isinstance(operand, Group) else (operand.base, *operand.extra):
            yield from registers_in(item)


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
        self.kernel = kernel
        self.instructions = [step.instruction for step in kernel.steps]
        self.end = len(self.instructions)  # where threads exit to
        self.carry = max(kernel.registers, default=0) + 1
        self.successors = [self._successors(index) for index in range(self.end)]
        self.latches: dict[int, list[int]] = {}  # by header, the outermost loop's first
        self.doomed = [False] * (self.end + 1)  # every way on ends in a trap
        for index in reversed(range(self.end)):
            onward = self.successors[index]
            self.doomed[index] = all(other > index and self.doomed[other] for other in onward)
            for header in {other for other in onward if other <= index}:
                self.latches.setdefault(header, []).append(index)
        self._require_structure()
        self._flows = [self._flow(instruction) for instruction in self.instructions]
        self.needed, self.steering = [0] * (self.end + 1), [0] * (self.end + 1)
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

    def targets(self, operand: Operand) -> list[int]:
        items = operand.items if isinstance(operand, Group) else (operand,)
        return [self.kernel.labels[item.name] for item in items if isinstance(item, BranchLabel)]

    def _successors(self, index: int) -> list[int]:
        instruction = self.instructions[index]
        following = [index + 1] if instruction.guard else []
        match instruction.name:
            case "bra" | "brx":
                return self.targets(instruction.operands[-1]) + following
            case "exit":
                return [self.end, *following]
            case "trap":
                return following
        return [index + 1]

    def _require_structure(self) -> None:
        entered: dict[int, int] = {}  # the earliest step that leads to each
        for index, onward in enumerate(self.successors):
            for other in onward:
                entered.setdefault(other, index)
        for header, latches in self.latches.items():
            inside = range(header + 1, latches[0] + 1)
            if any(self.instructions[latch].name != "bra" for latch in latches) or any(
                entered.get(index, index) < header or self.latches.get(index, [0])[0] > latches[0]
                for index in inside
            ):
                raise Unsupported("it has recursion, or a loop with more than one way in")

    def _flow(self, instruction: Instruction) -> _Flow:
        name, operands, guard = instruction.name, instruction.operands, _bits(instruction.guard)
        has_result = writes_first_operand(instruction)
        written, rest = _bits(*operands[:has_result]), operands[has_result:]
        sources = _bits(*rest) | guard | (name in ("addc", "subc", "madc")) << self.carry
        written |= ("cc" in instruction.modifiers) << self.carry
        addresses = _bits(*(operand for operand in rest if isinstance(operand, Address))) | guard
        steers = locates = stored = 0
        if name in _READS:
            locates = 0 if name[0] == "t" else addresses
        elif name in _STORES or name == "call":
            private = name == "call" or space_of(instruction.modifiers) == "local"
            steers, stored = 0 if private else addresses, sources
        elif name in COLLECTIVES:
            steers = _bits(*rest[name != "elect" :]) | guard
        elif name in ("mma", "wmma", "movmatrix"):
            steers, stored = addresses | _bits(rest[-1]) * (addresses != guard), sources
        elif name not in NAMES or name == "ldmatrix":
            steers = sources
        return _Flow(written, 0 if instruction.guard else written, sources, steers, locates, stored)

    def _spread(self) -> bool:
        """Returns whether a loop's header learned anything."""
        needed, steering, changed = self.needed, self.steering, False
        for index in reversed(range(self.end)):
            if self.doomed[index]:
                continue
            flow, need, steer = self._flows[index], 0, 0
            for other in self.successors[index]:
                need |= needed[other]
                steer |= steering[other]
            is_needed, does_steer = need & flow.written, steer & flow.written
            steer = steer & ~flow.killed | flow.steers | (flow.sources if does_steer else 0)
            steer |= flow.locates if is_needed else 0
            need = need & ~flow.killed | steer | flow.stored | (flow.sources if is_needed else 0)
            changed |= index in self.latches and (need, steer) != (needed[index], steering[index])
            needed[index], steering[index] = need, steer
        return changed
