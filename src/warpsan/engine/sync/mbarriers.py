"""mbarrier objects (PTX ISA 9.1 §9.7.13.15). A phase ends when no arrival and no byte is still expected."""

from warpsan.engine.core.arena import at_unit, look_up, record_at
from warpsan.engine.core.codes import Polled, Status
from warpsan.engine.core.evidence import end_run, evidence_for, report, report_lane, set_fact, thread_of
from warpsan.engine.core.lanes import guarded, lane_value
from warpsan.engine.core.ops import RANK_SHIFT, WITHIN_BLOCK, MbarrierOp, Op
from warpsan.engine.core.records import Evidence, HistoryEntry
from warpsan.engine.core.state import REVERSE_SEED, Block, Mbarrier, Warp, Worker
from warpsan.engine.core.taint import clear_taint
from warpsan.engine.order.causality import is_before, learn, released_by, unknown_to_warp
from warpsan.engine.order.clocks import chain_key, collect, join, new_chains, with_times
from warpsan.engine.order.history import free_list, push_entry
from warpsan.engine.order.patterns import leave_for_fences, released_by_fences
from warpsan.engine.order.races import thread_in
from warpsan.engine.sync.clusters import check_started, follows_round
from warpsan.engine.sync.collectives import set_predicate
from warpsan.model import causes
from warpsan.model.qualifiers import Scope, Space
from warpsan.native.dialect import U32, Ptr, handler, inline, size_of
from warpsan.native.primitives import V32, V64, below, each, fill, lowest, population, proceed

INTACT = 0x6D62_6172_7269_6572  # what mbarrier.init stores, so that an overwritten one is noticed
MOST_ARRIVALS = (1 << 20) - 1
ARRIVED = 0
COMPLETED = 1
REMOTE = 2  # added to either


@inline
def address_in(op: MbarrierOp, warp: Warp, lane: int) -> int:
    """In the cluster's shared memory, which is also what the low half of a generic address is."""
    return (lane_value(warp.registers + op.base, op.wide_base, lane) + op.offset) & 0xFFFFFFFF


@inline
def _operand(warp: Warp, register: int, lane: int, default: int) -> int:
    return Ptr[U32](warp.registers + register)[lane] if register else default


def _alike(op: MbarrierOp, warp: Warp, lanes: int) -> int:
    """The lanes with the same operands as the first."""
    first = lowest(lanes)
    base = warp.registers + op.base
    if lanes & (lanes - 1):
        bases = V64.load(base).narrow() if op.wide_base else V32.load(base)
        lanes &= bases.equal(lane_value(base, op.wide_base, first))
        if op.count:
            lanes &= V32.load(warp.registers + op.count).equal(_operand(warp, op.count, first, 0))
        if op.bytes:
            lanes &= V32.load(warp.registers + op.bytes).equal(_operand(warp, op.bytes, first, 0))
    return lanes


def _at(evidence: Evidence, address: int) -> Evidence:
    if evidence.count == 1:
        evidence.space = Space.SHARED
        evidence.location = address & WITHIN_BLOCK
    return evidence


def _note_event(entry: HistoryEntry, op: Op, warp: Warp, lanes: int) -> None:
    entry.block = warp.block.index
    entry.warp = warp.index
    entry.lanes = lanes
    entry.time = warp.block.time
    entry.op = op.address - warp.run.program
    warp.touched |= lanes


def _note_use(mbarrier: Mbarrier, op: Op, warp: Warp, lanes: int) -> None:
    mbarrier.users |= 1 << warp.index
    _note_event(mbarrier.uses[warp.index], op, warp, lanes)


def _note_remote_use(mbarrier: Mbarrier, op: Op, warp: Warp, lanes: int) -> None:
    entry = push_entry(warp.worker, mbarrier.remote_uses)
    _note_event(entry, op, warp, lanes)
    entry.mark = mbarrier.length
    entry.base = entry.stride = 0


def _owner(warp: Warp, address: int) -> Block:
    rank = (address >> RANK_SHIFT) - 1
    return warp.block.cluster.members[rank] if below(rank, warp.run.cluster_size) else warp.block


