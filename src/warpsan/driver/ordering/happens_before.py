"""Happens-before between launches, copies and the host, and the races that its absence allows.

Work runs at once, in the order that it is issued. What a GPU would be free to overlap is kept in vector
clocks over streams. A stream's epoch ends when something takes its clock, so the work within an epoch
can be merged. The host is one actor; `remote.scheduler` decides the order of its threads' calls.
"""

from collections.abc import Iterable
from enum import Enum, auto
from itertools import islice
from typing import NamedTuple

from warpsan.driver.ordering.history import AccessHistory, Accessor, Directory, Pages

Clock = dict["Timeline", int]  # never changed once it has been handed out
_Histories = dict[Accessor, AccessHistory]


class Touch(NamedTuple):
    site: Accessor
    pages: Pages
    before_wait: bool = False  # not ordered after the previous kernel, if the launch is programmatic


class Overlap(Enum):
    """Which earlier kernels of its stream a launch may run beside."""

    NONE = auto()
    UNTIL_TRIGGER = auto()  # programmatic: but they have ended by the time that the next kernel may start
    PAST_TRIGGER = auto()  # programmatic, and the next kernel may run beside them too


class StreamConflict(NamedTuple):
    earlier: Accessor
    later: Accessor
    pages: Pages
    timeline: "Timeline"  # of the earlier access: the later one's own, for a programmatic launch
    signalled: bool  # the kernels also use a flag or lock in common, which might order them


class Timeline:
    """The ordered work of one stream."""

    def __init__(self, name: str, *, blocking: bool) -> None:
        self.name = name
        self.blocking = blocking  # it waits for the legacy default stream, and that waits for it
        self.epoch = 0
        self.finished = 0  # the latest epoch that the host has waited for
        self.after: Clock = {}
        self.handed_out: Clock | None = {}  # the clock, if nothing has happened since it was taken
        self.histories: _Histories = {}
        self.unrecorded = 0  # the latest epoch with work whose footprint is unknown
        self.last_kernel: tuple[int, list[Touch] | None] | None = None
        self.kernels_before_last: _Histories = {}  # those that may outlast the last one's trigger


