"""The mutable form that the passes work on: blocks of ops whose operands are plain numbers.

A value is a register's number if it is zero or more, and otherwise stands for a constant.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from warpsan.model.effects.decoder import decode, split_opcode
from warpsan.model.effects.effect import Effect
from warpsan.ptx.instruction import Integer, Operand, Real, Register, Special, Symbol
from warpsan.source.frames import Stack

Constant = Integer | Real | Symbol | Special

# Ops that are not PTX. In capitals, so that no instruction has their names.
ENTER = "ENTER"  # defines a routine's inputs; its `ret` uses the results
INVOKE = "INVOKE"  # calls the routine that its one modifier names
KEEP = "KEEP"  # uses values that the engine inspects

MOVE_TYPES = {1: "pred", 32: "b32", 64: "b64"}


@dataclass(slots=True, eq=False)
class Operation:
    """An instruction. `shape` has its operands' structure, whose leaves are `defs` and then `uses`."""

    name: str
    modifiers: tuple[str, ...] = ()
    shape: tuple[Operand, ...] = ()
    defs: list[int] = field(default_factory=list)
    uses: list[int] = field(default_factory=list)
    stack: Stack = ()
    line: int = 0
    guard: Register | None = None  # its value is the last of `uses`

    @property
    def opcode(self) -> tuple[str, tuple[str, ...]]:
        """Equal for ops that do the same."""
        return self.name, self.modifiers

    @property
    def effect(self) -> Effect:
        return decode(self.name, self.modifiers)

    @property
    def callee(self) -> str:
        """Of an INVOKE."""
        return self.modifiers[0]

    @property
    def sources(self) -> list[int]:
        return self.uses if self.guard is None else self.uses[:-1]

    @property
    def kills(self) -> bool:
        """Whether the destinations' old values are lost."""
        return self.guard is None

    @property
    def holds_registers(self) -> bool:
        """Whether it goes on using its vectors of registers until a later wait."""
        return bool(self.defs) and self.effect.holds_registers

    def beside(self, name: str, defs: list[int], uses: list[int]) -> "Operation":
        return Operation(name, (), (), defs, uses, self.stack, self.line)


@dataclass(slots=True, eq=False)
class BasicBlock:
    """The last op is bra, brx, exit, trap or ret. A bra with a predicate goes first where it is true."""

    ops: list[Operation]
    successors: "list[BasicBlock]" = field(default_factory=list)
    index: int = 0
    loop: "Loop | None" = None  # the innermost

    @property
    def only_exits(self) -> bool:
        return self.ops[0].name == "exit"


@dataclass(slots=True, eq=False)
class Loop:
    entrance: BasicBlock  # just outside it, and leads only to the header
    header: BasicBlock
    latch: BasicBlock  # has the backward branch
    outer: "Loop | None"
    counts_trips: bool  # one way in and one way round, so that a trip here is a trip in the source

    def __contains__(self, block: BasicBlock) -> bool:
        return self.header.index <= block.index <= self.latch.index

    def and_outer(self) -> "Iterator[Loop]":
        loop: Loop | None = self
        while loop:
            yield loop
            loop = loop.outer


class Constants:
    def __init__(self) -> None:
        self._values: dict[Constant, int] = {}
        self._constants: list[Constant] = []

    def __getitem__(self, value: int) -> Constant:
        return self._constants[~value]

    def value(self, constant: Constant) -> int:
        if constant not in self._values:
            self._values[constant] = ~len(self._constants)
            self._constants.append(constant)
        return self._values[constant]

    def integer(self, number: int) -> int:
        return self.value(Integer(number))


@dataclass(slots=True, eq=False)
class Routine:
    """A kernel or a function.

    Unless it is inlined, a function's ENTER defines the number of its call site, its frame's address and then
    its inputs. Its `ret` uses that number and then its results.
    """

    name: str
    constants: Constants
    blocks: list[BasicBlock] = field(default_factory=list)  # the first is where it starts
    widths: list[int] = field(default_factory=list)  # each register's class: 1, 32 or 64
    loops: list[Loop] = field(default_factory=list)  # an outer loop precedes its inner ones
    cycle: int | None = None  # routines with the same number call each other, and have frames on the stack
    frame_bytes: int = 0

    def new_register(self, width: int) -> int:
        self.widths.append(width)
        return len(self.widths) - 1

    def ops(self) -> Iterator[Operation]:
        return (op for block in self.blocks for op in block.ops)

    def write_counts(self) -> Counter[int]:
        return Counter([value for op in self.ops() for value in op.defs])

    def callees(self) -> list[str]:
        """One for each call."""
        return [op.callee for op in self.ops() if op.name == INVOKE]

    def move(self, target: int, source: int, near: Operation) -> Operation:
        width = self.widths[target]
        return Operation(
            "mov", (MOVE_TYPES[width],), _MOVE_SHAPES[width], [target], [source], near.stack, near.line
        )

    def compute(self, opcode: str, target: int, sources: list[int], near: Operation) -> Operation:
        """An op whose operands all have the target's width."""
        shape = (Register(0, self.widths[target]),) * (1 + len(sources))
        return Operation(*split_opcode(opcode), shape, [target], sources, near.stack, near.line)


_MOVE_SHAPES = {width: (Register(0, width),) * 2 for width in MOVE_TYPES}


def width_class(bits: int) -> int:
    return 1 if bits == 1 else max(bits, 32)


def writers_among(ops: Iterable[Operation]) -> dict[int, list[Operation]]:
    writers: dict[int, list[Operation]] = {}
    for op in ops:
        for value in op.defs:
            writers.setdefault(value, []).append(op)
    return writers
