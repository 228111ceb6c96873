"""The exact history of shared and global memory, and the search for data races in it (PTX ISA 9.1 §8.7.1).

An entry is dropped only when whatever would race with it would also race with one that is kept.
"""

from warpsan.engine.core.arena import allocate, at_unit, unit_of, zeroed
from warpsan.engine.core.ops import AccessOp
from warpsan.engine.core.records import (
    ASYNCHRONOUS,
    LANEWISE,
    OVERWRITTEN,
    UNIT,
    HistoryEntry,
    Line,
    StrongSummary,
)
from warpsan.engine.core.state import Reach, Worker
from warpsan.engine.order import comparison
from warpsan.engine.order.causality import by_warp, morally_strong, unknown_to_warp
from warpsan.engine.order.comparison import READS, STRONG
from warpsan.model.qualifiers import Actor, Scope, Space
from warpsan.native.abi import ALL_LANES
from warpsan.native.dialect import U32, Ptr, inline
from warpsan.native.primitives import V32, each, highest, lane_numbers, lowest

PART = 16
PATIENCE = 8  # racing entries after which an access looks no further: it is reported already
TIDY_DEPTH = 8  # how far a read looks for reads that it makes redundant
TRACKED_TIDY_DEPTH = 64
OWN_STORE_DEPTH = 4096


@inline
def push_entry(worker: Worker, link: Ptr[U32]) -> HistoryEntry:
    """A new first entry of a list. Its other fields are for the caller to set."""
    unit = worker.free_entries or unit_of(worker.run, allocate(worker, UNIT))
    entry = HistoryEntry(at_unit(worker.run, unit))
    if worker.free_entries:
        worker.free_entries = entry.next
    entry.next = link[0]
    link[0] = unit
    return entry


@inline
def _drop(worker: Worker, link: Ptr[U32], entry: HistoryEntry) -> None:
    unit = link[0]
    link[0] = entry.next
    entry.next = worker.free_entries
    worker.free_entries = unit


@inline
def _is_dead(reach: Reach, entry: HistoryEntry) -> bool:
    return (
        reach.space == Space.SHARED and entry.time < reach.owner.dead_before and not entry.warp & ASYNCHRONOUS
    )


@inline
def _key_of_actor(reach: Reach) -> int:
    actor = reach.op.actor
    return reach.key if actor >= Actor.MBARRIER else reach.warp.keys + (actor - 1) * 32 + max(0, reach.issuer)


def _disown(reach: Reach, entry: HistoryEntry, size: int, changed: int) -> None:
    """The store in hand changes bytes that these lanes of a load had stored, or bytes beside those."""
    lost = 0
    for lane in each(reach.changed):
        lost |= (1 << reach.op.bytes) - 1 << (reach.base + lane * reach.stride & size - 1)
    if changed == entry.mark & entry.lanes and entry.position & ~lost:
        entry.position &= ~lost
    elif entry.position & lost:
        entry.mark &= ~changed


@inline
def _supersede(reach: Reach, entry: HistoryEntry, size: int, kind: int, covered: int, changed: int) -> None:
    """A race with this store may be a mere note, so what came before stays until the value changes again."""
    replaced = covered & changed
    if reach.op.actor > Actor.BULK_WRITE:
        entry.lanes &= ~covered
    elif kind:
        if kind == READS and reach.op.bytes >= size:
            entry.mark &= ~changed
        elif kind == READS and changed & entry.mark:
            _disown(reach, entry, size, changed & entry.mark)
        if entry.warp & OVERWRITTEN:
            entry.lanes &= ~replaced
        elif replaced == entry.lanes:
            entry.warp |= OVERWRITTEN
    else:
        entry.lanes &= ~(replaced if _is_dead(reach, entry) else replaced & entry.mark)
        is_own_copy = entry.warp & ASYNCHRONOUS != 0 and entry.position == _key_of_actor(reach)
        same_author = is_own_copy if reach.op.actor else by_warp(reach.warp, entry)
        if covered & ~changed and same_author:
            entry.lanes &= ~(comparison.covered_by_own(reach, entry, size) & covered & ~changed & ~entry.mark)
        entry.mark |= changed


