"""ldmatrix, stmatrix and wgmma (PTX ISA 9.1 §9.7.15), apart from their arithmetic."""

from warpsan.engine.core.codes import WaitReason
from warpsan.engine.core.evidence import evidence_for, report, report_lane, thread_of
from warpsan.engine.core.groups import park, unpark
from warpsan.engine.core.lanes import fetch_small, guarded, set_words
from warpsan.engine.core.ops import GroupOp, Op, RearrangeOp, TagOp, WgmmaOp
from warpsan.engine.core.state import MEETINGS_KEPT, Warp
from warpsan.engine.core.taint import origin_of, origins_of
from warpsan.engine.memory.spaces import perform
from warpsan.engine.order.causality import learn
from warpsan.engine.order.clocks import chain_key, collect, new_chains, with_time
from warpsan.model.causes.accesses import Uninitialised
from warpsan.model.causes.asynchronous import AccumulatorInFlight, NoWgmmaFence
from warpsan.model.causes.barriers import DifferentWgmma
from warpsan.native.abi import ALL_LANES, TAINT_OFFSET, TRACKED_REGISTER_BYTES
from warpsan.native.dialect import U32, Ptr, Struct, handler, inline, size_of
from warpsan.native.primitives import V32, call, each, lane_numbers, lowest, proceed

WARPS_IN_GROUP = 4


class Tag(Struct):
    """The wgmma that last wrote a register; or with a group of zero, the fence that it needs."""

    group: U32  # plus one
    op: U32  # or the count of fences that its warp must reach


@inline
def _gather_halves(op: RearrangeOp, base: int) -> V32:
    low = V32.load(op.halves.address)
    if op.whole_words:
        return V32.gather(base, low, ALL_LANES)
    high = V32.load(op.halves.address + 128)
    return fetch_small(base, low, ALL_LANES, 2, 0) | fetch_small(base, high, ALL_LANES, 2, 0) << 16


@handler
def rearrange(op: RearrangeOp, registers: int, warp: Warp, mask: int) -> None:
    lanes = guarded(op, registers, mask)
    set_words(registers + op.result, _gather_halves(op, registers), lanes)
    if warp.run.tracking:
        taint = _gather_halves(op, registers + TAINT_OFFSET)
        set_words(registers + op.result + TAINT_OFFSET, taint, lanes)
        for lane in each(taint.differs(0) & lanes):
            origins = 0
            for half in range(2):
                offset = op.halves[32 * half + lane]
                within = offset % TRACKED_REGISTER_BYTES
                if taint.lane(lane) >> 16 * half & 0xFFFF:
                    origins |= origins_of(registers + offset - within)[within >> 2]
            origins_of(registers + op.result)[lane] = origins
    return proceed(op.address + size_of(RearrangeOp), registers, warp, mask)


def _multiply(op: WgmmaOp, warp: Warp) -> None:
    worker = warp.worker
    run = worker.run
    pieces = worker.pieces
    block = warp.block
    unfenced = not warp.wgmma_fenced
    for index in range(op.tag_count):
        tag = Tag(warp.registers + op.tags[index])
        unfenced |= not tag.group and tag.op == warp.wgmma_fences + 1
        tag.group = warp.wgmma_committed + 1
        tag.op = op.address - run.program
    if unfenced:
        report_lane(warp, NoWgmmaFence.code, op, 0)
    pieces.request[0] = block.shared
    pieces.request[1] = run.shared_bytes
    pieces.request[2] = warp.index % WARPS_IN_GROUP
    pieces.request[3] = pieces.chunks.address
    if run.tracking:
        pieces.request[4] = block.shared + run.shared_bytes
        pieces.request[5] = origin_of(worker, evidence_for(worker, Uninitialised.code, op.read.step, 0))
    count = call(op.multiply, op.operands, warp.registers, pieces.request.address)
    worker.reach.key = warp.wgmma_key
    worker.reach.time = warp.wgmma_committed
    for start in range(0, count, 32):
        chunks = V32.load(pieces.chunks.address + 4 * start)
        perform(op.read, warp, chunks.widen(), lane_numbers().below(count - start), 0)


def _agree(op: WgmmaOp, first: Warp, other: Warp) -> bool:
    same = other.parked[0].op.address == op.address
    for index in range(2):
        register = op.descriptors[index]
        if register and same:
            same = Ptr[int](first.registers + register)[0] == Ptr[int](other.registers + register)[0]
    return same


