"""Removes moves and blocks that do nothing."""

from collections import Counter

from warpsan.digraphs import closure
from warpsan.lowering.ir.ops import BasicBlock, Operation, Routine, width_class
from warpsan.ptx.instruction import Register
from warpsan.ptx.variables import TYPE_BITS

_IDENTITIES = {(*to, space, "u64") for to in ((), ("to",)) for space in ("global", "const")}


def is_copy(op: Operation) -> bool:
    if len(op.shape) != 2 or not op.modifiers:
        return False
    target, source = op.shape
    if not isinstance(target, Register) or not isinstance(source, Register) or source.negated:
        return False
    if op.name == "cvta":
        return op.modifiers in _IDENTITIES and target.bits == source.bits == 64
    bits = TYPE_BITS.get(op.modifiers[0], 0)
    return op.name == "mov" and width_class(target.bits) == width_class(source.bits) == width_class(bits)


def drop_overwritten_moves(routine: Routine) -> bool:
    """Returns whether there were any."""
    dropped = False
    for block in routine.blocks:
        overwritten: set[int] = set()
        kept = []
        for op in reversed(block.ops):
            if op.name == "mov" and overwritten.issuperset(op.defs):
                dropped = True
                continue
            kept.append(op)
            if op.kills:
                overwritten.update(op.defs)
            overwritten.difference_update(op.uses)
        block.ops = kept[::-1]
    return dropped


def write_results_in_place(routine: Routine) -> None:
    """Where a result is only copied, and at once, it is written to the copy's destination instead."""
    mentions = Counter([value for op in routine.ops() for value in op.defs + op.uses])
    for block in routine.blocks:
        kept = block.ops[:1]
        for op in block.ops[1:]:
            maker = kept[-1]
            is_only_use = op.name == "mov" and maker.defs == op.uses and mentions[op.uses[0]] == 2
            if is_only_use and maker.kills and is_copy(op):
                maker.defs = op.defs
            else:
                kept.append(op)
        block.ops = kept


def drop_dead_copies(routine: Routine) -> None:
    """Other dead instructions stay, so that a fault in them is still reported."""
    sources: dict[int, list[int]] = {}
    needed: set[int] = set()
    removable = set()
    for op in routine.ops():
        if op.name == "mov" or (op.name in ("not", "cvta") and len(op.shape) == 2):
            removable.add(op)
            for value in op.defs:
                sources.setdefault(value, []).extend(op.uses)
        else:
            needed.update(op.uses)
    needed = closure(needed, lambda value: sources.get(value, ()))
    for block in routine.blocks:
        block.ops = [op for op in block.ops if op not in removable or not needed.isdisjoint(op.defs)]


def tidy_blocks(routine: Routine) -> None:
    shortcuts: dict[BasicBlock, BasicBlock] = {}

    def destination(block: BasicBlock) -> BasicBlock:
        passed: dict[BasicBlock, None] = {}
        while block not in shortcuts and block not in passed and _only_jumps(block):
            passed[block] = None
            block = block.successors[0]
        block = shortcuts.get(block, block)
        shortcuts.update(dict.fromkeys(passed, block))
        return block

    for block in routine.blocks:
        block.successors = [destination(successor) for successor in block.successors]
        if block.ops[-1].name == "bra" and block.successors[1:] == block.successors[:1]:
            block.successors.pop()
            block.ops[-1].uses = []
    reached = closure([routine.blocks[0]], lambda block: block.successors)
    entrances = Counter([successor for block in reached for successor in block.successors])
    for block in routine.blocks:
        while block in reached and block.ops[-1].name == "bra" and len(block.successors) == 1:
            following = block.successors[0]
            if entrances[following] > 1:
                break
            block.ops[-1:] = following.ops
            block.successors = following.successors
            reached.remove(following)
    routine.blocks = [block for block in routine.blocks if block in reached]


def _only_jumps(block: BasicBlock) -> bool:
    return len(block.ops) == 1 and block.ops[0].name == "bra" and len(block.successors) == 1
