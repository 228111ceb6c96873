"""Waiting loops. A loop that comes round with its state and all memory as before can only repeat itself."""

from typing import Annotated

from warpsan.engine.core.arena import mix
from warpsan.engine.core.codes import Polled
from warpsan.engine.core.groups import dispatch, enqueue, stall
from warpsan.engine.core.lanes import guarded, predicate
from warpsan.engine.core.ops import AccessOp, WaitOp, Width
from warpsan.engine.core.state import REVERSE_SEED, Warp
from warpsan.engine.execution.control import go_back, go_to
from warpsan.native.dialect import U32, Ptr, Struct, handler, inline, size_of
from warpsan.native.primitives import V32, V64, lane_numbers, proceed

LONG_INNER_WAIT = 64  # trips


class LoopHashes(Struct):
    """Hashes for each lane."""

    trips: Annotated[Ptr[U32], 32]
    previous: Annotated[Ptr[U32], 32]
    landmark: Annotated[Ptr[U32], 32]  # from the last trip whose number was a power of two: finds long cycles
    polled: Annotated[Ptr[U32], 32]


@inline
def _stir(state: V32, word: V32) -> V32:
    stirred = (state ^ word) * 0x9E3779B1
    return stirred ^ stirred >> 15


def _with_registers(op: WaitOp, registers: int, first: int, end: int, state: V32) -> V32:
    for index in range(first, end):
        register = op.state[index] & -4
        width = op.state[index] & 3
        if width == Width.PREDICATE:
            state = _stir(state, V32.of(1).where(predicate(registers, register), 2))
        elif width == Width.WIDE:
            wide = V64.load(registers + register)
            state = _stir(_stir(state, wide.narrow()), (wide >> 32).narrow())
        else:
            state = _stir(state, V32.load(registers + register))
    return state


@inline
def _others_should_look(warp: Warp) -> bool:
    """A block that ran on to the next grid barrier would publish its work to those still at this one."""
    worker = warp.worker
    if warp.run.seed or not worker.crowded or warp.poll_kind != Polled.MEMORY:
        return False
    is_idle = worker.idle_passes and worker.events == worker.pass_events  # giving way would look like a hang
    return not (is_idle or AccessOp(warp.poll.address).writes)


@handler
def enter_wait(op: WaitOp, registers: int, warp: Warp, mask: int) -> None:
    V32.of(0).store_lanes(LoopHashes(registers + op.history).trips.address, mask)
    warp.poll_kind = Polled.NOTHING
    warp.worker.departures += op.outermost
    return proceed(op.address + size_of(WaitOp), registers, warp, mask)


@handler
def wait_loop(op: WaitOp, registers: int, warp: Warp, mask: int) -> None:
    worker = warp.worker
    taken = guarded(op, registers, mask)
    if taken != mask:
        worker.events += op.outermost
        if not taken:
            if _others_should_look(warp):
                enqueue(warp, op.address + size_of(WaitOp), mask)
                warp.block.yielded |= 1 << warp.index
                return None
            return go_to(op, op.address + size_of(WaitOp), warp, mask)
        enqueue(warp, op.address + size_of(WaitOp), mask ^ taken)
    warp.fuel -= op.cost
    polled = _with_registers(op, registers, 0, op.polled, V32.of(mix(worker.digest, 1) >> 32))
    state = _with_registers(op, registers, op.polled, op.count, polled)
    for offset in range(0, warp.local_used if op.state_in_local_memory else 0, 4):
        state = _stir(state, V32.gather(warp.local + offset, lane_numbers() * warp.run.local_bytes, taken))
    history = LoopHashes(registers + op.history)
    trips = V32.load(history.trips.address)
    again = trips.differs(0)
    seen = state.equal(V32.load(history.previous.address)) | state.equal(V32.load(history.landmark.address))
    repeats = again & seen
    sees_no_news = again & polled.equal(V32.load(history.polled.address))
    (trips + 1).maximum(1).store_lanes(history.trips.address, taken)
    state.store_lanes(history.previous.address, taken)
    state.store_lanes(history.landmark.address, taken & (trips & (trips + 1)).equal(0))
    polled.store_lanes(history.polled.address, taken)
    if taken & ~repeats:
        worker.events += bool(op.outermost or taken & trips.above(LONG_INNER_WAIT))
        # A bounded spin is no hang, but nothing is gained by running it before the others have had a turn.
        # The reverse schedule does run it, to see what happens when it gives up.
        if not op.polled or taken & ~sees_no_news or warp.run.seed == REVERSE_SEED:
            return go_back(op, op.target, warp, taken)
        worker.events += 1
    stall(warp, op, op.target, taken)
    return dispatch(op, registers, warp, 0)