def find(op: MbarrierOp, warp: Warp, lanes: int, address: int) -> Mbarrier:
    """Ends the run if there is none. Its initialisation is a write that must be ordered before every use."""
    worker = warp.worker
    owner = _owner(warp, address)
    lane = lowest(lanes)
    op.reached = 1
    warp.run.communicates = 1
    check_started(op, warp, lanes, owner)
    mbarrier = Mbarrier(look_up(owner.mbarriers, address & WITHIN_BLOCK, 0))
    if not mbarrier or not mbarrier.valid or Ptr[int](owner.shared + mbarrier.location)[0] != INTACT:
        _at(report_lane(warp, causes.MbarrierUninitialised.code, op, lane), address)
        end_run(warp, Status.FAULTED, op)
        return Mbarrier(0)
    start = mbarrier.initialisation[0]
    is_published = below(mbarrier.published - 1, warp.cluster_rounds)
    if not is_published and unknown_to_warp(warp, start, False, Space.SHARED):
        init = Op(warp.run.program + start.op)
        initialiser = thread_in(start, start.lanes)
        for lane in each(lanes):
            if not is_before(start, warp, lane) and not follows_round(warp, lane, mbarrier.published):
                thread = thread_of(warp, lane)
                _at(report(worker, causes.Unordered.code, init, initialiser, op, thread), address)
    return mbarrier


def _bad_count(op: MbarrierOp, warp: Warp, lane: int, mbarrier: Mbarrier, count: int) -> None:
    evidence = _at(report_lane(warp, causes.MbarrierBadCount.code, op, lane), mbarrier.location)
    set_fact(evidence, causes.MbarrierBadCount.phase, mbarrier.length)
    set_fact(evidence, causes.MbarrierBadCount.pending, mbarrier.pending)
    set_fact(evidence, causes.MbarrierBadCount.expected, mbarrier.expected)
    set_fact(evidence, causes.MbarrierBadCount.count, count)
    end_run(warp, Status.FAULTED, op)


def count_bytes(worker: Worker, mbarrier: Mbarrier, change: int) -> None:
    """Ends the phase if that leaves nothing expected. Its copies are then known by their phase."""
    worker.events += 1
    mbarrier.bytes += change
    if change:
        mbarrier.copies_until = mbarrier.length + 1
    if mbarrier.pending or mbarrier.bytes:
        return
    mbarrier.length += 1
    mbarrier.pending = mbarrier.expected
    key = chain_key(worker.run, mbarrier.chain)
    mbarrier.clocks[COMPLETED] = with_times(worker, mbarrier.clocks[ARRIVED], key, V32.of(mbarrier.length))
    mbarrier.clocks[REMOTE + COMPLETED] = mbarrier.clocks[REMOTE + ARRIVED]


def _note_scope(op: MbarrierOp, warp: Warp, lane: int, mbarrier: Mbarrier) -> None:
    """It is taken to order all the same, as NVIDIA's own libraries assume."""
    if op.scope == Scope.BLOCK and not op.relaxed:
        evidence = evidence_for(warp.worker, causes.RemoteDefaultScope.code, op.step, op.step)
        if not evidence.count:
            evidence.confirmed = evidence.count = 1
            _at(evidence, mbarrier.location)


def _check_idle(op: MbarrierOp, warp: Warp, lane: int, mbarrier: Mbarrier) -> None:
    """Before it is initialised again. Kernels leave out `inval`, which is let pass if all use has ended."""
    worker = warp.worker
    thread = thread_of(warp, lane)
    for index in each(mbarrier.users):
        use = mbarrier.uses[index]
        if not is_before(use, warp, lane):
            others = use.lanes & ~(1 << lane) if index == warp.index else use.lanes
            earlier = Op(warp.run.program + use.op)
            evidence = report(worker, causes.Unordered.code, earlier, thread_in(use, others), op, thread)
            _at(evidence, mbarrier.location)
            return
    copying = mbarrier.seen < mbarrier.copies_until
    if copying or mbarrier.pending != mbarrier.expected:
        evidence = _at(report_lane(warp, causes.MbarrierInUse.code, op, lane), mbarrier.location)
        phase = mbarrier.copies_until - 1 if copying else mbarrier.length
        set_fact(evidence, causes.MbarrierInUse.phase, phase)


