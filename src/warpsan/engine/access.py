"""The handlers of loads, stores, atomics and fences: from addresses to pieces of memory."""

from warpsan.engine.arena import random_below, record_at, stop
from warpsan.engine.evidence import confirm, count, end_run, evidence_for, thread_of
from warpsan.engine.groups import rest
from warpsan.engine.lanes import (
    fetch_words,
    guarded,
    load_elements,
    packed_start,
    set_lane,
    set_words,
    store_elements,
)
from warpsan.engine.ops import AccessOp, FenceOp, Space
from warpsan.engine.patterns import fence
from warpsan.engine.regions import ONLY_READ, needs_history, region_at, regions_up_to, use_of
from warpsan.engine.shared_filter import admits_read, admits_write
from warpsan.engine.state import PAGE, REVERSE_SEED, Fault, Reach, Region, Status, Warp
from warpsan.engine.transfer import transfer
from warpsan.isa.windows import LOCAL_WINDOW, SHARED_WINDOW, WINDOW_BITS
from warpsan.native.abi import DOUBT_OFFSET
from warpsan.native.dialect import U16, Ptr, cold, handler, inline, size_of
from warpsan.native.primitives import V32, V64, below, each, fill, lane_numbers, lowest, proceed

HALF_SPAN = 1 << 30  # offsets in one piece of memory must fit in 31 bits
PREEMPTION_ODDS = 3


@cold
def _stray(op: AccessOp, warp: Warp, fault: int, space: int, addresses: V64, lanes: int) -> None:
    """The access is not made, and a load gives zero."""
    for lane in each(lanes):
        address = addresses.lane(lane)
        nearby = regions_up_to(warp.run, address + HALF_SPAN) if space == Space.GLOBAL else 0
        evidence = evidence_for(warp.worker, fault, op.step, nearby * 4 + space)
        if count(evidence, 1, thread_of(warp, lane), thread_of(warp, lane)):
            evidence.space = space
            evidence.location = evidence.facts[0] = evidence.facts[1] = address
        evidence.facts[0] = min(evidence.facts[0], address)
        evidence.facts[1] = max(evidence.facts[1], address)
        confirm(warp.worker, evidence)
        for index in range(op.count if op.reads else 0):
            set_lane(warp.registers + op.values[index], op.wide_values, lane, 0)
            if warp.run.tracking:
                set_lane(warp.registers + op.values[index] + DOUBT_OFFSET, op.wide_values, lane, 0)
    if fault == Fault.MISALIGNED or space == Space.LOCAL:
        end_run(warp, Status.FAULTED, op, lowest(lanes))


@inline
def _aim(reach: Reach, space: int, start: int, host: int, defined: int, origins: int) -> None:
    reach.space = space
    reach.start = start
    reach.host = host
    reach.defined = defined
    reach.origins = origins


def _local(reach: Reach, addresses: V64, lanes: int) -> None:
    """A warp's local memory is each lane's in turn, then the two maps of it."""
    warp = reach.warp
    size = warp.run.local_bytes
    inside = addresses.below(max(0, size - reach.op.bytes + 1)) & lanes
    if inside != lanes:
        return _stray(reach.op, warp, Fault.OUT_OF_BOUNDS, Space.LOCAL, addresses, lanes ^ inside)
    offsets = addresses.narrow()
    while (offsets + reach.op.bytes).above(warp.local_used) & lanes:
        more = min(64, size - warp.local_used)
        for part in range(32, 96 if warp.run.tracking else 64):
            fill(warp.local + part * size + warp.local_used, 0, more)
        warp.local_used += more
    (offsets + lane_numbers() * size).store(reach.offsets.address)
    _aim(
        reach,
        Space.LOCAL,
        0,
        warp.local,
        warp.local + 32 * size,
        warp.run.tracking * (warp.local + 64 * size),
    )
    reach.recorded = 0
    return transfer(reach, lanes)


