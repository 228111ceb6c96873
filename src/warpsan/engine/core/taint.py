"""Uninitialised and racing values as they pass between memory and registers (`native.abi` has the layout).

Memory has a map with one bit for each defined bit. Shared and local memory also have a byte of origin for
each byte: zero where nothing was ever stored, else the origin's bit number plus one, and whether the value
was computed with.
"""

from warpsan.engine.core.arena import stop
from warpsan.engine.core.codes import Status
from warpsan.engine.core.evidence import confirm, count, evidence_for, thread_of
from warpsan.engine.core.lanes import (
    SCATTERED,
    are_neighbours,
    fetch_small,
    fetch_words,
    guarded,
    lane_value,
    low_bytes,
    packed_start,
    read,
    set_lane,
    write,
)
from warpsan.engine.core.ops import Op, RegisterOp, Use, Width
from warpsan.engine.core.records import Evidence
from warpsan.engine.core.state import Reach, Warp, Worker
from warpsan.model.causes.accesses import Uninitialised
from warpsan.model.causes.record import BAD_VALUE
from warpsan.model.qualifiers import Space
from warpsan.native.abi import COMPUTED_BIT, ORIGINS_OFFSET, TAINT_OFFSET
from warpsan.native.dialect import U8, U32, Ptr, cold, handler, inline, size_of
from warpsan.native.primitives import V32, V64, each, fill, highest, lowest, population, proceed

# Each origin of taint is a bit. When there are more suspects than bits, a bit stands for the latest.
UNINITIALISED_BITS = 31
UNINITIALISED = (1 << UNINITIALISED_BITS) - 1
RACY = ((1 << COMPUTED_BIT) - 1) ^ UNINITIALISED
COMPUTED = -1 << COMPUTED_BIT  # the sign
STORED_COMPUTED = 0x80


def need_tracking(worker: Worker) -> None:
    if not (worker.run.tracking or worker.run.probing or worker.run.unchecked):
        stop(worker.run, Status.NEEDS_TRACKING)


def origin_of(worker: Worker, evidence: Evidence) -> int:
    """The bit that marks values which come from this suspect."""
    if not evidence.origin:
        racy = evidence.cause != Uninitialised.code
        evidence.origin = 1 + racy * UNINITIALISED_BITS + worker.origin_counts[racy] % UNINITIALISED_BITS
        worker.origin_counts[racy] += 1
    worker.origins[evidence.origin - 1] = evidence
    assert evidence.origin <= COMPUTED_BIT
    return 1 << (evidence.origin - 1)


@cold
def use_origins(warp: Warp, lane: int, origins: int, op: Op, use: int) -> None:
    for bit in each(origins & ~COMPUTED):
        evidence = warp.worker.origins[bit]
        if not evidence.confirmed:
            confirm(warp.worker, evidence)
            if evidence.cause & BAD_VALUE:
                evidence.other_step = op.step
                evidence.other_thread = thread_of(warp, lane)
                evidence.use = use


@inline
def origins_of(register: int) -> Ptr[int]:
    return Ptr[int](register + ORIGINS_OFFSET)


@inline
def tainted_lanes(register: int, wide: int, size: int) -> int:
    if wide:
        return (V64.load(register + TAINT_OFFSET) & low_bytes(-1, size)).differs(0)
    return (V32.load(register + TAINT_OFFSET) & low_bytes(-1, size)).differs(0)


@inline
def clear_taint(register: int, wide: int, lanes: int) -> None:
    if wide:
        V64.of(0).store_lanes(register + TAINT_OFFSET, lanes)
    else:
        V32.of(0).store_lanes(register + TAINT_OFFSET, lanes)


@inline
def gather(register: int, bits: int, origins: Ptr[int], sources: V32, found: int, lanes: int) -> None:
    """For a shuffle. Lanes whose source was not `found` get none."""
    V32.gather(bits, sources << 2, found).store_lanes(register + TAINT_OFFSET, lanes)
    V64.gather(origins.address, sources << 3, found).store_lanes(origins_of(register).address, lanes)


@inline
def pool(register: int, origins: Ptr[int], tainted: int, lanes: int) -> None:
    """For a result that is computed from all the `tainted` lanes."""
    pooled = COMPUTED
    for lane in each(tainted):
        pooled |= origins[lane]
    V64.of(pooled).store_lanes(origins_of(register).address, lanes)


