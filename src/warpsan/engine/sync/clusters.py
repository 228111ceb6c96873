"""Cluster barriers (PTX ISA 9.1 §9.7.13.3), and the lifetime of shared memory that other actors reach."""

from enum import IntEnum

from warpsan.engine.core.arena import at_unit, stop
from warpsan.engine.core.codes import Polled, Status
from warpsan.engine.core.evidence import report, report_lane, set_fact
from warpsan.engine.core.groups import dispatch, enqueue, stall
from warpsan.engine.core.lanes import guarded
from warpsan.engine.core.ops import AccessOp, CheckedOp, FenceOp, Op
from warpsan.engine.core.records import LINE, HistoryEntry
from warpsan.engine.core.state import Block, Cluster, Mbarrier, Warp, Worker
from warpsan.engine.order import causality, clocks
from warpsan.engine.order.comparison import STRONG, is_chained
from warpsan.engine.order.history import free_list
from warpsan.engine.order.patterns import released_by_fences
from warpsan.engine.order.races import thread_in
from warpsan.model.causes.asynchronous import ExitDuringCopy, RemoteBlockExited, RemoteBlockNotStarted
from warpsan.model.causes.barriers import ArrivedTwice
from warpsan.model.qualifiers import Actor, Scope, Space
from warpsan.native.dialect import U32, Ptr, handler, size_of
from warpsan.native.primitives import V32, below, each, lowest, population, proceed


class Clock(IntEnum):
    RELEASED = 0
    EXECUTED = 1  # what the threads had done when they arrived, relaxed arrivals included
    LAST_RELEASED = 2  # the same two, of the last round to be completed
    LAST_EXECUTED = 3


def _complete(worker: Worker, cluster: Cluster) -> None:
    cluster.rounds += 1
    cluster.clocks[Clock.LAST_RELEASED] = cluster.clocks[Clock.RELEASED]
    cluster.clocks[Clock.LAST_EXECUTED] = cluster.clocks[Clock.EXECUTED]
    for rank in range(worker.run.cluster_size):
        block = cluster.members[rank]
        for index in each(block.alive):
            warp = block.warps[index]
            cluster.missing += population(warp.cluster_arrived)
            warp.cluster_passed |= warp.cluster_arrived
            warp.cluster_arrived = 0


def _publish_mbarriers(warp: Warp) -> None:
    table = warp.block.mbarriers
    for index in range(table.capacity):
        mbarrier = Mbarrier(table.cells[index].value)
        if mbarrier and mbarrier.fenced_by >> warp.index & 1 and not mbarrier.published:
            mbarrier.published = warp.block.cluster.rounds + 1


@handler
def fence_mbarrier_init(op: CheckedOp, registers: int, warp: Warp, mask: int) -> None:
    """It lets a relaxed arrival publish the mbarriers that were initialised before it."""
    op.reached = 1
    lanes = guarded(op, registers, mask)
    warp.init_fenced |= lanes
    table = warp.block.mbarriers
    for index in range(table.capacity):
        mbarrier = Mbarrier(table.cells[index].value)
        for lane in each(lanes if mbarrier and mbarrier.valid else 0):
            mbarrier.fenced_by |= causality.is_before(mbarrier.initialisation[0], warp, lane) << warp.index
    return proceed(op.address + size_of(CheckedOp), registers, warp, mask)


@handler
def cluster_arrive(op: FenceOp, registers: int, warp: Warp, mask: int) -> None:
    lanes = guarded(op, registers, mask)
    if lanes:
        op.reached = 1
        worker = warp.worker
        cluster = warp.block.cluster
        clocks.collect(worker)
        worker.events += not op.in_wait
        twice = lanes & (warp.cluster_arrived | warp.cluster_passed)
        if twice:
            report_lane(warp, ArrivedTwice.code, op, lowest(twice))
        known = causality.released_by(warp, lanes, 0)
        cluster.clocks[Clock.EXECUTED] = clocks.join(worker, cluster.clocks[Clock.EXECUTED], known)
        released = known if op.releases else released_by_fences(warp, lanes, Scope.CLUSTER, 0)
        cluster.clocks[Clock.RELEASED] = clocks.join(worker, cluster.clocks[Clock.RELEASED], released)
        if lanes & warp.init_fenced:
            _publish_mbarriers(warp)
            warp.init_fenced &= ~lanes
        cluster.missing -= population(lanes & ~warp.cluster_arrived)
        warp.cluster_arrived |= lanes
        if not cluster.missing:
            _complete(worker, cluster)
    return proceed(op.address + size_of(FenceOp), registers, warp, mask)


def _last_round(worker: Worker, cluster: Cluster) -> int:
    """What it released, and its number. Only a cluster that waits needs a key for that."""
    if not cluster.chain:
        cluster.chain = clocks.new_chains(worker, 1)
    key = clocks.chain_key(worker.run, cluster.chain)
    released = clocks.with_time(worker, cluster.clocks[Clock.LAST_RELEASED], key, cluster.rounds)
    cluster.clocks[Clock.LAST_RELEASED] = released
    return released


