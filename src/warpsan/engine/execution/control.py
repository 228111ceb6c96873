"""The handlers that branch, end threads, keep time and call out to Python."""

from warpsan.engine.asynchronous.events import abandon_events
from warpsan.engine.core.arena import need_serial, record_at
from warpsan.engine.core.codes import Status
from warpsan.engine.core.evidence import end_run
from warpsan.engine.core.groups import dispatch, enqueue, rest, stall
from warpsan.engine.core.lanes import guarded
from warpsan.engine.core.ops import AccessOp, BranchOp, CallOp, CheckedOp, Op, RegisterOp, TableBranchOp, Use
from warpsan.engine.core.records import PAGE
from warpsan.engine.core.state import Warp
from warpsan.engine.core.taint import clear_taint, stored_origins, use_origins
from warpsan.engine.memory.regions import region_at
from warpsan.engine.sync.barriers import after_exit
from warpsan.engine.sync.clusters import leave_cluster
from warpsan.engine.sync.collectives import resolve_parked
from warpsan.isa.windows import LOCAL_WINDOW, SHARED_WINDOW
from warpsan.native.dialect import U8, U32, Ptr, export, handler, size_of
from warpsan.native.primitives import V32, V64, lowest, proceed

SLICES_TOGETHER = 64  # before a long-running group lets the warp's other lanes go on without it
TABLE_BRANCH_COST = 16
TICKS_PER_READING = 4096


@handler
def go_to(op: Op, target: int, warp: Warp, mask: int) -> None:
    if target < warp.next_resume:
        return proceed(target, warp.registers, warp, mask)
    enqueue(warp, target, mask)
    return dispatch(op, warp.registers, warp, 0)


@handler
def label(op: Op, registers: int, warp: Warp, mask: int) -> None:
    return go_to(op, op.address + size_of(Op), warp, mask)


@handler
def branch(op: BranchOp, registers: int, warp: Warp, mask: int) -> None:
    taken = guarded(op, registers, mask)
    if taken == mask:
        return go_to(op, op.target, warp, mask)
    if taken:
        enqueue(warp, op.target, taken)
    return proceed(op.address + size_of(BranchOp), registers, warp, mask ^ taken)


@handler
def go_back(op: Op, target: int, warp: Warp, mask: int) -> None:
    if warp.fuel > 0:
        return go_to(op, target, warp, mask)
    warp.slices += 1
    if warp.slices % SLICES_TOGETHER or not warp.queued:
        return rest(op, target, warp, mask)
    warp.worker.events += 1
    stall(warp, op, target, mask)
    return dispatch(op, warp.registers, warp, 0)


@handler
def loop(op: BranchOp, registers: int, warp: Warp, mask: int) -> None:
    taken = guarded(op, registers, mask)
    if not taken:
        return go_to(op, op.address + size_of(BranchOp), warp, mask)
    if taken != mask:
        enqueue(warp, op.address + size_of(BranchOp), mask ^ taken)
    warp.fuel -= op.cost
    return go_back(op, op.target, warp, taken)


@handler
def table_branch(op: TableBranchOp, registers: int, warp: Warp, mask: int) -> None:
    taken = guarded(op, registers, mask)
    if taken != mask:
        enqueue(warp, op.address + size_of(TableBranchOp), mask ^ taken)
    while taken:
        index = Ptr[U32](registers + op.index)[lowest(taken)]
        if index >= op.count:
            end_run(warp, Status.TRAPPED, op)
            return None
        same = V32.load(registers + op.index).equal(index) & taken
        taken ^= same
        if not taken:
            warp.fuel -= TABLE_BRANCH_COST
            return go_back(op, op.targets[index], warp, same)
        enqueue(warp, op.targets[index], same)
    return dispatch(op, registers, warp, 0)


@handler
def exit_threads(op: Op, registers: int, warp: Warp, mask: int) -> None:
    lanes = guarded(op, registers, mask)
    if lanes != mask:
        enqueue(warp, op.address + size_of(Op), mask ^ lanes)
    if lanes:
        assert not lanes & ~warp.live
        block = warp.block
        warp.worker.events += 1
        warp.worker.departures += 1
        leave_cluster(warp, lanes)
        if warp.open_events:
            abandon_events(warp, lanes)
        warp.live ^= lanes
        warp.private &= warp.live
        block.exited = 1
        block.unpublished |= bool(warp.touched & lanes)
        block.unpublished_stamps |= bool(warp.filtered & lanes)
        if warp.parked_count:
            resolve_parked(warp)
        after_exit(warp)
    return dispatch(op, registers, warp, 0)


