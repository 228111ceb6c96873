"""Decides, for each barrier, which waits and invalidations it needs and whether it has them."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from warpsan.languages.amdgpu.analysis import paths
from warpsan.languages.amdgpu.analysis.buffers import name_buffers
from warpsan.languages.amdgpu.analysis.paths import COMPLETE, Accesses, AsmBarrier, Fact, When
from warpsan.languages.amdgpu.assembly.effects import ANY_BUFFER, GLOBAL, LDS, BarrierEffect, WaveAccess
from warpsan.languages.amdgpu.assembly.graph import AsmGraph
from warpsan.languages.amdgpu.targets import Mode
from warpsan.model import causes


class Exemption(Enum):
    """Why there is no finding."""

    PRESENT = auto()  # it is needed, and there
    NOTHING_BEFORE = auto()
    NOTHING_AFTER = auto()
    OTHER_BUFFERS = auto()
    ONE_CACHE = auto()
    ONE_WAVE = auto()
    UNSURE = auto()  # it is missing on a path that may never run


class Ruling(NamedTuple):
    """On one counter's wait before a barrier, or the invalidation after it. Numbers are places."""

    barrier: int
    space: str
    counter: str  # none: this is about the invalidation
    outcome: "type[causes.MissingWait] | Exemption"
    earlier: int | None = None
    later: int | None = None
    present: int | None = None  # the wait or invalidation that is there
    passed: int | None = None  # where the wave goes on from the barrier

    @property
    def cause(self) -> "type[causes.MissingWait] | None":
        return None if isinstance(self.outcome, Exemption) else self.outcome

    @property
    def place(self) -> int:
        """Of the instruction that the cure goes beside."""
        return self.barrier if self.passed is None else self.passed


def rulings(graph: AsmGraph, *, one_wave: bool, explain: bool) -> list[Ruling]:
    if not any(effect is BarrierEffect.SIGNAL for _, effect in graph.steps()):
        return []
    # Tracing addresses is the dearest step, and most code is right wherever they point.
    if not explain:
        found = _Judge(graph, one_wave).all()
        if not any(ruling.space == GLOBAL and ruling.cause for ruling in found):
            return found
    name_buffers(graph)
    return _Judge(graph, one_wave).all()


def _pair(before: Accesses, after: Accesses) -> tuple[WaveAccess, Fact, Fact] | None:
    """Two accesses that conflict: one in flight if there is any, and a write in preference to a read."""
    ranked = sorted(before, key=lambda item: (item[1].rank == COMPLETE, not item[0].writes, -item[1].place))
    later = sorted(after, key=lambda item: item[1].place)
    pairs = ((one, first, second) for one, first in ranked for other, second in later if one.conflicts(other))
    return next(pairs, None)


