"""Turns a routine's ordered blocks into steps."""

from collections.abc import Iterator
from functools import cache

from warpsan.lowering.analysis.facts import Facts
from warpsan.lowering.functions.linkage import Linkage
from warpsan.lowering.ir.liveness import Liveness
from warpsan.lowering.ir.ops import ENTER, INVOKE, KEEP, BasicBlock, Operation
from warpsan.lowering.ir.steps import Steps
from warpsan.lowering.kernel import Step, WaitingLoop
from warpsan.lowering.passes.allocation import allocate
from warpsan.lowering.passes.cleanup import is_copy
from warpsan.ptx.declarations import PARAMETERS
from warpsan.ptx.instruction import Address, Group, Integer, Operand, Register, Sink, Symbol

_register = cache(Register)


class StepEmitter:
    def __init__(self, facts: Facts, steps: Steps, linkage: Linkage, addresses: dict[str, int]) -> None:
        self._routine = facts.routine
        self._facts = facts
        self._steps = steps
        self._linkage = linkage
        self._addresses = addresses
        self._liveness = Liveness(facts.routine)  # afresh, since the analyses add ops
        self._numbers = allocate(facts.routine, self._liveness, steps.widths)
        self._watched = {op for wait in facts.waits.values() for op in wait.polls}
        self._poll_steps: dict[Operation, int] = {}

    def emit(self) -> None:
        steps = self._steps
        steps.place(self._routine.name)
        falls_through = True
        for block in self._routine.blocks:
            if block.only_exits and not falls_through and not steps.is_target(self._label(block)):
                continue
            steps.place(self._label(block))
            for op in block.ops[:-1]:
                steps.near = op
                self._op(op, block)
            steps.near = block.ops[-1]
            falls_through = self._end(block)

    def _label(self, block: BasicBlock) -> str:
        return f"{self._routine.name}#{block.index}"

    def _whole(self, values: list[int]) -> list[Register]:
        return [_register(self._numbers[value], self._routine.widths[value]) for value in values]

    def _op(self, op: Operation, block: BasicBlock) -> None:
        if op.name == ENTER:
            if op.defs:
                self._linkage.enter(self._routine, self._whole(op.defs))
        elif op.name == INVOKE:
            live = next(live for other, live in self._liveness.backwards(block) if other is op)
            lists = (op.defs, op.uses, sorted(live.difference(op.defs)))
            self._linkage.invoke(self._routine, op.callee, *map(self._whole, lists))
        elif op.name != KEEP and not self._moves_nothing(op):
            self._instruction(op)

    def _moves_nothing(self, op: Operation) -> bool:
        return op.name == "mov" and is_copy(op) and self._numbers[op.defs[0]] == self._numbers.get(op.uses[0])

    def _instruction(self, op: Operation) -> None:
        facts, steps = self._facts, self._steps
        values = iter(op.defs + op.uses)
        operands = tuple([self._operand(shape, values) for shape in op.shape])
        guard = op.guard and _register(self._numbers[op.uses[-1]], 1, op.guard.negated)
        if op in self._watched:
            self._poll_steps[op] = len(steps.steps)
        steps.steps.append(
            Step(
                steps.instruction(op.name, op.modifiers, operands, guard),
                polls=op in facts.polls,
                flag=op in facts.flags,
                seeds_swap=op in facts.seeds,
                result_used=op not in facts.unused,
                quiet=op in facts.quiet,
                iteration=self._whole([facts.iterations[op]])[0] if op in facts.iterations else None,
            )
        )

    def _operand(self, shape: Operand, values: Iterator[int]) -> Operand:
        if isinstance(shape, Group):
            return Group(tuple([self._operand(item, values) for item in shape.items]))
        if isinstance(shape, Sink):
            return shape
        if isinstance(shape, Address):
            return self._address(shape, values)
        value = next(values)
        if value >= 0:
            if isinstance(shape, Register):
                return _register(self._numbers[value], shape.bits, shape.negated)
            return self._whole([value])[0]
        constant = self._routine.constants[value]
        if isinstance(constant, Symbol) and constant.name in self._addresses:
            return Integer(self._addresses[constant.name] + constant.offset)
        return constant

    def _address(self, shape: Address, values: Iterator[int]) -> Address:
        base = self._operand(shape.base or Integer(0), values)
        extra = tuple([self._operand(item, values) for item in shape.extra])
        if isinstance(base, Integer):
            return Address(None, base.value + shape.offset, extra)
        if isinstance(base, Symbol):
            is_direct = base.name == PARAMETERS and self._steps.near.name == "ld"
            return Address(None if is_direct else Symbol(base.name), base.offset + shape.offset, extra)
        assert isinstance(base, Register)
        return Address(base, shape.offset, extra)

    def _end(self, block: BasicBlock) -> bool:
        """Returns whether lanes may run on into the next block."""
        steps, end = self._steps, block.ops[-1]
        if end.name == "ret":
            self._linkage.leave(self._routine, self._whole(end.uses))
        elif end.name == "brx":
            labels = tuple(steps.target(self._label(successor)) for successor in block.successors)
            steps.write("brx.idx", self._operand(end.shape[0], iter(end.uses)), Group(labels))
        elif end.name != "bra":
            steps.write(end.name)
        else:
            # The farther target is tested for, unless the other is the loop's header.
            targets = sorted(block.successors, key=lambda other: (other.index > block.index, -other.index))
            if len(targets) == 2:
                guard = _register(self._numbers[end.uses[0]], 1, targets[0] is not block.successors[0])
                self._jump(block, targets[0], guard)
            if targets[-1].index == block.index + 1:
                return True
            self._jump(block, targets[-1], None)
        return False

    def _jump(self, block: BasicBlock, target: BasicBlock, guard: Register | None) -> None:
        steps, wait = self._steps, None
        if target.only_exits:
            steps.write("exit", guard=guard)
            return
        if target.index <= block.index and (waiting := self._facts.waits.get(block)):
            polls = tuple(sorted(self._poll_steps[op] for op in waiting.polls))
            wait = WaitingLoop(tuple(self._whole(waiting.state)), waiting.state_in_local_memory, polls)
        steps.write("bra", steps.target(self._label(target)), guard=guard, wait=wait)
