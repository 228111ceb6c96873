"""Picks the launches whose findings count, so that a poor guess is not blamed on the kernel."""

from collections.abc import Collection, Iterator
from math import prod

from warpsan.bare.buffers import Repeats
from warpsan.bare.plans import Plan
from warpsan.bare.trials import Bench, Trial
from warpsan.device.launch import Ending
from warpsan.model import causes
from warpsan.model.findings import Finding
from warpsan.model.results import Results

_FEW_VALUES = 3  # odd, so that equal values fall in one warp and in different ones


class LaunchSearch:
    def __init__(self, bench: Bench) -> None:
        self.bench, self.planner = bench, bench.planner
        self.counted: list[Trial] = []
        self.passed_over: Trial | None = None  # the first guess, if it had hazards that a later one did not

    def run(self) -> None:
        base = self._best_fit()
        if base.outcome.ending is Ending.ABANDONED:
            base = self._tried(base.plan._replace(max_steps=self.planner.most_steps))
        if base.races:
            base = self._excused(base)
        self.counted.append(base)
        for plan in self.planner.more_trips(base.plan):
            self._explore(plan, for_new_lines=False)
        for plan in () if all(base.results.reached.values()) else self.planner.other_paths(base.plan):
            self._explore(plan, for_new_lines=True)
        self._scramble(base.plan)
        self._add_ragged(base)
        self._add_duplicates(base)

    def _best_fit(self) -> Trial:
        tried: list[Trial] = []
        for trial in self._candidates():
            tried.append(trial)
            if not _misfits(trial) and not _new_faults(trial, tried[0]):
                self.passed_over = tried[0] if tried[0].hazards and trial is not tried[0] else None
                return trial
        return min(
            tried,
            key=lambda trial: (bool(trial.results.gaps), _misfits(trial) + _new_faults(trial, tried[0])),
        )

    def _candidates(self) -> Iterator[Trial]:
        shorter = self.planner.shorter_loops()
        for rung in self.planner.rungs():
            for trial in self._shapes(rung):
                yield trial
                for hurried in shorter if trial.outcome.ending is Ending.ABANDONED else ():
                    yield from self._shapes(hurried)

    def _shapes(self, rung: list[Plan]) -> Iterator[Trial]:
        for plan in rung:
            yield (trial := self._tried(plan))
            if trial.outcome.ending is Ending.ABANDONED:
                break  # another shape would take as long
            only_reads_overrun = {one.parties[0].action for one in trial.overruns} == {"read"}
            if only_reads_overrun and prod(plan.block) in self.planner.usage.tile_lengths:
                break  # the stores fill the tile exactly, so this is the shape

    def _tried(self, plan: Plan) -> Trial:
        """If made-up integers overrun an array, they are kept below the block's size, and then very small."""
        trial = self.bench.run(plan)
        if plan.repeats.distinct:  # smaller values would repeat, and so race where these do not
            return trial
        for period in () if self.bench.cut_short(trial) else (prod(plan.block), _FEW_VALUES):
            if trial.overruns and (names := self._index_buffers()):
                smaller = self.bench.run(plan._replace(repeats=Repeats(names, period)))
                if len(smaller.overruns) < len(trial.overruns) and smaller.reached >= trial.reached:
                    trial = smaller
        return trial

    def _excused(self, racy: Trial) -> Trial:
        lines = {frame for one in racy.hazards for party in one.parties for frame in party.stack[:1]}
        plans = list(self.planner.excuses(racy.plan))
        if any(buffer.holds_cursors for buffer in self.bench.buffers):
            plans.append(self.planner.with_cursors_apart(racy.plan))
        if all(one.space == "global" for one in racy.hazards):
            plans += self.planner.with_arrays_apart(racy.plan)
        closest = racy
        for trial in map(self._tried, plans):
            if _misfits(trial) or not trial.reached & lines:
                continue
            if not trial.hazards:
                self.passed_over = None if trial.plan.cursor_spacing else racy
                return trial
            if trial.plan.cursor_spacing and trial.reached >= racy.reached and _keys(trial) < _keys(racy):
                closest = trial  # it has races of its own, but fewer
        return closest

    @property
    def _is_decided(self) -> bool:
        return bool(self.counted[0].results.gaps) or any(trial.hazards for trial in self.counted)

    def _explore(self, plan: Plan, *, for_new_lines: bool) -> None:
        if self._is_decided or plan == self.counted[0].plan:
            return
        trial = self._tried(plan)
        reached = set().union(*(earlier.reached for earlier in self.counted))
        if not _misfits(trial) and (trial.reached - reached or not for_new_lines):
            self.counted.append(trial)

    def _add_ragged(self, base: Trial) -> None:
        """A kernel that guards its indices is meant for sizes that leave the last block part empty."""
        if self._is_decided:
            return
        trial = self.bench.run(self.planner.ragged(base.plan))
        if trial.results.gaps or trial.results.failures:
            return
        if any(map(_needs_whole_blocks, trial.hazards)):
            self.passed_over = self.passed_over or trial
        elif set(trial.results.findings).difference(*(one.results.findings for one in self.counted)):
            self.counted.append(trial)

    def _index_buffers(self) -> frozenset[str]:
        """Those seen to reach an address; or else all, as a value may get there through shared memory."""
        counting = [buffer for buffer in self.bench.buffers if buffer.counts]
        return frozenset(one.name for one in [one for one in counting if one.target.indexes] or counting)

    def _scramble(self, plan: Plan) -> None:
        """With indices in ascending order, a thread may meet only the elements that are its own."""
        indices = (one for one in self.bench.buffers if one.counts and one.target.indexes)
        names = frozenset(one.name for one in indices if not one.target.ordered)
        if names and not plan.repeats.names:
            repeats = Repeats(names, prod(plan.block), distinct=True)
            self._explore(plan._replace(repeats=repeats), for_new_lines=False)

    def _add_duplicates(self, base: Trial) -> None:
        indexed = base.outcome.indexed_stores or any(buffer.target.indexes for buffer in self.bench.buffers)
        if not (indexed and (names := self._index_buffers())):
            return
        repeated = self.bench.run(base.plan._replace(repeats=Repeats(names, _FEW_VALUES)))
        for finding in repeated.races:
            if not any(Results.key(finding) in one.results.findings for one in self.counted):
                base.results.add(finding._replace(repeated_indices=tuple(sorted(names))))


