"""What is known about a routine's ops."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from warpsan.digraphs import closure
from warpsan.lowering.analysis.memory import StaticAccess, touches_memory, trace_accesses
from warpsan.lowering.ir.layout import Layout
from warpsan.lowering.ir.liveness import Liveness
from warpsan.lowering.ir.ops import BasicBlock, Operation, Routine, writers_among

_CHOICES = ("bra", "brx", "selp")


class WaitFacts(NamedTuple):
    state: list[int]
    state_in_local_memory: bool
    polls: list[Operation]
    counters: list[Operation]  # the writes that only count its trips


class Facts:
    """The analyses fill in the fields, which become those of a `Step`, and share the rest."""

    def __init__(self, routine: Routine, layout: Layout) -> None:
        self.routine, self._layout = routine, layout
        self.waits: dict[BasicBlock, WaitFacts] = {}  # by latch
        self.polls: set[Operation] = set()
        self.quiet: set[Operation] = set()
        self.flags: set[Operation] = set()
        self.seeds: set[Operation] = set()
        self.unused: set[Operation] = set()
        self.iterations: dict[Operation, int] = {}

    @cached_property
    def liveness(self) -> Liveness:
        return Liveness(self.routine)

    @cached_property
    def memory(self) -> dict[Operation, StaticAccess]:
        return trace_accesses(self.routine, self._layout)

    @cached_property
    def writers(self) -> dict[int, list[Operation]]:
        return writers_among(self.routine.ops())

    def behind(self, values: Iterable[int]) -> set[Operation]:
        """The ops that these values come from, through registers alone."""

        def inputs(value: int) -> Iterator[int]:
            return (used for op in self.writers.get(value, ()) if not touches_memory(op) for used in op.uses)

        return {op for value in closure(values, inputs) for op in self.writers.get(value, ())}

    def tested(self) -> set[Operation]:
        """The ops whose results may reach a branch or a guard."""
        ops = self.routine.ops()
        return self.behind(op.uses[-1] for op in ops if op.uses and (op.guard or op.name in _CHOICES))
