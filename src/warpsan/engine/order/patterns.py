"""Release and acquire patterns (PTX ISA 9.1 §8.8), observation order (§8.9.2) and fence-SC order (§8.9.3).

One fence.sc is put before another only when the run forces it: a strong write after the first is observed
before the second, or a strong read after the first missed a strong write before the second. The fence and
the access beside it may be different threads', with barriers between them.
"""

from enum import IntEnum

from warpsan.engine.core.arena import insert, look_up, record_at, zeroed
from warpsan.engine.core.ops import BOTH_FLAGS, GLOBAL_FLAG, LOCAL_FLAG, RANK_SHIFT, AccessOp, FenceOp
from warpsan.engine.core.records import Location
from warpsan.engine.core.state import Block, Reach, Warp, Worker
from warpsan.engine.order import causality, clocks
from warpsan.engine.order.causality import morally_strong
from warpsan.model.qualifiers import Scope, Space
from warpsan.native.dialect import U32, Ptr, inline, size_of
from warpsan.native.primitives import V32, each, fill, lowest

TO_ACQUIRE = 3  # where the second half of `Warp.sequenced` starts


class Pattern(IntEnum):
    RELEASE = 0  # a fence, then a write that is read before another fence
    MISSED = 1  # a fence.sc, then a read that misses a write before another fence.sc
    SEQUENCED = 2  # a fence.sc, then a write that is read before another fence.sc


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


def _release_in_part(warp: Warp, lanes: int, channels: int, flags: int) -> None:
    """Adds to what each lane's last full fence released, so this cannot wait until a flag is written."""
    for lane in each(lanes):
        clock = clocks.restricted(warp.worker, causality.released_by(warp, 1 << lane, 0), flags)
        for index in each(channels):
            fences = warp.fences[index]
            if not fences.time[lane]:
                fences.time[lane] = 1
                fences.epoch[lane] = fences.synced[lane] = 0
                fences.block_clock[lane] = fences.own_clock[lane] = 0
            fences.own_clock[lane] = clocks.join(warp.worker, fences.own_clock[lane], clock)


def fence(op: FenceOp, warp: Warp, lanes: int, flags: int) -> None:
    """Remembers only where each lane stood: a clock is built from that if it goes on to write a flag."""
    block = warp.block
    block.time += 1
    warp.releasers |= lanes
    causality.note_release(warp, lanes)
    causality.keep_waited(warp, lanes)
    scopes = warp.run.scopes & ((2 << op.scope) - 1)
    channels = scopes | (scopes << channel(Pattern.MISSED, 0) if op.sequential else 0)
    for index in each(channels if op.acquires else 0):
        fences = warp.fences[index]
        for lane in each(lanes & V32.load(fences.pending.address).differs(0)):
            causality.learn(warp, 1 << lane, clocks.restricted(warp.worker, fences.pending[lane], flags))
            if flags == BOTH_FLAGS:
                fences.pending[lane] = 0
            warp.run.communicates = 1
    for scope in each(scopes if op.sequential else 0):
        warp.unshared_fences |= lanes
        pending = warp.sequenced[TO_ACQUIRE + scope]
        causality.learn(warp, lanes, clocks.restricted(warp.worker, pending, flags))
        warp.run.communicates |= pending != 0
    if op.releases and flags != BOTH_FLAGS:
        _release_in_part(warp, lanes, channels, flags)
        return
    for index in each(channels if op.releases else 0):
        fences = warp.fences[index]
        V32.of(block.time).store_lanes(fences.time.address, lanes)
        V32.of(block.epoch).store_lanes(fences.epoch.address, lanes)
        V32.of(warp.synced).store_lanes(fences.synced.address, lanes)
        V32.of(block.clock).store_lanes(fences.block_clock.address, lanes)
        V32.load_lanes(warp.clocks.address, warp.private).store_lanes(fences.own_clock.address, lanes)


def _with_fenced(warp: Warp, lane: int, index: int, clock: int) -> int:
    """Adds what the lane knew at its last fence of this channel."""
    fences = warp.fences[index]
    worker = warp.worker
    if not fences.time[lane]:
        return clock
    clock = clocks.join(worker, clock, fences.block_clock[lane])
    clock = clocks.join(worker, clock, fences.own_clock[lane])
    clock = causality.with_epoch(worker, warp.block, fences.epoch[lane], clock)
    return causality.with_past(warp, 1 << lane, fences.time[lane], fences.synced[lane], clock)


