"""The fewest barriers for kernels that were compiled once, with a marker wherever one could go.

Each placement that fails shows a pair of accesses, and so a set of spots of which one needs a barrier. The
next placement is the cheapest that meets every such need, so the first that passes is the cheapest of all.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from warpsan.errors import Unsupported
from warpsan.markers import Strength
from warpsan.model import causes
from warpsan.model.findings import Finding
from warpsan.model.parties import Lack, Party
from warpsan.prove.questions import Pair, PairedAccess
from warpsan.repair.placement.cover import Need, Placement, Spot, cheapest, present
from warpsan.repair.placement.fencing import fenced_spaces
from warpsan.repair.placement.views import Question, View, views
from warpsan.source.frames import lines_of

RACES = (causes.Unordered, causes.StillInFlight, causes.PhaseNotSeen)
MISPLACED = (
    causes.DifferentBarriers,
    causes.DifferentIterations,
    causes.EndedBeforeBarrier,
    causes.ExitBeforeBarrier,
    causes.StuckAtBarrier,
    causes.EndlessWait,
    causes.LaneNeverArrives,
)
MOST_TRIALS = 200
_MOST_FRUITLESS = 32  # pairs in a row


class Witnesses(NamedTuple):
    """Each gives the hazards of a placement."""

    run: Callable[[Placement], list[Finding]]
    prove: Callable[[Placement], list[Finding]] | None = None  # for inputs that `run` does not try


class Solution(NamedTuple):
    strengths: Placement
    spaces: tuple[frozenset[str], ...]  # that each barrier must fence
    proved: bool  # no pair of accesses is left unresolved
    gave_up: str | None  # why the prover was of no help with some kernel, whose barriers therefore stay
    stuck: tuple[Finding, ...]  # races that no spot can order
    misplaced: frozenset[int]  # barriers that were present where not every thread comes
    blocked: bool  # some of those order accesses that no other spot can
    reach: Placement  # the widest barrier that each spot could take


def fewest_barriers(
    path: str, questions: Sequence[Question], spots: Sequence[Spot], *,
    witnesses: Witnesses | None = None, warp_width: int = 32, seconds: float = 20, spaces: bool = True,
) -> Solution:  # fmt: skip
    """`seconds` limits the prover's work. Spots that no question's kernel holds stay as they are.

    Without `spaces`, every barrier fences them all.
    """
    search = _Search(list(views(path, questions, spots, warp_width)), spots, witnesses, seconds)
    return search.solution(search.run(), spaces=spaces)


def may_need_a_barrier(finding: Finding) -> bool:
    """Not so the stores of one scatter, nor a race between blocks."""
    one, other = finding.parties[0], finding.parties[-1]
    is_scatter = (one.stack, one.action) == (other.stack, other.action)
    return isinstance(finding.cause, MISPLACED) or (
        isinstance(finding.cause, RACES) and one.block == other.block and not is_scatter
    )


def _key(kernel: str, *sides: Party | PairedAccess) -> object:
    return kernel, frozenset(lines_of(side.stack) for side in sides)


class _Search:
    def __init__(
        self, everyone: list[View], spots: Sequence[Spot], witnesses: Witnesses | None, seconds: float
    ) -> None:
        self.views = [view for view in everyone if view.is_asked]
        self.holders = [[view for view in everyone if at in view.steps] for at in range(len(spots))]
        self.spots, self.witnesses, self.seconds = spots, witnesses, seconds
        self.needs: set[Need] = set()
        self.stuck: dict[object, Finding] = {}
        self.confirmed: dict[object, Finding] = {}  # by the prover's witnesses
        self.seen: list[Finding] = []
        self.caps: dict[int, Strength] = {}  # of spots at which a barrier was seen to fail
        self.blocked = self.is_racy = False

    def run(self) -> Placement:
        self._try_as_it_stands()
        for _ in range(MOST_TRIALS):
            started, may_move = self._learned(), self.is_racy or bool(self.confirmed)
            placement = cheapest(self._bounded(), self._allowed_needs(), may_move=may_move)
            for stage in (self._try_running, self._try_proving, self._try_other_inputs):
                if not self.stuck:  # or the source must change first
                    stage(placement)
                if self._learned() != started:
                    break
            else:
                return placement
        raise Unsupported(f"no placement of barriers was found in {MOST_TRIALS} trials")

    def _learned(self) -> object:
        return len(self.needs), dict(self.caps), len(self.confirmed), self._obstacles()

    def _obstacles(self) -> list[str]:
        return [view.obstacle for view in self.views if not view.prover and view.obstacle]

    @cached_property
    def reach(self) -> Placement:
        return tuple(map(self._widest, range(len(self.spots))))

    def _widest(self, at: int) -> Strength:
        spot, holders = self.spots[at], self.holders[at]
        if not any(view.is_asked for view in holders):
            return spot.present
        if spot.present is Strength.BLOCK and at not in self.caps:
            return Strength.BLOCK
        # Threads that have left may be missing from a new barrier, if they are from one of the author's.
        sound = [
            n for n, one in enumerate(self.spots) if one.present is Strength.BLOCK and n not in self.caps
        ]
        reach = min(Strength.BLOCK if view.goes_with(at, sound) else view.reach(at) for view in holders)
        reach = min(max(reach, spot.present), self.caps.get(at, Strength.BLOCK))
        return Strength.NONE if reach is Strength.WARP and not spot.warp else reach

    def _bounded(self) -> list[Spot]:
        """The spots, with what must stay and what may be a warp barrier."""
        bounded = []
        for at, (spot, holders) in enumerate(zip(self.spots, self.holders, strict=True)):
            is_known = bool(holders) and all(view.prover for view in holders)
            stays = spot.least < spot.present and (not is_known or any(map(self._is_delicate, holders)))
            least = Strength.NONE if at in self.caps else spot.present if stays else spot.least
            is_narrow = Strength.WARP in (self.reach[at], spot.present)
            warp = spot.warp and (is_narrow or (is_known and all(view.reach(at) for view in holders)))
            bounded.append(spot._replace(least=least, warp=warp))
        return bounded

    def _is_delicate(self, view: View) -> bool:
        """Whether its barriers may do more than the prover sees: gather a warp, or help to order blocks."""
        if any(one.name == "activemask" for one in view.paths.instructions):
            return True
        return view.paths.has_fences and bool(view.unresolved(present(self.spots), across_blocks=True))

    def _allowed_needs(self) -> Iterator[Need]:
        for need in self.needs:
            if spots := frozenset(at for at in need.spots if self.reach[at] >= need.strength):
                yield Need(need.strength, spots)

    def _stages(self, placement: Placement) -> Iterator[tuple[Placement, Strength]]:
        """What still fails with a warp barrier at every other spot needs a block barrier."""
        padded = tuple(
            max(strength, min(reach, Strength.WARP)) if spot.warp else strength
            for strength, reach, spot in zip(placement, self.reach, self._bounded(), strict=True)
        )
        yield padded, Strength.BLOCK
        if padded != placement:
            yield placement, Strength.WARP

    def _add(self, strength: Strength, spots: set[int]) -> bool:
        """Says whether any of the spots can meet the need."""
        possible = any(self.reach[at] >= strength for at in spots)
        if possible:
            self.needs.add(Need(strength, frozenset(spots)))
        return possible

    def _try_as_it_stands(self) -> None:
        """The caller has made this run already, and it may show at once that a race has no spot."""
        placement = present(self.spots)
        findings = self.witnesses.run(placement) if self.witnesses else []
        self.is_racy = bool(findings)
        for finding in () if self._note_misplaced(findings, placement) else findings:
            one, other = finding.parties[0], finding.parties[-1]
            if isinstance(finding.cause, causes.Unordered) and one.block == other.block:
                strength = Strength.WARP if one.warp == other.warp else Strength.BLOCK
                self._note_race(finding, placement, strength)

    def _try_running(self, placement: Placement) -> None:
        if not self.witnesses:
            return
        known = len(self.needs)
        for trial, strength in self._stages(placement):
            findings = self.witnesses.run(trial)
            if self._note_misplaced(findings, trial):
                return
            for finding in findings:
                if isinstance(finding.cause, RACES):
                    self._note_race(finding, trial, strength)
            if len(self.needs) > known or self.stuck:
                return

    def _note_race(self, finding: Finding, placement: Placement, strength: Strength) -> None:
        key = _key(finding.kernel, *finding.parties)
        view = next((view for view in self.views if view.question.kernel == finding.kernel), None)
        if key in self.stuck or view is None or len(finding.parties) != 2:
            return
        self.seen.append(finding)
        one, other = map(view.paths.steps_of, finding.parties)
        space = finding.memory.space if finding.memory else None
        if not isinstance(finding.cause, causes.Unordered):  # a barrier may pass an access in flight
            spots = {at for at in view.paths.between(one, other, lambda _: False) if placement[at] < strength}
        elif finding.parties[0].block == finding.parties[1].block:
            spots = view.between(one, other, placement, strength, space)
        elif any(miss.lack is not Lack.WRITER_EXITED for miss in finding.near_misses):
            spots = set()
        else:  # one thread may signal, or wait, for its whole block
            spots = view.between(one + other, view.paths.signals(), placement, strength, space)
        if not self._add(strength, spots):
            self.stuck[key] = finding

    def _note_misplaced(self, findings: list[Finding], placement: Placement) -> bool:
        """Lowers the caps of the barriers that are to blame, and says whether there were any."""
        lowered = False
        for finding in (finding for finding in findings if isinstance(finding.cause, MISPLACED)):
            named = {
                view.paths.spots[step]: view
                for view in self.views
                if view.question.kernel == finding.kernel
                for party in finding.parties
                for step in view.paths.steps_of(party)
                if step in view.paths.spots and placement[view.paths.spots[step]]
            }
            caps = {at: view.reach(at) for at, view in named.items() if view.reach(at) < placement[at]}
            if not caps and finding.cause.kind == "deadlock":  # it keeps a thread from signalling
                caps = {at: Strength(placement[at] - 1) for at in named if not self.spots[at].present}
            self.caps |= caps
            lowered |= bool(caps)
        if lowered:
            vars(self).pop("reach", None)
        return lowered

    def _try_proving(self, placement: Placement) -> None:
        """A barrier is weakened, and a new one is narrow, only if the pairs that this exposes are apart."""
        known = len(self.needs)
        before = tuple(
            max(spot.present, reach if strength > spot.present else strength)
            for spot, strength, reach in zip(self.spots, placement, self.reach, strict=True)
        )
        for view in self.views:
            view.allow(self._seconds_left())
        stages = list(self._stages(placement))
        is_open = self.confirmed or any(any(view.exposed(placement, before)) for view in self.views)
        for trial, strength in stages if is_open else stages[-1:]:
            for view in self.views:
                view.allow(self._seconds_left())
                self._note_exposed(view, trial, before, strength)
            if len(self.needs) > known:
                break

    def _seconds_left(self) -> float:
        return self.seconds - sum(view.spent() for view in self.views)

    def _while_fruitful(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        """Once a new need calls for another trial, the thousands of pairs of an unrolled loop can wait."""
        known, fruitless = len(self.needs), 0
        for pair in pairs:
            latest = len(self.needs)
            yield pair
            fruitless = fruitless + 1 if len(self.needs) == latest > known else 0
            if fruitless == _MOST_FRUITLESS:
                return

    def _note_exposed(self, view: View, trial: Placement, before: Placement, strength: Strength) -> None:
        kernel = view.question.kernel
        for pair in self._while_fruitful(view.exposed(trial, before)):
            spots = view.between(*view.steps_of(pair), trial, strength, pair.space)
            if self._add(strength, spots):
                continue
            if any(self.spots[at].present for at in spots & self.caps.keys()):
                self.blocked = True
            else:  # the prover sees a way that the paths do not, so nothing here is weakened
                for at in (at for at in view.steps if trial[at] < before[at]):
                    self._add(before[at], {at})
        for pair in view.unresolved(trial) if self.confirmed else ():
            if finding := self.confirmed.get(key := _key(kernel, *pair[:2])):
                spots = view.between(*view.steps_of(pair), trial, strength, pair.space)
                if not self._add(strength, spots):
                    self.stuck[key] = finding
        for ones, others in view.paths.ordered_atomics():
            spots = view.between(ones, others, trial, Strength.BLOCK, None)
            for kept in (Strength.BLOCK, Strength.WARP):
                if any(trial[at] < self.spots[at].present == kept for at in spots):
                    self._add(kept, {at for at in spots if trial[at] < kept})

    def _try_other_inputs(self, placement: Placement) -> None:
        if not (self.witnesses and self.witnesses.prove):
            return
        findings = self.witnesses.prove(placement)
        self._note_misplaced(findings, placement)
        self.confirmed |= {_key(one.kernel, *one.parties): one for one in findings if may_need_a_barrier(one)}

    def solution(self, placement: Placement, *, spaces: bool) -> Solution:
        fixed = tuple(spot.least for spot in self._bounded()) if spaces and not self.stuck else placement
        return Solution(
            strengths=placement,
            spaces=fenced_spaces(self.views, placement, fixed, self.seen),
            # With witnesses, the caller has a real patch to prove.
            proved=not self.witnesses and all(view.is_proved(placement) for view in self.views),
            gave_up=next(iter(self._obstacles()), None),
            stuck=tuple(self.stuck.values()),
            misplaced=frozenset(at for at in self.caps if self.spots[at].present),
            blocked=self.blocked,
            reach=self.reach,
        )
