"""The handlers of loads, stores, atomics and fences."""

from warpsan.engine.core.arena import random_below, stop
from warpsan.engine.core.codes import Status
from warpsan.engine.core.groups import dispatch, enqueue, rest, stall
from warpsan.engine.core.lanes import (
    fetch_words,
    guarded,
    load_elements,
    packed_start,
    set_words,
    store_elements,
)
from warpsan.engine.core.ops import BOTH_FLAGS, AccessOp, FenceOp
from warpsan.engine.core.records import Region
from warpsan.engine.core.state import Warp
from warpsan.engine.memory.regions import ONLY_READ, use_of
from warpsan.engine.memory.spaces import HALF_SPAN, addresses_of, look_ahead, perform
from warpsan.engine.order.causality import fence_proxies
from warpsan.engine.order.clocks import collect
from warpsan.engine.order.patterns import fence
from warpsan.engine.order.shared_filter import admits_read, admits_write
from warpsan.engine.sync.opencl import lanes_with_flags
from warpsan.native.dialect import handler, inline, size_of
from warpsan.native.primitives import V32, V64, proceed

ALTERNATING_SEED = 2
SWITCH_ODDS = 3
NOTHING_SEEN = -(1 << 62) - 1


@inline
def _switches(warp: Warp) -> bool:
    seed = warp.run.seed
    return not random_below(warp.worker, SWITCH_ODDS) if seed > ALTERNATING_SEED else seed == ALTERNATING_SEED


@handler
def access(op: AccessOp, registers: int, warp: Warp, mask: int) -> None:
    lanes = guarded(op, registers, mask)
    following = op.address + size_of(AccessOp)
    if lanes:
        # Lanes are not in step, so a seeded schedule lets the others overtake these.
        may_split = op.splits and warp.run.may_split and warp.run.seed > ALTERNATING_SEED
        if may_split and (warp.queued or lanes != mask) and _switches(warp):
            if lanes != mask:
                enqueue(warp, following, mask ^ lanes)
            warp.worker.events += 1
            stall(warp, op, op.address, lanes)
            return dispatch(op, registers, warp, 0)
        digest = warp.worker.digest
        seen = warp.polled_value if warp.poll_kind else NOTHING_SEEN
        perform(op, warp, addresses_of(op, registers), lanes, -1)
        if warp.run.status:
            return None
        # In a waiting loop only news is a reason to switch: taking a lock, or seeing a new value.
        changed = warp.worker.digest != digest
        warp.worker.waiters_write |= changed
        news = (
            changed or not op.in_wait or (op.polls and not warp.worker.shaking and seen != warp.polled_value)
        )
        if op.preempts and news and (warp.worker.shaking or _switches(warp)):
            return rest(op, following, warp, mask)
    return proceed(following, registers, warp, mask)


@inline
def _load(op: AccessOp, warp: Warp, base: int, offsets: V32, lanes: int) -> None:
    if op.size == 4 and op.count == 1 and not op.wide_values:
        words = fetch_words(base, offsets, lanes, packed_start(offsets, lanes, 4))
        set_words(warp.registers + op.values[0], words, lanes)
    else:
        offsets.store(warp.worker.reach.offsets.address)
        load_elements(op, warp.registers, base, warp.worker.reach.offsets, lanes)


@inline
def _shared_offsets(op: AccessOp, registers: int) -> V32:
    """LLVM keeps shared addresses in 64 bits. One that needs them all is made too large for the filter."""
    if not op.wide_base:
        return V32.load(registers + op.base) + op.offset
    addresses = V64.load(registers + op.base) + op.offset
    return addresses.narrow().where(addresses.below(HALF_SPAN), HALF_SPAN)


@inline
def _fits_filter(op: AccessOp, warp: Warp, offsets: V32, lanes: int) -> bool:
    bad = offsets.above(warp.run.shared_bytes - op.bytes) | (offsets & (op.bytes - 1)).differs(0)
    return bool(lanes and op.reached and warp.run.filtering | warp.run.unchecked and not bad & lanes)


# These three serve weak accesses while values are not tracked, and leave all that is unusual to `access`.
@handler
def load_shared(op: AccessOp, registers: int, warp: Warp, mask: int) -> None:
    lanes = guarded(op, registers, mask)
    offsets = _shared_offsets(op, registers)
    if not _fits_filter(op, warp, offsets, lanes) or not (
        warp.run.unchecked or admits_read(warp, offsets, lanes, op.bytes)
    ):
        return access(op, registers, warp, mask)
    _load(op, warp, warp.block.shared, offsets, lanes)
    return proceed(op.address + size_of(AccessOp), registers, warp, mask)


@handler
def store_shared(op: AccessOp, registers: int, warp: Warp, mask: int) -> None:
    lanes = guarded(op, registers, mask)
    offsets = _shared_offsets(op, registers)
    if not _fits_filter(op, warp, offsets, lanes):
        return access(op, registers, warp, mask)
    if not (warp.run.unchecked or admits_write(warp, offsets, lanes, op.bytes, 0)):
        stop(warp.run, Status.NEEDS_EXACT_SHARED)
        return None
    offsets.store(warp.worker.reach.offsets.address)
    store_elements(op, registers, warp.block.shared, warp.worker.reach.offsets, lanes)
    return proceed(op.address + size_of(AccessOp), registers, warp, mask)


@handler
def volatile_shared(op: AccessOp, registers: int, warp: Warp, mask: int) -> None:
    """Until the launch polls something, these are weak accesses that make further schedules worth trying."""
    run = warp.run
    may_signal = run.seed | run.polled.used | run.reserved_shared | warp.worker.shaking
    if may_signal or not guarded(op, registers, mask):
        return access(op, registers, warp, mask)
    if op.writes:
        return store_shared(op, registers, warp, mask)
    if not run.communicates:
        run.communicates = 1
    return load_shared(op, registers, warp, mask)


@handler
def load_global(op: AccessOp, registers: int, warp: Warp, mask: int) -> None:
    lanes = guarded(op, registers, mask)
    region = Region(op.region)
    if not lanes or not region or warp.run.footprint:
        return access(op, registers, warp, mask)
    if region.use != use_of(warp.run, ONLY_READ) and not warp.run.unchecked:
        return access(op, registers, warp, mask)
    addresses = V64.load(registers + op.base) + op.offset
    offsets = addresses - region.start
    safe = offsets.below(max(0, min(region.defined_up_to, 2 * HALF_SPAN) - op.bytes + 1))
    crooked = (addresses.narrow() & (op.bytes - 1)).differs(0)
    if lanes & (~safe | crooked) or not op.reached or region.start & 3:
        return access(op, registers, warp, mask)
    look_ahead(op, warp, region.host, offsets.narrow(), lanes)
    _load(op, warp, region.host, offsets.narrow(), lanes)
    return proceed(op.address + size_of(AccessOp), registers, warp, mask)


@handler
def memory_fence(op: FenceOp, registers: int, warp: Warp, mask: int) -> None:
    lanes = guarded(op, registers, mask)
    if lanes:
        op.reached = 1
        collect(warp.worker)
        if op.proxies and warp.run.proxies:
            fence_proxies(warp, lanes, op.proxies)
        if warp.run.scopes and op.acquires | op.releases:
            for flags in range(1 if op.flags else BOTH_FLAGS, BOTH_FLAGS + 1):
                alike = lanes_with_flags(op, registers, flags) & lanes
                if alike:
                    fence(op, warp, alike, flags)
    return proceed(op.address + size_of(FenceOp), registers, warp, mask)