def _with_sequential_fences(warp: Warp, lanes: int, scope: int, clock: int) -> int:
    """As `_with_fenced`, for many lanes that have fenced since their block's last barrier."""
    fences = warp.fences[channel(Pattern.MISSED, scope)]
    times = V32.load_lanes(fences.time.address, lanes)
    lanes = times.differs(0)
    if not lanes:
        return clock
    worker = warp.worker
    synced = epoch = 0
    for lane in each(lanes):
        synced = max(synced, fences.synced[lane])
        epoch = max(epoch, fences.epoch[lane])
        clock = clocks.join(worker, clock, fences.block_clock[lane])
        clock = clocks.join(worker, clock, fences.own_clock[lane])
    clock = causality.with_epoch(worker, warp.block, epoch, clock)
    if not warp.touched:
        return clock
    key = clocks.warp_key(warp.run, warp.block.index, warp.index)
    return clocks.with_times(worker, clock, key, times.maximum(synced))


def share_fences(warp: Warp, lanes: int, shared: Ptr[U32]) -> None:
    """At a barrier. `shared` is laid out as `Warp.sequenced`, which it may be."""
    worker = warp.worker
    for scope in each(warp.run.scopes):
        before = clocks.join(worker, shared[scope], warp.sequenced[scope])
        shared[scope] = _with_sequential_fences(warp, lanes & warp.unshared_fences, scope, before)
        pending = warp.fences[channel(Pattern.MISSED, scope)].pending
        to_acquire = clocks.join(worker, shared[TO_ACQUIRE + scope], warp.sequenced[TO_ACQUIRE + scope])
        for lane in each(lanes & V32.load(pending.address).differs(0)):
            to_acquire = clocks.join(worker, to_acquire, pending[lane])
        shared[TO_ACQUIRE + scope] = to_acquire
    warp.unshared_fences &= ~lanes
    warp.releasers |= lanes if V32.load_lanes(shared.address, 7).differs(0) else 0


def take_fences(warp: Warp, shared: Ptr[U32]) -> None:
    V32.load_lanes(shared.address, 63).store_lanes(warp.sequenced.address, 63)
    warp.releasers |= warp.live if V32.load_lanes(shared.address, 7).differs(0) else 0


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
        pending[lane] = clocks.join(warp.worker, pending[lane], clock)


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
    key = record | scope << 3 | (warp.index * 32 + lane) << 5
    return _block_record(warp.worker, warp.block, address, key)


@inline
def _flags_of(op: AccessOp, warp: Warp) -> int:
    if not op.own_space:
        return BOTH_FLAGS
    return LOCAL_FLAG if warp.worker.reach.space == Space.SHARED else GLOBAL_FLAG


def _acquire(op: AccessOp, warp: Warp, lane: int, address: int, scope: int, released: int) -> None:
    """A strong read, then an acquiring fence or an acquire access to the same location, or both in one."""
    worker = warp.worker
    pending = warp.fences[channel(Pattern.RELEASE, scope)].pending
    if op.acquires and op.scope >= scope:
        if warp.run.acquire_accesses > 1:
            read = _thread_record(warp, lane, address, Record.READ_HERE, scope)
            released = clocks.join(worker, released, read.clocks[0])
        causality.learn(warp, 1 << lane, clocks.restricted(worker, released, _flags_of(op, warp)))
        if op.own_space:
            pending[lane] = clocks.join(worker, pending[lane], released)
        warp.run.communicates |= released != 0
    elif released:
        pending[lane] = clocks.join(worker, pending[lane], released)
        if warp.run.acquire_accesses:
            read = _thread_record(warp, lane, address, Record.READ_HERE, scope)
            read.clocks[0] = clocks.join(worker, read.clocks[0], released)
            warp.run.acquire_accesses = 2


def _release(op: AccessOp, warp: Warp, lane: int, address: int, scope: int, clock: int) -> int:
    """A releasing fence or a release access to the same location, then a strong write, or both in one."""
    if warp.run.release_accesses:
        earlier = _thread_record(warp, lane, address, Record.RELEASED_HERE, scope)
        if op.releases and op.scope >= scope:
            known = causality.released_by(warp, 1 << lane, 0)
            earlier.clocks[0] = clocks.restricted(warp.worker, known, _flags_of(op, warp))
        clock = clocks.join(warp.worker, clock, earlier.clocks[0])
    return _with_fenced(warp, lane, channel(Pattern.RELEASE, scope), clock)


