"""Causality order (PTX ISA 9.1 §8.9.5): what each thread knows, and how barriers spread it.

A thread is ordered after its own past, its block's epoch and clock, its warp's last full synchronisation,
and its private clock. Ordinary barriers only move the first few, which are plain numbers.
"""

from warpsan.engine.core.ops import AccessOp
from warpsan.engine.core.records import ASYNCHRONOUS, LANEWISE, HistoryEntry
from warpsan.engine.core.state import Block, Warp, Worker
from warpsan.engine.order import clocks
from warpsan.model.qualifiers import Proxy, Scope, Space
from warpsan.native.abi import ALL_LANES
from warpsan.native.dialect import inline
from warpsan.native.primitives import V32, each, lowest


@inline
def own_clock(warp: Warp, lane: int) -> int:
    return warp.clocks[lane] if warp.private & 1 << lane else 0


def learn(warp: Warp, lanes: int, clock: int) -> None:
    if not clock:
        return
    before = 0
    after = clock
    for lane in each(lanes):
        if own_clock(warp, lane) != before:
            before = own_clock(warp, lane)
            after = clocks.join(warp.worker, before, clock)
        warp.clocks[lane] = after
    warp.private |= lanes


@inline
def morally_strong(op: AccessOp, warp: Warp, scope: int, size: int, block: int, index: int) -> bool:
    """§8.7, with a strong access by warp `index` of a block. Aligned accesses of one size overlap fully."""
    run = warp.run
    scope = min(scope, op.scope)
    if scope == Scope.BLOCK:
        covered = block == warp.block.index and (index == warp.index or not run.sub_groups)
    elif scope == Scope.CLUSTER and block != warp.block.index:
        covered = block // run.cluster_size == warp.block.index // run.cluster_size
    else:
        covered = True
    return covered and size == op.size


@inline
def times_of_actor(worker: Worker, clock: int, entry: HistoryEntry, bias: int) -> V32:
    key = bias + clocks.chain_key(worker.run, entry.position)
    return V32.load(clocks.times_near(worker, clock, key).address)


def known_lanes(worker: Worker, clock: int, entry: HistoryEntry, chained: bool, bias: int) -> int:
    """The lanes of an entry that a clock is ordered after; with a proxy's bias, by way of a proxy fence."""
    run = worker.run
    if not clock:
        return 0
    if entry.warp & ASYNCHRONOUS:
        ended = times_of_actor(worker, clock, entry, bias).above(entry.time)
        return ended if entry.warp & LANEWISE else -(ended >> (entry.position & 31) & 1) & ALL_LANES
    if entry.time < clocks.time_of(worker, clock, bias + entry.block):
        return ALL_LANES
    if chained and entry.position < clocks.time_of(worker, clock, bias + clocks.chain_key(run, entry.mark)):
        return ALL_LANES
    times = clocks.times_near(worker, clock, bias + clocks.warp_key(run, entry.block, entry.warp & 31))
    return V32.load(times.address).above(entry.time)


@inline
def known_in(worker: Worker, clock: int, entry: HistoryEntry, chained: bool, space: int) -> int:
    """As `known_lanes`, for an entry of this state space."""
    known = known_lanes(worker, clock, entry, chained, 0)
    if worker.run.flagged and entry.lanes & ~known:
        known |= known_lanes(worker, clock, entry, chained, clocks.space_bias(worker.run, space))
    return known


@inline
def by_warp(warp: Warp, entry: HistoryEntry) -> bool:
    """Whether this warp's own threads made the entry."""
    return entry.warp & (ASYNCHRONOUS | 31) == warp.index and entry.block == warp.block.index


@inline
def own_past(warp: Warp, entry: HistoryEntry) -> int:
    """The lanes of the entry that are ordered before the lane of the same number in this warp."""
    if entry.warp & LANEWISE and entry.position == warp.keys:
        return V32.load_lanes(warp.waited.address, warp.copies_waited).above(entry.time)
    return -by_warp(warp, entry) & ALL_LANES


@inline
def unknown_to_warp(warp: Warp, entry: HistoryEntry, chained: bool, space: int) -> int:
    """The lanes of an entry that are not ordered before every lane of this warp."""
    block = warp.block
    if (
        entry.block == block.index
        and not entry.warp & ASYNCHRONOUS
        and (entry.time < block.epochs[space] or (entry.warp & 31 == warp.index and entry.time < warp.synced))
    ):
        return 0
    known = known_in(warp.worker, block.clock, entry, chained, space) if block.clock else 0
    return entry.lanes & ~known


def is_before(entry: HistoryEntry, warp: Warp, lane: int) -> bool:
    unknown = unknown_to_warp(warp, entry, False, Space.SHARED) & ~(own_past(warp, entry) & 1 << lane)
    return not unknown or not unknown & ~known_lanes(warp.worker, own_clock(warp, lane), entry, False, 0)


def _with_waited(warp: Warp, lanes: int, clock: int) -> int:
    if not lanes & warp.copies_waited:
        return clock
    times = V32.load_lanes(warp.waited.address, lanes & warp.copies_waited)
    return clocks.with_times(warp.worker, clock, clocks.chain_key(warp.run, warp.keys), times)