def _needs_whole_blocks(finding: Finding) -> bool:
    """Rows that overlap or lose their alignment show that the test of the index was no guard."""
    kind = finding.cause.kind
    return kind == "out-of-bounds" or (kind == "data-race" and finding.space == "global")


def _keys(trial: Trial) -> set[object]:
    return set(map(Results.key, trial.hazards))


def _misfits(trial: Trial) -> int:
    # A read that wins its race sees an uninitialised value, whatever the launch.
    raced = {one.memory.variable for one in trial.races if one.memory}
    signs = sum(_is_sign_of_misfit(finding, raced) for finding in trial.findings)
    return signs + len(trial.results.gaps) + len(trial.results.failures)


def _new_faults(trial: Trial, first: Trial) -> int:
    """Misused barriers and masks that the first guess did not show, as a size below a warp may cause."""
    kinds = {finding.cause.kind for finding in trial.hazards} - {one.cause.kind for one in first.findings}
    return len(kinds & {"warp-mask", "barrier-divergence"})


def _is_sign_of_misfit(finding: Finding, raced: Collection[str | None]) -> bool:
    """What a block of the wrong shape, or a size that is too large, brings about in a correct kernel."""
    if isinstance(finding.cause, causes.Uninitialised):
        return not (finding.memory and finding.memory.variable in raced)
    in_memory = (causes.OutOfBounds, causes.Misaligned, causes.SourceSize)
    at_barriers = (causes.StuckAtBarrier, causes.DifferentCounts)
    at_mbarriers = (causes.StuckAtMbarrier, causes.MbarrierBadCount)
    return isinstance(finding.cause, in_memory + at_barriers + at_mbarriers)
