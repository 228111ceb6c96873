"""Operations on the lanes that a mask names (PTX ISA 9.1 §9.7.9.6, §9.7.13.2, §9.7.13.9 to §9.7.13.14).

Every live lane in the mask must bring the same operation and mask, though not by the same instruction.
"""

from warpsan.engine.core import taint
from warpsan.engine.core.codes import WaitReason
from warpsan.engine.core.evidence import count, evidence_for, report, report_lane, set_fact, thread_of
from warpsan.engine.core.groups import dispatch, enqueue, park, unpark
from warpsan.engine.core.lanes import guarded, predicate, set_words
from warpsan.engine.core.ops import Collective, CollectiveOp
from warpsan.engine.core.records import Evidence
from warpsan.engine.core.state import Parked, Warp
from warpsan.engine.order.causality import order_lanes
from warpsan.engine.order.clocks import collect
from warpsan.engine.order.patterns import share_fences
from warpsan.engine.order.shared_filter import stamp_warp_barrier
from warpsan.engine.sync.opencl import order_sub_group
from warpsan.model import causes
from warpsan.native.abi import ALL_LANES, TAINT_OFFSET
from warpsan.native.dialect import U32, Ptr, handler, inline, size_of
from warpsan.native.primitives import V32, V64, call, each, lane_numbers, lowest, proceed


def with_mask(evidence: Evidence, mask: int, lane: int) -> Evidence:
    set_fact(evidence, causes.WrongMask.mask, mask)
    set_fact(evidence, causes.WrongMask.lane, lane)
    return evidence


@inline
def set_result(warp: Warp, register: int, words: V32, lanes: int) -> None:
    set_words(warp.registers + register, words, lanes)
    if warp.run.tracking:
        taint.clear_taint(warp.registers + register, 0, lanes)


@inline
def _set_bits(address: int, bits: int, lanes: int) -> None:
    word = Ptr[U32](address)
    word[0] = word[0] & ~lanes | bits & lanes


@inline
def set_predicate(warp: Warp, register: int, bits: int, lanes: int) -> None:
    _set_bits(warp.registers + register, bits, lanes)
    if warp.run.tracking:
        _set_bits(warp.registers + register + TAINT_OFFSET, 0, lanes)


@inline
def _is_vote(op: CollectiveOp) -> bool:
    return Collective.VOTE_ALL <= op.kind <= Collective.VOTE_BALLOT


def _offer(op: CollectiveOp, warp: Warp, lanes: int) -> None:
    if op.kind <= Collective.ELECT or op.kind >= Collective.WHOLE_WARP:
        return
    offers = warp.worker.offers
    register = warp.registers + (op.value & -2)
    words = V32.of(1).where(predicate(warp.registers, op.value), 0) if _is_vote(op) else V32.load(register)
    words.store_lanes(offers.words.address, lanes)
    if op.kind >= Collective.MATCH_ANY:
        (V64.load(register) if op.wide_value else words.widen()).store_lanes(offers.values.address, lanes)
    if warp.run.tracking:
        bits = V32.load(register + TAINT_OFFSET)
        if _is_vote(op):
            bits = V32.of(1).where(Ptr[U32](register + TAINT_OFFSET)[0], 0)
        elif op.wide_value:
            bits = V32.of(1).where(taint.tainted_lanes(register, 1, 8), 0)
        bits.store_lanes(offers.taint.address, lanes)
        V64.load(taint.origins_of(register).address).store_lanes(offers.origins.address, lanes)


def absent_sources(op: CollectiveOp, warp: Warp, sources: V32, lanes: int, members: int) -> None:
    worker = warp.worker
    taint.need_tracking(worker)
    evidence = evidence_for(worker, causes.ShuffleFromAbsentLane.code, op.step, 0)
    for lane in each(lanes if warp.run.tracking else 0):
        count(evidence, 1, thread_of(warp, lane), thread_of(warp, lane))
        with_mask(evidence, members, sources.lane(lane))
        Ptr[U32](warp.registers + op.result + TAINT_OFFSET)[lane] = 0xFFFFFFFF
        taint.origins_of(warp.registers + op.result)[lane] = taint.origin_of(worker, evidence)