class StreamOrder:
    def __init__(self) -> None:
        self.legacy = Timeline("the default stream", blocking=False)
        self.incomplete = False  # some work may overlap work whose footprint is unknown
        self._busy: dict[Timeline, None] = {}  # an ordered set, so that reports repeat
        self._readers: Directory[Timeline] = Directory()
        self._writers: Directory[Timeline] = Directory()

    def clock(self, timeline: Timeline) -> Clock:
        """Stands for all that a new operation on this stream would wait for."""
        self._wait_implicitly(timeline)
        return _take(timeline)

    def wait(self, timeline: Timeline, clock: Clock) -> None:
        if timeline.last_kernel and clock.get(timeline, 0) >= timeline.last_kernel[0]:
            timeline.last_kernel = None
        if clock.get(timeline, 0) > timeline.finished:
            timeline.kernels_before_last = {}
        news = {
            other: epoch
            for other, epoch in clock.items()
            if epoch > _known(timeline, other) and other is not timeline
        }
        if news:
            self._advance(timeline)
            pending = {other: epoch for other, epoch in timeline.after.items() if epoch > other.finished}
            timeline.after = pending | news

    def finish(self, clock: Clock) -> None:
        """The host has waited for everything that `clock` stands for."""
        for timeline, epoch in clock.items():
            if epoch > timeline.finished:
                timeline.finished = epoch
                if epoch == timeline.epoch:
                    del self._busy[timeline]
                    self._readers.remove(timeline)
                    self._writers.remove(timeline)
                    timeline.histories, timeline.after, timeline.last_kernel = {}, {}, None

    def finish_up_to(self, timeline: Timeline) -> None:
        self.finish(self.clock(timeline))

    def everything(self) -> Clock:
        return {timeline: _take(timeline)[timeline] for timeline in self._busy}

    def unordered_with(self, timeline: Timeline, most: int) -> list[Timeline]:
        """Those of the latest streams to start work that new work on `timeline` might not wait for."""
        latest = islice(reversed(self._busy), most)
        return [other for other in latest if other is not timeline and other.epoch > _known(timeline, other)]

    def forget(self, pages: Pages, freer: Timeline) -> None:
        """These addresses will never be used again."""
        for timeline in {freer} | {*self._readers.owners(pages, freer), *self._writers.owners(pages, freer)}:
            self._readers.remove(timeline, pages)
            self._writers.remove(timeline, pages)
            for history in timeline.histories.values():
                history.forget(pages)

    def perform(
        self,
        timeline: Timeline,
        accesses: list[Touch] | None,
        *,
        kernel: bool,
        beside: Overlap = Overlap.NONE,
    ) -> list[StreamConflict]:
        """Adds an operation, whose `accesses` are None if they were not recorded."""
        self._wait_implicitly(timeline)
        self._advance(timeline)
        conflicts = []
        for other in self._neighbours(timeline, accesses):
            if other is not timeline and other.epoch > (known := _known(timeline, other)):
                self.incomplete |= other.unrecorded > known or (accesses is None and bool(other.histories))
                conflicts += _conflicts(other, other.histories, known, accesses or ())
        older: _Histories = {}
        if beside is not Overlap.NONE and (last := timeline.last_kernel) and last[0] > timeline.finished:
            self.incomplete |= last[1] is None
            older = timeline.kernels_before_last
            _add_histories(older, *last)
            early = (touch for touch in accesses or () if touch.before_wait)
            conflicts += _conflicts(timeline, older, timeline.finished, early)
        timeline.kernels_before_last = older if beside is Overlap.PAST_TRIGGER else {}
        timeline.last_kernel = (timeline.epoch, accesses) if kernel else None
        if accesses is None:
            timeline.unrecorded = timeline.epoch
        _add_histories(timeline.histories, timeline.epoch, accesses)
        for site, pages, _ in accesses or ():
            (self._writers if site.writes else self._readers).add(timeline, pages)
        return conflicts

    def _neighbours(self, timeline: Timeline, accesses: list[Touch] | None) -> dict[Timeline, None]:
        """The streams that this operation could conflict with."""
        if accesses is None:
            return self._busy
        found = {self.legacy: None}  # the only stream whose work may go unrecorded
        for site, pages, _ in accesses:
            found |= self._writers.owners(pages, timeline)
            if site.writes:
                found |= self._readers.owners(pages, timeline)
        return found

    def _wait_implicitly(self, timeline: Timeline) -> None:
        if timeline is self.legacy:
            for other in [other for other in self._busy if other.blocking]:
                if other.epoch > _known(timeline, other):
                    self.wait(timeline, _take(other))
        elif timeline.blocking and self.legacy.epoch > _known(timeline, self.legacy):
            self.wait(timeline, _take(self.legacy))

    def _advance(self, timeline: Timeline) -> None:
        if timeline.handed_out is not None:
            timeline.handed_out = None
            timeline.epoch += 1
            self._busy[timeline] = None


def _add_histories(histories: _Histories, epoch: int, accesses: list[Touch] | None) -> None:
    for site, pages, _ in accesses or ():
        if site not in histories:
            histories[site] = AccessHistory()
        histories[site].add(epoch, pages)


def _take(timeline: Timeline) -> Clock:
    if timeline.handed_out is None:
        timeline.handed_out = timeline.after | {timeline: timeline.epoch}
    return timeline.handed_out


def _known(timeline: Timeline, other: Timeline) -> int:
    """The latest epoch of `other` that is over before any new work on `timeline` starts."""
    return max(timeline.after.get(other, 0), other.finished)


def _conflicts(
    timeline: Timeline, histories: _Histories, epoch: int, accesses: Iterable[Touch]
) -> list[StreamConflict]:
    """With what `histories`, which are of that timeline, touched after `epoch`."""
    met = [
        (earlier, later, common)
        for later, pages, _ in accesses
        for earlier, history in histories.items()
        if (earlier.writes or later.writes) and (common := history.overlap_after(epoch, pages))
    ]
    signalled = any(earlier.may_signal_with(later) for earlier, later, _ in met)
    return [
        StreamConflict(earlier, later, pages, timeline, signalled and not (earlier.caller or later.caller))
        for earlier, later, pages in met
        if earlier.conflicts_with(later)
    ]
