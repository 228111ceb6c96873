"""Comparing the stride in hand with one entry of the history (PTX ISA 9.1 §8.7.1)."""

from warpsan.engine.core.lanes import are_neighbours, changed_bytes
from warpsan.engine.core.ops import AccessOp
from warpsan.engine.core.records import HistoryEntry
from warpsan.engine.core.state import Reach
from warpsan.engine.order import causality
from warpsan.engine.order.clocks import proxy_bias
from warpsan.engine.order.races import conflict, record_pair, thread_in
from warpsan.model import causes
from warpsan.model.qualifiers import Actor, Proxy
from warpsan.native.dialect import inline
from warpsan.native.primitives import V32, each, highest, lane_numbers, lowest, wrapping_shift

# A list's number is the sum of these. Weak writes are 0.
READS = 1
STRONG = 2


@inline
def is_chained(entry: HistoryEntry, kind: int) -> bool:
    """Whether an entry of this list is a strong write, which is also known by its place in a chain."""
    return kind == STRONG and entry.mark != 0


@inline
def offsets_of(entry: HistoryEntry) -> V32:
    return lane_numbers() * entry.stride + entry.base


@inline
def overlaps(reach: Reach, entry: HistoryEntry, size: int) -> bool:
    first = entry.base + lowest(entry.lanes) * entry.stride
    last = entry.base + highest(entry.lanes) * entry.stride
    return min(first, last) < reach.high and max(first, last) + size > reach.low


@inline
def _lane_by_lane(reach: Reach, entry: HistoryEntry, size: int) -> bool:
    """Whether each lane can overlap only the entry's lane of the same number."""
    extent = max(entry.base + size, reach.base + reach.op.bytes) - min(entry.base, reach.base)
    return entry.stride == reach.stride and extent <= max(entry.stride, -entry.stride)


@inline
def covered_by_own(reach: Reach, entry: HistoryEntry, size: int) -> int:
    if size > reach.op.bytes:
        return 0
    mine = lane_numbers() * reach.stride + reach.base
    return (offsets_of(entry) - mine).below(reach.op.bytes - size + 1) & entry.lanes & reach.lanes


@inline
def covered_by_span(reach: Reach, entry: HistoryEntry, size: int) -> int:
    """Lanes of the entry inside the access in hand, if that has no holes."""
    if reach.stride and (reach.stride != reach.op.bytes or not are_neighbours(reach.lanes)):
        return 0
    return (offsets_of(entry) - reach.low).below(max(0, reach.high - reach.low - size + 1)) & entry.lanes


@inline
def _within(distance: V32, stored: int, loaded: int, own_bytes: int) -> int:
    """The lanes whose store, this far past a load, overlaps only bytes that the loader stored too."""
    overlap = V32.of((1 << stored) - 1) << (distance + 16 & 31) >> 16 & (1 << loaded) - 1
    return (overlap & ~own_bytes).equal(0)


def _judge(
    reach: Reach, entry: HistoryEntry, earlier: AccessOp, kind: int, lane: int, unordered: int, changing: int
) -> None:
    """Stores of one value, and loads of it by a thread that stored it too, are only a note."""
    harmless = 0
    distance = offsets_of(entry) - (reach.base + lane * reach.stride)
    if not (kind | reach.list) & STRONG and reach.op.actor == earlier.actor <= Actor.BULK_WRITE:
        if kind == READS:
            own = entry.mark & _within(V32.of(0) - distance, reach.op.bytes, earlier.bytes, entry.position)
            harmless = own & ~changing
        elif reach.list != READS:
            harmless = ~entry.mark & ~changing
        elif reach.own >> lane & 1:
            harmless = ~entry.mark & _within(distance, earlier.bytes, reach.op.bytes, reach.own_bytes)
    if unordered & harmless:
        conflict(reach, causes.SameValue.code, entry, unordered & harmless, lane)
    if unordered & ~harmless and reach.only_counts:
        reach.uncounted |= 1 << lane
    elif unordered & ~harmless:
        conflict(reach, causes.Unordered.code, entry, unordered & ~harmless, lane)


@inline
def _changes_proxy(op: AccessOp, earlier: AccessOp) -> bool:
    return bool(op.proxy and not earlier.proxy)


@inline
def _fenced_lanes(reach: Reach, entry: HistoryEntry, kind: int, clock: int) -> int:
    worker = reach.warp.worker
    bias = proxy_bias(worker.run, reach.op.proxy)
    chained = is_chained(entry, kind)
    fenced = causality.known_lanes(worker, reach.warp.block.clock, entry, chained, bias)
    if entry.lanes & ~fenced:
        fenced |= causality.known_lanes(worker, clock, entry, chained, bias)
    return fenced


