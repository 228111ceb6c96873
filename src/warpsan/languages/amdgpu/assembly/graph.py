"""The control-flow graph of one kernel, with a copy of each function for each call of it."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from heapq import heappop, heappush
from typing import NamedTuple, TypeVar

from warpsan.digraphs import postorder
from warpsan.languages.amdgpu.assembly import effects
from warpsan.languages.amdgpu.assembly.effects import GLOBAL, LDS, Effect, QueuedOp, WaveAccess
from warpsan.languages.amdgpu.assembly.jumps import Jump, JumpKind, jumps
from warpsan.languages.amdgpu.assembly.reader import CodeObject
from warpsan.languages.amdgpu.targets import Target

State = TypeVar("State")
Step = tuple[int, Effect]  # the instruction's place, and its effect

# Past this many blocks, calls share copies. That adds paths and loses none.
_COPIED_BLOCKS = 30_000
# After a function whose callers are not in the file, anything may be done to LDS.
_CALLER = QueuedOp("", (WaveAccess(LDS, True, True), WaveAccess(GLOBAL, True, True, buffers=0)))


@dataclass(eq=False)
class AsmBlock:
    places: range
    steps: list[Step]
    successors: list["AsmBlock"] = field(default_factory=list)
    predecessors: list["AsmBlock"] = field(default_factory=list)


@dataclass(eq=False)
class _Copy:
    """One copy of a function."""

    entry: int
    caller: "_Copy | None"
    blocks: dict[int, AsmBlock] = field(default_factory=dict)
    exit: AsmBlock = field(default_factory=lambda: AsmBlock(range(0), []))


class AsmGraph(NamedTuple):
    blocks: list[AsmBlock]  # in reverse postorder, so the entry is first
    unit: CodeObject
    target: Target

    def steps(self) -> Iterator[Step]:
        return (step for block in self.blocks for step in block.steps)

    def solve(
        self,
        start: State,
        through: Callable[[AsmBlock, State], State],
        join: Callable[[State, State], State | None],
        *,
        backwards: bool = False,
    ) -> dict[AsmBlock, State]:
        """The state that flows into each block. `join` gives None if the second state adds nothing."""
        order = self.blocks[::-1] if backwards else self.blocks
        position = {block: index for index, block in enumerate(order)}
        states = dict.fromkeys(order if backwards else order[:1], start)
        queued, direction = set(states), 1
        # Sweeps alternate in direction, so that facts cross a chain of back edges together.
        while queued:
            sweep = sorted(direction * position[block] for block in queued)
            while sweep:
                here = heappop(sweep)
                block = order[direction * here]
                queued.remove(block)
                state = through(block, states[block])
                for other in block.predecessors if backwards else block.successors:
                    joined = join(states[other], state) if other in states else state
                    if joined is not None:
                        states[other] = joined
                        if other not in queued and direction * position[other] > here:
                            heappush(sweep, direction * position[other])
                        queued.add(other)
            direction = -direction
        return states


class AsmBlocks:
    """A unit, cut into blocks."""

    def __init__(self, unit: CodeObject) -> None:
        self.unit = unit
        self.jumps = jumps(unit)
        targets = {jump.to for jump in self.jumps.values() if jump.to is not None}
        entries = {place for name, place in unit.labels.items() if not name.startswith(".L")}
        following = (place + 1 for place in self.jumps)
        self._starts = sorted({*targets, *entries, *following, len(unit.instructions)})
        self._steps: dict[tuple[str, int], list[Step]] = {}

    def graph(self, entry: int, target: Target) -> AsmGraph:
        return _Builder(self, target).build(entry)

    def block(self, start: int, target: Target) -> AsmBlock:
        index = bisect_right(self._starts, start)
        places = range(start, self._starts[index] if index < len(self._starts) else start)
        key = (target.mode.name, start)
        if key not in self._steps:
            found = ((at, effects.of(self.unit.instructions[at], self.unit, target)) for at in places)
            self._steps[key] = [(at, effect) for at, some in found for effect in some]
        return AsmBlock(places, list(self._steps[key]))


class _Builder:
    def __init__(self, code: AsmBlocks, target: Target) -> None:
        self._code, self._target = code, target
        self._pending: list[tuple[AsmBlock, _Copy]] = []
        self._copies: dict[int, _Copy] = {}
        self._size = 0

    def build(self, entry: int) -> AsmGraph:
        first = self._block(entry, _Copy(entry, None))
        while self._pending:
            self._link(*self._pending.pop())
        blocks = postorder(first, lambda block: block.successors)[::-1]
        for block in blocks:
            for successor in block.successors:
                successor.predecessors.append(block)
        return AsmGraph(blocks, self._code.unit, self._target)

    def _block(self, start: int, copy: _Copy) -> AsmBlock:
        if start not in copy.blocks:
            copy.blocks[start] = self._code.block(start, self._target)
            self._pending.append((copy.blocks[start], copy))
            self._size += 1
        return copy.blocks[start]

    def _link(self, block: AsmBlock, copy: _Copy) -> None:
        if not block.places:
            return
        last, following = block.places[-1], block.places.stop
        jump = self._code.jumps.get(last, Jump(JumpKind.BRANCH, following))
        if jump.kind is JumpKind.STOP:
            return
        if jump.kind is JumpKind.RETURN:
            block.successors.append(copy.exit)
            if copy.caller is None:
                block.steps.append((last, _CALLER))
        elif jump.to is None:
            self._lost(block, jump, copy)
        elif jump.kind is JumpKind.CALL:
            callee = self._callee(jump.to, copy)
            block.successors.append(self._block(jump.to, callee))
            callee.exit.successors.append(self._block(following, copy))
        else:
            block.successors.append(self._block(jump.to, copy))
            if jump.kind is JumpKind.MAYBE_BRANCH:
                block.successors.append(self._block(following, copy))

    def _lost(self, block: AsmBlock, jump: Jump, copy: _Copy) -> None:
        """Control goes somewhere that the file does not show."""
        last, what = block.places[-1], "call" if jump.kind is JumpKind.CALL else "jump"
        reason = f" to `{jump.name}` leaves the file" if jump.name else "'s target is not known"
        block.steps.append((last, effects.Unknown(f"the {what}{reason}")))
        if (
            jump.kind is JumpKind.CALL
        ):  # the callee may do anything, so no finding rests on what was in flight
            block.steps.append((last, effects.drained(self._target)))
        if jump.kind is not JumpKind.BRANCH:
            block.successors.append(self._block(block.places.stop, copy))

    def _callee(self, entry: int, caller: _Copy) -> _Copy:
        if entry in self._copies:
            if self._size > _COPIED_BLOCKS:
                return self._copies[entry]
            outer = caller
            while outer.caller:
                if outer.entry == entry:
                    return outer
                outer = outer.caller
        self._copies[entry] = _Copy(entry, caller)
        return self._copies[entry]
