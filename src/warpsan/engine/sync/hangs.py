"""Who waits for what, once the state shows that nothing can move."""

from warpsan.engine.core.codes import Polled, WaitReason
from warpsan.engine.core.evidence import confirm, count, evidence_for, report, set_fact, thread_of
from warpsan.engine.core.ops import Collective, CollectiveOp
from warpsan.engine.core.records import Waiting
from warpsan.engine.core.state import Block, Mbarrier, Parked, Warp
from warpsan.engine.sync.collectives import arrived, with_mask
from warpsan.model.causes.barriers import DifferentBarriers, DifferentWgmma
from warpsan.model.causes.hangs import StuckAtBarrier
from warpsan.model.causes.masks import LaneNeverArrives, MasksDisagree
from warpsan.native.dialect import cold
from warpsan.native.primitives import each, lowest, population


def _record_waiter(warp: Warp, parked: Parked, cause: int) -> None:
    block = warp.block
    evidence = evidence_for(warp.worker, cause, parked.op.step, parked.reason)
    thread = thread_of(warp, lowest(parked.lanes))
    if count(evidence, population(parked.lanes), thread, thread):
        waiting = Waiting(evidence.facts.address)
        waiting.key = parked.key
        waiting.value = parked.value
        if parked.reason == WaitReason.BARRIER:
            barrier = block.barriers[parked.key & 15]
            waiting.expected = barrier.count or 32 * population(block.alive)
            waiting.pending = waiting.expected - 32 * barrier.arrivals
        elif parked.reason == WaitReason.STALLED and parked.key == Polled.MBARRIER:
            mbarrier = Mbarrier(parked.detail)
            evidence.location = mbarrier.location
            waiting.phase = mbarrier.length
            waiting.pending = mbarrier.pending
            waiting.expected = mbarrier.expected
            waiting.bytes = mbarrier.bytes
        else:
            evidence.location = parked.detail
    confirm(warp.worker, evidence)


@cold
def record_waiters(block: Block, cause: int) -> None:
    for index in each(block.alive):
        warp = block.warps[index]
        for group in range(warp.parked_count):
            _record_waiter(warp, warp.parked[group], cause)


def _blame_mask(warp: Warp, parked: Parked) -> None:
    op = CollectiveOp(parked.op.address)
    lane = lowest(parked.key & warp.live & ~arrived(warp, op, parked.key))
    for index in range(warp.parked_count):
        other = warp.parked[index]
        if other.lanes >> lane & 1:
            alike = other.reason == WaitReason.COLLECTIVE and CollectiveOp(other.op.address).kind == op.kind
            cause = MasksDisagree.code if alike and other.key != parked.key else LaneNeverArrives.code
            if op.kind == Collective.SUB_GROUP:
                cause = DifferentBarriers.code
            thread = thread_of(warp, lowest(parked.lanes))
            evidence = report(warp.worker, cause, op, thread, other.op, thread_of(warp, lane))
            set_fact(with_mask(evidence, parked.key, lane), MasksDisagree.other_mask, other.key)


def _blame_warpgroup(warp: Warp, parked: Parked) -> None:
    block = warp.block
    thread = thread_of(warp, 0)
    absent = block.alive & ~block.gathered & 15 << (warp.index & -4)
    other = block.warps[lowest(absent)] if absent else warp
    report(warp.worker, DifferentWgmma.code, parked.op, thread, other.parked[0].op, thread_of(other, 0))


@cold
def explain_stuck_block(block: Block) -> None:
    """Every live lane is at a barrier or a collective."""
    masks = False
    for index in each(block.alive):
        warp = block.warps[index]
        for group in range(warp.parked_count):
            if warp.parked[group].reason == WaitReason.COLLECTIVE:
                masks = True
                _blame_mask(warp, warp.parked[group])
            elif warp.parked[group].reason == WaitReason.WARPGROUP:
                masks = True
                _blame_warpgroup(warp, warp.parked[group])
    if not masks:
        record_waiters(block, StuckAtBarrier.code)
