"""One kernel as the barrier search sees it: its paths, who reaches each marker, and its prover."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from warpsan.errors import Unsupported
from warpsan.lowering.flatten import flatten
from warpsan.markers import Strength, marked_lines, switched
from warpsan.model.effects.effect import Meeting
from warpsan.options import Options
from warpsan.prove.questions import Changes, Pair, SyncPoint
from warpsan.ptx.module import parse
from warpsan.repair.placement.cover import Placement, Spot, present
from warpsan.repair.placement.paths import Paths
from warpsan.repair.placement.uniformity import Uniformity

if TYPE_CHECKING:
    from warpsan.prove.interface import Prover

SPACE_FLAGS = {"shared": 1, "global": 2}
EVERY_SPACE = 3


class Question(NamedTuple):
    ptx: str  # with markers
    kernel: str  # mangled
    options: Options  # what is known of its launch


def instruction(strength: Strength, fences: int | None) -> str:
    if strength is Strength.BLOCK:
        return "bar.sync 0;" if fences is None else f"bar.sync.opencl {fences};"
    return "bar.warp.sync -1;" if strength else "pmevent.mask 0;"


def instructions(placement: Placement, spots: Sequence[Spot]) -> tuple[str, ...]:
    """For each marker."""
    return tuple(instruction(strength, spot.fences) for strength, spot in zip(placement, spots, strict=True))


class View:
    def __init__(
        self, question: Question, path: str, paths: Paths, spots: Sequence[Spot], width: int, is_asked: bool
    ) -> None:
        self.question, self.paths, self.is_asked = question, paths, is_asked
        self._path, self._spots, self._width = path, spots, width
        self.uniformity = Uniformity(paths.kernel, question.options.block)
        self.steps: dict[int, list[int]] = {}  # by spot
        for step, spot in paths.spots.items():
            self.steps.setdefault(spot, []).append(step)
        self.obstacle = None if is_asked else "it was not asked about"  # why there is no prover
        self._reach: dict[int, Strength] = {}
        self._spent = 0.0

    @cached_property
    def prover(self) -> "Prover | None":
        if self.obstacle:
            return None
        from warpsan.prove.interface import Prover

        ptx, kernel, options = self.question
        try:
            return Prover(ptx, self._path, kernel, options, self._width, repeatable=True)
        except Unsupported as reason:
            self.obstacle = str(reason)
            return None

    def spent(self) -> float:
        """The prover's work so far, in seconds that do not depend on how busy the machine is."""
        if prover := vars(self).get("prover"):
            self._spent = prover.solver.clock()
        return self._spent

    def allow(self, seconds: float) -> None:
        """What is still open after this long counts as not proved."""
        if seconds <= 0:
            self.obstacle, self._spent = self.obstacle or "it ran out of time", self.spent()
            vars(self)["prover"] = None
        elif self.prover:
            self.prover.solver.deadline = self.prover.solver.clock() + seconds

    def steps_of(self, pair: Pair) -> tuple[list[int], list[int]]:
        return self.paths.steps_on[pair.first.line], self.paths.steps_on[pair.second.line]

    @cached_property
    def _places(self) -> list[tuple[int, SyncPoint]]:
        lines = marked_lines(self.question.ptx)
        places = self.prover.places if self.prover else ()
        return [(lines[place.line], place) for place in places if place.line in lines]

    def changes(self, placement: Placement) -> Changes:
        return {place: placement[at] for at, place in self._places if placement[at] != place.strength}

    def unresolved(self, placement: Placement, *, across_blocks: bool = False) -> list[Pair]:
        if not self.prover:
            return []
        return self.prover.unresolved(self.changes(placement), across_blocks=across_blocks)

    def exposed(self, placement: Placement, before: Placement) -> Iterable[Pair]:
        if not self.prover or all(placement[at] >= before[at] for at in self.steps):
            return []
        return self.prover.exposed(self.changes(placement), self.changes(before))

    def is_proved(self, placement: Placement) -> bool:
        prover = self.prover
        return prover is not None and not prover.obstacles and prover.finds_nothing(self.changes(placement))

    def reach(self, spot: int) -> Strength:
        """The widest barrier that could go at this spot."""
        if spot not in self._reach:
            reach = min(map(self.uniformity.reach, self.steps[spot]))
            for strength in (Strength.BLOCK, Strength.WARP):
                if reach < strength and (prover := self.prover):
                    places = [place for at, place in self._places if at == spot]
                    if places and all(prover.all_reach(place, strength) for place in places):
                        reach = strength
            self._reach[spot] = reach
        return self._reach[spot]

    def goes_with(self, spot: int, others: Iterable[int]) -> bool:
        """Whether the very threads that reach one of the others reach this spot."""
        branches = self.uniformity.divergent_branches
        theirs = [branches(step) for at in others for step in self.steps.get(at, ())]
        return all(branches(step) in theirs for step in self.steps[spot])

    def between(
        self, ones: list[int], others: list[int], placement: Placement, strength: Strength, space: str | None
    ) -> set[int]:
        """The spots at which a barrier of this strength might order what `placement` leaves unordered."""
        flag = SPACE_FLAGS.get(space or "", EVERY_SPACE)

        def stops(step: int) -> bool:
            if (at := self.paths.spots.get(step)) is not None:
                fences = self._spots[at].fences
                orders = placement[at] >= strength and (fences is None or fences & flag == flag)
                return orders and self.reach(at) >= placement[at]
            return step in self._fixed

        return {at for at in self.paths.between(ones, others, stops) if placement[at] < strength}

    @cached_property
    def _fixed(self) -> set[int]:
        """The block barriers that have no marker, such as those in macros."""
        return {
            step
            for step, one in enumerate(self.paths.instructions)
            if (one.effect.meets, one.effect.operation, one.effect.opencl) == (Meeting.BLOCK, "sync", False)
            and len(one.operands) == 1
            and not one.guard
            and self.uniformity.reach(step) is Strength.BLOCK
        }


def views(path: str, questions: Sequence[Question], spots: Sequence[Spot], width: int) -> Iterator[View]:
    """Also of their modules' other kernels, which may call the same functions."""
    for marked in dict.fromkeys(question.ptx for question in questions):
        ptx = switched(marked, instructions(present(spots), spots))
        module, lines = parse(ptx, path), marked_lines(ptx)
        for name, body in re.findall(r"(?s)\.entry\s+([\w$]+)(.*?)(?=\.entry\s|\Z)", ptx):
            asked = [one.options for one in questions if (one.ptx, one.kernel) == (marked, name)]
            if not (asked or marked_lines(body) or re.search(r"\bcall\b", body)):
                continue
            try:
                paths = Paths(flatten(module, name), lines)
            except Unsupported:
                if asked:
                    raise
                continue
            for options in asked or [Options()]:
                yield View(Question(ptx, name, options), path, paths, spots, width, bool(asked))
