"""Gives registers their final numbers, reusing a number once its value is dead in every lane that has it."""

from warpsan.lowering.ir.liveness import Liveness
from warpsan.lowering.ir.ops import Routine
from warpsan.ptx.instruction import Group


def allocate(routine: Routine, liveness: Liveness, widths: dict[int, int]) -> dict[int, int]:
    """A linear scan. Returns each register's number, and adds the new numbers to `widths`."""
    first: dict[int, int] = {}
    last: dict[int, int] = {}
    starts = []
    time = 0
    for block in routine.blocks:
        starts.append(time)
        for op in block.ops:
            for value in op.uses:
                last[value] = time
            # Several results may be written one by one, so they must not overwrite the sources.
            written = time + (len(op.defs) == 1)
            for value in op.defs:
                first.setdefault(value, written)
                last[value] = time + 1
            time += 2
    starts.append(time)
    for loop in routine.loops:
        start, end = starts[loop.header.index], starts[loop.latch.index + 1]
        for value in liveness.before[loop.header]:
            first[value] = min(first.get(value, start), start)
            last[value] = max(last[value], end)
    # The engine knows a matrix operation's registers by number until its wait, so they share with no other.
    for value in _held(routine):
        first[value], last[value] = -1, time
    endings = sorted(first, key=last.__getitem__, reverse=True)
    free: dict[int, list[int]] = {1: [], 32: [], 64: []}
    numbers: dict[int, int] = {}
    for value in sorted(first, key=first.__getitem__):
        while last[endings[-1]] < first[value]:
            ended = endings.pop()
            free[routine.widths[ended]].append(numbers[ended])
        width = routine.widths[value]
        numbers[value] = free[width].pop() if free[width] else len(widths)
        widths[numbers[value]] = width
    return numbers


def _held(routine: Routine) -> set[int]:
    held: set[int] = set()
    for op in routine.ops():
        if op.holds_registers:
            held.update(op.defs)
            if len(op.shape) > 1 and isinstance(op.shape[1], Group):
                held.update(value for value in op.uses[: len(op.shape[1].items)] if value >= 0)
    return held