class _Judge:
    def __init__(self, graph: AsmGraph, one_wave: bool) -> None:
        self._paths, self._target, self._one_wave = paths.BarrierPaths(graph), graph.target, one_wave
        barriers = self._paths.barriers
        # Some compilers drain every counter at any barrier, so only an invalidation shows a global fence.
        is_for_lds = any(map(_for_lds_alone, barriers))
        self._never_fenced = len(barriers) > 1 and is_for_lds and not any(map(_invalidates, barriers))

    def all(self) -> list[Ruling]:
        return [ruling for index in range(len(self._paths.barriers)) for ruling in self._barrier(index)]

    def _barrier(self, index: int) -> Iterator[Ruling]:
        barrier, counters = self._paths.barriers[index], self._target.family.counters
        for space, usual in ((LDS, (counters.lds,)), (GLOBAL, (counters.load, counters.store))):
            before = barrier.before(space)
            counters_used = (access.counter for access, _ in before if access.counter)
            for counter in dict.fromkeys((*usual, *counters_used)):
                counted = [item for item in before if item[0].counter == counter]
                yield self._wait(index, space, counter, counted)
            early = _pair(_writes(before), barrier.after(space, When.NEXT))
            if early and not (barrier.after(space) or self._one_wave or self._paths.elsewhere(index, space)):
                _, first, second = early
                yield Ruling(barrier.place, space, "", causes.BeforeBarrierWait, first.place, second.place)
        yield self._invalidation(barrier)

    def _wait(self, index: int, space: str, counter: str, before: Accesses) -> Ruling:
        barrier = self._paths.barriers[index]
        ruling = Ruling(barrier.place, space, counter, Exemption.NOTHING_BEFORE)
        if space == GLOBAL and self._target.mode is Mode.ONE_CU:
            earlier = before[0][1].place if before else None
            return ruling._replace(outcome=Exemption.ONE_CACHE, earlier=earlier)
        if not before:
            return ruling
        if self._one_wave and not any(access.copy for access, _ in before):
            return ruling._replace(outcome=Exemption.ONE_WAVE)
        after = barrier.after(space)
        if not after and any(fact.rank != COMPLETE for _, fact in before):
            after = self._paths.elsewhere(index, space)
        if space == GLOBAL and _invalidates(barrier):
            # The barrier is fenced for global memory, so accesses must be complete wherever they point.
            before = [item if _slid_past_fence(barrier, *item) else _anywhere(*item) for item in before]
            after = [item if item[0].buffers else _anywhere(*item) for item in after]
        if not (pair := _pair(before, after)):
            return ruling._replace(outcome=_why_unpaired(before, after), earlier=before[0][1].place)
        access, first, second = pair
        ruling = ruling._replace(earlier=first.place, later=second.place)
        if first.rank == COMPLETE:
            shared_cache = space == GLOBAL and not self._target.spans_caches
            outcome = Exemption.ONE_CACHE if shared_cache else Exemption.PRESENT
            return ruling._replace(outcome=outcome, present=first.other)
        return ruling._replace(outcome=self._in_flight(index, access))

    def _in_flight(self, index: int, access: WaveAccess) -> "type[causes.MissingWait] | Exemption":
        barrier = self._paths.barriers[index]
        if access.space == GLOBAL and self._target.mode is Mode.CU:
            return causes.InFlightInCuMode if access.writes else Exemption.ONE_CACHE
        if access.space == GLOBAL and (self._never_fenced or _for_lds_alone(barrier)):
            return causes.LdsOnlyBarrier
        if (
            access.copy
            and barrier.earlier[paths.CopyAge.LANDED].rank != paths.NONE_LANDED
            and (When.AFTER, access.counter) not in barrier.later
            and self._paths.lds_read_after_a_later_barrier(index)
        ):
            return causes.PipelinedCopy
        return causes.NotWaitedFor

    def _invalidation(self, barrier: AsmBarrier) -> Ruling:
        ruling = Ruling(barrier.place, GLOBAL, "", Exemption.ONE_CACHE)
        if not self._target.spans_caches:
            return ruling
        if self._one_wave:
            return ruling._replace(outcome=Exemption.ONE_WAVE)
        stores = _writes(barrier.before(GLOBAL))
        if not stores:
            return ruling._replace(outcome=Exemption.NOTHING_BEFORE)
        exposed = barrier.after(GLOBAL, When.CACHED_AFTER)
        loads = [item for item in barrier.after(GLOBAL) if item[0].cached]
        stale = _pair(stores, exposed)
        if not (pair := stale or _pair(stores, loads)):
            return ruling._replace(outcome=_why_unpaired(stores, loads + exposed), earlier=stores[0][1].place)
        store, first, second = pair
        ruling = ruling._replace(earlier=first.place, later=second.place)
        if not stale:
            present = barrier.later.get((When.AFTER, BarrierEffect.INVALIDATE))
            return ruling._replace(outcome=Exemption.PRESENT, present=present and present.place)
        released = first.rank == COMPLETE and store.queue  # a flat store may have gone to LDS
        unfenced = self._never_fenced or (not released and _for_lds_alone(barrier))
        cause = causes.LdsOnlyBarrier if unfenced else causes.NoInvalidate
        return ruling._replace(outcome=cause, passed=second.other)


def _writes(accesses: Accesses) -> Accesses:
    return [(access, fact) for access, fact in accesses if access.writes]


def _anywhere(access: WaveAccess, fact: Fact) -> tuple[WaveAccess, Fact]:
    return access._replace(buffers=ANY_BUFFER), fact


def _slid_past_fence(barrier: AsmBarrier, access: WaveAccess, fact: Fact) -> bool:
    """Whether this may be a load of constant memory, which a scheduler can put between fence and barrier."""
    if access.writes or not barrier.block.places.start <= fact.place < barrier.place:
        return False
    ordered = (*barrier.before(LDS), *_writes(barrier.before(GLOBAL)))
    return not any(fact.place < other.place < barrier.place for _, other in ordered)


def _why_unpaired(before: Accesses, after: Accesses) -> Exemption:
    overlapping = [_anywhere(*item) for item in before]
    return Exemption.OTHER_BUFFERS if _pair(overlapping, after) else Exemption.NOTHING_AFTER


def _invalidates(barrier: AsmBarrier) -> bool:
    return (When.AFTER, BarrierEffect.INVALIDATE) in barrier.later


def _for_lds_alone(barrier: AsmBarrier) -> bool:
    """Whether the barrier has accesses of LDS to order, and no acquire fence for global memory."""
    sides = (*barrier.before(LDS), *barrier.after(LDS))
    return not _invalidates(barrier) and any(access.queue for access, _ in sides)
