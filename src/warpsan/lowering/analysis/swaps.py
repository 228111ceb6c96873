"""Facts about atomics: results that are dead, and plain loads that only seed a compare-and-swap."""

from warpsan.lowering.analysis.facts import Facts
from warpsan.lowering.analysis.memory import touches_memory
from warpsan.lowering.ir.ops import INVOKE, BasicBlock, Operation

_ESCAPES = frozenset(["call", INVOKE, "ret", "shfl", "redux", "bar", "barrier"])
_MOST_VISITS = 2000


def find_unused_results(facts: Facts) -> None:
    for block in facts.routine.blocks:
        if any(op.name == "atom" for op in block.ops):
            walk = facts.liveness.backwards(block)
            facts.unused.update(op for op, live in walk if op.name == "atom" and live.isdisjoint(op.defs))


def find_seeds(facts: Facts) -> None:
    targets = {facts.memory[op].start for op in facts.routine.ops() if _is_swap(op)}
    for block in facts.routine.blocks if targets else ():
        for index, op in enumerate(block.ops):
            is_candidate = op.name == "ld" and touches_memory(op) and facts.memory[op].start in targets
            if is_candidate and _Seed(op, facts).only_seeds(block, index):
                facts.seeds.add(op)


def _is_swap(op: Operation) -> bool:
    return op.effect.operation == "cas"


class _Seed:
    """Follows a loaded value until the swap's result is compared with it, which shows if it was right."""

    def __init__(self, load: Operation, facts: Facts) -> None:
        self._load = load
        self._start = facts.memory[load].start
        self._facts = facts
        self._swapped = False

    def only_seeds(self, start: BasicBlock, index: int) -> bool:
        pending = [(start, index + 1, frozenset[object](self._load.defs), frozenset[object]())]
        seen = set(pending)
        while pending and len(seen) < _MOST_VISITS:
            block, index, *before = pending.pop()
            guesses, answers = map(set, before)  # the registers and local slots that derive from each
            for op in block.ops[index:]:
                if op.name == "setp" and not guesses.isdisjoint(op.uses) and not answers.isdisjoint(op.uses):
                    break
                if not self._step(op, guesses, answers):
                    return False
            else:
                for successor in block.successors:
                    live = self._facts.liveness.before[successor]
                    kept = [
                        frozenset(each for each in side if each in live or not isinstance(each, int))
                        for side in (guesses, answers)
                    ]
                    state = (successor, 0, kept[0], kept[1])
                    if kept[0] and state not in seen:
                        seen.add(state)
                        pending.append(state)
        return self._swapped and not pending

    def _step(self, op: Operation, guesses: set[object], answers: set[object]) -> bool:
        """Returns false if `op` lets the guess out."""
        sources: list[object] = [*op.uses]
        targets: list[object] = [*op.defs]
        if touches_memory(op):
            access = self._facts.memory[op]
            if op.uses[0] in guesses:
                return False
            if slot := access.slot:
                words = [(slot.root, slot.offset + at) for at in range(access.size)]
                (sources if op.name == "ld" else targets).extend(words)
            elif _is_swap(op) and access.start == self._start and op.uses[1] in guesses:
                self._swapped = True
                guesses.difference_update(targets)
                answers.update(targets)
                return True
            elif not guesses.isdisjoint(sources):
                return False
        elif op.name in _ESCAPES and not guesses.isdisjoint(sources):
            return False
        for side in (guesses, answers):
            if not side.isdisjoint(sources):
                side.update(targets)
            elif op.kills:
                side.difference_update(targets)
        return True