def _shared(reach: Reach, addresses: V64, lanes: int) -> None:
    op = reach.op
    warp = reach.warp
    run = warp.run
    shared = warp.block.shared
    offsets = addresses.narrow()
    offsets.store(reach.offsets.address)
    inside = addresses.below(max(0, run.shared_bytes - op.bytes + 1)) & lanes
    if run.filtering:
        if inside != lanes or not (
            admits_write(warp, offsets, lanes, op.bytes, op.combine)
            if op.writes
            else admits_read(warp, offsets, lanes, op.bytes)
        ):
            return stop(run, Status.NEEDS_EXACT_SHARED)
        _aim(reach, Space.SHARED, 0, shared, 0, 0)
    else:
        valid = 0
        for index in range(run.shared_extent_count):
            start = run.shared_extents[2 * index]
            valid |= (offsets - start).below(max(0, run.shared_extents[2 * index + 1] - start - op.bytes + 1))
        inside &= valid
        if inside != lanes:
            _stray(op, warp, Fault.OUT_OF_BOUNDS, Space.SHARED, addresses, lanes ^ inside)
        _aim(reach, Space.SHARED, 0, shared, shared + run.shared_bytes, shared + 2 * run.shared_bytes)
    reach.recorded = not run.filtering and not op.unchecked
    if inside:
        transfer(reach, inside)
    return None


