"""The handlers of asynchronous copies and their groups (PTX ISA 9.1 §9.7.9.25).

A copy is an actor of its own. It starts with its issuer's knowledge, and nobody is ordered after it until
a wait for its group, or for the mbarrier phase that counted its bytes.
"""

from warpsan.engine.asynchronous.pieces import PIECE, load_pieces, need_keys, store_pieces
from warpsan.engine.asynchronous.tensor_copies import copy_box, read_map
from warpsan.engine.core.evidence import report_lane, set_fact
from warpsan.engine.core.lanes import guarded, predicate
from warpsan.engine.core.ops import RANK_SHIFT, WITHIN_BLOCK, CopyOp, GroupOp
from warpsan.engine.core.state import Mbarrier, Warp
from warpsan.engine.core.tensor_map import TensorMap
from warpsan.engine.memory.spaces import addresses_of, misaligned, perform
from warpsan.engine.order.causality import learn
from warpsan.engine.order.clocks import chain_key, collect, with_time
from warpsan.engine.sync.mbarriers import address_in, count_bytes, find
from warpsan.model.causes.accesses import SourceSize
from warpsan.model.qualifiers import Actor
from warpsan.native.dialect import U32, Ptr, handler, inline, size_of
from warpsan.native.primitives import V32, each, lane_numbers, lowest, proceed

LARGEST_BULK = 1 << 18  # more than any shared memory, so a larger copy is out of bounds by then
BOX_ALIGNMENT = 128


@handler
def copy_async(op: CopyOp, registers: int, warp: Warp, mask: int) -> None:
    lanes = guarded(op, registers, mask)
    if lanes:
        need_keys(warp)
        pieces = warp.worker.pieces
        addresses_of(op.read, registers).store(pieces.sources.address)
        loaded = V32.load(registers + op.size) if op.size else V32.of(op.read.bytes)
        excessive = loaded.above(op.read.bytes) & lanes
        if excessive:
            evidence = report_lane(warp, SourceSize.code, op.read, lowest(excessive))
            set_fact(evidence, SourceSize.given, loaded.lane(lowest(excessive)))
            set_fact(evidence, SourceSize.size, op.read.bytes)
        loaded.where(~predicate(registers, op.ignore), 0).store(pieces.loaded.address)
        pieces.filler = 0
        load_pieces(op, warp, lanes, -1)
        perform(op.write, warp, addresses_of(op.write, registers), lanes, -1)
    if warp.run.status:
        return None
    return proceed(op.following, registers, warp, mask)


def _copy_bytes(op: CopyOp, warp: Warp, lane: int, source: int, target: int) -> int:
    pieces = warp.worker.pieces
    size = Ptr[U32](warp.registers + op.size)[lane]
    if size % PIECE:
        misaligned(op.write, warp, lane, target + size)
    pieces.element_type = 0
    V32.of(PIECE).store(pieces.loaded.address)
    V32.of(PIECE).store(pieces.stored.address)
    for start in range(0, min(size, LARGEST_BULK), 32 * PIECE):
        offsets = lane_numbers() * PIECE + start
        (offsets.widen() + source).store(pieces.sources.address)
        (offsets.widen() + target).store(pieces.targets.address)
        load_pieces(op, warp, offsets.below(size), lane)
        store_pieces(op, warp, offsets.below(size), lane)
    return size


@inline
def _count_on(op: CopyOp, warp: Warp, lane: int, address: int) -> Mbarrier:
    mbarrier = find(op.mbarrier, warp, 1 << lane, address)
    if mbarrier:
        warp.worker.reach.key = mbarrier.chain + lane
        warp.worker.reach.time = mbarrier.length
    return mbarrier


def _issue(op: CopyOp, warp: Warp, lane: int, tensor: TensorMap, rank: int) -> None:
    """`rank` is that of a multicast's destination, or -1."""
    source = addresses_of(op.read, warp.registers).lane(lane)
    target = addresses_of(op.write, warp.registers).lane(lane)
    mbarrier = Mbarrier(0)
    if op.mbarrier:
        address = address_in(op.mbarrier, warp, lane)
        if rank >= 0:
            address = address & WITHIN_BLOCK | (rank + 1) << RANK_SHIFT
            target = target & WITHIN_BLOCK | (rank + 1) << RANK_SHIFT
        mbarrier = _count_on(op, warp, lane, address)
    shared = target if op.loads else source
    if tensor and shared % BOX_ALIGNMENT:
        misaligned(op.write if op.loads else op.read, warp, lane, shared)
    if warp.run.status:
        return
    size = copy_box(op, warp, lane, tensor, shared) if tensor else _copy_bytes(op, warp, lane, source, target)
    if mbarrier:
        count_bytes(warp.worker, mbarrier, -size)


