"""What a kernel's branches say: which tests end loops, and which code one thread of a block runs alone."""

from typing import NamedTuple

from warpsan.bare.linear import LinearValue
from warpsan.lowering.kernel import Kernel
from warpsan.ptx.instruction import Instruction, Register


class Condition(NamedTuple):
    compared: tuple[LinearValue, ...] = ()
    elects: bool | None = None  # the outcome that a single thread of the block gets


class BranchFacts:
    """Follows the steps in order. Every branch but a loop's last goes forwards."""

    def __init__(self, kernel: Kernel) -> None:
        self._graph = kernel.graph
        self.loop_tests: list[tuple[LinearValue, ...]] = []  # what each way out of a loop compares
        self.elected: set[float] = set()  # the threads that are singled out
        self._conditions: dict[int, Condition] = {}
        self._alone = False
        self._alone_on_arrival: dict[int, bool] = {}

    def enter(self, at: int, instruction: Instruction) -> bool:
        """Whether one thread of a block at most runs this step."""
        self._alone &= self._alone_on_arrival.get(at, True)
        guard = instruction.guard
        condition = self._conditions.get(guard.number, Condition()) if guard else Condition()
        runs_if = not (guard and guard.negated)
        alone = self._alone or condition.elects is runs_if
        if instruction.name in ("bra", "exit"):
            target = self._graph.successors[at][0]
            self._alone_on_arrival[target] = alone and self._alone_on_arrival.get(target, True)
            self._alone |= guard is None or condition.elects is (not runs_if)
            if self._graph.leaves_a_loop(at, target):
                self.loop_tests.append(condition.compared)
        return alone

    def define(self, instruction: Instruction, operands: list[LinearValue]) -> None:
        result, *sources = instruction.operands
        if not isinstance(result, Register):
            return
        condition = Condition()
        if instruction.name == "setp":
            condition = Condition(tuple(operands[:2]), self._elects(instruction.modifiers[0], operands))
        elif instruction.name in ("and", "or") and "pred" in instruction.modifiers:
            parts = [
                self._conditions.get(one.number, Condition()) for one in sources if isinstance(one, Register)
            ]
            narrow = instruction.name == "and"
            condition = Condition(
                tuple(value for part in parts for value in part.compared),
                narrow if any(part.elects is narrow for part in parts) else None,
            )
        self._conditions[result.number] = condition

    def _elects(self, relation: str, operands: list[LinearValue]) -> bool | None:
        index, number = operands[:2]
        if relation not in ("eq", "ne") or index.terms.get("%tid.x") != 1 or not number.is_constant:
            return None
        self.elected.add(number.offset - index.offset)
        return relation == "eq"
