"""What a loop must know of the functions that it calls, where they could not be inlined."""

from functools import cache

from warpsan.digraphs import closure
from warpsan.lowering.analysis.memory import AddressAnalysis, expects_change, reads_clock, touches_memory
from warpsan.lowering.ir.ops import INVOKE, Operation, Routine


class Callees:
    def __init__(self, routines: dict[str, Routine], memories: dict[str, AddressAnalysis]) -> None:
        self.polled: set[Operation] = set()  # their loads that some caller waits on
        self._routines = routines
        self._memories = memories
        self.is_repeatable = cache(self._is_repeatable)
        self.polls = cache(self._polls)

    def _is_repeatable(self, name: str) -> bool:
        """Whether its arguments and memory alone decide what it does."""
        reached = closure([name], lambda each: _called(list(self._routines[each].ops())))
        return not any(
            op.name == "call" or reads_clock(op) for each in reached for op in self._routines[each].ops()
        )

    def _polls(self, name: str) -> list[Operation]:
        """The strong loads that what it gives back may depend on."""
        return [
            op
            for each in closure([name], lambda each: _called(self._deciding(each)))
            for op in self._deciding(each)
            if op.defs
            and touches_memory(op)
            and expects_change(op)
            and self._memories[each][op].space != "local"
        ]

    def _deciding(self, name: str) -> list[Operation]:
        routine, memory = self._routines[name], self._memories[name]
        writers: dict[int, list[Operation]] = {}
        outputs = [block.ops[-1] for block in routine.blocks]
        for op in routine.ops():
            for value in op.defs:
                writers.setdefault(value, []).append(op)
            if op.name == INVOKE or (op.name == "st" and memory[op].space in ("local", None)):
                outputs.append(op)
        return list(
            closure(outputs, lambda op: [each for value in op.uses for each in writers.get(value, ())])
        )


def _called(ops: list[Operation]) -> list[str]:
    return [op.callee for op in ops if op.name == INVOKE]
