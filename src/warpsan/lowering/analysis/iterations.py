"""Counts loop trips for the barriers at which threads could meet in different iterations."""

from warpsan.lowering.analysis.facts import Facts
from warpsan.lowering.analysis.memory import is_strong, special_of, touches_memory
from warpsan.lowering.analysis.waits import doomed_blocks
from warpsan.lowering.ir.ops import ENTER, INVOKE, KEEP, BasicBlock, Loop, Operation, Routine
from warpsan.model.effects.effect import Meeting
from warpsan.model.qualifiers import Space

_MIXER = 0x9E3779B1
_UNIFORM_SPECIALS = ("%ntid", "%ctaid", "%nctaid", "%cluster", "%ncluster", "%envreg", "%dynamic_smem_size")


def count_iterations(facts: Facts) -> None:
    routine = facts.routine
    barriers = [
        (block, op) for block in routine.blocks if block.loop for op in block.ops if _needs_every_thread(op)
    ]
    if not barriers:
        return
    divergence = _Divergence(routine)
    counters: dict[Loop, int] = {}
    for block, barrier in barriers:
        if not block.loop or not (
            divergence.blocks[block.index] or (barrier.guard and barrier.uses[-1] in divergence.values)
        ):
            continue
        counter = None
        for loop in reversed([loop for loop in block.loop.and_outer() if _has_countable_trips(loop, facts)]):
            if loop not in counters:
                counters[loop] = _add_counter(routine, loop, counter)
            counter = counters[loop]
        if counter is not None:
            facts.iterations[barrier] = counter
            block.ops.insert(block.ops.index(barrier) + 1, barrier.beside(KEEP, [], [counter]))


def _needs_every_thread(op: Operation) -> bool:
    effect = op.effect
    is_aligned = effect.meets is Meeting.BLOCK and effect.aligned and effect.operation != "arrive"
    return is_aligned and len(op.shape) == 1 + 2 * effect.result


def _has_countable_trips(loop: Loop, facts: Facts) -> bool:
    """A spin may have been merged into the loop around it, and threads spin for different times."""
    wait = facts.waits.get(loop.latch)
    return loop.counts_trips and not (wait and any(map(is_strong, wait.polls)))


def _add_counter(routine: Routine, loop: Loop, outer: int | None) -> int:
    counter, integer = routine.new_register(32), routine.constants.integer
    near = loop.entrance.ops[-1]
    if outer is None:
        reset = routine.move(counter, integer(0), near)
    else:
        reset = routine.compute("mul.lo.u32", counter, [outer, integer(_MIXER)], near)
    loop.entrance.ops.insert(0, reset)
    loop.header.ops.insert(0, routine.compute("add.u32", counter, [counter, integer(1)], loop.header.ops[0]))
    return counter


class _Divergence:
    """The values on which a block's threads may disagree, and the blocks that only some of them may run."""

    def __init__(self, routine: Routine) -> None:
        self.values: set[int] = set()
        self.blocks = bytearray(len(routine.blocks))
        self._routine = routine
        self._writes = routine.write_counts()
        # Threads that leave for good cannot disagree with anyone afterwards.
        gone = doomed_blocks(routine) | {block for block in routine.blocks if block.only_exits}
        self._onward = [
            [other.index for other in block.successors if other not in gone] for block in routine.blocks
        ]
        self._joins = [0] * len(routine.blocks)
        for index in reversed(range(len(routine.blocks))):
            self._joins[index] = self._join(index + 1, max([index + 1, *self._onward[index]]))
        users: dict[int, list[tuple[BasicBlock, Operation]]] = {}
        self._pending: list[int] = []
        for block in routine.blocks:
            for op in block.ops:
                for value in op.uses:
                    users.setdefault(value, []).append((block, op))
                if _varies(op):
                    self._mark(op.defs)
        while self._pending:
            for block, op in users.get(self._pending.pop(), ()):
                if op is block.ops[-1]:
                    self._diverge(block)
                elif op.effect.meets is not Meeting.BLOCK:
                    self._mark(op.defs)

    def _join(self, start: int, end: int) -> int:
        """The first block from `end` on that no branch from `start` on jumps past."""
        while start < end:
            start = self._joins[start]
        return max(start, end)

    def _mark(self, values: list[int]) -> None:
        self._pending += [value for value in values if value not in self.values]
        self.values.update(values)

    def _diverge(self, block: BasicBlock) -> None:
        if len(self._onward[block.index]) < 2:
            return
        start, end = block.index + 1, self._joins[block.index]
        for loop in block.loop.and_outer() if block.loop else ():
            if end > loop.latch.index:
                start = loop.header.index
                end = self._join(start, end)
        while (start := self.blocks.find(0, start, end)) >= 0:
            self.blocks[start] = 1
            ops = self._routine.blocks[start].ops
            self._mark([value for op in ops for value in op.defs if self._writes[value] > 1])


def _varies(op: Operation) -> bool:
    effect = op.effect
    if effect.meets:
        return effect.meets is not Meeting.BLOCK
    if touches_memory(op):
        return op.name != "ld" or is_strong(op) or effect.space not in (Space.GLOBAL, Space.SHARED)
    if special := special_of(op):
        return not special.startswith(_UNIFORM_SPECIALS)
    return op.name in (ENTER, INVOKE, "call") or effect.reads_carry
