"""OpenCL's asynchronous copies (OpenCL C 3.0 §6.15.11).

A copy follows only what its whole work-group knows, and nothing follows it until its event is waited for.
An event is a number from 1 to 31, for which each warp has a key. A barrier comes before each of these ops,
so a warp's lanes are together and all warps choose the same numbers.
"""

from warpsan.engine.asynchronous.pieces import need_keys
from warpsan.engine.core.arena import allocate
from warpsan.engine.core.evidence import confirm, count, evidence_for, thread_of
from warpsan.engine.core.lanes import guarded
from warpsan.engine.core.ops import AccessOp, EventOp
from warpsan.engine.core.state import Warp
from warpsan.engine.memory.spaces import addresses_of, perform
from warpsan.engine.order.clocks import chain_key, collect, with_time
from warpsan.engine.sync.collectives import set_result
from warpsan.model.causes.asynchronous import ExitDuringCopy
from warpsan.native.dialect import U32, Ptr, cold, handler, inline, size_of
from warpsan.native.primitives import V32, each, lowest, proceed

LAST_EVENT = 31  # stands for all further ones too
FIRST_KEY = 32  # among a warp's own


@inline
def _event_in(op: EventOp, registers: int, mask: int) -> int:
    return Ptr[U32](registers + op.event)[lowest(mask)] & LAST_EVENT


@handler
def open_event(op: EventOp, registers: int, warp: Warp, mask: int) -> None:
    """The copy that follows joins the given event, or else has a new one."""
    need_keys(warp)
    if not warp.event_steps:
        warp.event_steps = Ptr[U32](allocate(warp.worker, 4 * (LAST_EVENT + 1)))
    op.reached = 1
    event = _event_in(op, registers, mask)
    warp.event = event or min(LAST_EVENT, lowest(~(warp.open_events | 1)))
    warp.open_events |= 1 << warp.event
    warp.event_steps[warp.event] = op.step
    set_result(warp, op.result, V32.of(warp.event), mask)
    return proceed(op.address + size_of(EventOp), registers, warp, mask)


@handler
def access_in_flight(op: AccessOp, registers: int, warp: Warp, mask: int) -> None:
    lanes = guarded(op, registers, mask)
    if lanes:
        need_keys(warp)
        warp.worker.reach.key = warp.keys + FIRST_KEY + warp.event
        warp.worker.reach.time = warp.block.time
        perform(op, warp, addresses_of(op, registers), lanes, lowest(lanes))
        if warp.run.status:
            return None
    return proceed(op.address + size_of(AccessOp), registers, warp, mask)


@handler
def wait_for_event(op: EventOp, registers: int, warp: Warp, mask: int) -> None:
    block = warp.block
    op.reached = 1
    event = _event_in(op, registers, mask)
    if event and warp.keys:
        collect(warp.worker)
        block.time += 1
        key = chain_key(warp.run, warp.keys + FIRST_KEY + event)
        block.clock = with_time(warp.worker, block.clock, key, block.time)
        warp.open_events &= ~(1 << event)
    return proceed(op.address + size_of(EventOp), registers, warp, mask)


@cold
def abandon_events(warp: Warp, lanes: int) -> None:
    """The first thread of the work-group speaks for it."""
    for event in each(warp.open_events if lanes & 1 and not warp.index else 0):
        step = warp.event_steps[event]
        evidence = evidence_for(warp.worker, ExitDuringCopy.code, step, step)
        count(evidence, 1, thread_of(warp, 0), thread_of(warp, 0))
        confirm(warp.worker, evidence)
