"""From the logs of a race's two threads to one short sequence of events."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from warpsan.device.program import ACCESSES, Linked
from warpsan.device.replay.watches import LogEntry, Watcher, identity, sites_of
from warpsan.engine.core.ops import AccessOp, Op
from warpsan.engine.core.watch_state import LOG_LENGTH, LOGGED_AFTER, LogReason
from warpsan.lowering.program import Site
from warpsan.model.findings import Finding
from warpsan.model.parties import Lack, NearMiss
from warpsan.model.replays import TimelineEvent
from warpsan.source.frames import Stack

AROUND = 3  # events kept before the first access, and after the second
BETWEEN = 6  # and from each end of the stretch between them
SIDE_THAT_LACKS = {Lack.NO_RELEASE: 0, Lack.WEAK_FLAG_STORE: 0, Lack.NO_ACQUIRE: 1, Lack.WEAK_POLL: 1}


class Traced(NamedTuple):
    events: tuple[TimelineEvent, ...]
    executions: tuple[int, int]  # which of each thread's accesses by that instruction is the racing one


def traced(watcher: Watcher, linked: Linked, pair: int, finding: Finding) -> Traced | None:
    """None if the run did not show the race again, or only after its log was full."""
    sides = [watcher.watch.sides[2 * pair + side] for side in (0, 1)]
    if not all(0 < side.met <= LOG_LENGTH for side in sides):
        return None
    low, high, threads = sides[1].low, sides[1].high, [side.thread for side in sides]
    misses = {miss[1:] for miss in finding.near_misses}
    timed: list[tuple[int, TimelineEvent]] = []
    meetings: dict[object, list[tuple[int, TimelineEvent]]] = {}
    executions, by_step, ends = [], sites_of(linked), []
    for side, party in enumerate(finding.parties):
        log = watcher.log(2 * pair + side)
        steps = {op: Op(linked.address + op).step for op in {entry.op for entry in log}}
        sites = {op: by_step[step] for op, step in steps.items()}
        own = {op for op, site in sites.items() if identity(site) == identity(party)}
        touches = [
            entry
            for entry in log[: sides[side].met - 1]
            if entry.op in own and entry.low < high and low < entry.high
        ]
        if not touches:
            return None
        executions.append(touches[-1].execution)
        if len(log) == min(LOG_LENGTH, sides[side].met + LOGGED_AFTER):
            ends.append(log[-1].order)
        roles = {op: watcher.watch.roles[step] for op, step in steps.items()}
        passed: Counter[object] = Counter()
        for entry in log:
            site, role, is_racing = sites[entry.op], roles[entry.op], entry is touches[-1]
            is_flag = role == LogReason.FLAG and _is_flag(linked, entry, site, misses)
            if not (is_racing or is_flag or role > LogReason.FLAG):
                continue
            event = TimelineEvent(
                (side,),
                site.action or "arrive",
                site.stack,
                site.opcode,
                1 if site.handler == "cluster_wait" else entry.times,  # it runs again until it passes
                is_racing,
                flag=entry.low if is_flag or role == LogReason.MBARRIER else 0,
                value=entry.value if is_flag else None,
            )
            if (place := _meeting_place(site, role, entry, threads)) is None:
                timed.append((entry.order, event))
            else:
                passed[place] += 1
                meetings.setdefault((place, passed[place]), []).append((entry.order, event))
    for arrivals in meetings.values():
        if len({event[1:4] for _, event in arrivals}) == 1:
            present = tuple(event.sides[0] for _, event in arrivals)
            arrivals = [(max(arrivals)[0], arrivals[0][1]._replace(sides=present))]
        timed += arrivals
    # A log that filled up says nothing of what came later, nor of who else came to a barrier.
    race = max(order for order, event in timed if event.is_racing)
    events = [
        event
        for order, event in sorted(timed, key=lambda item: item[0])
        if order <= race or not ends or (order <= min(ends) and not _is_lone_barrier(event))
    ]
    if threads[0] == threads[1]:  # it races with a copy of its own, and so both sides logged everything
        events = [one for one in events if one.is_racing or 1 in one.sides]
        events = [one if one.is_racing else one._replace(sides=(1,)) for one in events]
    shown = _with_misses(list(_shortened(list(_folded(events)), misses)), finding.near_misses)
    if ends:
        shown[len(shown) - (shown[-1].action == "omitted") :] = [TimelineEvent((0, 1), "omitted", times=0)]
    return Traced(tuple(shown), (executions[0], executions[1]))


def _with_misses(events: list[TimelineEvent], misses: tuple[NearMiss, ...]) -> list[TimelineEvent]:
    """Where both threads run the instruction, the earlier lacks a release and the later an acquire."""
    for number, miss in enumerate(misses):
        places = [at for at, event in enumerate(events) if event[2:4] == miss[1:]]
        for at in [at for at in places if SIDE_THAT_LACKS.get(miss.lack) in events[at].sides] or places:
            events[at] = events[at]._replace(misses=(*events[at].misses, number))
    return events


def _is_lone_barrier(event: TimelineEvent) -> bool:
    return event.action in ("barrier", "syncwarp") and len(event.sides) == 1


def _is_flag(linked: Linked, entry: LogEntry, site: Site, misses: set[tuple[Stack, str]]) -> bool:
    """A weak store is logged if it is any finding's near miss, and is a flag only for that finding."""
    op = AccessOp(linked.address + entry.op)
    return site.action in ACCESSES and bool(op.strong or op.polls or (site.stack, site.opcode) in misses)


def _meeting_place(site: Site, role: int, entry: LogEntry, threads: list[int]) -> object:
    """What the two threads' events share if they may be one barrier; the nth of each then is."""
    apart = threads[0] ^ threads[1]
    if role == LogReason.BARRIER and not apart >> 10:
        return site.stack, entry.value
    are_members = not apart >> 5 and all(entry.value >> (one & 31) & 1 for one in threads)
    if role == LogReason.COLLECTIVE and are_members:
        return role, entry.value
    return None


def _folded(events: list[TimelineEvent]) -> Iterator[TimelineEvent]:
    for _, alike in groupby(events, key=lambda event: event._replace(times=0, value=None)):
        run = list(alike)
        yield run[-1]._replace(times=sum(event.times for event in run))


def _shortened(events: list[TimelineEvent], misses: set[tuple[Stack, str]]) -> Iterator[TimelineEvent]:
    racing = [index for index, event in enumerate(events) if event.is_racing]
    first, last = racing[0], racing[-1]
    kept = {*range(first - AROUND, first + BETWEEN + 1), *range(last - BETWEEN, last + AROUND + 1)}
    kept = {index for index in kept if first - AROUND <= index <= last + AROUND}
    for miss in misses:
        alike = (index for index, event in enumerate(events) if event[2:4] == miss)
        kept.add(min(alike, key=lambda index: max(first - index, index - last), default=first))
    for is_kept, stretch in groupby(enumerate(events), key=lambda item: item[0] in kept):
        part = [event for _, event in stretch]
        yield from part if is_kept or len(part) == 1 else [TimelineEvent((0, 1), "omitted", times=len(part))]
