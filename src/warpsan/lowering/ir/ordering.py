"""Finds the loops, and orders blocks so that lanes which run the earliest block first reconverge."""

from heapq import heapify, heappop, heappush

from warpsan.digraphs import closure, components, reverse
from warpsan.errors import Unsupported
from warpsan.lowering.ir.ops import BasicBlock, Loop, Routine
from warpsan.model.effects.effect import Meeting

_DEEPEST = 200


def order_blocks(routine: Routine) -> None:
    for index, block in enumerate(routine.blocks):
        block.index = index
    arranger = _Arranger(routine)
    arranger.arrange(routine.blocks, None, 0)
    routine.blocks = arranger.order
    for index, block in enumerate(routine.blocks):
        block.index = index


class _Arranger:
    def __init__(self, routine: Routine) -> None:
        self.order: list[BasicBlock] = []
        self._routine = routine
        self._sources = reverse(routine.blocks, lambda block: dict.fromkeys(block.successors))

    def arrange(self, blocks: list[BasicBlock], loop: Loop | None, depth: int) -> None:
        """Orders the blocks of a loop, or of the whole routine. Where there is a choice, as written."""
        if depth > _DEEPEST:
            raise Unsupported(f"{self._routine.name} has loops that are nested more than {_DEEPEST} deep")
        inside = set(blocks) - {loop.header} if loop else set(blocks)
        onward = {block: [other for other in block.successors if other in inside] for block in blocks}
        groups = components(blocks, onward.__getitem__)
        number = {block: position for position, group in enumerate(groups) for block in group}
        waits_for: list[set[int]] = [set() for _ in groups]
        for block in blocks:
            for other in onward[block]:
                if number[other] != number[block]:
                    waits_for[number[other]].add(number[block])
        keys = [(min(block.index for block in group), position) for position, group in enumerate(groups)]
        ready = [key for key, earlier in zip(keys, waits_for, strict=True) if not earlier]
        heapify(ready)
        while ready:
            position = heappop(ready)[1]
            group = groups[position]
            if len(group) > 1 or group[0] in onward[group[0]]:
                self._loop(sorted(group, key=lambda block: block.index), loop, depth)
            else:
                group[0].loop = loop
                self.order.append(group[0])
            for later in {number[other] for block in group for other in onward[block]} - {position}:
                waits_for[later].remove(position)
                if not waits_for[later]:
                    heappush(ready, keys[later])

    def _loop(self, blocks: list[BasicBlock], outer: Loop | None, depth: int) -> None:
        inside, sources = set(blocks), self._sources
        header, *side_doors = (block for block in blocks if not inside.issuperset(sources[block]))
        latches = [block for block in sources[header] if block in inside]
        if inner := self._inner_latches(header, latches, inside):
            header = self._gather([block for block in sources[header] if block not in inner], header)
            latches = [block for block in latches if block not in inner]
            blocks.append(header)
            inside.add(header)
        entrance = self._gather([block for block in sources[header] if block not in inside], header)
        entrance.loop = outer
        self.order.append(entrance)
        latch = latches[0]
        if (
            len(latches) > 1
            or latch.ops[-1].name == "brx"
            or sum(other in inside for other in latch.successors) > 1
        ):
            latch = self._gather(latches, header)
            blocks.append(latch)
        loop = Loop(entrance, header, latch, outer, len(latches) == 1 and not side_doors)
        self._routine.loops.append(loop)
        self.arrange(blocks, loop, depth + 1)

    def _inner_latches(
        self, header: BasicBlock, latches: list[BasicBlock], inside: set[BasicBlock]
    ) -> set[BasicBlock]:
        """Nested loops share a header when no code lies between their starts. These close the inner one."""
        if len(latches) == 1:
            return set()

        def earlier(block: BasicBlock) -> list[BasicBlock]:
            return [] if block is header else [source for source in self._sources[block] if source in inside]

        inner = closure((source for latch in latches for source in earlier(latch)), earlier).intersection(
            latches
        )
        # Lanes that go round in different ways must meet at the header before they meet at a barrier.
        has_barrier = any(
            op.effect.meets is Meeting.BLOCK for block in closure(inner, earlier) for op in block.ops
        )
        return set() if has_barrier or len(inner) == len(latches) else inner

    def _gather(self, sources: list[BasicBlock], target: BasicBlock) -> BasicBlock:
        """Sends the edges from `sources` to `target` through a new block."""
        block = BasicBlock([sources[-1].ops[-1].beside("bra", [], [])], [target], target.index)
        for source in sources:
            source.successors = [block if other is target else other for other in source.successors]
        moved = set(sources)
        self._sources[block] = sources
        self._sources[target] = [*(source for source in self._sources[target] if source not in moved), block]
        return block
