"""Which markers lie between two accesses of a kernel."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import combinations_with_replacement

from warpsan.lowering.kernel import Kernel, Step
from warpsan.model.effects.effect import COMMUTING, Effect, Kind
from warpsan.model.parties import Party
from warpsan.model.qualifiers import Space
from warpsan.source.frames import lines_of


class Paths:
    def __init__(self, kernel: Kernel, marked_lines: dict[int, int]) -> None:
        self.kernel, self.instructions = kernel, kernel.graph.instructions
        # The spot of each step that is a marker. The compiler may have made several of one spot.
        self.spots = {
            at: marked_lines[one.line]
            for at, one in enumerate(self.instructions)
            if one.line in marked_lines and one.name in ("pmevent", "bar")
        }
        self._steps: dict[object, list[int]] = {}
        self.steps_on: dict[int, list[int]] = defaultdict(list)  # by line of the PTX
        for at, one in enumerate(self.instructions):
            self.steps_on[one.line].append(at)
            self._steps.setdefault(lines_of(one.stack), []).append(at)

    def steps_of(self, party: Party) -> list[int]:
        steps = self._steps.get(lines_of(party.stack), [])
        return [at for at in steps if self.instructions[at].opcode == party.opcode] or steps

    def between(self, ones: list[int], others: list[int], stops: Callable[[int], bool]) -> set[int]:
        """The spots on the ways from one set of steps to the other, or back, that pass no step that stops."""
        graph = self.kernel.graph
        steps = graph.between(ones, others, stops) | graph.between(others, ones, stops)
        return {self.spots[at] for at in steps if at in self.spots}

    def signals(self) -> list[int]:
        """The steps by which a thread may tell another block something, or hear from it."""
        effects = enumerate(one.effect for one in self.instructions)
        return [at for at, effect in effects if effect.semantics.strong or _orders(effect)]

    @property
    def has_fences(self) -> bool:
        return any(_orders(one.effect) for one in self.instructions)

    def ordered_atomics(self) -> Iterator[tuple[list[int], list[int]]]:
        """Pairs that never race, but whose order may decide the result."""
        kinds: dict[tuple[Space, str | None], list[int]] = {}
        for at, step in enumerate(self.kernel.steps):
            effect = step.instruction.effect
            if effect.is_synchronising and (effect.reads or effect.writes):
                kinds.setdefault((effect.space, _commuting_kind(step)), []).append(at)
        for one, other in combinations_with_replacement(kinds, 2):
            may_meet = one[0] == other[0] or Space.GENERIC in (one[0], other[0])
            if may_meet and (one[1] is None or one[1] != other[1]):
                yield kinds[one], kinds[other]


def _orders(effect: Effect) -> bool:
    return effect.kind is Kind.PROXY_FENCE or effect.semantics.acquires or effect.semantics.releases


def _commuting_kind(step: Step) -> str | None:
    """Accesses of one such kind give the same result in any order."""
    effect = step.instruction.effect
    if effect.kind is Kind.LOAD:
        return "ld"
    commutes = effect.operation in COMMUTING and not (effect.result and step.result_used)
    return effect.operation if commutes else None