@handler
def mbarrier_init(op: MbarrierOp, registers: int, warp: Warp, mask: int) -> None:
    worker = warp.worker
    for lane in each(guarded(op, registers, mask)):
        op.reached = 1
        location = address_in(op, warp, lane) & WITHIN_BLOCK
        mbarrier = Mbarrier(record_at(worker, warp.block.mbarriers, location, 0, size_of(Mbarrier)))
        if mbarrier.valid and op.count:  # cuda::pipeline puts only a relaxed count before its `inval`
            _check_idle(op, warp, lane, mbarrier)
        free_list(worker, mbarrier.remote_uses)
        fill(mbarrier.address, 0, size_of(Mbarrier))
        mbarrier.valid = op.count != 0 and location + 8 <= warp.run.shared_bytes
        mbarrier.owner = warp.block
        mbarrier.location = location
        mbarrier.chain = new_chains(worker, 32)
        mbarrier.expected = mbarrier.pending = _operand(warp, op.count, lane, 1)
        _note_event(mbarrier.initialisation[0], op, warp, 1 << lane)
        if not below(mbarrier.expected - 1, MOST_ARRIVALS):
            _bad_count(op, warp, lane, mbarrier, mbarrier.expected)
            return None
    return proceed(op.address + size_of(MbarrierOp), registers, warp, mask)


def _admitted(op: MbarrierOp, warp: Warp, lanes: int, mbarrier: Mbarrier, count: int) -> int:
    """The lanes that arrive next: all, unless the phase would end part of the way through them."""
    lane = lowest(lanes)
    if count * population(lanes) > mbarrier.pending:
        lanes = 1 << lane
    if count * population(lanes) > mbarrier.pending - op.must_not_complete or not count:
        _bad_count(op, warp, lane, mbarrier, count)
        return 0
    # A wait must see each phase end before anyone arrives in the next. One with no copy is let pass.
    if mbarrier.seen < min(mbarrier.length, max(mbarrier.length - 1, mbarrier.copies_until)):
        evidence = report_lane(warp, causes.PhaseNotSeen.code, op, lane)
        set_fact(_at(evidence, mbarrier.location), causes.PhaseNotSeen.phase, mbarrier.seen)
    return lanes


def _arrive(op: MbarrierOp, warp: Warp, lanes: int, mbarrier: Mbarrier) -> int:
    """Returns the lanes that have."""
    lane = lowest(lanes)
    count = _operand(warp, op.count, lane, 1)
    lanes = _admitted(op, warp, lanes, mbarrier, count)
    if not lanes:
        return 0
    total = count * population(lanes)
    V64.of(mbarrier.length << 32 | mbarrier.pending).store_lanes(warp.registers + op.result, lanes)
    if warp.run.tracking:
        clear_taint(warp.registers + op.result, 1, lanes)
    remote = mbarrier.owner.address != warp.block.address
    if remote:
        _note_scope(op, warp, lane, mbarrier)
        _note_remote_use(mbarrier, op, warp, lanes)
    elif not op.relaxed:
        _note_use(mbarrier, op, warp, lanes)
    arrived = ARRIVED + REMOTE * remote
    if op.relaxed:
        scope = Scope.CLUSTER if remote else Scope.BLOCK
        mbarrier.clocks[arrived] = released_by_fences(warp, lanes, scope, mbarrier.clocks[arrived])
    else:
        mbarrier.clocks[arrived] = released_by(warp, lanes, mbarrier.clocks[arrived])
    if not op.bytes:
        warp.wgmma_signalled = warp.wgmma_waited
    mbarrier.pending -= total
    mbarrier.expected -= total * op.drops
    count_bytes(warp.worker, mbarrier, _operand(warp, op.bytes, lane, 0) * population(lanes))
    return lanes


@handler
def mbarrier_arrive(op: MbarrierOp, registers: int, warp: Warp, mask: int) -> None:
    lanes = guarded(op, registers, mask)
    while lanes and not warp.run.status:
        collect(warp.worker)
        mbarrier = find(op, warp, _alike(op, warp, lanes), address_in(op, warp, lowest(lanes)))
        if mbarrier:
            lanes ^= _arrive(op, warp, _alike(op, warp, lanes), mbarrier)
    if warp.run.status:
        return None
    return proceed(op.address + size_of(MbarrierOp), registers, warp, mask)


@handler
def mbarrier_transact(op: MbarrierOp, registers: int, warp: Warp, mask: int) -> None:
    """expect_tx, or with `drops`, complete_tx."""
    for lane in each(guarded(op, registers, mask)):
        mbarrier = find(op, warp, 1 << lane, address_in(op, warp, lane))
        if not mbarrier:
            return None
        if mbarrier.owner.address != warp.block.address:
            _note_remote_use(mbarrier, op, warp, 1 << lane)
        count_bytes(warp.worker, mbarrier, _operand(warp, op.bytes, lane, 0) * (1 - 2 * op.drops))
    return proceed(op.address + size_of(MbarrierOp), registers, warp, mask)