def _search(reach: Reach, link: Ptr[U32], kind: int) -> None:
    """Looks for races in one list. A weak write drops the entries that it supersedes."""
    warp = reach.warp
    run = warp.run
    while link[0] and reach.patience > 0:
        entry = HistoryEntry(at_unit(run, link[0]))
        earlier = AccessOp(run.program + entry.op)
        if kind and _is_dead(reach, entry):
            entry.lanes = 0
        elif comparison.overlaps(reach, entry, earlier.bytes) and not (
            kind & reach.list & STRONG
            and morally_strong(reach.op, warp, earlier.scope, earlier.size, entry.block, entry.warp & 31)
        ):
            covered = comparison.compare(reach, entry, earlier, kind)
            if not reach.list:
                _supersede(reach, entry, earlier.bytes, kind, covered & ALL_LANES, covered >> 32 & ALL_LANES)
        if entry.lanes:
            link = Ptr[U32](entry.address)
        else:
            _drop(warp.worker, link, entry)


@inline
def _is_plain(op: AccessOp) -> bool:
    return not (op.read_only | op.actor | op.proxy)


@inline
def _owns_as_much(reach: Reach, entry: HistoryEntry, size: int) -> int:
    """The lanes of an earlier load that had stored whichever of its bytes the load in hand has."""
    needed = reach.own_bytes if size == reach.op.bytes else (1 << size) - 1
    return 0 if needed & ~entry.position else entry.mark


def _tidy(reach: Reach, link: Ptr[U32]) -> bool:
    """Drops recent entries that a read or a strong write supersedes. True if it needs no entry itself."""
    warp = reach.warp
    run = warp.run
    mine = reach.op.address - run.program
    uses_matter = bool(run.tracking or run.settled)
    # Without flags nothing orders two blocks, so entries from any two others race with all that this would.
    may_skip = not (run.observing or uses_matter) and run.cluster_size == 1
    witness = -1
    owners = reach.own  # each keeps its latest load of these bytes that it had not stored, which may race
    depth = TRACKED_TIDY_DEPTH if uses_matter else TIDY_DEPTH
    while link[0] and depth:
        entry = HistoryEntry(at_unit(run, link[0]))
        earlier = AccessOp(run.program + entry.op)
        if _is_dead(reach, entry):
            entry.lanes = 0
        elif entry.block != warp.block.index and not warp.block.clock:
            if may_skip and entry.op == mine and not entry.mark and _repeats(reach, entry):
                if witness >= 0 and witness != entry.block:
                    return True
                witness = entry.block
        elif entry.op == mine or (
            reach.list == READS and _is_plain(earlier) and _is_plain(reach.op) and not uses_matter
        ):
            lanes = entry.lanes
            if by_warp(warp, entry):
                covered = comparison.covered_by_own(reach, entry, earlier.bytes)
                spared = covered & owners & ~_owns_as_much(reach, entry, earlier.bytes) if owners else 0
                entry.lanes &= ~covered | spared
                owners &= ~(spared & ~entry.mark) if earlier.bytes == reach.op.bytes else owners
            if entry.lanes and not reach.own and not unknown_to_warp(warp, entry, False, reach.space):
                entry.lanes &= ~comparison.covered_by_span(reach, entry, earlier.bytes)
            # A replay follows all of a thread's loads of one time together.
            is_simultaneous = by_warp(warp, entry) and entry.time == warp.block.time
            if run.tracking and entry.lanes != lanes and not is_simultaneous:
                earlier.superseded = 1
                entry.lanes = lanes if earlier.keeps_loads else entry.lanes
        if entry.lanes:
            link = Ptr[U32](entry.address)
            depth -= 1
        else:
            _drop(warp.worker, link, entry)
    return False


@inline
def _repeats(reach: Reach, entry: HistoryEntry) -> bool:
    if entry.stride != reach.stride or entry.base != reach.base:
        return False
    return not (reach.stride and reach.lanes & ~entry.lanes)