def _publish(op: AccessOp, warp: Warp, lane: int, address: int, scope: int, flag: Location) -> None:
    """With __threadfence the three clocks are usually one and the same, and are then built only once."""
    worker = warp.worker
    released = flag.clocks[Pattern.RELEASE]
    missed = flag.clocks[Pattern.MISSED]
    sequenced = flag.clocks[Pattern.SEQUENCED]
    index = channel(Pattern.MISSED, scope)
    fences = warp.fences[index]
    if op.writes:
        fences.pending[lane] = clocks.join(worker, fences.pending[lane], missed)
        flag.clocks[Pattern.RELEASE] = _release(op, warp, lane, address, scope, released)
        same_fence = fences.time[lane] == warp.fences[channel(Pattern.RELEASE, scope)].time[lane]
        if same_fence and sequenced == released and not warp.run.release_accesses | warp.run.flagged:
            after = flag.clocks[Pattern.RELEASE]
        else:
            after = _with_fenced(warp, lane, index, sequenced)
        flag.clocks[Pattern.SEQUENCED] = clocks.join(worker, after, warp.sequenced[scope])
    if op.reads and op.writes and missed == sequenced:
        flag.clocks[Pattern.MISSED] = flag.clocks[Pattern.SEQUENCED]
    elif op.reads:
        after = _with_fenced(warp, lane, index, missed)
        flag.clocks[Pattern.MISSED] = clocks.join(worker, after, warp.sequenced[scope])


def _at_scope(warp: Warp, address: int, flag: Location, scope: int) -> Location:
    if scope == Scope.DEVICE:
        return flag
    if scope:
        within = _block_record(warp.worker, warp.block.cluster.members[0], address, Record.CLUSTER_SCOPE)
    else:
        key = Record.BLOCK_SCOPE | (warp.index << 5 if warp.run.sub_groups else 0)
        within = _block_record(warp.worker, warp.block, address, key)
    if within.chain != flag.chain:
        within.chain = flag.chain
        within.clocks[Pattern.RELEASE] = within.clocks[Pattern.SEQUENCED] = 0
    return within


def communicate(reach: Reach, lane: int) -> None:
    """One lane's strong access. A chain is a strong write and the atomics that follow on from it."""
    op = reach.op
    warp = reach.warp
    worker = warp.worker
    run = worker.run
    clocks.collect(worker)
    address = reach.start + reach.offsets[lane]
    warp.releasers |= op.releases << lane
    if reach.space == Space.SHARED:
        reach.owner.released |= warp.releasers >> lane & 1
        address |= reach.owner.rank << RANK_SHIFT
        flag = _block_record(worker, reach.owner, address, Record.SHARED)
    else:
        run.released |= warp.releasers >> lane & 1
        flag = Location(record_at(worker, worker.locations, address, 0, size_of(Location)))
    follows = flag.chain != 0 and morally_strong(op, warp, flag.scope, flag.size, flag.block, flag.warp)
    # An atomic whose result is unused could have come anywhere in the chain, so its place proves nothing.
    if op.reads and follows and reach.recorded and (op.observed or not op.writes):
        key = clocks.chain_key(run, flag.chain)
        causality.learn(warp, 1 << lane, clocks.with_time(worker, 0, key, flag.length))
    for scope in each(run.scopes if op.reads else 0):
        offered = _at_scope(warp, address, flag, scope).clocks
        _acquire(op, warp, lane, address, scope, offered[Pattern.RELEASE] if follows else 0)
        pending = warp.fences[channel(Pattern.MISSED, scope)].pending
        pending[lane] = clocks.join(worker, pending[lane], offered[Pattern.SEQUENCED] if follows else 0)
    if op.writes:
        if not (follows and op.combine):
            flag.chain = clocks.new_chains(worker, 1)
            flag.length = 0
            flag.clocks[Pattern.RELEASE] = flag.clocks[Pattern.SEQUENCED] = 0
        reach.chain = flag.chain
        reach.position = flag.length
        flag.length += 1
        flag.block = warp.block.index
        flag.warp = warp.index
        flag.size = op.size
        flag.scope = op.scope
    for scope in each(run.scopes):
        _publish(op, warp, lane, address, scope, _at_scope(warp, address, flag, scope))
