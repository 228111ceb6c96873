"""Finds the volatile accesses that a neighbouring fence makes part of a synchronisation pattern."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from warpsan.digraphs import closure, reverse
from warpsan.lowering.analysis.facts import Facts
from warpsan.lowering.analysis.memory import AddressAnalysis, is_strong, touches_memory
from warpsan.lowering.ir.ops import BasicBlock, Operation, Routine
from warpsan.model.effects.effect import Kind
from warpsan.model.qualifiers import Semantics

_CHOICES = ("bra", "brx", "selp")


def find_flags(routine: Routine, memory: AddressAnalysis, facts: Facts) -> None:
    fences = [
        (block, index)
        for block in routine.blocks
        for index, op in enumerate(block.ops)
        if op.effect.kind is Kind.FENCE
    ]
    if not fences or not any(op.effect.is_volatile for op in routine.ops()):
        return
    walker, deciding = _Walker(routine, memory), RegisterFlow(routine).deciding()
    for block, index in fences:
        before, after = (set(walker.nearest(block, index, step)) for step in (-1, 1))
        acquires = {op for op in before if op.name == "ld"}
        releases = {op for op in after if op.name == "st"}
        semantics = block.ops[index].effect.semantics
        facts.flags.update(acquires if semantics.acquires else (), releases if semantics.releases else ())
        stores, loads = before - acquires, after - releases
        # Store buffering: each thread sets its own flag, fences, and acts on what it reads from another's.
        loads &= deciding
        if stores and loads and semantics is Semantics.SC:
            facts.flags |= stores | loads


class RegisterFlow:
    """Where values come from, through registers alone."""

    def __init__(self, routine: Routine) -> None:
        self._routine = routine
        self._makers: dict[int, list[Operation]] = defaultdict(list)
        for op in routine.ops():
            for value in op.defs:
                self._makers[value].append(op)

    def behind(self, values: Iterable[int]) -> set[Operation]:
        def inputs(value: int) -> Iterator[int]:
            return (used for op in self._makers[value] if not touches_memory(op) for used in op.uses)

        return {op for value in closure(values, inputs) for op in self._makers[value]}

    def deciding(self) -> set[Operation]:
        """The ops whose results may reach a branch or a guard."""
        ops = self._routine.ops()
        return self.behind(op.uses[-1] for op in ops if op.uses and (op.guard or op.name in _CHOICES))


class _Walker:
    def __init__(self, routine: Routine, memory: AddressAnalysis) -> None:
        self._memory = memory
        self._sources = reverse(routine.blocks, lambda block: block.successors)

    def nearest(self, block: BasicBlock, index: int, step: int) -> Iterator[Operation]:
        """The first volatile access on each path from a fence, unless data is stored on the way to it.

        A global flag is still one after an atomic or a store to shared memory, as a block's leader does.
        """
        pending = [(block, index + step, False)]
        seen = set()
        while pending:
            block, index, only_global = pending.pop()
            for at in range(index, len(block.ops) if step > 0 else -1, step):
                op = block.ops[at]
                space = self._memory[op].space if touches_memory(op) else "local"
                is_volatile = op.effect.is_volatile and space != "local"
                if is_volatile and not (only_global and space == "shared"):
                    yield op
                is_data = op.name == "st" and not is_strong(op)
                if op.guard is None and (
                    is_volatile or op.effect.kind is Kind.FENCE or (is_data and space == "global")
                ):
                    break
                only_global |= (is_data and space == "shared") or (
                    op.name in ("atom", "red") and space == "global"
                )
            else:
                for other in block.successors if step > 0 else self._sources[block]:
                    if (other, only_global) not in seen:
                        seen.add((other, only_global))
                        pending.append((other, 0 if step > 0 else len(other.ops) - 1, only_global))
