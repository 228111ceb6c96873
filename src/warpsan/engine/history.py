"""The exact history of shared and global memory, and the search for data races in it (PTX ISA 9.1 §8.7.1).

An entry is dropped only when whatever would race with it would also race with one that is kept.
"""

from warpsan.engine.arena import allocate, at_unit, unit_of, zeroed
from warpsan.engine.causality import known_lanes, own_clock, unknown_to_warp
from warpsan.engine.ops import AccessOp, Space
from warpsan.engine.races import conflict
from warpsan.engine.state import UNIT, Entry, Fault, Line, Reach, StrongSummary, Worker
from warpsan.native.dialect import U32, Ptr, inline
from warpsan.native.primitives import V32, each, highest, lane_numbers, lowest

# A list's number is the sum of these. Weak writes are 0.
READS = 1
STRONG = 2
PART = 16
PATIENCE = 8  # racing entries after which an access looks no further: it is reported already
TIDY_DEPTH = 8  # how far a read looks for reads that it makes redundant
TRACKED_TIDY_DEPTH = 64
OWN_STORE_DEPTH = 64


@inline
def _offsets(entry: Entry) -> V32:
    return lane_numbers() * entry.stride + entry.base


@inline
def _overlaps(reach: Reach, entry: Entry, size: int) -> bool:
    first = entry.base + lowest(entry.lanes) * entry.stride
    last = entry.base + highest(entry.lanes) * entry.stride
    return min(first, last) < reach.high and max(first, last) + size > reach.low


@inline
def _same_warp(reach: Reach, entry: Entry) -> bool:
    return entry.warp == reach.warp.index and entry.block == reach.warp.block.index


@inline
def _lane_by_lane(reach: Reach, entry: Entry, size: int) -> bool:
    """Whether each lane can overlap only the entry's lane of the same number."""
    extent = max(entry.base + size, reach.base + reach.op.bytes) - min(entry.base, reach.base)
    return entry.stride == reach.stride and extent <= max(entry.stride, -entry.stride)


@inline
def _covered_by_own(reach: Reach, entry: Entry, size: int) -> int:
    if size > reach.op.bytes:
        return 0
    mine = lane_numbers() * reach.stride + reach.base
    return (_offsets(entry) - mine).below(reach.op.bytes - size + 1) & entry.lanes & reach.lanes


@inline
def _covered_by_span(reach: Reach, entry: Entry, size: int) -> int:
    """Lanes of the entry inside the access in hand, if that has no holes."""
    packed = reach.lanes >> lowest(reach.lanes)
    if reach.stride and (reach.stride != reach.op.bytes or packed & (packed + 1)):
        return 0
    return (_offsets(entry) - reach.low).below(max(0, reach.high - reach.low - size + 1)) & entry.lanes


@inline
def _drop(worker: Worker, link: Ptr[U32], entry: Entry) -> None:
    unit = link[0]
    link[0] = entry.next
    entry.next = worker.free_entries
    worker.free_entries = unit


@inline
def _morally_strong(reach: Reach, entry: Entry, earlier: AccessOp) -> bool:
    """§8.7. Accesses are aligned, so two of one size that overlap cover the same bytes."""
    in_scope = entry.block == reach.warp.block.index or (earlier.device_scope and reach.op.device_scope)
    return bool(in_scope and earlier.size == reach.op.size)


def _judge(reach: Reach, entry: Entry, kind: int, lane: int, unordered: int) -> None:
    """Stores of one value, and loads of it by a thread that stored it too, are only a note."""
    harmless = 0
    if not (kind | reach.list) & STRONG:
        if kind == READS:
            harmless = 0 if reach.changed >> lane & 1 else entry.mark
        elif (reach.own if reach.list == READS else ~reach.changed) >> lane & 1:
            harmless = ~entry.mark
    if unordered & harmless:
        conflict(reach, Fault.SAME_VALUE, entry, unordered & harmless, lane)
    if unordered & ~harmless:
        conflict(reach, Fault.UNORDERED, entry, unordered & ~harmless, lane)


