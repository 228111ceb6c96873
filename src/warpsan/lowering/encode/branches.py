"""Branches, loops and exits as ops."""

from warpsan.engine.core.ops import BranchOp, Op, TableBranchOp, Use, WaitOp
from warpsan.engine.execution.waits import LoopHashes
from warpsan.lowering.encode.assembly import Assembly, width_of
from warpsan.lowering.encode.waves import Waves
from warpsan.lowering.kernel import WaitingLoop
from warpsan.native.dialect import size_of
from warpsan.ptx.instruction import Instruction, registers_in


class Branches:
    def __init__(self, assembly: Assembly, waves: Waves) -> None:
        self._assembly, self._waves, self._kernel = assembly, waves, assembly.kernel
        self._targets = targets = assembly.kernel.graph.targets
        self._labelled = set(assembly.kernel.labels.values())
        # Of the waiting loops, by their backward branches.
        self._heads = {index: targets[index][0] for index in targets if assembly.kernel.steps[index].wait}
        self._histories = {index: assembly.reserve(size_of(LoopHashes)) for index in self._heads}
        self._waiting = self._waiting_steps()
        self._entries: dict[int, int] = {}  # where a branch from above lands, by step
        self._starts: dict[int, int] = {}  # and one from below
        self._jumps: list[tuple[int, int, int]] = []  # word, from step, to step
        self._tables: list[tuple[int, int]] = []  # word, from step
        self._states: list[tuple[int, list[int]]] = []

    def _waiting_steps(self) -> set[int]:
        """Functions that were not inlined lie before the kernel, and a waiting loop may call any of them."""
        inside = {step for end, head in self._heads.items() for step in range(head, end)}
        first = self._kernel.steps[0].instruction
        if inside and first.name == "bra" and first.guard is None:
            inside.update(range(self._targets[0][0]))
        return inside

    def arrive(self, index: int) -> None:
        assembly = self._assembly
        assembly.in_wait = index in self._waiting
        if index in self._labelled:
            assembly.add("label", Op)
            self._entries[index] = assembly.here
            for end in (end for end, head in self._heads.items() if head == index):
                assembly.add("enter_wait", WaitOp, **self._wait_fields(end))
            self._starts[index] = assembly.here

    def _wait_fields(self, wait: int) -> dict[str, int]:
        is_inner = any(head <= wait < end for end, head in self._heads.items())
        return {"history": self._histories[wait], "outermost": not is_inner}

    def encode(self, assembly: Assembly, instruction: Instruction) -> None:
        index = assembly.index
        if instruction.name == "exit":
            assembly.add("exit_threads", Op, guard=assembly.offset(instruction.guard))
        elif instruction.name == "bra":
            self._branch(instruction, self._targets[index][0])
        elif instruction.name == "brx":
            choice, targets = instruction.operands[0], self._targets[index]
            assembly.use(instruction, choice, Use.BRANCH)
            self._waves.before_branch(instruction, index, min(targets, default=index))
            fields = {"index": assembly.source(choice), "count": len(targets)}
            placed = assembly.add_for(instruction, "", "table_branch", TableBranchOp, **fields)
            self._tables.append((assembly.word_of(placed, TableBranchOp, "targets"), index))
        else:
            assembly.add_for(instruction, "", "trap", Op)

    def _branch(self, instruction: Instruction, target: int) -> None:
        assembly, index = self._assembly, self._assembly.index
        cost = index - target + 1
        self._waves.before_branch(instruction, index, target)
        if wait := assembly.step.wait:
            placed = self._wait(instruction, wait, cost)
        elif target <= index:
            placed = assembly.add_for(instruction, "", "loop", BranchOp, cost=cost)
        else:
            placed = assembly.add("branch", BranchOp, guard=assembly.offset(instruction.guard))
        self._jumps.append((assembly.word_of(placed, BranchOp, "target"), index, target))

    def _wait(self, instruction: Instruction, wait: WaitingLoop, cost: int) -> int:
        assembly = self._assembly
        polls = [self._kernel.steps[poll].instruction for poll in wait.polls]
        strong = [poll for poll in polls if poll.effect.semantics.strong]
        results = {one.number for poll in strong for one in registers_in(poll.operands[0])}
        state = sorted(wait.state, key=lambda register: register.number not in results)
        fields = self._wait_fields(assembly.index) | {"state_in_local_memory": wait.state_in_local_memory}
        fields |= {"polled": sum(register.number in results for register in state), "count": len(state)}
        placed = assembly.add_for(instruction, "", "wait_loop", WaitOp, cost=cost, **fields)
        offsets = [(assembly.offset(register) & -2) + width_of(register.bits) for register in state]
        self._states.append((assembly.word_of(placed, WaitOp, "state"), offsets))
        return placed

    def finish(self) -> None:
        assembly = self._assembly
        assembly.add("exit_threads", Op)
        for word, origin in self._tables:
            assembly.point(word, assembly.here)
            for target in self._targets[origin]:
                self._jumps.append((len(assembly.words), origin, target))
                assembly.words.append(0)
        for word, origin, target in self._jumps:
            assembly.point(word, (self._entries if target > origin else self._starts)[target])
        for word, registers in self._states:
            assembly.point(word, assembly.add_offsets(registers))
