"""What becomes of two conflicting accesses that nothing orders."""

from warpsan.engine.core.arena import insert, look_up, mix, need_serial, stop
from warpsan.engine.core.codes import Settled, Status
from warpsan.engine.core.evidence import count, evidence_for, set_fact, thread_of
from warpsan.engine.core.ops import AccessOp
from warpsan.engine.core.records import ASYNCHRONOUS, LANEWISE, Evidence, HashTable, HistoryEntry
from warpsan.engine.core.state import MEETINGS_KEPT, Reach, Worker
from warpsan.engine.core.taint import need_tracking, origin_of
from warpsan.engine.order.causality import known_lanes, own_clock, own_past, times_of_actor
from warpsan.engine.order.clocks import times_near, warp_key
from warpsan.engine.order.watching import note_race
from warpsan.model.causes.asynchronous import OneWarpWaited, StillInFlight
from warpsan.model.causes.races import SameValue, Unordered
from warpsan.model.causes.record import RACING_LOAD
from warpsan.model.qualifiers import Actor, Space
from warpsan.native.dialect import cold, export, inline
from warpsan.native.primitives import V32, each, highest, lowest, population


@inline
def _load_key(location: int, time: int, step: int) -> int:
    return mix(mix(location, time), step)


@inline
def thread_in(entry: HistoryEntry, lanes: int) -> int:
    lane = entry.position & 31 if entry.warp & (ASYNCHRONOUS | LANEWISE) == ASYNCHRONOUS else lowest(lanes)
    return entry.block << 10 | (entry.warp & 31) << 5 | lane


def _taint(reach: Reach, lane: int, evidence: Evidence) -> None:
    if not reach.racy >> lane & 1:
        reach.racy_origins[lane] = 0
    reach.racy |= 1 << lane
    reach.racy_origins[lane] |= origin_of(reach.warp.worker, evidence)


def _suspect(reach: Reach, entry: HistoryEntry, earlier: AccessOp, lanes: int, evidence: Evidence) -> None:
    """These loads are long gone, so whether their values were used shows only when the run is repeated."""
    run = reach.warp.run
    earlier.suspected = 1
    for lane in each(lanes):
        evidence.suspects += 1
        thread = thread_in(entry, 1 << lane)
        location = reach.start + reach.line_offset + entry.base + lane * entry.stride
        key = _load_key(location, entry.time, earlier.step)
        if evidence.suspects <= run.suspect_limit and not look_up(run.suspects, thread, key):
            insert(reach.warp.worker, run.suspects, thread, key, evidence.cause << 32 | reach.op.step)


def taint_suspects(reach: Reach, lanes: int) -> None:
    warp = reach.warp
    for lane in each(lanes):
        key = _load_key(reach.start + reach.offsets[lane], warp.block.time, reach.op.step)
        writer = look_up(warp.run.suspects, thread_of(warp, lane), key)
        if writer:
            _taint(reach, lane, evidence_for(warp.worker, writer >> 32, reach.op.step, writer & 0xFFFFFFFF))


@inline
def _is_within_block(reach: Reach, earlier: AccessOp, thread: int) -> bool:
    """Whether the pair would be judged alike whatever other blocks had done so far."""
    run = reach.warp.run
    if run.cluster_size > 1 or run.cooperative or thread >> 10 != reach.warp.block.index:
        return False
    weak_stores = earlier.writes and reach.op.writes and not (earlier.strong or reach.op.strong)
    return reach.space == Space.SHARED or bool(weak_stores)


def _first_showing(reach: Reach, evidence: Evidence) -> None:
    """Explaining a race needs the step at which it first showed, which only a lone worker can tell."""
    run = reach.warp.run
    key = evidence.cause << 32 | evidence.step
    evidence.first_block = reach.warp.block.index
    if run.settled:
        evidence.settled = look_up(run.settled, key, evidence.other_step)
        evidence.confirmed = evidence.settled == Settled.CONFIRMED
    if evidence.cause == SameValue.code or look_up(run.shown, key, evidence.other_step):
        return
    if run.parallel:
        need_serial(run)
    else:
        insert(reach.warp.worker, run.shown, key, evidence.other_step, 1)


@export
def settle(worker: Worker, table: HashTable, evidence: Evidence) -> None:
    settled = Settled.CONFIRMED if evidence.confirmed else Settled.SAME_LINES
    insert(worker, table, evidence.cause << 32 | evidence.step, evidence.other_step, settled)


def record_pair(reach: Reach, cause: int, earlier: AccessOp, thread: int, lanes: int) -> Evidence:
    """Each of the `lanes` in hand counts once, however many earlier accesses it meets."""
    worker = reach.warp.worker
    lane = highest(lanes)
    evidence = evidence_for(worker, cause, earlier.step, reach.op.step)
    if not evidence.count:
        _first_showing(reach, evidence)
    if evidence.access != worker.accesses:
        evidence.access = worker.accesses
        evidence.counted_lanes = 0
    later = thread_of(reach.warp, lane if reach.issuer < 0 else reach.issuer)
    if count(evidence, population(lanes & ~evidence.counted_lanes), thread, later):
        evidence.space = reach.space
        evidence.location = reach.start + reach.offsets[lane]
    evidence.counted_lanes |= lanes
    if not _is_within_block(reach, earlier, thread):
        need_serial(worker.run)
    load = reach.op if earlier.writes else earlier
    if load.writes or load.may_fail or load.actor or load.proxy or not cause & RACING_LOAD:
        evidence.confirmed = 1
    return evidence


