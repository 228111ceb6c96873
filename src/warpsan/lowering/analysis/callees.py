"""What a loop must know of the functions that it calls, where they could not be inlined."""

from functools import cache

from warpsan.digraphs import closure
from warpsan.lowering.analysis.facts import Facts
from warpsan.lowering.analysis.memory import expects_change, is_load, reads_clock
from warpsan.lowering.ir.ops import INVOKE, Operation


class Callees:
    def __init__(self, facts: dict[str, Facts]) -> None:
        self.polled: set[Operation] = set()  # their loads that some caller waits on
        self._facts = facts
        self.is_repeatable = cache(self._is_repeatable)
        self.polls = cache(self._polls)

    def _is_repeatable(self, name: str) -> bool:
        """Whether its arguments and memory alone decide what it does."""
        reached = closure([name], lambda each: self._facts[each].routine.callees())
        ops = (op for each in reached for op in self._facts[each].routine.ops())
        return not any(op.name == "call" or reads_clock(op) for op in ops)

    def _polls(self, name: str) -> list[Operation]:
        """The strong loads that what it gives back may depend on."""
        return [
            op
            for each in closure([name], lambda each: self._facts[each].routine.callees())
            for op in _deciding(self._facts[each])
            if is_load(op) and expects_change(op) and self._facts[each].memory[op].space != "local"
        ]


def _deciding(facts: Facts) -> set[Operation]:
    outputs = [block.ops[-1] for block in facts.routine.blocks]
    for op in facts.routine.ops():
        if op.name == INVOKE or (op.name == "st" and facts.memory[op].space in ("local", None)):
            outputs.append(op)
    return closure(outputs, lambda op: [each for value in op.uses for each in facts.writers.get(value, ())])
