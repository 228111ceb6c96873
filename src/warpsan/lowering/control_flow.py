"""The control-flow graph of a flattened kernel. Its nodes are the indices of the steps."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property

from warpsan.digraphs import closure, control_dependence, reverse
from warpsan.ptx.instruction import CodeLabel, Instruction, items

_BRANCHES = ("bra", "brx")


class ControlFlow:
    """Each part is worked out on first use, since a plain check needs only the branches' targets."""

    def __init__(self, instructions: Sequence[Instruction], labels: Mapping[str, int]) -> None:
        self.instructions = instructions
        self.end = len(instructions)  # the node that threads exit to
        self.targets = {
            step: [labels[label.name] for label in items(one.operands[-1]) if isinstance(label, CodeLabel)]
            for step, one in enumerate(instructions)
            if one.name in _BRANCHES
        }

    @cached_property
    def successors(self) -> list[list[int]]:
        """A branch's targets come first, and then the step that a false guard leads to."""
        return [*map(self._successors, range(self.end)), []]

    def _successors(self, step: int) -> list[int]:
        instruction = self.instructions[step]
        if instruction.name not in (*_BRANCHES, "exit", "trap"):
            return [step + 1]
        taken = [self.end] if instruction.name == "exit" else self.targets.get(step, [])
        return [*taken, step + 1] if instruction.guard else taken

    @cached_property
    def predecessors(self) -> dict[int, list[int]]:
        return reverse(range(self.end + 1), self.successors.__getitem__)

    @cached_property
    def latches(self) -> dict[int, list[int]]:
        """By a loop's header, the backward branches to it, the outermost first. The loop lies between."""
        found: dict[int, list[int]] = {}
        for step in reversed(self.targets):
            for header in {target for target in self.targets[step] if target <= step}:
                found.setdefault(header, []).append(step)
        return found

    def leaves_a_loop(self, step: int, target: int) -> bool:
        """Whether this edge goes out of a loop, or round it."""
        return any(
            header <= step <= latch and not header < target <= latch
            for header, latches in self.latches.items()
            for latch in latches
        )

    @cached_property
    def is_structured(self) -> bool:
        """Whether loops nest, and are entered at their headers alone. Recursion is not so."""
        return not any(
            any(self.instructions[latch].name != "bra" for latch in latches)
            or any(
                min(self.predecessors[step], default=step) < header
                or self.latches.get(step, [0])[0] > latches[0]
                for step in range(header + 1, latches[0] + 1)
            )
            for header, latches in self.latches.items()
        )

    @cached_property
    def doomed(self) -> list[bool]:
        """Whether every way on from a step goes straight to a trap, as that of a failed assertion does."""
        found = [False] * (self.end + 1)
        for step in reversed(range(self.end)):
            found[step] = all(other > step and found[other] for other in self.successors[step])
        return found

    @cached_property
    def towards_exit(self) -> dict[int, list[int]]:
        """The successors, in the part of the graph from which a thread can still exit."""
        steps = closure([self.end], self.predecessors.__getitem__)
        return {step: [other for other in self.successors[step] if other in steps] for step in steps}

    @cached_property
    def deciders(self) -> dict[int, list[int]]:
        """For each step of that part, the nearest branches that decide whether it runs."""
        return control_dependence(self.towards_exit, self.end)

    def between(self, firsts: Iterable[int], lasts: Iterable[int], stops: Callable[[int], bool]) -> set[int]:
        """The steps on the ways from any of `firsts` to any of `lasts` that pass no step that stops."""
        after = closure(firsts, lambda step: (one for one in self.successors[step] if not stops(one)))
        return after & closure(lasts, lambda step: (one for one in self.predecessors[step] if not stops(one)))
