"""Release and acquire patterns (PTX ISA 9.1 §8.8), observation order (§8.9.2) and fence-SC order (§8.9.3).

One fence.sc is put before another only when the run forces it: a strong read after the first missed a
strong write that the second's own thread then made.
"""

from enum import IntEnum

from warpsan.engine.arena import insert, look_up, record_at, zeroed
from warpsan.engine.causality import (
    in_scope,
    keep_waited,
    learn,
    released_by,
    with_floor,
    with_past,
)
from warpsan.engine.clocks import chain_key, collect, join, new_chains, with_time
from warpsan.engine.ops import RANK_SHIFT, AccessOp, FenceOp, Scope, Space
from warpsan.engine.records import Location
from warpsan.engine.state import Block, Reach, Warp, Worker
from warpsan.native.dialect import Ptr, inline, size_of
from warpsan.native.primitives import V32, each, fill, lowest


class Pattern(IntEnum):
    RELEASE = 0  # a fence, then a write that is read before another fence
    MISSED = 1  # a fence.sc, then a read that misses a write before another fence.sc


class Record(IntEnum):
    """The keys, beside an address, of a block's locations. The last two add a thread and a scope."""

    BLOCK_SCOPE = 0
    CLUSTER_SCOPE = 1
    SHARED = 2
    RELEASED_HERE = 3
    READ_HERE = 4


@inline
def channel(pattern: int, scope: int) -> int:
    return pattern * 3 + scope


def fence(op: FenceOp, warp: Warp, lanes: int) -> None:
    """Remembers only where each lane stood: a clock is built from that if it goes on to write a flag."""
    block = warp.block
    block.time += 1
    warp.releasers |= lanes
    keep_waited(warp, lanes)
    scopes = warp.run.scopes & ((2 << op.scope) - 1)
    channels = scopes | (scopes << channel(Pattern.MISSED, 0) if op.sequential else 0)
    for index in each(channels if op.acquires else 0):
        fences = warp.fences[index]
        for lane in each(lanes & V32.load(fences.pending.address).differs(0)):
            learn(warp, 1 << lane, fences.pending[lane])
            fences.pending[lane] = 0
    for index in each(channels if op.releases else 0):
        fences = warp.fences[index]
        V32.of(block.time).store_lanes(fences.time.address, lanes)
        V32.of(block.floor).store_lanes(fences.floor.address, lanes)
        V32.of(warp.synced).store_lanes(fences.synced.address, lanes)
        V32.of(block.clock).store_lanes(fences.block_clock.address, lanes)
        V32.load_lanes(warp.clocks.address, warp.private).store_lanes(fences.own_clock.address, lanes)


def _with_fenced(warp: Warp, lane: int, index: int, clock: int) -> int:
    """Adds what the lane knew at its last fence of this channel."""
    fences = warp.fences[index]
    worker = warp.worker
    if not fences.time[lane]:
        return clock
    clock = join(worker, join(worker, clock, fences.block_clock[lane]), fences.own_clock[lane])
    clock = with_floor(worker, warp.block, fences.floor[lane], clock)
    return with_past(warp, 1 << lane, fences.time[lane], fences.synced[lane], clock)


def released_by_fences(warp: Warp, lanes: int, scope: int, clock: int) -> int:
    """For a relaxed arrival on a barrier, which stands in for the strong write of a release pattern."""
    scopes = warp.run.scopes & -(1 << scope)
    for lane in each(lanes if scopes else 0):
        clock = _with_fenced(warp, lane, channel(Pattern.RELEASE, lowest(scopes)), clock)
    return clock


def leave_for_fences(warp: Warp, lanes: int, scope: int, clock: int) -> None:
    """For a relaxed wait, which stands in for the strong read of an acquire pattern."""
    scopes = warp.run.scopes & -(1 << scope)
    for lane in each(lanes if scopes else 0):
        pending = warp.fences[channel(Pattern.RELEASE, lowest(scopes))].pending
        pending[lane] = join(warp.worker, pending[lane], clock)


def _block_record(worker: Worker, block: Block, address: int, key: int) -> Location:
    record = look_up(block.locations, address, key)
    if not record:
        record = worker.free_locations
        if record:
            worker.free_locations = Ptr[int](record)[0]
            fill(record, 0, size_of(Location))
        else:
            record = zeroed(worker, size_of(Location))
        insert(worker, block.locations, address, key, record)
    return Location(record)


def _thread_record(warp: Warp, lane: int, address: int, record: int, scope: int) -> Location:
    return _block_record(
        warp.worker, warp.block, address, record | scope << 3 | (warp.index * 32 + lane) << 5
    )