def _judge_ordered(
    reach: Reach, entry: HistoryEntry, earlier: AccessOp, kind: int, lane: int, ordered: int, clock: int
) -> None:
    """Order is not enough where a cache or another proxy lies between the two accesses."""
    op = reach.op
    if op.read_only:
        conflict(reach, causes.StaleReadOnlyLoad.code, entry, ordered, lane)
    if earlier.read_only:
        own = ordered & causality.own_past(reach.warp, entry) & 1 << lane
        if own:
            conflict(reach, causes.ReadOnlyDataWritten.code, entry, own, lane)
        if ordered != own:
            conflict(reach, causes.ReadOnlyDataOverwritten.code, entry, ordered ^ own, lane)
    unfenced = ordered & ~_fenced_lanes(reach, entry, kind, clock) if _changes_proxy(op, earlier) else 0
    if unfenced:
        wrote = earlier.writes and not earlier.actor
        cause = causes.NoProxyFence.code if wrote else causes.NoProxyFenceAfterRead.code
        cause = causes.NoTensorMapFence.code if op.proxy == Proxy.TENSOR_MAP else cause
        conflict(reach, cause, entry, unfenced, lane)


@inline
def _may_overlap(reach: Reach, entry: HistoryEntry, size: int) -> int:
    """The lanes in hand, less those that certainly share no byte with the entry."""
    stride = entry.stride
    window = reach.op.bytes + size - 1
    past = lane_numbers() * reach.stride + (reach.base + reach.op.bytes - 1 - entry.base)
    if not stride:
        return reach.lanes & past.below(window)
    if stride < 0 or stride & (stride - 1):
        return reach.lanes
    nearest = past >> lowest(stride)  # the entry's last lane that starts before each one's end
    present = nearest.below(32) & (V32.of(entry.lanes) >> (nearest & 31) & 1).differs(0)
    beyond = past & (stride - 1)
    return reach.lanes & (beyond.below(window) & present | (beyond + stride).below(window))


def _compare_lanes(reach: Reach, entry: HistoryEntry, earlier: AccessOp, kind: int, unknown: int) -> int:
    warp = reach.warp
    size = reach.op.bytes
    offsets = offsets_of(entry)
    # Any of a work-group's threads may be the one that copies an element.
    past = 0 if reach.op.actor == Actor.EVENT and warp.run.threads > 1 else causality.own_past(warp, entry)
    covered = 0
    clock = reach.clock
    known = 0
    reach.reported = reach.only_counts = reach.uncounted = 0
    for lane in each(_may_overlap(reach, entry, earlier.bytes)):
        thread = lane if reach.issuer < 0 else reach.issuer
        distance = offsets - (reach.base + lane * reach.stride)
        overlap = (distance + (earlier.bytes - 1)).below(size + earlier.bytes - 1) & entry.lanes
        changing = overlap if reach.changed & 1 << lane else 0
        if changing and earlier.bytes < size:
            changed = V32.of(changed_bytes(reach.op, warp.registers, reach.host + reach.offsets[lane], lane))
            changing &= (changed >> (distance & 31) & (1 << earlier.bytes) - 1).differs(0)
        # A wgmma follows what any lane of its warp did.
        unordered = overlap & unknown & ~(past if reach.op.actor == Actor.WGMMA else past & 1 << thread)
        if unordered:
            if causality.own_clock(warp, thread) != clock:
                clock = causality.own_clock(warp, thread)
                known = causality.known_in(warp.worker, clock, entry, is_chained(entry, kind), reach.space)
            unordered &= ~known
        if unordered:
            _judge(reach, entry, earlier, kind, lane, unordered, changing)
        ordered = overlap & ~unordered
        if ordered and reach.op.read_only | earlier.read_only | reach.op.proxy:
            _judge_ordered(reach, entry, earlier, kind, lane, ordered, causality.own_clock(warp, thread))
        covered |= ordered & distance.below(max(0, size - earlier.bytes + 1))
        covered |= wrapping_shift(ordered & changing, 32)
    if reach.uncounted:
        record_pair(reach, causes.Unordered.code, earlier, thread_in(entry, entry.lanes), reach.uncounted)
    reach.patience -= reach.reported
    return covered


@inline
def compare(reach: Reach, entry: HistoryEntry, earlier: AccessOp, kind: int) -> int:
    """Reports races. Returns the lanes superseded, and in the high half those whose value is changed."""
    warp = reach.warp
    op = reach.op
    chained = is_chained(entry, kind)
    unknown = causality.unknown_to_warp(warp, entry, chained, reach.space)
    if unknown and reach.clock:
        unknown &= ~causality.known_in(warp.worker, reach.clock, entry, chained, reach.space)
    unfenced = _changes_proxy(op, earlier) and entry.lanes & ~_fenced_lanes(reach, entry, kind, reach.clock)
    if not (op.read_only or earlier.read_only or unfenced):
        if not unknown and reach.list:
            return 0
        if _lane_by_lane(reach, entry, earlier.bytes) and (
            not unknown or (reach.issuer < 0 and causality.by_warp(warp, entry))
        ):
            if reach.list:
                return 0
            covered = covered_by_own(reach, entry, earlier.bytes)
            if covered == entry.lanes & reach.lanes:
                return covered | wrapping_shift(covered & reach.changed, 32)
        elif not unknown and reach.changed == reach.lanes and earlier.bytes <= op.bytes:
            covered = covered_by_span(reach, entry, earlier.bytes)
            if covered:
                return covered | wrapping_shift(covered, 32)
    return _compare_lanes(reach, entry, earlier, kind, unknown)
