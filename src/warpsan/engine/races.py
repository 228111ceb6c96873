"""What becomes of two conflicting accesses that nothing orders (DESIGN: verdicts)."""

from warpsan.engine.arena import insert, look_up, mix, need_serial, stop
from warpsan.engine.evidence import confirm, count, evidence_for, need_tracking, origin_of, thread_of
from warpsan.engine.ops import AccessOp
from warpsan.engine.state import Entry, Evidence, Fault, Reach, Status
from warpsan.native.dialect import cold, inline
from warpsan.native.primitives import each, lowest, population


@inline
def _load_key(location: int, time: int, step: int) -> int:
    return mix(mix(location, time), step)


def _doubt(reach: Reach, lane: int, evidence: Evidence) -> None:
    if not reach.racy >> lane & 1:
        reach.racy_origins[lane] = 0
    reach.racy |= 1 << lane
    reach.racy_origins[lane] |= origin_of(reach.warp.worker, evidence)


def _suspect(reach: Reach, entry: Entry, earlier: AccessOp, lanes: int, evidence: Evidence) -> None:
    """These loads are long gone, so whether their values were used shows only when the run is repeated."""
    run = reach.warp.run
    earlier.suspected = 1
    for lane in each(lanes):
        evidence.suspects += 1
        thread = entry.block << 10 | entry.warp << 5 | lane
        location = reach.start + reach.line_offset + entry.base + lane * entry.stride
        key = _load_key(location, entry.time, earlier.step)
        if evidence.suspects <= run.suspect_limit and not look_up(run.suspects, thread, key):
            insert(reach.warp.worker, run.suspects, thread, key, reach.op.step + 1)


def doubt_suspects(reach: Reach, lanes: int) -> None:
    warp = reach.warp
    for lane in each(lanes):
        key = _load_key(reach.start + reach.offsets[lane], warp.block.time, reach.op.step)
        writer = look_up(warp.run.suspects, thread_of(warp, lane), key)
        if writer:
            _doubt(reach, lane, evidence_for(warp.worker, Fault.UNORDERED, reach.op.step, writer - 1))


def record_pair(reach: Reach, fault: int, earlier: AccessOp, thread: int, lane: int, pairs: int) -> Evidence:
    worker = reach.warp.worker
    need_serial(worker.run)
    evidence = evidence_for(worker, fault, earlier.step, reach.op.step)
    if count(evidence, pairs, thread, thread_of(reach.warp, lane)):
        evidence.space = reach.space
        evidence.location = reach.start + reach.offsets[lane]
    if fault >= Fault.READ_ONLY_DATA_WRITTEN or (earlier.writes and reach.op.writes):
        confirm(worker, evidence)
    return evidence


@cold
def conflict(reach: Reach, fault: int, entry: Entry, lanes: int, lane: int) -> None:
    """Between `lanes` of an entry and one lane of the access in hand."""
    worker = reach.warp.worker
    run = worker.run
    earlier = AccessOp(run.program + entry.op)
    if earlier.strong and earlier.writes and not run.observing:
        stop(run, Status.NEEDS_OBSERVATION)
    thread = entry.block << 10 | entry.warp << 5 | lowest(lanes)
    evidence = record_pair(reach, fault, earlier, thread, lane, population(lanes))
    if not evidence.confirmed:
        need_tracking(worker)
        if reach.op.writes:
            _suspect(reach, entry, earlier, lanes, evidence)
        else:
            _doubt(reach, lane, evidence)
