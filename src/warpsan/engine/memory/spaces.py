"""From the addresses of an access to the pieces of shared, local and global memory that they fall in."""

from warpsan.engine.core.arena import record_at, stop
from warpsan.engine.core.codes import Status
from warpsan.engine.core.evidence import confirm, count, end_run, evidence_for, thread_of
from warpsan.engine.core.lanes import SCATTERED, are_neighbours, packed_start, set_lane
from warpsan.engine.core.ops import RANK_SHIFT, WITHIN_BLOCK, AccessOp
from warpsan.engine.core.records import PAGE, Region
from warpsan.engine.core.state import Block, Reach, Warp
from warpsan.engine.memory.regions import needs_history, region_at, regions_up_to
from warpsan.engine.memory.transfer import transfer
from warpsan.engine.order.shared_filter import admits_read, admits_write
from warpsan.engine.sync.clusters import check_started
from warpsan.isa.windows import LOCAL_WINDOW, SHARED_WINDOW, WINDOW_BITS
from warpsan.model.causes.accesses import Misaligned, OutOfBounds, Stray
from warpsan.model.qualifiers import Space
from warpsan.native.abi import RESERVED_SHARED_BYTES, TAINT_OFFSET
from warpsan.native.dialect import U16, U32, Ptr, cold, inline
from warpsan.native.primitives import (
    V32,
    V64,
    below,
    each,
    fill,
    highest,
    lane_numbers,
    lowest,
    population,
    prefetch,
    wrapping_add,
    wrapping_sub,
)

HALF_SPAN = 1 << 30  # offsets in one piece of memory must fit in 31 bits
LOOK_AHEAD = 4


@cold
def _stray(op: AccessOp, warp: Warp, cause: int, space: int, addresses: V64, lanes: int) -> None:
    """The access is not made, and a load gives zero."""
    for lane in each(lanes):
        address = addresses.lane(lane)
        nearby = regions_up_to(warp.run, wrapping_add(address, HALF_SPAN)) if space == Space.GLOBAL else 0
        evidence = evidence_for(warp.worker, cause, op.step, nearby * 4 + space)
        facts = evidence.facts
        if count(evidence, 1, thread_of(warp, lane), thread_of(warp, lane)):
            evidence.space = space
            evidence.location = facts[Stray.address] = address
            facts[OutOfBounds.lowest] = facts[OutOfBounds.highest] = address
        facts[OutOfBounds.lowest] = min(facts[OutOfBounds.lowest], address)
        facts[OutOfBounds.highest] = max(facts[OutOfBounds.highest], address)
        confirm(warp.worker, evidence)
        for index in range(op.count if op.reads else 0):
            set_lane(warp.registers + op.values[index], op.wide_values, lane, 0)
            if warp.run.tracking:
                set_lane(warp.registers + op.values[index] + TAINT_OFFSET, op.wide_values, lane, 0)
    if cause == Misaligned.code or space == Space.LOCAL:
        end_run(warp, Status.FAULTED, op)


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
        return _stray(reach.op, warp, OutOfBounds.code, Space.LOCAL, addresses, lanes ^ inside)
    offsets = addresses.narrow()
    while (offsets + reach.op.bytes).above(warp.local_used) & lanes:
        more = min(64, size - warp.local_used)
        for part in range(32, 96 if warp.run.tracking else 64):
            fill(warp.local + part * size + warp.local_used, 0, more)
        warp.local_used += more
    (offsets + lane_numbers() * size).store(reach.offsets.address)
    origins = warp.local + 64 * size if warp.run.tracking else 0
    _aim(reach, Space.LOCAL, 0, warp.local, warp.local + 32 * size, origins)
    reach.recorded = 0
    return transfer(reach, lanes)


def _shared(reach: Reach, owner: Block, addresses: V64, lanes: int) -> None:
    op = reach.op
    warp = reach.warp
    run = warp.run
    shared = owner.shared
    offsets = addresses.narrow()
    offsets.store(reach.offsets.address)
    reach.owner = owner
    reach.recorded = 0
    _aim(reach, Space.SHARED, 0, shared, 0, 0)
    inside = addresses.below(max(0, run.shared_bytes - op.bytes + 1)) & lanes
    # Cooperative groups keep their state here, in ways that rely on the hardware. Users cannot mend that.
    reserved = (
        (offsets - run.reserved_shared).below(RESERVED_SHARED_BYTES) & inside if run.reserved_shared else 0
    )
    if reserved:
        if run.flagged and not run.filtering:  # OpenCL's work-group functions pass the user's values through.
            _aim(reach, Space.SHARED, 0, shared, shared + run.shared_bytes, shared + 2 * run.shared_bytes)
        transfer(reach, reserved)
        inside ^= reserved
        lanes ^= reserved
    if run.filtering and lanes:
        if inside != lanes or not (
            admits_write(warp, offsets, lanes, op.bytes, op.combine)
            if op.writes
            else admits_read(warp, offsets, lanes, op.bytes)
        ):
            stop(run, Status.NEEDS_EXACT_SHARED)
            return
    elif lanes and not run.unchecked:
        valid = 0
        for index in range(run.shared_extent_count):
            start = run.shared_extents[2 * index]
            valid |= (offsets - start).below(max(0, run.shared_extents[2 * index + 1] - start - op.bytes + 1))
        inside &= valid
        if inside != lanes:
            _stray(op, warp, OutOfBounds.code, Space.SHARED, addresses, lanes ^ inside)
        _aim(reach, Space.SHARED, 0, shared, shared + run.shared_bytes, shared + 2 * run.shared_bytes)
        reach.recorded = not op.unchecked
    if inside:
        transfer(reach, inside)