def _morally_strong(op: AccessOp, warp: Warp, flag: Location) -> bool:
    """§8.7, between this access and the last strong write to its location."""
    covered = in_scope(warp.run, min(flag.scope, op.scope), flag.block, warp.block.index)
    return bool(flag.chain and covered and flag.size == op.size)


def _acquire(op: AccessOp, warp: Warp, lane: int, address: int, scope: int, released: int) -> None:
    """A strong read, then an acquiring fence or an acquire access to the same location, or both in one."""
    worker = warp.worker
    pending = warp.fences[channel(Pattern.RELEASE, scope)].pending
    if op.acquires and op.scope >= scope:
        if warp.run.acquire_accesses > 1:
            released = join(
                worker, released, _thread_record(warp, lane, address, Record.READ_HERE, scope).clocks[0]
            )
        learn(warp, 1 << lane, released)
    elif released:
        pending[lane] = join(worker, pending[lane], released)
        if warp.run.acquire_accesses:
            read = _thread_record(warp, lane, address, Record.READ_HERE, scope)
            read.clocks[0] = join(worker, read.clocks[0], released)
            warp.run.acquire_accesses = 2


def _release(op: AccessOp, warp: Warp, lane: int, address: int, scope: int, clock: int) -> int:
    """A releasing fence or a release access to the same location, then a strong write, or both in one."""
    if warp.run.release_accesses:
        earlier = _thread_record(warp, lane, address, Record.RELEASED_HERE, scope)
        if op.releases and op.scope >= scope:
            earlier.clocks[0] = released_by(warp, 1 << lane, 0)
        clock = join(warp.worker, clock, earlier.clocks[0])
    return _with_fenced(warp, lane, channel(Pattern.RELEASE, scope), clock)


def _publish(op: AccessOp, warp: Warp, lane: int, address: int, scope: int, flag: Location) -> None:
    released = flag.clocks[Pattern.RELEASE]
    missed = flag.clocks[Pattern.MISSED]
    sequential = warp.fences[channel(Pattern.MISSED, scope)]
    if op.writes:
        sequential.pending[lane] = join(warp.worker, sequential.pending[lane], missed)
        flag.clocks[Pattern.RELEASE] = _release(op, warp, lane, address, scope, released)
    if op.reads:
        same_fence = sequential.time[lane] == warp.fences[channel(Pattern.RELEASE, scope)].time[lane]
        if op.writes and same_fence and missed == released and not warp.run.release_accesses:
            flag.clocks[Pattern.MISSED] = flag.clocks[Pattern.RELEASE]
        else:
            flag.clocks[Pattern.MISSED] = _with_fenced(warp, lane, channel(Pattern.MISSED, scope), missed)


def _at_scope(warp: Warp, address: int, flag: Location, scope: int) -> Location:
    if scope == Scope.DEVICE:
        return flag
    within = _block_record(
        warp.worker, warp.block.cluster.members[0] if scope else warp.block, address, scope
    )
    if within.chain != flag.chain:
        within.chain = flag.chain
        within.clocks[Pattern.RELEASE] = 0
    return within


def communicate(reach: Reach, lane: int) -> None:
    """One lane's strong access. A chain is a strong write and the atomics that follow on from it."""
    op = reach.op
    warp = reach.warp
    worker = warp.worker
    run = worker.run
    collect(worker)
    address = reach.start + reach.offsets[lane]
    warp.releasers |= op.releases << lane
    if reach.space == Space.SHARED:
        reach.owner.released |= warp.releasers >> lane & 1
        address |= reach.owner.rank << RANK_SHIFT
        flag = _block_record(worker, reach.owner, address, Record.SHARED)
    else:
        run.released |= warp.releasers >> lane & 1
        flag = Location(record_at(worker, worker.locations, address, 0, size_of(Location)))
    follows = _morally_strong(op, warp, flag)
    if op.reads and follows and reach.recorded:
        learn(warp, 1 << lane, with_time(worker, 0, chain_key(run, flag.chain), flag.length))
    for scope in each(run.scopes if op.reads else 0):
        released = _at_scope(warp, address, flag, scope).clocks[Pattern.RELEASE] if follows else 0
        _acquire(op, warp, lane, address, scope, released)
    if op.writes:
        if not (follows and op.combine):
            flag.chain = new_chains(worker, 1)
            flag.length = 0
            flag.clocks[Pattern.RELEASE] = 0
        reach.chain = flag.chain
        reach.position = flag.length
        flag.length += 1
        flag.block = warp.block.index
        flag.size = op.size
        flag.scope = op.scope
    for scope in each(run.scopes):
        _publish(op, warp, lane, address, scope, _at_scope(warp, address, flag, scope))