@handler
def wgmma(op: WgmmaOp, registers: int, warp: Warp, mask: int) -> None:
    """The four warps meet, as they do in the hardware, though that orders no memory."""
    if not guarded(op, registers, mask):
        return proceed(op.following, registers, warp, mask)
    op.reached = 1
    block = warp.block
    group = 15 << (warp.index & -WARPS_IN_GROUP)
    warp.worker.events += not op.in_wait
    park(warp, op, op.following, mask, WaitReason.WARPGROUP, 0)
    block.gathered |= 1 << warp.index
    if block.gathered & group == group:
        collect(warp.worker)
        block.gathered ^= group
        block.ready |= group
        keys = 0 if warp.wgmma_key else new_chains(warp.worker, 32)
        block.time += 1
        for index in each(group):
            other = block.warps[index]
            other.meetings[other.meeting_count % MEETINGS_KEPT] = block.time
            other.meeting_count += 1
            if not _agree(op, warp, other):
                theirs = other.parked[0].op
                report(warp.worker, DifferentWgmma.code, theirs, thread_of(other, 0), op, thread_of(warp, 0))
            other.wgmma_key |= keys + index % WARPS_IN_GROUP if keys else 0
        for index in each(group):
            _multiply(WgmmaOp(block.warps[index].parked[0].op.address), block.warps[index])
            unpark(block.warps[index], 0)
    return None


@handler
def wgmma_fence(op: GroupOp, registers: int, warp: Warp, mask: int) -> None:
    op.reached = 1
    if guarded(op, registers, mask):
        warp.wgmma_fenced = 1
        warp.wgmma_fences += 1
        warp.wgmma_unfenced = 0
    return proceed(op.address + size_of(GroupOp), registers, warp, mask)


@handler
def wgmma_commit_group(op: GroupOp, registers: int, warp: Warp, mask: int) -> None:
    op.reached = 1
    warp.wgmma_committed += guarded(op, registers, mask) != 0
    return proceed(op.address + size_of(GroupOp), registers, warp, mask)


@handler
def wgmma_wait_group(op: GroupOp, registers: int, warp: Warp, mask: int) -> None:
    op.reached = 1
    lanes = guarded(op, registers, mask)
    if lanes and warp.wgmma_committed - op.pending > warp.wgmma_waited:
        warp.wgmma_waited = warp.wgmma_committed - op.pending
        warp.wgmma_unfenced = 1
        if warp.wgmma_key:
            collect(warp.worker)
            key = chain_key(warp.run, warp.wgmma_key)
            learn(warp, lanes, with_time(warp.worker, 0, key, warp.wgmma_waited))
    return proceed(op.address + size_of(GroupOp), registers, warp, mask)


@handler
def copy_tag(op: TagOp, registers: int, warp: Warp, mask: int) -> None:
    Ptr[int](registers + op.tag)[0] = Ptr[int](registers + op.source)[0] if op.source else 0
    return proceed(op.address + size_of(TagOp), registers, warp, mask)


@handler
def copy_need(op: TagOp, registers: int, warp: Warp, mask: int) -> None:
    """For a copy of what no wgmma wrote, which one may be reading."""
    source = Tag(registers + op.source)
    Ptr[int](registers + op.tag)[0] = 0 if source.group else Ptr[int](source.address)[0]
    return proceed(op.address + size_of(TagOp), registers, warp, mask)


@handler
def need_fence(op: TagOp, registers: int, warp: Warp, mask: int) -> None:
    """Compilers sink arithmetic past a fence, so it needs another only if a wait lies between."""
    if guarded(op, registers, mask):
        tag = Tag(registers + op.tag)
        tag.group = 0
        tag.op = warp.wgmma_fences + 1 if op.pinned | warp.wgmma_unfenced else 0
    return proceed(op.address + size_of(TagOp), registers, warp, mask)


@handler
def check_tag(op: TagOp, registers: int, warp: Warp, mask: int) -> None:
    tag = Tag(registers + op.tag)
    lanes = guarded(op, registers, mask)
    if lanes and tag.group > warp.wgmma_waited:
        thread = thread_of(warp, lowest(lanes))
        report(warp.worker, AccumulatorInFlight.code, Op(warp.run.program + tag.op), thread, op, thread)
    return proceed(op.address + size_of(TagOp), registers, warp, mask)