def _issuer_waited(reach: Reach, entry: HistoryEntry, lanes: int) -> bool:
    block = reach.warp.block
    if entry.block != block.index:
        return False
    warp = block.warps[entry.warp & 31]
    lane = thread_in(entry, lanes) & 31
    known = known_lanes(warp.worker, own_clock(warp, lane), entry, False, 0)
    return bool((known | own_past(warp, entry)) & lanes & -lanes)


def _asynchronous_cause(reach: Reach, entry: HistoryEntry, earlier: AccessOp, lane: int) -> int:
    """Warps of a warpgroup number their wgmma groups alike, and have neighbouring keys."""
    warp = reach.warp
    in_group = entry.block == warp.block.index and (entry.warp & 31) >> 2 == warp.index >> 2
    if earlier.actor == Actor.WGMMA and (reach.op.proxy or not in_group):
        times = times_of_actor(warp.worker, warp.block.clock, entry, 0)
        own = own_clock(warp, lane if reach.issuer < 0 else reach.issuer)
        waited = times.maximum(times_of_actor(warp.worker, own, entry, 0)).above(entry.time)
        unsignalled = 1 << (warp.index & 3) if in_group and warp.wgmma_signalled <= entry.time else 0
        if waited & ~unsignalled:
            return OneWarpWaited.code
    return StillInFlight.code


def _first_meeting_after(reach: Reach, entry: HistoryEntry) -> int:
    """When the entry's warpgroup next issued a wgmma, or zero."""
    first = 0
    for rank in range(reach.warp.run.cluster_size):
        block = reach.warp.block.cluster.members[rank]
        reader = block.warps[entry.warp & 31]
        for index in range(min(reader.meeting_count, MEETINGS_KEPT) if block.index == entry.block else 0):
            time = reader.meetings[index]
            first = time if time > entry.time and (not first or time < first) else first
    return first


def _signalled_for_group(reach: Reach, entry: HistoryEntry) -> bool:
    """Whether a copy follows a signal that some warp of the reader's group gave after they met at a wgmma."""
    worker = reach.warp.worker
    met = _first_meeting_after(reach, entry)
    own = own_clock(reach.warp, reach.issuer)
    signallers = 0
    for index in range(4 if met else 0):
        key = warp_key(worker.run, entry.block, (entry.warp & 28) + index)
        signallers |= V32.load(times_near(worker, own, key).address).above(met)
        signallers |= V32.load(times_near(worker, reach.warp.block.clock, key).address).above(met)
    return signallers != 0


@cold
def conflict(reach: Reach, cause: int, entry: HistoryEntry, lanes: int, lane: int) -> None:
    """Between `lanes` of an entry and one lane of the access in hand."""
    worker = reach.warp.worker
    run = worker.run
    earlier = AccessOp(run.program + entry.op)
    if earlier.strong and earlier.writes and not earlier.actor and not run.observing:
        stop(run, Status.NEEDS_OBSERVATION)
    if cause == Unordered.code and earlier.actor:
        cause = _asynchronous_cause(reach, entry, earlier, lane)
    refills = reach.op.proxy and reach.space == Space.SHARED and not earlier.writes and not earlier.actor
    if cause == Unordered.code and refills and _signalled_for_group(reach, entry):
        cause = OneWarpWaited.code
    evidence = record_pair(reach, cause, earlier, thread_in(entry, lanes), 1 << lane)
    for other in each(lanes if run.watch else 0):
        offset = reach.line_offset + entry.base + other * entry.stride
        note_race(reach, evidence, thread_in(entry, lanes), lane, offset, earlier.bytes)
    if cause == StillInFlight.code and evidence.count == 1:
        set_fact(evidence, StillInFlight.ends_on_mbarrier, earlier.actor == Actor.MBARRIER)
        set_fact(evidence, StillInFlight.phase, entry.time)
        set_fact(evidence, StillInFlight.waited, _issuer_waited(reach, entry, lanes))
    certain = evidence.confirmed | evidence.settled
    if not certain:
        need_serial(run)
        need_tracking(worker)
        if reach.op.writes:
            _suspect(reach, entry, earlier, lanes, evidence)
        else:
            _taint(reach, lane, evidence)
    elif cause == Unordered.code and not earlier.actor and not run.watch:
        reach.only_counts = 1
    # Loads that may be unused must not hide one behind them. Past the limit, a replay looks further.
    reach.reported |= bool(certain or not reach.op.writes or evidence.suspects > run.suspect_limit)