def _add_to_footprint(reach: Reach, lanes: int) -> None:
    warp = reach.warp
    last_key = -1
    bits = Ptr[U16](0)
    for lane in each(lanes):
        address = reach.start + reach.offsets[lane]
        key = address // PAGE * 2 + (warp.after_dependency >> lane & 1)
        if key != last_key:
            last_key = key
            bits = Ptr[U16](record_at(warp.worker, warp.worker.footprint, reach.op.step, key, PAGE // 8))
        bits[address % PAGE >> 4] |= ((1 << reach.op.bytes) - 1) << (address & 15)


def _global(reach: Reach, addresses: V64, lanes: int) -> None:
    op = reach.op
    run = reach.warp.run
    while lanes and not run.status:
        address = addresses.lane(lowest(lanes))
        region = Region(op.region)
        if not region or not below(address - region.start, region.size):
            region = region_at(run, address)
        if not region or address + op.bytes > region.start + region.size:
            _stray(op, reach.warp, Fault.OUT_OF_BOUNDS, Space.GLOBAL, addresses, lanes & -lanes)
            lanes &= lanes - 1
            continue
        if op.region != region.address:
            op.region = region.address
        low = max(region.start, address - HALF_SPAN)
        high = min(region.start + region.size, address + HALF_SPAN - PAGE)
        inside = (addresses - low).below(high - low - op.bytes + 1) & lanes
        lanes ^= inside
        start = low & -PAGE
        (addresses - start).narrow().store(reach.offsets.address)
        mapped = region.defined_up_to < region.size
        shift = start - region.start
        _aim(reach, Space.GLOBAL, start, region.host + shift, region.defined + shift if mapped else 0, 0)
        reach.region = region
        reach.recorded = not op.unchecked and needs_history(run, region, op)
        if run.footprint:
            _add_to_footprint(reach, inside)
        transfer(reach, inside)


@inline
def _addresses(op: AccessOp, registers: int) -> V64:
    if op.wide_base:
        return V64.load(registers + op.base) + op.offset
    return (V32.load(registers + op.base) + op.offset).widen()


def _perform(op: AccessOp, warp: Warp, lanes: int) -> None:
    if not op.reached:
        op.reached = 1
    addresses = _addresses(op, warp.registers)
    shared = lanes if op.space == Space.SHARED else 0
    local = lanes if op.space == Space.LOCAL else 0
    if op.space == Space.GENERIC:
        shared = (addresses >> WINDOW_BITS).equal(SHARED_WINDOW >> WINDOW_BITS) & lanes
        local = (addresses >> WINDOW_BITS).equal(LOCAL_WINDOW >> WINDOW_BITS) & lanes
        addresses = (addresses & ((1 << WINDOW_BITS) - 1)).where(shared | local, addresses)
    crooked = (addresses & (op.alignment - 1)).differs(0) & lanes
    if crooked:
        first = crooked & -crooked
        space = Space.SHARED if first & shared else Space.LOCAL if first & local else Space.GLOBAL
        _stray(op, warp, Fault.MISALIGNED, space, addresses, first)
        return
    reach = warp.worker.reach
    reach.op = op
    reach.warp = warp
    if shared:
        _shared(reach, addresses, shared)
    if local:
        _local(reach, addresses, local)
    if lanes != shared | local:
        _global(reach, addresses, lanes ^ shared ^ local)


@handler
def access(op: AccessOp, registers: int, warp: Warp, mask: int) -> None:
    lanes = guarded(op, registers, mask)
    following = op.address + size_of(AccessOp)
    if lanes:
        _perform(op, warp, lanes)
        if warp.run.status:
            return None
        if op.preempts and warp.run.seed > REVERSE_SEED and not random_below(warp.worker, PREEMPTION_ODDS):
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
def _fits_filter(op: AccessOp, warp: Warp, offsets: V32, lanes: int) -> bool:
    bad = offsets.above(warp.run.shared_bytes - op.bytes) | (offsets & (op.bytes - 1)).differs(0)
    return bool(lanes and op.reached and warp.run.filtering and not bad & lanes)


# These three serve weak accesses while values are not tracked, and leave all that is unusual to `access`.
@handler
def load_shared(op: AccessOp, registers: int, warp: Warp, mask: int) -> None:
    lanes = guarded(op, registers, mask)
    offsets = V32.load(registers + op.base) + op.offset
    if not (_fits_filter(op, warp, offsets, lanes) and admits_read(warp, offsets, lanes, op.bytes)):
        return access(op, registers, warp, mask)
    _load(op, warp, warp.block.shared, offsets, lanes)
    return proceed(op.address + size_of(AccessOp), registers, warp, mask)


@handler
def store_shared(op: AccessOp, registers: int, warp: Warp, mask: int) -> None:
    lanes = guarded(op, registers, mask)
    offsets = V32.load(registers + op.base) + op.offset
    if not _fits_filter(op, warp, offsets, lanes):
        return access(op, registers, warp, mask)
    if not admits_write(warp, offsets, lanes, op.bytes, 0):
        stop(warp.run, Status.NEEDS_EXACT_SHARED)
        return None
    offsets.store(warp.worker.reach.offsets.address)
    store_elements(op, registers, warp.block.shared, warp.worker.reach.offsets, lanes)
    return proceed(op.address + size_of(AccessOp), registers, warp, mask)


@handler
def load_global(op: AccessOp, registers: int, warp: Warp, mask: int) -> None:
    lanes = guarded(op, registers, mask)
    region = Region(op.region)
    if not lanes or not region or region.use != use_of(warp.run, ONLY_READ) or warp.run.footprint:
        return access(op, registers, warp, mask)
    addresses = V64.load(registers + op.base) + op.offset
    offsets = addresses - region.start
    safe = offsets.below(max(0, min(region.defined_up_to, 2 * HALF_SPAN) - op.bytes + 1))
    if (
        lanes & (~safe | (addresses.narrow() & (op.bytes - 1)).differs(0))
        or not op.reached
        or region.start & 3
    ):
        return access(op, registers, warp, mask)
    _load(op, warp, region.host, offsets.narrow(), lanes)
    return proceed(op.address + size_of(AccessOp), registers, warp, mask)


@handler
def memory_fence(op: FenceOp, registers: int, warp: Warp, mask: int) -> None:
    lanes = guarded(op, registers, mask)
    if lanes:
        op.reached = 1
        if warp.run.synchronises:
            fence(op, warp, lanes)
    return proceed(op.address + size_of(FenceOp), registers, warp, mask)