def _compare_lanes(reach: Reach, entry: Entry, earlier: AccessOp, kind: int, unknown: int) -> int:
    """Reports races. Returns the lanes superseded, and in the high half those whose value is replaced."""
    warp = reach.warp
    size = reach.op.bytes
    offsets = _offsets(entry)
    covered = 0
    clock = 0
    known = 0
    raced = False
    for lane in each(reach.lanes):
        distance = offsets - (reach.base + lane * reach.stride)
        overlap = (distance + (earlier.bytes - 1)).below(size + earlier.bytes - 1) & entry.lanes
        unordered = overlap & unknown & ~(1 << lane if _same_warp(reach, entry) else 0)
        if unordered:
            if own_clock(warp, lane) != clock:
                clock = own_clock(warp, lane)
                known = known_lanes(warp.worker, clock, entry, kind == STRONG and entry.mark != 0)
            unordered &= ~known
        if unordered:
            raced = True
            _judge(reach, entry, kind, lane, unordered)
        ordered = overlap & ~unordered
        if ordered and reach.op.read_only:
            conflict(reach, Fault.STALE_READ_ONLY_LOAD, entry, ordered, lane)
        if ordered and earlier.read_only:
            conflict(reach, Fault.READ_ONLY_DATA_WRITTEN, entry, ordered, lane)
        inside = ordered & distance.below(max(0, size - earlier.bytes + 1))
        covered |= inside | (inside << 32 if reach.changed >> lane & 1 else 0)
    reach.patience -= raced
    return covered


@inline
def _compare(reach: Reach, entry: Entry, earlier: AccessOp, kind: int) -> int:
    """As `_compare_lanes`, with shortcuts for the usual shapes."""
    unknown = unknown_to_warp(reach.warp, entry, kind == STRONG and entry.mark != 0)
    if not (reach.op.read_only or earlier.read_only):
        if _lane_by_lane(reach, entry, earlier.bytes) and (not unknown or _same_warp(reach, entry)):
            covered = 0 if reach.list else _covered_by_own(reach, entry, earlier.bytes)
            return covered | (covered & reach.changed) << 32
        if not unknown and reach.list:
            return 0
        if not unknown and reach.changed == reach.lanes:
            covered = _covered_by_span(reach, entry, earlier.bytes)
            if covered:
                return covered | covered << 32
    return _compare_lanes(reach, entry, earlier, kind, unknown)


@inline
def _supersede_write(reach: Reach, entry: Entry, size: int, covered: int, replaced: int) -> None:
    """The last write of another value stays, or a later store of this value would seem harmless."""
    if reach.space == Space.SHARED and entry.time < reach.warp.block.floor:
        entry.lanes &= ~replaced
    entry.lanes &= ~(replaced & entry.mark)
    if covered & ~replaced and _same_warp(reach, entry):
        entry.lanes &= ~(_covered_by_own(reach, entry, size) & ~replaced & ~entry.mark)
    entry.mark |= replaced


def _search(reach: Reach, link: Ptr[U32], kind: int) -> None:
    """Looks for races in one list. A weak write drops the entries that it supersedes."""
    run = reach.warp.run
    while link[0] and reach.patience > 0:
        entry = Entry(at_unit(run, link[0]))
        earlier = AccessOp(run.program + entry.op)
        if kind and reach.space == Space.SHARED and entry.time < reach.warp.block.floor:
            entry.lanes = 0
        elif _overlaps(reach, entry, earlier.bytes) and not (
            kind & reach.list & STRONG and _morally_strong(reach, entry, earlier)
        ):
            covered = _compare(reach, entry, earlier, kind)
            if not reach.list and kind:
                entry.lanes &= ~covered
            elif not reach.list:
                _supersede_write(
                    reach, entry, earlier.bytes, covered & 0xFFFFFFFF, covered >> 32 & 0xFFFFFFFF
                )
        if entry.lanes:
            link = Ptr[U32](entry.address)
        else:
            _drop(reach.warp.worker, link, entry)


def _tidy(reach: Reach, link: Ptr[U32]) -> bool:
    """Drops recent entries that a read or a strong write supersedes. True if it needs no entry itself."""
    warp = reach.warp
    run = warp.run
    mine = reach.op.address - run.program
    # Without flags nothing orders two blocks, so entries from any two others race with all that this would.
    may_skip = not (run.observing or run.tracking)
    witness = -1
    depth = TRACKED_TIDY_DEPTH if run.tracking else TIDY_DEPTH
    while link[0] and depth:
        entry = Entry(at_unit(run, link[0]))
        earlier = AccessOp(run.program + entry.op)
        if reach.space == Space.SHARED and entry.time < warp.block.floor:
            entry.lanes = 0
        elif entry.block != warp.block.index and not warp.block.clock:
            if may_skip and entry.op == mine and not entry.mark and _repeats(reach, entry):
                if witness >= 0 and witness != entry.block:
                    return True
                witness = entry.block
        elif entry.op == mine or (reach.list == READS and not run.tracking and not earlier.read_only):
            spared = reach.own & ~entry.mark if reach.list == READS else 0
            if _same_warp(reach, entry):
                entry.lanes &= ~(_covered_by_own(reach, entry, earlier.bytes) & ~spared)
            if entry.lanes and not reach.own and not unknown_to_warp(warp, entry, False):
                entry.lanes &= ~_covered_by_span(reach, entry, earlier.bytes)
        if entry.lanes:
            link = Ptr[U32](entry.address)
            depth -= 1
        else:
            _drop(warp.worker, link, entry)
    return False


