"""Which registers hold a value that may yet be read."""

from collections.abc import Iterator

from warpsan.digraphs import postorder
from warpsan.lowering.ir.ops import BasicBlock, Operation, Routine


class Liveness:
    def __init__(self, routine: Routine) -> None:
        order = postorder(routine.blocks[0], lambda block: block.successors)
        self.before: dict[BasicBlock, set[int]] = {}
        killed: dict[BasicBlock, set[int]] = {}
        for block in order:
            read, written = self.before[block], killed[block] = set[int](), set[int]()
            for op in block.ops:
                read.update([value for value in op.uses if value >= 0 and value not in written])
                if op.kills:
                    written.update(op.defs)
        grown_at = dict.fromkeys(order, 0)
        seen_at = dict.fromkeys(order, -1)
        time, changed = 0, True
        while changed:
            changed = False
            for block in order:
                live = self.before[block]
                size = len(live)
                for successor in block.successors:
                    if grown_at[successor] > seen_at[block]:
                        live |= self.before[successor] - killed[block]
                seen_at[block] = time
                if len(live) > size:
                    time += 1
                    grown_at[block], changed = time, True

    def backwards(self, block: BasicBlock) -> Iterator[tuple[Operation, set[int]]]:
        """Each op from the last to the first, with the values live after it. The set is reused."""
        live = set[int]().union(*(self.before[successor] for successor in block.successors))
        for op in reversed(block.ops):
            yield op, live
            if op.kills:
                live.difference_update(op.defs)
            live.update([value for value in op.uses if value >= 0])
