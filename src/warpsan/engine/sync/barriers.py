"""Block barriers (PTX ISA 9.1 §9.7.13.1). Warps arrive whole, once all their live lanes are there."""

from warpsan.engine.core.codes import Status, WaitReason
from warpsan.engine.core.evidence import end_run, evidence_for, report, report_lane, set_fact, thread_of
from warpsan.engine.core.groups import dispatch, enqueue, park
from warpsan.engine.core.lanes import guarded, predicate
from warpsan.engine.core.ops import Arrival, BarrierOp
from warpsan.engine.core.records import Evidence
from warpsan.engine.core.state import Barrier, Block, Parked, Warp, Worker
from warpsan.engine.order.causality import brought_to_barrier, learn, order_block
from warpsan.engine.order.clocks import collect
from warpsan.engine.order.patterns import share_fences, take_fences
from warpsan.engine.order.shared_filter import stamp_block_barrier
from warpsan.engine.sync.collectives import set_predicate, set_result
from warpsan.engine.sync.opencl import check_flags, order_work_group
from warpsan.model import causes
from warpsan.native.abi import ALL_LANES
from warpsan.native.dialect import U32, Ptr, handler, inline, size_of
from warpsan.native.primitives import V32, each, fill, lowest, population

BARRIERS = 16


@inline
def _operand(warp: Warp, register: int, lanes: int) -> int:
    return Ptr[U32](warp.registers + register)[lowest(lanes)] if register else 0


@inline
def _release(warp: Warp, barrier: Barrier) -> None:
    for index in range(warp.parked_count):
        parked = warp.parked[index]
        op = BarrierOp(parked.op.address)
        if op.arrival == Arrival.POPC:
            set_result(warp, op.result, V32.of(barrier.votes), parked.lanes)
        elif op.arrival > Arrival.POPC:
            holds = barrier.votes == barrier.voters if op.arrival == Arrival.AND else barrier.votes > 0
            set_predicate(warp, op.result, -holds, parked.lanes)
        enqueue(warp, parked.resume, parked.lanes)
    warp.parked_count = 0
    warp.at_barrier = 0
    warp.block.ready |= 1 << warp.index


def _complete(worker: Worker, block: Block, barrier: Barrier) -> None:
    run = worker.run
    collect(worker)
    assert not barrier.waiting & ~barrier.arrived
    everyone = barrier.waiting == block.alive and barrier.arrived == barrier.waiting
    if barrier.op.flags and everyone:
        order_work_group(worker, block, barrier)
    elif everyone:
        order_block(worker, block)
        if run.filtering:
            stamp_block_barrier(run, block)
    else:
        run.communicates = 1  # Which warps meet here may depend on the schedule.
        for index in each(barrier.waiting):
            barrier.clock = brought_to_barrier(block.warps[index], block.warps[index].live, barrier.clock)
    if block.exited and not barrier.count | barrier.op.flags:
        evidence = evidence_for(worker, causes.ExitBeforeBarrier.code, barrier.op.step, barrier.op.step)
        evidence.confirmed = evidence.count = 1
    for index in each(barrier.waiting):
        warp = block.warps[index]
        if not everyone:
            learn(warp, warp.live, barrier.clock)
        if run.scopes:
            take_fences(warp, barrier.sequenced)
        if barrier.after_dependency:
            warp.after_dependency = ALL_LANES
        _release(warp, barrier)
    fill(barrier.address, 0, size_of(Barrier))


@inline
def _complete_if_full(worker: Worker, block: Block, barrier: Barrier) -> None:
    if barrier.arrivals * 32 >= barrier.count if barrier.count else not block.alive & ~barrier.arrived:
        _complete(worker, block, barrier)


def _disagree(warp: Warp, cause: int, barrier: Barrier, parked: Parked, lanes: int) -> Evidence:
    thread = thread_of(warp, lowest(lanes))
    evidence = report(warp.worker, cause, barrier.op, barrier.thread, parked.op, thread)
    set_fact(evidence, causes.Disagreement.barrier, parked.key)
    return evidence


