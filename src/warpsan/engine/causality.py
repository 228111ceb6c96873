"""Causality order (PTX ISA 9.1 §8.9.5): what each thread knows, and how barriers spread it.

A thread is ordered after its own past, its block's floor and clock, its warp's last full synchronisation,
and its private clock. Ordinary barriers only move the first few, which are plain numbers.
"""

from warpsan.engine.clocks import chain_key, join, time_of, times_near, warp_key, with_time, with_times
from warpsan.engine.state import Block, Entry, Warp, Worker
from warpsan.native.abi import ALL_LANES
from warpsan.native.dialect import inline
from warpsan.native.primitives import V32, each


@inline
def own_clock(warp: Warp, lane: int) -> int:
    return warp.clocks[lane] if warp.private >> lane & 1 else 0


def learn(warp: Warp, lanes: int, clock: int) -> None:
    if not clock:
        return
    before = 0
    after = clock
    for lane in each(lanes):
        if own_clock(warp, lane) != before:
            before = own_clock(warp, lane)
            after = join(warp.worker, before, clock)
        warp.clocks[lane] = after
    warp.private |= lanes


def known_lanes(worker: Worker, clock: int, entry: Entry, chained: bool) -> int:
    """The lanes of an entry that a clock is ordered after."""
    run = worker.run
    if not clock:
        return 0
    if entry.time < time_of(worker, clock, entry.block):
        return ALL_LANES
    if chained and entry.position < time_of(worker, clock, chain_key(run, entry.mark)):
        return ALL_LANES
    return V32.load(times_near(worker, clock, warp_key(run, entry.block, entry.warp)).address).above(
        entry.time
    )


@inline
def unknown_to_warp(warp: Warp, entry: Entry, chained: bool) -> int:
    """The lanes of an entry that are not ordered before every lane of this warp."""
    block = warp.block
    if entry.block == block.index and (
        entry.time < block.floor or (entry.warp == warp.index and entry.time < warp.synced)
    ):
        return 0
    return (
        entry.lanes & ~known_lanes(warp.worker, block.clock, entry, chained) if block.clock else entry.lanes
    )


def with_private_clocks(warp: Warp, lanes: int, clock: int) -> int:
    last = 0
    for lane in each(lanes & warp.private):
        if warp.clocks[lane] != last:
            last = warp.clocks[lane]
            clock = join(warp.worker, clock, last)
    return clock


def with_past(warp: Warp, lanes: int, time: int, synced: int, clock: int) -> int:
    key = warp_key(warp.run, warp.block.index, warp.index)
    return with_times(warp.worker, clock, key, V32.of(time).where(lanes, synced))


def brought_to_barrier(warp: Warp, lanes: int, clock: int) -> int:
    """Adds all that these lanes know beyond what their whole block does."""
    warp.block.time += 1
    return with_past(warp, lanes, warp.block.time, warp.synced, with_private_clocks(warp, lanes, clock))


def with_floor(worker: Worker, block: Block, floor: int, clock: int) -> int:
    return with_time(worker, clock, block.index, floor) if floor else clock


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
            if warp.private:
                block.clock = with_private_clocks(warp, warp.live, block.clock)
        else:
            block.clock = brought_to_barrier(warp, warp.live, block.clock)
        warp.private = 0
    if whole:
        block.time += 1
        block.floor = block.time