def with_private_clocks(warp: Warp, lanes: int, clock: int) -> int:
    last = 0
    for lane in each(lanes & warp.private):
        if warp.clocks[lane] != last:
            last = warp.clocks[lane]
            clock = clocks.join(warp.worker, clock, last)
    return _with_waited(warp, lanes, clock)


def with_past(warp: Warp, lanes: int, time: int, synced: int, clock: int) -> int:
    key = clocks.warp_key(warp.run, warp.block.index, warp.index)
    return clocks.with_times(warp.worker, clock, key, V32.of(time).where(lanes, synced))


@inline
def note_release(warp: Warp, lanes: int) -> None:
    for space in range(2 if warp.run.proxies else 0):
        if warp.unfenced[space] & lanes:
            warp.exposed[space] |= warp.unfenced[space] & lanes
            warp.exposed_at = warp.block.time


@inline
def _beyond_block(warp: Warp, lanes: int, clock: int) -> int:
    warp.block.time += 1
    return with_past(warp, lanes, warp.block.time, warp.synced, with_private_clocks(warp, lanes, clock))


def brought_to_barrier(warp: Warp, lanes: int, clock: int) -> int:
    """Adds all that these lanes know beyond what their whole block does."""
    clock = _beyond_block(warp, lanes, clock)
    note_release(warp, lanes)
    return clock


def with_epoch(worker: Worker, block: Block, epoch: int, clock: int) -> int:
    return clocks.with_time(worker, clock, block.index, epoch) if epoch else clock


@inline
def _with_block(warp: Warp, clock: int) -> int:
    block = warp.block
    return with_epoch(warp.worker, block, block.epoch, clocks.join(warp.worker, clock, block.clock))


def released_by(warp: Warp, lanes: int, clock: int) -> int:
    """Adds all that these lanes know."""
    return brought_to_barrier(warp, lanes, _with_block(warp, clock))


@inline
def _fencing_alike(warp: Warp, lanes: int, exposed: int) -> int:
    """The first lane, and those that may share the result of its proxy fence.

    They must know the same. And whoever comes to follow an access of theirs must do so by way of the fence,
    so none may have released one that the others do not yet follow.
    """
    clock = own_clock(warp, lowest(lanes))
    if exposed and max(warp.synced, warp.block.epoch) < warp.exposed_at:
        key = clocks.warp_key(warp.run, warp.block.index, warp.index)
        known = V32.load(clocks.times_near(warp.worker, clock, key).address)
        known = known.maximum(V32.load(clocks.times_near(warp.worker, warp.block.clock, key).address))
        exposed &= known.below(warp.exposed_at)
    else:
        exposed = 0
    alike = V32.load_lanes(warp.clocks.address, warp.private).equal(clock) & lanes & ~exposed
    return alike if alike & lanes & -lanes else lanes & -lanes


def fence_proxies(warp: Warp, lanes: int, proxies: int) -> None:
    """§8.6"""
    source = Proxy.MAP_RELEASED if proxies == 1 << Proxy.TENSOR_MAP else Proxy.GENERIC
    exposed = 0
    for space in range(2):
        if proxies >> (Proxy.ASYNC_SHARED if space == Space.SHARED else Proxy.ASYNC_GLOBAL) & 1:
            warp.unfenced[space] &= ~lanes
            exposed |= warp.exposed[space]
    while lanes:
        alike = _fencing_alike(warp, lanes, exposed)
        known = _beyond_block(warp, alike, _with_block(warp, 0))
        learn(warp, alike, clocks.shown_to(warp.worker, known, proxies, source))
        lanes ^= alike


def keep_waited(warp: Warp, lanes: int) -> None:
    """Moves what each lane has waited for into its own clock, where a fence will find it."""
    for lane in each(lanes & warp.copies_waited):
        learn(warp, 1 << lane, _with_waited(warp, 1 << lane, 0))
    warp.copies_waited &= ~lanes


def order_lanes(warp: Warp, lanes: int) -> None:
    """bar.warp.sync"""
    if lanes == warp.live and not warp.touched & ~lanes:
        warp.block.time += 1
        warp.synced = warp.block.time
        clock = with_private_clocks(warp, lanes, 0)
    else:
        clock = brought_to_barrier(warp, lanes, 0)
    if clock:
        V32.of(clock).store_lanes(warp.clocks.address, lanes)
        warp.private |= lanes


def order_block(worker: Worker, block: Block) -> None:
    """A barrier at which every live thread waited. Those that exited never arrived, so publish nothing."""
    whole = not block.unpublished or worker.run.exits_publish
    for index in each(block.alive):
        warp = block.warps[index]
        if whole:
            warp.touched = 0
            if warp.private | warp.copies_waited:
                block.clock = with_private_clocks(warp, warp.live, block.clock)
        else:
            block.clock = brought_to_barrier(warp, warp.live, block.clock)
        warp.private = warp.copies_waited = 0
    if whole:
        block.time += 1
        block.epoch = block.epochs[Space.GLOBAL] = block.epochs[Space.SHARED] = block.time
        if worker.run.cluster_size == 1 and not worker.run.proxies:
            block.dead_before = block.epoch