def _shuffle(op: CollectiveOp, warp: Warp, lanes: int, present: int, members: int) -> None:
    offers = warp.worker.offers
    own = lane_numbers()
    step = V32.load(warp.registers + op.lane) & 31
    clamp = V32.load(warp.registers + op.clamp)
    segment = clamp >> 8 & 31
    odd = ((segment ^ 31) & ((segment ^ 31) + 1)).differs(0) & lanes
    if odd:
        evidence = report_lane(warp, causes.ShuffleWidth.code, op, lowest(odd))
        with_mask(evidence, members, lowest(odd))
        set_fact(evidence, causes.ShuffleWidth.width, 32 - segment.lane(lowest(odd)))
    limit = own & segment | clamp & (segment ^ 31)
    if op.kind == Collective.SHFL_UP:
        sources = own - step
        valid = ~(sources + 32).below(limit + 32)
    else:
        if op.kind == Collective.SHFL_DOWN:
            sources = own + step
        elif op.kind == Collective.SHFL_BFLY:
            sources = own ^ step
        else:
            sources = own & segment | step & (segment ^ 31)
        valid = ~sources.above(limit)
    sources = sources.where(valid, own)
    found = (V32.of(present) >> sources & 1).differs(0) & lanes
    set_result(warp, op.result, V32.gather(offers.words.address, sources << 2, found), lanes)
    set_predicate(warp, op.predicate, valid, lanes)
    if warp.run.tracking and V32.load(offers.taint.address).differs(0) & present:
        taint.gather(warp.registers + op.result, offers.taint.address, offers.origins, sources, found, lanes)
    if found != lanes:
        absent_sources(op, warp, sources, lanes ^ found, members)


def _pool_taint(op: CollectiveOp, warp: Warp, lanes: int, present: int, votes: int) -> None:
    """A result depends on every lane, except that one sure lane can decide a vote."""
    offers = warp.worker.offers
    tainted = V32.load(offers.taint.address).differs(0) & present
    sure = present & ~tainted
    deciding = votes if op.kind == Collective.VOTE_ANY else ~votes if op.kind == Collective.VOTE_ALL else 0
    if not tainted or sure & deciding:
        return
    register = warp.registers + op.result
    taint.pool(register, offers.origins, tainted, lanes)
    if op.kind < Collective.VOTE_BALLOT:
        _set_bits(register + TAINT_OFFSET, -1, lanes)
    else:
        spoilt = tainted if op.kind == Collective.VOTE_BALLOT else -1
        V32.of(spoilt).store_lanes(register + TAINT_OFFSET, lanes)


def _pool(op: CollectiveOp, warp: Warp, lanes: int, present: int) -> None:
    offers = warp.worker.offers
    votes = V32.load(offers.words.address).differs(0) & present
    if op.kind == Collective.VOTE_BALLOT:
        set_result(warp, op.result, V32.of(votes), lanes)
    elif op.kind < Collective.VOTE_BALLOT:
        holds = votes != 0 if op.kind == Collective.VOTE_ANY else votes == present
        set_predicate(warp, op.result, -(holds or (op.kind == Collective.VOTE_UNI and not votes)), lanes)
    elif op.kind == Collective.REDUX:
        total = offers.words[lowest(present)]
        for lane in each(present & (present - 1)):
            total = call(op.combine, total, offers.words[lane], 0)
        set_result(warp, op.result, V32.of(total), lanes)
    else:
        left = lanes
        while left:
            same = V64.load(offers.values.address).equal(offers.values[lowest(left)]) & present
            whole = same == present
            result = same if whole or op.kind == Collective.MATCH_ANY else 0
            set_result(warp, op.result, V32.of(result), same & lanes)
            set_predicate(warp, op.predicate, -whole, same & lanes)
            left &= ~same
    if warp.run.tracking:
        _pool_taint(op, warp, lanes, present, votes)


