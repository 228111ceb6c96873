"""Who waits for what, once the state shows that nothing can move."""

from warpsan.engine.core.codes import Fault, Polled, WaitReason
from warpsan.engine.core.evidence import confirm, count, evidence_for, report, thread_of, with_facts
from warpsan.engine.core.ops import Collective, CollectiveOp
from warpsan.engine.core.state import Block, Mbarrier, Parked, Warp
from warpsan.engine.sync.collectives import arrived
from warpsan.native.dialect import cold
from warpsan.native.primitives import each, lowest, population


def _record_waiter(warp: Warp, parked: Parked, fault: int) -> None:
    block = warp.block
    evidence = evidence_for(warp.worker, fault, parked.op.step, parked.reason)
    thread = thread_of(warp, lowest(parked.lanes))
    if count(evidence, population(parked.lanes), thread, thread):
        evidence.facts[0] = parked.key
        if parked.reason == WaitReason.BARRIER:
            barrier = block.barriers[parked.key & 15]
            evidence.facts[1] = barrier.count if barrier.count else 32 * population(block.alive)
            evidence.facts[2] = 32 * barrier.arrivals
        elif parked.reason == WaitReason.STALLED and parked.key == Polled.MBARRIER:
            mbarrier = Mbarrier(parked.detail)
            evidence.location = mbarrier.location
            evidence.facts[1] = mbarrier.length << 1 | parked.value
            evidence.facts[2] = mbarrier.pending
            evidence.facts[3] = mbarrier.expected
            evidence.facts[4] = mbarrier.bytes
        else:
            evidence.location = parked.detail
            evidence.facts[1] = parked.value
    confirm(warp.worker, evidence)


@cold
def record_waiters(block: Block, fault: int) -> None:
    for index in each(block.alive):
        warp = block.warps[index]
        for group in range(warp.parked_count):
            _record_waiter(warp, warp.parked[group], fault)


def _blame_mask(warp: Warp, parked: Parked) -> None:
    op = CollectiveOp(parked.op.address)
    lane = lowest(parked.key & warp.live & ~arrived(warp, op, parked.key))
    for index in range(warp.parked_count):
        other = warp.parked[index]
        if other.lanes >> lane & 1:
            alike = other.reason == WaitReason.COLLECTIVE and CollectiveOp(other.op.address).kind == op.kind
            fault = Fault.MASKS_DISAGREE if alike and other.key != parked.key else Fault.LANE_NEVER_ARRIVES
            if op.kind == Collective.SUB_GROUP:
                fault = Fault.DIFFERENT_BARRIERS
            evidence = report(
                warp.worker, fault, op, thread_of(warp, lowest(parked.lanes)), other.op, thread_of(warp, lane)
            )
            with_facts(evidence, parked.key, lane, other.key)


def _blame_warpgroup(warp: Warp, parked: Parked) -> None:
    block = warp.block
    thread = thread_of(warp, 0)
    absent = block.alive & ~block.gathered & 15 << (warp.index & -4)
    other = block.warps[lowest(absent)] if absent else warp
    report(warp.worker, Fault.DIFFERENT_WGMMA, parked.op, thread, other.parked[0].op, thread_of(other, 0))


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
        record_waiters(block, Fault.STUCK_AT_BARRIER)
