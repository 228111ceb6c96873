"""Handlers that stand in for an op's own during a replay, as a debugger's breakpoints do."""

from warpsan.engine.core.groups import dispatch, enqueue, stall
from warpsan.engine.core.lanes import guarded
from warpsan.engine.core.ops import WITHIN_BLOCK, AccessOp, BarrierOp, CollectiveOp, MbarrierOp, Op
from warpsan.engine.core.state import Warp
from warpsan.engine.core.watch_state import Hold, LogReason, Side, Watch
from warpsan.engine.memory.access import access
from warpsan.engine.memory.spaces import addresses_of, perform
from warpsan.engine.order.watching import append, includes, repeated
from warpsan.engine.sync.mbarriers import address_in
from warpsan.model.qualifiers import Space
from warpsan.native.dialect import U32, Ptr, handler, size_of
from warpsan.native.primitives import proceed, proceed_by


def _log(op: Op, warp: Warp, side: Side, role: int) -> None:
    lane = side.thread & 31
    if role == LogReason.BARRIER:
        number = BarrierOp(op.address).number
        append(warp, side, op, Ptr[U32](warp.registers + number)[lane] if number else 0)
    elif role == LogReason.COLLECTIVE:
        append(warp, side, op, Ptr[U32](warp.registers + CollectiveOp(op.address).members)[lane])
    else:
        address = address_in(MbarrierOp(op.address), warp, lane) if role == LogReason.MBARRIER else 0
        last = repeated(warp, side, op)
        if last and last.low == address:
            warp.run.watch.order += 1
            last.order = warp.run.watch.order
            last.times += 1
        else:
            append(warp, side, op, 0).low = address


@handler
def watched(op: Op, registers: int, warp: Warp, mask: int) -> None:
    watch = warp.run.watch
    lanes = guarded(op, registers, mask)
    for index in range(watch.side_count):
        side = watch.sides[index]
        if includes(warp, lanes, side):
            side.executions += watch.sites[op.step] == side.site
            if watch.roles[op.step] > LogReason.FLAG:
                _log(op, warp, side, watch.roles[op.step])
    return proceed_by(watch.handlers + op.address - warp.run.program, op, registers, warp, mask)


def _make_held_access(watch: Watch) -> None:
    if watch.unmade_lanes:
        op = watch.held_op
        warp = Warp(watch.held_warp)
        perform(op, warp, addresses_of(op, warp.registers), watch.unmade_lanes, -1)
        watch.unmade_lanes = 0


@handler
def hold_back(op: AccessOp, registers: int, warp: Warp, mask: int) -> None:
    watch = warp.run.watch
    if watch.hold == Hold.ARMED:
        watch.hold = Hold.HOLDING
        # Lanes stay together, unless the thread that must overtake is one of them.
        alone = 1 << (watch.sides[0].thread & 31)
        watch.held_lanes = alone if includes(warp, mask, watch.sides[1]) else mask
        watch.unmade_lanes = guarded(op, registers, watch.held_lanes)
        watch.held_op = op
        watch.held_warp = warp.address
        if watch.control and watch.later_is_copy:
            _make_held_access(watch)
    if watch.hold == Hold.HOLDING and (watch.patient or not watch.overtaken):
        stall(warp, op, op.address, watch.held_lanes)
    else:
        watch.hold = Hold.OVER
        warp.worker.events += 1
        _make_held_access(watch)
        enqueue(warp, op.address + size_of(AccessOp), watch.held_lanes)
    if warp.run.status:
        return None
    if mask & ~watch.held_lanes:
        enqueue(warp, op.address, mask & ~watch.held_lanes)
    return dispatch(op, registers, warp, 0)


def _overtakes(op: AccessOp, warp: Warp, lanes: int) -> bool:
    watch = warp.run.watch
    later = watch.sides[1]
    if watch.sites[op.step] != later.site or not includes(warp, lanes, later):
        return False
    address = addresses_of(op, warp.registers).lane(later.thread & 31)
    address &= WITHIN_BLOCK if later.space == Space.SHARED else -1
    return address <= later.low and later.high <= address + op.bytes


@handler
def reversing(op: AccessOp, registers: int, warp: Warp, mask: int) -> None:
    """The earlier thread waits at its access, which is made just after the later's; in a control, before."""
    watch = warp.run.watch
    earlier = watch.sides[0]
    lanes = guarded(op, registers, mask)
    if watch.sites[op.step] == earlier.site and includes(warp, lanes, earlier):
        earlier.executions += watch.hold == Hold.ARMED or watch.hold == Hold.OVER
        if earlier.executions == watch.execution:
            return hold_back(op, registers, warp, mask)
    if watch.hold != Hold.HOLDING or watch.overtaken or not _overtakes(op, warp, lanes):
        return access(op, registers, warp, mask)
    if watch.control:
        _make_held_access(watch)
    perform(op, warp, addresses_of(op, registers), lanes, -1)
    if not watch.patient:
        _make_held_access(watch)
    if warp.run.status:
        return None
    return proceed(op.address + size_of(AccessOp), registers, warp, mask)