@inline
def _cluster(reach: Reach, addresses: V64, lanes: int) -> None:
    block = reach.warp.block
    ranks = (addresses >> RANK_SHIFT) - 1
    mapped = ranks.below(reach.warp.run.cluster_size) & lanes
    if mapped != lanes:
        _shared(reach, block, addresses, lanes ^ mapped)
    while mapped:
        owner = block.cluster.members[ranks.lane(lowest(mapped))]
        same = ranks.equal(owner.rank) & mapped
        mapped ^= same
        check_started(reach.op, reach.warp, same if reach.issuer < 0 else 1 << reach.issuer, owner)
        _shared(reach, owner, addresses & WITHIN_BLOCK, same)


def _add_span_to_footprint(reach: Reach, address: int, end: int, after_dependency: int) -> None:
    worker = reach.warp.worker
    while address < end:
        key = address // PAGE * 2 + after_dependency
        bits = Ptr[U32](record_at(worker, worker.footprint, reach.op.step, key, PAGE // 8))
        last = min(end, (address & -PAGE) + PAGE)
        while address < last:
            size = min(last - address, 32 - (address & 31))
            bits[address % PAGE >> 5] |= ((1 << size) - 1) << (address & 31)
            address += size


def _add_to_footprint(reach: Reach, lanes: int) -> None:
    warp = reach.warp
    waited = warp.after_dependency & lanes
    packed = packed_start(V32.load(reach.offsets.address), lanes, reach.op.bytes) != SCATTERED
    if packed and are_neighbours(lanes) and (not waited or waited == lanes):
        first = reach.start + reach.offsets[lowest(lanes)]
        _add_span_to_footprint(reach, first, first + population(lanes) * reach.op.bytes, waited != 0)
        return
    last_key = -1
    bits = Ptr[U16](0)
    for lane in each(lanes):
        address = reach.start + reach.offsets[lane]
        key = address // PAGE * 2 + (warp.after_dependency >> lane & 1)
        if key != last_key:
            last_key = key
            bits = Ptr[U16](record_at(warp.worker, warp.worker.footprint, reach.op.step, key, PAGE // 8))
        bits[address % PAGE >> 4] |= ((1 << reach.op.bytes) - 1) << (address & 15)


@inline
def look_ahead(op: AccessOp, warp: Warp, base: int, offsets: V32, lanes: int) -> None:
    """Warps stride too far for the processor to guess where this instruction goes next."""
    last = warp.worker.last_addresses
    address = base + offsets.lane(lowest(lanes))
    ahead = LOOK_AHEAD * (address - last[op.step & 15])
    last[op.step & 15] = address
    prefetch(address + ahead)
    prefetch(base + offsets.lane(highest(lanes)) + ahead)


def _global(reach: Reach, addresses: V64, lanes: int) -> None:
    op = reach.op
    run = reach.warp.run
    while lanes and not run.status:
        address = addresses.lane(lowest(lanes))
        region = Region(op.region)
        if not region or not below(wrapping_sub(address, region.start), region.size):
            region = region_at(run, address)
        if not region or address + op.bytes > region.start + region.size:
            _stray(op, reach.warp, OutOfBounds.code, Space.GLOBAL, addresses, lanes & -lanes)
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
        look_ahead(op, reach.warp, reach.host, V32.load(reach.offsets.address), inside)
        reach.region = region
        reach.recorded = not (op.unchecked or run.unchecked) and needs_history(run, region, op)
        if run.footprint:
            _add_to_footprint(reach, inside)
        transfer(reach, inside)


@inline
def addresses_of(op: AccessOp, registers: int) -> V64:
    if op.wide_base:
        return V64.load(registers + op.base) + op.offset
    return (V32.load(registers + op.base) + op.offset).widen()


def perform(op: AccessOp, warp: Warp, addresses: V64, lanes: int, issuer: int) -> None:
    """Each lane acts for its own thread, or else all of them for the lane `issuer`."""
    if not op.reached:
        op.reached = 1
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
        _stray(op, warp, Misaligned.code, space, addresses, first)
        return
    reach = warp.worker.reach
    reach.op = op
    reach.warp = warp
    reach.issuer = issuer
    if shared:
        _cluster(reach, addresses, shared)
    if local:
        _local(reach, addresses, local)
    if lanes != shared | local:
        _global(reach, addresses, lanes ^ shared ^ local)


def misaligned(op: AccessOp, warp: Warp, lane: int, address: int) -> None:
    _stray(op, warp, Misaligned.code, op.space, V64.of(address), 1 << lane)