def _take(op: CollectiveOp, warp: Warp, lanes: int, present: int, members: int) -> None:
    if op.kind == Collective.SYNC:
        if lanes & present & -present:
            collect(warp.worker)
            if warp.run.scopes:
                share_fences(warp, present, warp.sequenced)
            order_lanes(warp, present)
            stamp_warp_barrier(warp, present)
            warp.after_dependency |= present if warp.after_dependency & present else 0
    elif op.kind == Collective.SUB_GROUP:
        if lanes & present & -present:
            order_sub_group(op, warp, present)
    elif op.kind == Collective.WHOLE_WARP:
        if present != ALL_LANES:
            evidence = report_lane(warp, causes.LaneNeverArrives.code, op, lowest(lanes))
            with_mask(evidence, members, lowest(~present))
    elif op.kind == Collective.ELECT:
        set_result(warp, op.result, V32.of(lowest(present)), lanes)
        set_predicate(warp, op.predicate, present & -present, lanes)
    elif op.kind <= Collective.SHFL_IDX:
        _shuffle(op, warp, lanes, present, members)
    elif op.kind != Collective.LIVE_LANES:
        _pool(op, warp, lanes, present)


@inline
def matches(parked: Parked, op: CollectiveOp, members: int) -> bool:
    if parked.reason != WaitReason.COLLECTIVE or parked.key != members:
        return False
    other = CollectiveOp(parked.op.address)
    if op.kind >= Collective.WHOLE_WARP:
        return other.address == op.address
    return other.kind == op.kind and other.combine == op.combine and other.wide_value == op.wide_value


def arrived(warp: Warp, op: CollectiveOp, members: int) -> int:
    lanes = 0
    for index in range(warp.parked_count):
        lanes |= warp.parked[index].lanes if matches(warp.parked[index], op, members) else 0
    return lanes


def _resolve(warp: Warp, op: CollectiveOp, members: int) -> bool:
    present = arrived(warp, op, members)
    if members & warp.live & ~present:
        return False
    for index in range(warp.parked_count):
        if matches(warp.parked[index], op, members):
            _offer(CollectiveOp(warp.parked[index].op.address), warp, warp.parked[index].lanes)
    index = warp.parked_count
    while index:
        index -= 1
        parked = warp.parked[index]
        if matches(parked, op, members):
            # Lanes that were here with another mask are excused only if they came back with this one.
            if parked.detail & ~warp.live:
                lane = lowest(parked.detail & ~warp.live)
                thread = thread_of(warp, lowest(parked.lanes))
                other = thread_of(warp, lane)
                evidence = report(warp.worker, causes.MasksDisagree.code, parked.op, thread, parked.op, other)
                set_fact(with_mask(evidence, members, lane), causes.MasksDisagree.other_mask, parked.value)
            _take(CollectiveOp(parked.op.address), warp, parked.lanes, present, members)
            unpark(warp, index)
    return True


def resolve_parked(warp: Warp) -> None:
    index = 0
    while index < warp.parked_count:
        parked = warp.parked[index]
        done = parked.reason == WaitReason.COLLECTIVE and _resolve(
            warp, CollectiveOp(parked.op.address), parked.key
        )
        index = 0 if done else index + 1


def _meet(op: CollectiveOp, warp: Warp, active: int) -> int:
    """Returns the lanes that had to be parked."""
    masks = Ptr[U32](warp.registers + op.members)
    brought = V32.load(masks.address)
    waiting = 0
    left = active
    while left:
        members = masks[lowest(left)]
        lanes = brought.equal(members) & left
        left ^= lanes
        if lanes & ~members:
            lane = lowest(lanes & ~members)
            evidence = report(warp.worker, causes.CallerNotInMask.code, op, thread_of(warp, lane), op, 0)
            with_mask(evidence, members, lane)
            members |= lanes
        if members & warp.live == lanes:
            _offer(op, warp, lanes)
            _take(op, warp, lanes, lanes, members)
        else:
            parked = park(warp, op, op.address + size_of(CollectiveOp), lanes, WaitReason.COLLECTIVE, members)
            parked.detail = members & active & ~lanes
            parked.value = brought.lane(lowest(parked.detail)) if parked.detail else 0
            waiting |= lanes
            _resolve(warp, op, members)
    return waiting


@handler
def collective(op: CollectiveOp, registers: int, warp: Warp, mask: int) -> None:
    active = guarded(op, registers, mask)
    following = op.address + size_of(CollectiveOp)
    if active and not op.reached:
        op.reached = 1
    if op.kind == Collective.WHOLE_WARP and active == ALL_LANES:
        return proceed(following, registers, warp, mask)
    waiting = _meet(op, warp, active)
    if not waiting:
        return proceed(following, registers, warp, mask)
    if waiting != mask:
        enqueue(warp, following, mask ^ waiting)
    return dispatch(op, registers, warp, 0)