@inline
def _repeats(reach: Reach, entry: Entry) -> bool:
    if entry.stride != reach.stride or entry.base != reach.base:
        return False
    return not (reach.stride and reach.lanes & ~entry.lanes)


def _own_stores(reach: Reach, unit: int) -> int:
    run = reach.warp.run
    own = 0
    for _ in range(OWN_STORE_DEPTH):
        if not unit:
            break
        entry = Entry(at_unit(run, unit))
        room = AccessOp(run.program + entry.op).bytes - reach.op.bytes
        if _same_warp(reach, entry) and room >= 0:
            mine = lane_numbers() * reach.stride + reach.base
            own |= (mine - _offsets(entry)).below(room + 1) & entry.lanes & ~entry.mark
        unit = entry.next
    return own & reach.lanes


def _agrees_with_strong(reach: Reach, line: Line) -> bool:
    """Adds a strong access to the summary. True if it is morally strong with all those before it."""
    warp = reach.warp
    if not line.strong:
        line.strong = unit_of(warp.run, zeroed(warp.worker, UNIT))
    summary = StrongSummary(at_unit(warp.run, line.strong))
    words = (1 << ((reach.high + 3) >> 2)) - (1 << (reach.low >> 2))
    other_sizes = 0
    for size in range(5):
        other_sizes |= summary.by_size[size] if 1 << size != reach.op.size else 0
    summary.by_size[lowest(reach.op.size)] |= words
    summary.block = warp.block.index + 1 if not summary.block or summary.block == warp.block.index + 1 else -1
    if not reach.op.device_scope:
        summary.block_scope |= words
    return not other_sizes & words and (summary.block > 0 or not summary.block_scope & words)


@inline
def _part(reach: Reach, line: Line, index: int) -> Ptr[U32]:
    return Ptr[U32](at_unit(reach.warp.run, line.parts) + 4 * index)


def _remember(reach: Reach, line: Line) -> None:
    warp = reach.warp
    worker = warp.worker
    link = Ptr[U32](line.lists.address + 4 * reach.list)
    if not reach.stride:
        if not line.parts:
            line.parts = unit_of(warp.run, zeroed(worker, 128))
        index = reach.list * 8 + reach.low // PART
        line.used_parts |= 1 << index
        link = _part(reach, line, index)
    # A write in a chain is known through its position, which says nothing of what came before it.
    if reach.list and link[0] and not reach.chain and _tidy(reach, link):
        return
    unit = worker.free_entries if worker.free_entries else unit_of(warp.run, allocate(worker, UNIT))
    entry = Entry(at_unit(warp.run, unit))
    if worker.free_entries:
        worker.free_entries = entry.next
    entry.next = link[0]
    entry.block = warp.block.index
    entry.time = warp.block.time
    entry.op = reach.op.address - warp.run.program
    entry.lanes = reach.lanes
    entry.mark = reach.chain | reach.own
    entry.position = reach.position
    entry.base = reach.base
    entry.stride = reach.stride
    entry.warp = warp.index
    link[0] = unit


def check_and_record(reach: Reach, line: Line) -> None:
    """For the stride in hand."""
    parts = (1 << ((reach.high + PART - 1) // PART)) - (1 << (reach.low // PART))
    kinds = 0b0101 if reach.list & READS else 0b1111
    if reach.list & STRONG and _agrees_with_strong(reach, line):
        kinds &= 0b0011
    reach.own = 0
    if reach.list == READS:
        reach.own = _own_stores(reach, line.lists[0]) if line.lists[0] else 0
        for index in each(line.used_parts & parts):
            reach.own |= _own_stores(reach, _part(reach, line, index)[0])
    for kind in each(kinds):
        reach.patience = PATIENCE
        if line.lists[kind]:
            _search(reach, Ptr[U32](line.lists.address + 4 * kind), kind)
        for index in each(line.used_parts & parts << kind * 8):
            reach.patience = PATIENCE
            _search(reach, _part(reach, line, index), kind)
    _remember(reach, line)


def _free_list(worker: Worker, link: Ptr[U32]) -> None:
    while link[0]:
        _drop(worker, link, Entry(at_unit(worker.run, link[0])))


def forget(worker: Worker, line: Line) -> None:
    for kind in range(4):
        _free_list(worker, Ptr[U32](line.lists.address + 4 * kind))
    for index in each(line.used_parts):
        _free_list(worker, Ptr[U32](at_unit(worker.run, line.parts) + 4 * index))
    line.used_parts = 0
    if line.strong:
        V32.of(0).store_lanes(at_unit(worker.run, line.strong), 0xFF)