@handler
def use_register(op: RegisterOp, registers: int, warp: Warp, mask: int) -> None:
    register = registers + op.register
    if op.width == Width.PREDICATE:
        lanes = Ptr[U32](register + TAINT_OFFSET)[0]
    else:
        lanes = tainted_lanes(register, op.width, op.bits // 8)
    for lane in each(lanes & guarded(op, registers, mask)):
        use_origins(warp, lane, origins_of(register)[lane], op, op.use)
    return proceed(op.address + size_of(RegisterOp), registers, warp, mask)


def stored_origins(address: int, size: int, undefined: int) -> int:
    """From the bytes of origin at `address`, for the bytes that have an undefined bit."""
    origins = 0
    for index in range(size):
        byte = Ptr[U8](address)[index]
        if byte and undefined >> 8 * index & 0xFF:
            origins |= 1 << ((byte & 63) - 1) | (COMPUTED if byte & STORED_COMPUTED else 0)
    return origins


def _undefined_lanes(reach: Reach, lanes: int) -> int:
    if not reach.defined:
        return 0
    offsets = V32.load(reach.offsets.address)
    size = reach.op.bytes
    if size < 4:
        return fetch_small(reach.defined, offsets, lanes, size, 1).differs(-1) & lanes
    start = packed_start(offsets, lanes, 4) if size == 4 else SCATTERED
    undefined = 0
    for word in range(0, size, 4):
        undefined |= fetch_words(reach.defined + word, offsets, lanes, start).differs(-1)
    return undefined & lanes


def _undefined_bits(reach: Reach, offset: int) -> int:
    return low_bytes(~read(reach.defined + offset, reach.op.size), reach.op.size) if reach.defined else 0


def _origins_at(reach: Reach, lane: int, offset: int, undefined: int) -> int:
    origins = stored_origins(reach.origins + offset, reach.op.size, undefined) if reach.origins else 0
    return origins if origins or not undefined else _never_written(reach, lane, offset)


def _never_written(reach: Reach, lane: int, offset: int) -> int:
    warp = reach.warp
    evidence = evidence_for(warp.worker, Uninitialised.code, reach.op.step, 0)
    if count(evidence, 1, thread_of(warp, lane), thread_of(warp, lane)):
        evidence.space = reach.space
        lane_start = lane * warp.run.local_bytes if reach.space == Space.LOCAL else 0
        evidence.location = reach.start + offset - lane_start
    return origin_of(warp.worker, evidence)


def _set_taint(reach: Reach, register: int, lane: int, taint: int, origins: int) -> None:
    op = reach.op
    if op.signed and taint >> (8 * op.size - 1):
        taint |= ~low_bytes(-1, op.size)
    set_lane(register + TAINT_OFFSET, op.wide_values, lane, taint)
    origins_of(register)[lane] = origins


def load_taint(reach: Reach, lanes: int) -> None:
    op = reach.op
    warp = reach.warp
    tainted = _undefined_lanes(reach, lanes) | reach.racy
    if not warp.run.tracking:
        if tainted:
            need_tracking(warp.worker)
        return
    if tainted and not op.count:
        _never_written(reach, lowest(tainted), reach.offsets[lowest(tainted)])
    for index in range(op.count):
        register = warp.registers + op.values[index]
        clear_taint(register, op.wide_values, lanes)
        for lane in each(tainted):
            offset = reach.offsets[lane] + index * op.size
            taint = _undefined_bits(reach, offset)
            origins = _origins_at(reach, lane, offset, taint)
            if reach.racy >> lane & 1:
                taint = low_bytes(-1, op.size)
                origins |= reach.racy_origins[lane]
            _set_taint(reach, register, lane, taint, origins)


def _store_one(reach: Reach, lane: int, offset: int, taint: int, origins: int) -> None:
    """A local is no more than a spilled register. Elsewhere a racing value counts as used at once."""
    run = reach.warp.run
    if reach.space != Space.LOCAL:
        used = origins if reach.space == Space.GLOBAL and origins & COMPUTED else origins & RACY
        use_origins(reach.warp, lane, used, reach.op, Use.STORE)
        if not origins & ~used & UNINITIALISED:
            return
        origins &= ~RACY
    if reach.defined:
        write(reach.defined + offset, reach.op.size, ~taint)
        if reach.origins:
            byte = highest(origins & ~COMPUTED) + 1 | (STORED_COMPUTED if origins & COMPUTED else 0)
            fill(reach.origins + offset, byte, reach.op.size)
    elif reach.space == Space.SHARED and run.filtering:
        stop(run, Status.NEEDS_EXACT_SHARED)
    region = reach.region
    address = reach.start + offset
    if reach.space == Space.GLOBAL and region.defined and address < region.start + region.defined_up_to:
        run.wanted_region = region
        stop(run, Status.NEEDS_DEFINED_MAP)


def store_taint(reach: Reach, lanes: int) -> None:
    op = reach.op
    if reach.defined:
        start = packed_start(V32.load(reach.offsets.address), lanes, op.bytes)
        if start != SCATTERED and op.bytes == 4:
            V32.of(-1).store_lanes(reach.defined + start, lanes)
        elif start != SCATTERED and are_neighbours(lanes):
            fill(reach.defined + reach.offsets[lowest(lanes)], 0xFF, population(lanes) * op.bytes)
        else:
            for lane in each(lanes):
                for part in range(0, op.bytes, 8):
                    write(reach.defined + reach.offsets[lane] + part, min(8, op.bytes), -1)
    for index in range(op.count if reach.warp.run.tracking else 0):
        register = reach.warp.registers + op.values[index]
        for lane in each(lanes & tainted_lanes(register, op.wide_values, op.size)):
            taint = lane_value(register + TAINT_OFFSET, op.wide_values, lane)
            _store_one(reach, lane, reach.offsets[lane] + index * op.size, taint, origins_of(register)[lane])


def atomic_taint(reach: Reach, lane: int) -> None:
    op = reach.op
    warp = reach.warp
    offset = reach.offsets[lane]
    old = _undefined_bits(reach, offset)
    if not warp.run.tracking:
        if old:
            need_tracking(warp.worker)
        return
    old_origins = _origins_at(reach, lane, offset, old)
    origins = 0 if op.replaces else old_origins
    for index in range(1, 3):
        register = warp.registers + op.values[index]
        if low_bytes(lane_value(register + TAINT_OFFSET, op.wide_values, lane), op.size):
            origins |= origins_of(register)[lane]
    _set_taint(reach, warp.registers + op.values[0], lane, old, old_origins)
    if reach.defined:
        write(reach.defined + offset, op.size, -1)
    if origins:
        _store_one(reach, lane, offset, -1, origins if op.replaces else origins | COMPUTED)