@handler
def mbarrier_after_copies(op: MbarrierOp, registers: int, warp: Warp, mask: int) -> None:
    """cp.async.mbarrier.arrive. The bytes have moved already, so it arrives at once, for the copies alone."""
    worker = warp.worker
    lanes = guarded(op, registers, mask)
    while lanes:
        collect(worker)
        mbarrier = find(op, warp, _alike(op, warp, lanes), address_in(op, warp, lowest(lanes)))
        if not mbarrier:
            return None
        alike = _alike(op, warp, lanes)
        alike = _admitted(op, warp, alike, mbarrier, 1) if op.counts else alike
        if not alike:
            return None
        lanes ^= alike
        warp.block.time += 1
        if warp.keys:
            times = V32.of(warp.block.time).where(alike, 0)
            key = chain_key(warp.run, warp.keys)
            mbarrier.clocks[ARRIVED] = with_times(worker, mbarrier.clocks[ARRIVED], key, times)
        mbarrier.pending -= population(alike) * op.counts
        count_bytes(worker, mbarrier, 0)
    return proceed(op.address + size_of(MbarrierOp), registers, warp, mask)


@inline
def _see_phase_end(op: MbarrierOp, warp: Warp, lanes: int, mbarrier: Mbarrier) -> None:
    worker = warp.worker
    collect(worker)
    mbarrier.seen = mbarrier.length
    if mbarrier.remote_uses[0] and mbarrier.owner.address == warp.block.address:
        link = mbarrier.remote_uses
        while link[0] and HistoryEntry(at_unit(warp.run, link[0])).mark == mbarrier.length:
            link = Ptr[U32](at_unit(warp.run, link[0]))
        free_list(worker, link)
    local = mbarrier.clocks[COMPLETED]
    remote = mbarrier.clocks[REMOTE + COMPLETED]
    if remote:
        _note_scope(op, warp, lowest(lanes), mbarrier)
    if op.relaxed:
        leave_for_fences(warp, lanes, Scope.BLOCK, local)
        leave_for_fences(warp, lanes, Scope.CLUSTER, remote)
        # With no fence it acquires nothing, but the block has outlived all this.
        warp.block.final_clock = join(worker, warp.block.final_clock, join(worker, local, remote))
    else:
        learn(warp, lanes, join(worker, local, remote))


@handler
def mbarrier_test(op: MbarrierOp, registers: int, warp: Warp, mask: int) -> None:
    """It can name only the present phase (false) or the one before (true), so parity is all that counts."""
    lanes = guarded(op, registers, mask)
    while lanes:
        lane = lowest(lanes)
        alike = _alike(op, warp, lanes)
        mbarrier = find(op, warp, alike, address_in(op, warp, lane))
        if not mbarrier:
            return None
        lanes ^= alike
        if mbarrier.owner.address == warp.block.address:
            _note_use(mbarrier, op, warp, alike)
        else:
            evidence = _at(report_lane(warp, causes.RemoteWait.code, op, lane), mbarrier.location)
            set_fact(evidence, causes.RemoteWait.rank, mbarrier.owner.rank)
        phases = registers + op.phase
        named = V32.load(phases) if op.parity else (V64.load(phases) >> 32).narrow()
        done = (named & 1).differs(mbarrier.length & 1) & alike
        # try_wait may time out, and a copy may be slow. The reverse schedule has each fail once.
        may_fail = op.times_out or mbarrier.seen < min(mbarrier.length, mbarrier.copies_until)
        if warp.run.seed == REVERSE_SEED and may_fail and op.address != warp.failed_test and not op.in_wait:
            warp.failed_test = op.address
            done = 0
        set_predicate(warp, op.result, done, alike)
        if done:
            _see_phase_end(op, warp, done, mbarrier)
        if done != alike:
            warp.poll = op
            warp.poll_kind = Polled.MBARRIER
            warp.polled_address = mbarrier.address
            warp.polled_value = mbarrier.length & 1
    return proceed(op.address + size_of(MbarrierOp), registers, warp, mask)