def _stored_bytes(reach: Reach, unit: int) -> V32:
    """The bytes of each lane's load that still hold what it stored, as far as one list shows."""
    run = reach.warp.run
    loaded = (1 << reach.op.bytes) - 1
    stored = V32.of(0)
    for _ in range(OWN_STORE_DEPTH):
        if not unit:
            break
        entry = HistoryEntry(at_unit(run, unit))
        if by_warp(reach.warp, entry):
            shift = comparison.offsets_of(entry) - lane_numbers() * reach.stride + (PART - reach.base)
            bits = V32.of((1 << AccessOp(run.program + entry.op).bytes) - 1) << (shift & 31)
            stored |= (bits >> PART & loaded).where(shift.below(32) & entry.lanes & ~entry.mark, 0)
            if not stored.differs(loaded) & reach.lanes:
                break
        unit = entry.next
    return stored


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
    if reach.op.scope != Scope.DEVICE:
        summary.narrow_scope |= words
    return not other_sizes & words and (summary.block > 0 or not summary.narrow_scope & words)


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
    entry = push_entry(worker, link)
    entry.block = warp.block.index
    entry.time = warp.block.time
    entry.op = reach.op.address - warp.run.program
    entry.lanes = reach.lanes
    entry.mark = reach.chain | reach.own
    entry.position = reach.position if reach.chain else reach.own_bytes
    entry.base = reach.base
    entry.stride = reach.stride
    entry.warp = warp.index
    actor = reach.op.actor
    if actor:
        entry.warp |= ASYNCHRONOUS | (LANEWISE if actor == Actor.ASYNC_GROUP else 0)
        entry.position = _key_of_actor(reach)
        entry.time = reach.time if actor >= Actor.MBARRIER else entry.time


@inline
def _parts_of(reach: Reach) -> int:
    return (1 << ((reach.high + PART - 1) // PART)) - (1 << (reach.low // PART))


def _check_and_record(reach: Reach, line: Line) -> None:
    parts = _parts_of(reach)
    kinds = 0b0101 if reach.list & READS else 0b1111
    if reach.list & STRONG and _agrees_with_strong(reach, line) and not reach.warp.run.sub_groups:
        kinds &= 0b0011
    for kind in each(kinds):
        reach.patience = PATIENCE
        if line.lists[kind]:
            _search(reach, Ptr[U32](line.lists.address + 4 * kind), kind)
        for index in each(line.used_parts & parts << kind * 8):
            reach.patience = PATIENCE
            _search(reach, _part(reach, line, index), kind)
    _remember(reach, line)


@inline
def _narrow(reach: Reach, lanes: int) -> None:
    first = reach.base + lowest(lanes) * reach.stride
    last = reach.base + highest(lanes) * reach.stride
    reach.lanes = lanes
    reach.low = min(first, last)
    reach.high = max(first, last) + reach.op.bytes


def _check_weak_load(reach: Reach, line: Line) -> None:
    """An entry holds one set of own bytes, so lanes that stored different parts of their loads go apart."""
    stored = _stored_bytes(reach, line.lists[0])
    for index in each(line.used_parts & _parts_of(reach)):
        stored |= _stored_bytes(reach, _part(reach, line, index)[0])
    owners = stored.differs(0) & reach.lanes
    others = reach.lanes ^ owners
    while owners | others:
        reach.own_bytes = stored.lane(lowest(owners)) if owners else 0
        reach.own = stored.equal(reach.own_bytes) & owners
        owners ^= reach.own
        if reach.own | others != reach.lanes:
            _narrow(reach, reach.own | others)
        others = 0
        _check_and_record(reach, line)


@inline
def check_and_record(reach: Reach, line: Line) -> None:
    """For the stride in hand."""
    reach.own = reach.own_bytes = 0
    if reach.list == READS and not reach.op.actor and (line.lists[0] or line.used_parts & _parts_of(reach)):
        _check_weak_load(reach, line)
    else:
        _check_and_record(reach, line)


def free_list(worker: Worker, link: Ptr[U32]) -> None:
    while link[0]:
        _drop(worker, link, HistoryEntry(at_unit(worker.run, link[0])))


def forget(worker: Worker, line: Line) -> None:
    for kind in range(4):
        free_list(worker, Ptr[U32](line.lists.address + 4 * kind))
    for index in each(line.used_parts):
        free_list(worker, Ptr[U32](at_unit(worker.run, line.parts) + 4 * index))
    line.used_parts = 0
    if line.strong:
        V32.of(0).store_lanes(at_unit(worker.run, line.strong), 0xFF)