@inline
def _check(warp: Warp, barrier: Barrier, parked: Parked) -> None:
    op = BarrierOp(parked.op.address)
    first = barrier.op
    count = _operand(warp, op.count, parked.lanes)
    if count != barrier.count and (count | barrier.count != warp.run.warps * 32 or (count and barrier.count)):
        evidence = _disagree(warp, causes.DifferentCounts.code, barrier, parked, parked.lanes)
        set_fact(evidence, causes.DifferentCounts.count, barrier.count or warp.run.warps * 32)
        set_fact(evidence, causes.DifferentCounts.other_count, count or warp.run.warps * 32)
    if op.address == first.address:
        if op.flags:
            check_flags(op, warp, parked.lanes, barrier.thread, barrier.flags)
        if op.iteration:
            strays = V32.load(warp.registers + op.iteration).differs(barrier.iteration) & parked.lanes
            if strays:
                _disagree(warp, causes.DifferentIterations.code, barrier, parked, strays)
    elif (op.arrival >= Arrival.POPC) != (first.arrival >= Arrival.POPC):
        _disagree(warp, causes.MixedReduction.code, barrier, parked, parked.lanes)
    elif (op.aligned or first.aligned) and not count and not barrier.count:
        _disagree(warp, causes.DifferentBarriers.code, barrier, parked, parked.lanes)
    if barrier.arrived & 1 << warp.index:
        _disagree(warp, causes.ArrivedTwice.code, barrier, parked, parked.lanes)


def _warp_agrees(warp: Warp) -> bool:
    """False if its lanes are at barriers of different numbers, so that it can arrive at none."""
    first = warp.parked[0]
    agrees = True
    for index in range(1, warp.parked_count):
        other = warp.parked[index]
        agrees &= other.key == first.key
        aligned = BarrierOp(first.op.address).aligned or BarrierOp(other.op.address).aligned
        if aligned and other.op.address != first.op.address:
            thread = thread_of(warp, lowest(first.lanes))
            other_thread = thread_of(warp, lowest(other.lanes))
            report(warp.worker, causes.DifferentBarriers.code, first.op, thread, other.op, other_thread)
    return agrees


def _arrive(warp: Warp) -> None:
    if warp.parked_count > 1 and not _warp_agrees(warp):
        return
    first = warp.parked[0]
    op = BarrierOp(first.op.address)
    count = _operand(warp, op.count, first.lanes)
    if first.key >= BARRIERS or count % 32 or (op.count and not count):
        evidence = report_lane(warp, causes.InvalidBarrier.code, op, lowest(first.lanes))
        set_fact(evidence, causes.InvalidBarrier.barrier, first.key)
        set_fact(evidence, causes.InvalidBarrier.count, count)
        end_run(warp, Status.FAULTED, op)
        return
    barrier = warp.block.barriers[first.key]
    if not barrier.arrivals:
        warp.block.used_barriers |= 1 << first.key
        barrier.op = op
        barrier.thread = thread_of(warp, lowest(first.lanes))
        barrier.count = count
        barrier.flags = _operand(warp, op.flags, first.lanes)
        barrier.iteration = _operand(warp, op.iteration, first.lanes)
    for index in range(warp.parked_count):
        parked = warp.parked[index]
        _check(warp, barrier, parked)
        if op.arrival >= Arrival.POPC:
            barrier.voters += population(parked.lanes)
            votes = predicate(warp.registers, BarrierOp(parked.op.address).predicate)
            barrier.votes += population(votes & parked.lanes)
    if warp.run.scopes:
        collect(warp.worker)
        share_fences(warp, warp.live, barrier.sequenced)
    barrier.arrivals += 1
    barrier.arrived |= 1 << warp.index
    barrier.after_dependency |= warp.after_dependency & warp.live
    if op.arrival == Arrival.ARRIVE:
        collect(warp.worker)
        barrier.clock = brought_to_barrier(warp, warp.live, barrier.clock)
        _release(warp, barrier)
    else:
        barrier.waiting |= 1 << warp.index
    _complete_if_full(warp.worker, warp.block, barrier)


@handler
def block_barrier(op: BarrierOp, registers: int, warp: Warp, mask: int) -> None:
    lanes = guarded(op, registers, mask)
    following = op.address + size_of(BarrierOp)
    if lanes != mask:
        enqueue(warp, following, mask ^ lanes)
    if lanes:
        if not op.reached:
            op.reached = 1
        warp.worker.events += not op.in_wait
        warp.worker.departures += not op.in_wait
        park(warp, op, following, lanes, WaitReason.BARRIER, _operand(warp, op.number, lanes))
        warp.at_barrier |= lanes
        if warp.at_barrier == warp.live:
            _arrive(warp)
            if op.arrival != Arrival.ARRIVE:
                return None
            warp.block.ready &= ~(1 << warp.index)
    return dispatch(op, registers, warp, 0)


def after_exit(warp: Warp) -> None:
    """A barrier waits only for threads that have not exited, unless it has a count."""
    block = warp.block
    if not warp.live:
        block.alive &= ~(1 << warp.index)
        for number in each(block.used_barriers):
            if block.barriers[number].waiting:
                _complete_if_full(warp.worker, block, block.barriers[number])
    elif warp.at_barrier == warp.live:
        _arrive(warp)