@handler
def cluster_wait(op: FenceOp, registers: int, warp: Warp, mask: int) -> None:
    lanes = guarded(op, registers, mask)
    early = lanes & ~warp.cluster_passed
    if early:
        if early != mask:
            enqueue(warp, op.address, mask ^ early)
        warp.poll_kind = Polled.NOTHING
        stall(warp, op, op.address, early)
        return dispatch(op, registers, warp, 0)
    if lanes:
        op.reached = 1
        block = warp.block
        warp.worker.events += not op.in_wait
        warp.cluster_passed &= ~lanes
        if lanes == warp.live:
            warp.cluster_rounds = block.cluster.rounds
        causality.learn(warp, lanes, _last_round(warp.worker, block.cluster))
        executed = block.cluster.clocks[Clock.LAST_EXECUTED]
        block.final_clock = clocks.join(warp.worker, block.final_clock, executed)
    return proceed(op.address + size_of(FenceOp), registers, warp, mask)


def leave_cluster(warp: Warp, lanes: int) -> None:
    """These lanes are exiting."""
    block = warp.block
    cluster = block.cluster
    if warp.run.cluster_size > 1 or warp.run.proxies:
        block.final_clock = causality.with_private_clocks(warp, lanes, block.final_clock)
    leaving = population(lanes & ~warp.cluster_arrived)
    warp.cluster_arrived &= ~lanes
    cluster.missing -= leaving
    if leaving and not cluster.missing:
        _complete(warp.worker, cluster)


def follows_round(warp: Warp, lane: int, number: int) -> bool:
    """Whether the lane, or a thread that it is ordered after, has waited for so many cluster barriers."""
    key = clocks.chain_key(warp.run, warp.block.cluster.chain)
    own = clocks.time_of(warp.worker, causality.own_clock(warp, lane), key)
    return below(number - 1, max(own, clocks.time_of(warp.worker, warp.block.clock, key)))


def _knows_of(worker: Worker, clock: int, block: Block) -> bool:
    known = clocks.time_of(worker, clock, block.index)
    for index in range(worker.run.warps):
        times = clocks.times_near(worker, clock, clocks.warp_key(worker.run, block.index, index))
        known |= V32.load(times.address).differs(0)
    return known != 0


def check_started(op: Op, warp: Warp, lanes: int, owner: Block) -> None:
    """Another block is known to have started after a cluster barrier, or any sign of life from it."""
    worker = warp.worker
    if warp.cluster_rounds or owner.address == warp.block.address:
        return
    for lane in each(0 if _knows_of(worker, warp.block.clock, owner) else lanes):
        if not follows_round(warp, lane, 1) and not _knows_of(worker, causality.own_clock(warp, lane), owner):
            evidence = report_lane(warp, RemoteBlockNotStarted.code, op, lane)
            set_fact(evidence, RemoteBlockNotStarted.rank, owner.rank)
            return


def _check_ended(worker: Worker, block: Block, entry: HistoryEntry, location: int, kind: int) -> None:
    op = AccessOp(worker.run.program + entry.op)
    remote = entry.block != block.index
    if not remote and (op.actor < Actor.BULK_READ or op.actor >= Actor.WGMMA):
        return
    known = causality.known_lanes(worker, block.final_clock, entry, is_chained(entry, kind), 0)
    unknown = entry.lanes & ~known
    if unknown and kind == STRONG and not op.actor and not worker.run.observing:
        stop(worker.run, Status.NEEDS_OBSERVATION)
    elif unknown:
        thread = thread_in(entry, unknown)
        cause = RemoteBlockExited.code if remote else ExitDuringCopy.code
        evidence = report(worker, cause, op, thread, op, thread)
        set_fact(evidence, RemoteBlockExited.rank, block.rank)
        if evidence.count == 1:
            evidence.space = Space.SHARED
            evidence.location = location + entry.base + lowest(unknown) * entry.stride


def _check_list(worker: Worker, block: Block, unit: int, location: int, kind: int) -> None:
    while unit:
        entry = HistoryEntry(at_unit(worker.run, unit))
        _check_ended(worker, block, entry, location, kind)
        unit = entry.next


def check_endings(worker: Worker, block: Block) -> None:
    """Whatever other blocks and bulk copies did in a block's shared memory must end before the block does."""
    run = worker.run
    clocks.collect(worker)
    block.final_clock = clocks.join(worker, block.final_clock, block.clock)
    for index in range(0 if run.filtering else run.shared_bytes // LINE):
        line = block.lines[index]
        for kind in range(4):
            _check_list(worker, block, line.lists[kind], index * LINE, kind)
        for part in each(line.used_parts):
            _check_list(worker, block, Ptr[U32](at_unit(run, line.parts))[part], index * LINE, part >> 3)
    for index in range(block.mbarriers.capacity):
        mbarrier = Mbarrier(block.mbarriers.cells[index].value)
        if mbarrier:
            _check_list(worker, block, mbarrier.remote_uses[0], mbarrier.location, 0)
            free_list(worker, mbarrier.remote_uses)
