"""Copies functions into their callers, except where that would never end or grow too large."""

from collections import Counter
from collections.abc import Iterator
from functools import cache, partial

from warpsan.digraphs import components
from warpsan.lowering.functions.interface import Functions
from warpsan.lowering.functions.template import template_of
from warpsan.lowering.ir.layout import FIRST_LOCAL_ADDRESS
from warpsan.lowering.ir.ops import ENTER, INVOKE, BasicBlock, Operation, Routine
from warpsan.ptx.instruction import Symbol
from warpsan.sizes import round_up
from warpsan.source.frames import Stack

BUDGET = 200_000  # ops
_SITE, _FRAME = 0, 1  # the first registers of a routine


class Inliner:
    def __init__(self, functions: Functions, kernel: str) -> None:
        self.static_local_bytes = FIRST_LOCAL_ADDRESS
        self.frame_alignment = 16
        self._functions = functions
        self._kernel = kernel
        self._template = cache(partial(template_of, functions))
        self._cycles: dict[str, int] = {}
        self.order: list[str] = []  # callees first
        for number, group in enumerate(components([kernel], lambda name: self._template(name).callees)):
            self.order += group
            if len(group) > 1 or group[0] in self._template(group[0]).callees:
                self._cycles |= dict.fromkeys(group, number)
        self._separate = {kernel, *self._cycles}
        while costliest := self._costliest():
            self._separate.add(costliest)

    def group(self, name: str) -> object:
        """The same for functions that call each other."""
        return self._cycles.get(name, name)

    def routine(self, name: str, callers: Stack) -> Routine:
        routine = Routine(name, self._functions.constants, widths=[32, 64], cycle=self._cycles.get(name))
        start = self.static_local_bytes if routine.cycle is None else 0
        blocks, end = self._copy(routine, name, callers, start)
        if name != self._kernel:
            blocks[0].ops[0].defs[:0] = [_SITE, _FRAME]
            for block in blocks:
                if block.ops[-1].name == "ret":
                    block.ops[-1].uses.insert(0, _SITE)
        pending: list[tuple[Iterator[BasicBlock], int]] = [(iter(blocks), end)]
        while pending:
            for block in pending[-1][0]:
                routine.blocks.append(block)
                call = block.ops[-2] if len(block.ops) > 1 else block.ops[0]
                if call.name == INVOKE and call.callee not in self._separate:
                    blocks, end = self._copy(routine, call.callee, call.stack, pending[-1][1])
                    _splice(routine, block, blocks)
                    pending.append((iter(blocks), end))
                    break
            else:
                pending.pop()
        return routine

    def _copy(self, routine: Routine, name: str, outer: Stack, end: int) -> tuple[list[BasicBlock], int]:
        """Returns the new blocks, and the new `end` of the local variables."""
        template = self._template(name)
        base = len(routine.widths)
        routine.widths += template.routine.widths
        copies = {block: BasicBlock([]) for block in template.routine.blocks}
        inner: Stack = ()
        stack = outer
        for block, copy in copies.items():
            copy.successors = [copies[successor] for successor in block.successors]
            for op in block.ops:
                if op.stack is not inner:
                    inner, stack = op.stack, op.stack + outer
                defs = [value + base for value in op.defs]
                uses = [value + base if value >= 0 else value for value in op.uses]
                copy.ops.append(
                    Operation(op.name, op.modifiers, op.shape, defs, uses, stack, op.line, op.guard)
                )
        blocks = list(copies.values())
        for value, declared in template.locals:
            address = round_up(end, declared.align)
            end = address + declared.size
            self.frame_alignment = max(self.frame_alignment, declared.align)
            target, enter = value + base, blocks[0].ops[0]
            if routine.cycle is None:
                self.static_local_bytes = max(self.static_local_bytes, end)
                variable = Symbol(self._functions.layout.add_local(address, declared.size))
                locate = routine.move(target, routine.constants.value(variable), enter)
            else:
                routine.frame_bytes = max(routine.frame_bytes, end)
                sources = [_FRAME, routine.constants.integer(address)]
                locate = routine.compute("add.s64", target, sources, enter)
            blocks[0].ops.insert(1, locate)
        return blocks, end

    def _costliest(self) -> str | None:
        """The function whose copies add most, if the whole is over the budget."""
        sizes: dict[str, int] = {}
        for name in self.order:
            template = self._template(name)
            sizes[name] = template.size + sum(
                sizes[each] for each in template.callees if each not in self._separate
            )
        if sum(sizes[name] for name in self._separate) <= BUDGET:
            return None
        copies: Counter[str] = Counter(self._separate)
        for name in reversed(self.order):
            for callee in self._template(name).callees:
                if callee not in self._separate:
                    copies[callee] += copies[name]
        savings = {name: (copies[name] - 1) * sizes[name] for name in self.order}
        # Of the functions that save much, the largest is called least often.
        most = max(savings.values())
        if most < BUDGET // 100:
            return None
        return max((name for name in self.order if 2 * savings[name] >= most), key=sizes.__getitem__)


def _splice(routine: Routine, caller: BasicBlock, callee: list[BasicBlock]) -> None:
    call, enter = caller.ops.pop(-2), callee[0].ops.pop(0)
    assert enter.name == ENTER
    caller.ops[-1:-1] = [routine.move(*pair, call) for pair in zip(enter.defs, call.uses, strict=True)]
    for block in callee:
        leave = block.ops[-1]
        if leave.name == "ret":
            moves = [routine.move(*pair, call) for pair in zip(call.defs, leave.uses, strict=True)]
            block.ops[-1:] = [*moves, leave.beside("bra", [], [])]
            block.successors = list(caller.successors)
    caller.successors = [callee[0]]
