"""AMD's wavefronts, whose lanes stay together: an operation waits for those that are earlier in the program.

A wavefront of 64 is a pair of warps. The later one to come does the operation for both.
"""

from warpsan.engine.core import taint
from warpsan.engine.core.codes import WaitReason
from warpsan.engine.core.evidence import report, thread_of
from warpsan.engine.core.groups import dequeue, dispatch, enqueue
from warpsan.engine.core.lanes import guarded
from warpsan.engine.core.ops import Collective, CollectiveOp
from warpsan.engine.core.state import Warp
from warpsan.engine.order.causality import brought_to_barrier, learn
from warpsan.engine.order.clocks import collect
from warpsan.engine.order.patterns import share_fences, take_fences
from warpsan.engine.sync.collectives import absent_sources, set_result, with_mask
from warpsan.model.causes.masks import LaneNeverArrives
from warpsan.native.abi import TAINT_OFFSET
from warpsan.native.dialect import U32, Ptr, handler, inline, size_of
from warpsan.native.primitives import V32, lowest, proceed, wrapping_shift


@inline
def _partner(op: CollectiveOp, warp: Warp) -> Warp:
    """The other half of the wavefront, or the warp itself if there is none."""
    index = warp.index ^ op.wide_value
    return warp.block.warps[index] if index < warp.run.warps else warp


@inline
def _placed(warp: Warp, lanes: int) -> int:
    """As bits of the wavefront's mask."""
    return wrapping_shift(lanes, 32 * (warp.index & 1))


@inline
def _is_stalled_before(warp: Warp, op: CollectiveOp) -> bool:
    stalled = False
    for index in range(warp.parked_count):
        stalled |= warp.parked[index].reason == WaitReason.STALLED and warp.parked[index].resume <= op.address
    return stalled


def _must_wait(warp: Warp) -> bool:
    op = CollectiveOp(warp.held)
    other = _partner(op, warp)
    if other.lags or other.next_resume < op.address:
        return True
    if _is_stalled_before(warp, op) or _is_stalled_before(other, op):
        return True
    # Lanes that a mask names and that have gone past are excused if they exit.
    running = other.queued != 0 and other.next_resume != op.address and not other.held
    return running and warp.awaited & other.live != 0


@inline
def release_partner(warp: Warp) -> None:
    """After the warp's turn, which may have been what the other half was waiting for."""
    warp.lags = 0
    if warp.index ^ 1 < warp.run.warps:
        other = warp.block.warps[warp.index ^ 1]
        if other.held and not _must_wait(other):
            warp.block.ready |= 1 << other.index


def _take_words(op: CollectiveOp, warp: Warp, lanes: int, source: Warp, present: int) -> int:
    """Serves the lanes that read from this half of the wavefront, and returns them."""
    wanted = V32.load(warp.registers + op.lane) & 63
    places = wanted & 31
    found = (wanted >> 5).equal(source.index & 1) & (V32.of(present) >> places & 1).differs(0) & lanes
    value = source.registers + op.value
    result = warp.registers + op.result
    set_result(warp, op.result, V32.gather(value, places << 2, found), found)
    if warp.run.tracking:
        taint.gather(result, value + TAINT_OFFSET, taint.origins_of(value), places, found, found)
    return found


def _vote(op: CollectiveOp, warp: Warp, lanes: int, source: Warp, present: int) -> None:
    value = source.registers + op.value
    result = warp.registers + op.result
    set_result(warp, op.result, V32.of(V32.load(value).differs(0) & present), lanes)
    tainted = V32.load(value + TAINT_OFFSET).differs(0) & present if warp.run.tracking else 0
    if tainted:
        taint.pool(result, taint.origins_of(value), tainted, lanes)
        V32.of(tainted).store_lanes(result + TAINT_OFFSET, lanes)


def _serve(op: CollectiveOp, warp: Warp, lanes: int, other: Warp, theirs: int) -> None:
    active = _placed(warp, lanes) | _placed(other, theirs)
    awaited = Ptr[U32](warp.registers + op.members)[lowest(lanes)]
    if not theirs and other.address != warp.address and awaited & other.live:
        lane = lowest(awaited & other.live)
        elsewhere = other.parked[0].op.address if other.parked_count else other.held
        absent = CollectiveOp(elsewhere or op.address)
        thread = thread_of(warp, lowest(lanes))
        evidence = report(warp.worker, LaneNeverArrives.code, op, thread, absent, thread_of(other, lane))
        with_mask(evidence, active | _placed(other, awaited), lane + 32 * (other.index & 1))
    if op.kind == Collective.SHFL_IDX:
        left = lanes ^ _take_words(op, warp, lanes, warp, lanes)
        left ^= _take_words(op, warp, left, other, theirs)
        if left:
            set_result(warp, op.result, V32.of(0), left)
            absent_sources(op, warp, V32.load(warp.registers + op.lane) & 63, left, active)
    elif op.kind == Collective.VOTE_BALLOT:
        if warp.index & 1 == op.clamp:
            _vote(op, warp, lanes, warp, lanes)
        else:
            _vote(op, warp, lanes, other, theirs)


def _order(warp: Warp, lanes: int, other: Warp, theirs: int) -> None:
    collect(warp.worker)
    clock = brought_to_barrier(warp, lanes, 0)
    if theirs:
        clock = brought_to_barrier(other, theirs, clock)
        learn(other, theirs, clock)
    learn(warp, lanes, clock)
    if warp.run.scopes:
        share_fences(warp, lanes, warp.sequenced)
        if theirs:
            share_fences(other, theirs, warp.sequenced)
            take_fences(other, warp.sequenced)


@handler
def wave(op: CollectiveOp, registers: int, warp: Warp, mask: int) -> None:
    """`wide_value` marks a wavefront of 64, `members` has what a mask names of the other half, and
    `clamp` is the half whose votes are wanted."""
    if warp.next_resume <= op.address:
        enqueue(warp, op.address, mask)
        return dispatch(op, registers, warp, 0)
    lanes = guarded(op, registers, mask)
    warp.held = op.address
    warp.lags = 0
    warp.awaited = Ptr[U32](registers + op.members)[lowest(lanes)] if lanes else 0
    other = _partner(op, warp)
    if other.address == warp.address:
        warp.awaited = 0
    if _must_wait(warp):
        enqueue(warp, op.address, mask)
        return None
    following = op.address + size_of(CollectiveOp)
    warp.held = theirs = 0
    if other.next_resume == op.address:
        arrived = dequeue(other).lanes
        other.held = 0
        other.lags = op.kind == Collective.WHOLE_WARP
        enqueue(other, following, arrived)
        warp.block.ready |= 1 << other.index
        theirs = guarded(op, other.registers, arrived)
    if lanes:
        _serve(op, warp, lanes, other, theirs)
    if theirs:
        _serve(op, other, theirs, warp, lanes)
    if lanes | theirs:
        op.reached = 1
        if op.kind == Collective.SYNC:
            _order(warp, lanes, other, theirs)
    return proceed(following, registers, warp, mask)