def _repeats(op: CopyOp, registers: int, lane: int) -> int:
    """The lanes that ask for the same store as this one. Libraries let a whole warp issue it."""
    if op.mbarrier or op.reduces:
        return 1 << lane
    sources = addresses_of(op.read, registers)
    targets = addresses_of(op.write, registers)
    same = sources.equal(sources.lane(lane)) & targets.equal(targets.lane(lane))
    for index in range(max(1, op.dimensions)):
        words = V32.load(registers + (op.coordinates[index] if op.dimensions else op.size))
        same &= words.equal(words.lane(lane))
    return same


@handler
def copy_bulk(op: CopyOp, registers: int, warp: Warp, mask: int) -> None:
    lanes = guarded(op, registers, mask)
    while lanes:
        lane = lowest(lanes)
        lanes &= ~_repeats(op, registers, lane)
        collect(warp.worker)
        need_keys(warp)
        warp.bulk_issuers |= (not op.mbarrier) << lane
        tensor = read_map(op, warp, lane) if op.dimensions else TensorMap(0)
        if not op.multicast:
            _issue(op, warp, lane, tensor, -1)
        for rank in each(Ptr[U32](registers + op.multicast)[lane] & 0xFFFF if op.multicast else 0):
            _issue(op, warp, lane, tensor, rank)
    if warp.run.status:
        return None
    return proceed(op.following, registers, warp, mask)


@handler
def store_async(op: CopyOp, registers: int, warp: Warp, mask: int) -> None:
    """st.async and red.async"""
    for lane in each(guarded(op, registers, mask)):
        mbarrier = _count_on(op, warp, lane, address_in(op.mbarrier, warp, lane))
        if not mbarrier:
            return None
        perform(op.write, warp, addresses_of(op.write, registers), 1 << lane, lane)
        count_bytes(warp.worker, mbarrier, -op.write.bytes)
    return proceed(op.following, registers, warp, mask)


@inline
def _commit_times(warp: Warp, actor: int, age: int) -> int:
    return warp.commits + 128 * (age + (warp.run.group_depth if actor != Actor.ASYNC_GROUP else 0))


@handler
def commit_group(op: GroupOp, registers: int, warp: Warp, mask: int) -> None:
    lanes = guarded(op, registers, mask)
    op.reached = 1
    warp.block.time += 1
    times = V32.of(warp.block.time)
    for age in range(warp.run.group_depth):
        older = V32.load(_commit_times(warp, op.actor, age))
        times.store_lanes(_commit_times(warp, op.actor, age), lanes)
        times = older
    return proceed(op.address + size_of(GroupOp), registers, warp, mask)


@handler
def wait_group(op: GroupOp, registers: int, warp: Warp, mask: int) -> None:
    """Each lane sees the end of its own copies, and of no others."""
    lanes = guarded(op, registers, mask) if warp.keys else 0
    op.reached = 1
    times = V32.load(_commit_times(warp, op.actor, op.pending))
    if op.actor == Actor.ASYNC_GROUP:
        before = V32.load_lanes(warp.waited.address, warp.copies_waited)
        times.maximum(before).store_lanes(warp.waited.address, lanes)
        warp.copies_waited |= lanes
        for space in range(2):
            warp.unfenced[space] |= lanes
    else:
        collect(warp.worker)
        for lane in each(lanes & warp.bulk_issuers):
            for actor in range(Actor.BULK_READ, op.actor + 1):
                key = chain_key(warp.run, warp.keys + (actor - 1) * 32 + lane)
                learn(warp, 1 << lane, with_time(warp.worker, 0, key, times.lane(lane)))
    return proceed(op.address + size_of(GroupOp), registers, warp, mask)