@handler
def trap(op: Op, registers: int, warp: Warp, mask: int) -> None:
    lanes = guarded(op, registers, mask)
    if not lanes:
        return proceed(op.address + size_of(Op), registers, warp, mask)
    end_run(warp, Status.TRAPPED, op)
    return None


@handler
def call_python(op: CallOp, registers: int, warp: Warp, mask: int) -> None:
    lanes = guarded(op, registers, mask)
    if not lanes:
        return proceed(op.address + size_of(CallOp), registers, warp, mask)
    need_serial(warp.run)
    warp.run.communicates |= op.frees
    warp.worker.call = op
    warp.worker.call_warp = warp
    warp.worker.call_lanes = lanes
    enqueue(warp, op.address + size_of(CallOp), mask)
    warp.block.ready |= 1 << warp.index
    warp.block.turn = warp.index
    return None


@export
def byte_for_call(op: Op, warp: Warp, lane: int, address: int) -> int:
    """For Python: the byte at a generic address, or -1. Printing a tainted argument uses it."""
    run = warp.run
    if SHARED_WINDOW <= address < SHARED_WINDOW + run.shared_bytes:
        return Ptr[U8](warp.block.shared)[address - SHARED_WINDOW]
    if LOCAL_WINDOW <= address < LOCAL_WINDOW + warp.local_used:
        byte = warp.local + lane * run.local_bytes + address - LOCAL_WINDOW
        undefined = Ptr[U8](byte + 32 * run.local_bytes)[0] ^ 0xFF
        if run.tracking and undefined:
            origins = stored_origins(byte + 64 * run.local_bytes, 1, undefined)
            use_origins(warp, lane, origins, op, Use.STORE)
        return Ptr[U8](byte)[0]
    region = region_at(run, address)
    return Ptr[U8](region.host)[address - region.start] if region else -1


def _give(op: RegisterOp, warp: Warp, lanes: int, value: int) -> None:
    register = warp.registers + op.register
    if op.width:
        V64.of(value).store_lanes(register, lanes)
    else:
        V32.of(value).store_lanes(register, lanes)
    if warp.run.tracking:
        clear_taint(register, op.width, lanes)


@handler
def read_clock(op: RegisterOp, registers: int, warp: Warp, mask: int) -> None:
    """Time is virtual: it passes when it is read or slept away. `bits` is where the reading starts."""
    warp.ticks += TICKS_PER_READING
    _give(op, warp, guarded(op, registers, mask), warp.ticks >> op.bits)
    return proceed(op.address + size_of(RegisterOp), registers, warp, mask)


@handler
def sleep(op: RegisterOp, registers: int, warp: Warp, mask: int) -> None:
    warp.ticks += Ptr[U32](registers + op.register)[lowest(mask)]
    return proceed(op.address + size_of(RegisterOp), registers, warp, mask)


@handler
def active_mask(op: RegisterOp, registers: int, warp: Warp, mask: int) -> None:
    lanes = guarded(op, registers, mask)
    _give(op, warp, lanes, lanes)
    return proceed(op.address + size_of(RegisterOp), registers, warp, mask)


@handler
def hold_back_dependents(op: AccessOp, registers: int, warp: Warp, mask: int) -> None:
    """Some thread waits before it has triggered. The footprint says so with an empty entry."""
    if warp.run.footprint and guarded(op, registers, mask):
        record_at(warp.worker, warp.worker.footprint, op.step, 0, PAGE // 8)
    return proceed(op.address + size_of(AccessOp), registers, warp, mask)


@handler
def wait_for_dependency(op: CheckedOp, registers: int, warp: Warp, mask: int) -> None:
    op.reached = 1
    warp.after_dependency |= guarded(op, registers, mask)
    return proceed(op.address + size_of(CheckedOp), registers, warp, mask)
