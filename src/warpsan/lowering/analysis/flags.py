"""Finds the volatile accesses that a neighbouring fence makes part of a synchronisation pattern."""

from collections.abc import Iterator

from warpsan.digraphs import reverse
from warpsan.lowering.analysis.facts import Facts
from warpsan.lowering.analysis.memory import is_strong, touches_memory
from warpsan.lowering.ir.ops import BasicBlock, Operation
from warpsan.model.effects.effect import Kind
from warpsan.model.qualifiers import Semantics


def find_flags(facts: Facts) -> None:
    routine = facts.routine
    fences = [
        (block, index)
        for block in routine.blocks
        for index, op in enumerate(block.ops)
        if op.effect.kind is Kind.FENCE
    ]
    if not fences or not any(op.effect.is_volatile for op in routine.ops()):
        return
    sources, tested = reverse(routine.blocks, lambda block: block.successors), facts.tested()
    for block, index in fences:
        before, after = (set(_nearest(facts, sources, block, index, step)) for step in (-1, 1))
        acquires = {op for op in before if op.name == "ld"}
        releases = {op for op in after if op.name == "st"}
        semantics = block.ops[index].effect.semantics
        facts.flags.update(acquires if semantics.acquires else (), releases if semantics.releases else ())
        stores, loads = before - acquires, after - releases
        # Store buffering: each thread sets its own flag, fences, and acts on what it reads from another's.
        loads &= tested
        if stores and loads and semantics is Semantics.SC:
            facts.flags |= stores | loads


def _nearest(
    facts: Facts, sources: dict[BasicBlock, list[BasicBlock]], block: BasicBlock, index: int, step: int
) -> Iterator[Operation]:
    """The first volatile access on each path from a fence, unless data is stored on the way to it.

    A global flag is still one after an atomic or a store to shared memory, as a block's leader does.
    """
    pending = [(block, index + step, False)]
    seen = set()
    while pending:
        block, index, only_global = pending.pop()
        for at in range(index, len(block.ops) if step > 0 else -1, step):
            op = block.ops[at]
            space = facts.memory[op].space if touches_memory(op) else "local"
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
            for other in block.successors if step > 0 else sources[block]:
                if (other, only_global) not in seen:
                    seen.add((other, only_global))
                    pending.append((other, 0 if step > 0 else len(other.ops) - 1, only_global))
