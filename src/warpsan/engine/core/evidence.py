"""Recording faults: how often each cause occurs on one or two steps, and an example."""

from warpsan.engine.core.arena import need_serial, record_at, stop
from warpsan.engine.core.ops import Op
from warpsan.engine.core.records import Evidence
from warpsan.engine.core.state import Warp, Worker
from warpsan.native.dialect import cold, inline, size_of


@inline
def thread_of(warp: Warp, lane: int) -> int:
    assert 0 <= lane < 32
    return warp.block.index << 10 | warp.index << 5 | lane


def evidence_for(worker: Worker, cause: int, step: int, other_step: int) -> Evidence:
    evidence = Evidence(record_at(worker, worker.evidence, cause << 32 | step, other_step, size_of(Evidence)))
    if not evidence.cause:
        evidence.cause = cause
        evidence.steps = worker.steps
        evidence.step = step
        evidence.other_step = other_step
        evidence.next = worker.last_evidence
        worker.last_evidence = evidence
    return evidence


def count(evidence: Evidence, occurrences: int, thread: int, other_thread: int) -> bool:
    """True if this becomes the example: the first of those whose threads are furthest apart."""
    evidence.count += occurrences
    apart = thread ^ other_thread
    distance = 3 if apart >> 10 else 2 if apart >> 5 else 1
    if distance <= evidence.distance:
        return False
    evidence.distance = distance
    evidence.thread = thread
    evidence.other_thread = other_thread
    return True


def confirm(worker: Worker, evidence: Evidence) -> None:
    need_serial(worker.run)
    evidence.confirmed = 1


@cold
def report(worker: Worker, cause: int, op: Op, thread: int, other: Op, other_thread: int) -> Evidence:
    """Of a cause that is certain. `cause` is its record's `code`."""
    evidence = evidence_for(worker, cause, op.step, other.step)
    count(evidence, 1, thread, other_thread if evidence.count == 0 else thread)
    confirm(worker, evidence)
    return evidence


def report_lane(warp: Warp, cause: int, op: Op, lane: int) -> Evidence:
    """Of a cause that has only one party."""
    return report(warp.worker, cause, op, thread_of(warp, lane), op, thread_of(warp, lane))


def set_fact(evidence: Evidence, fact: int, value: int) -> None:
    """The first occurrence gives the facts. `fact` is a field of the cause's class."""
    if evidence.count == 1:
        evidence.facts[fact] = value


def end_run(warp: Warp, status: int, op: Op) -> None:
    need_serial(warp.run)
    stop(warp.run, status)
    warp.worker.last_op = op
