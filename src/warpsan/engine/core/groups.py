"""The divergent lanes of a warp. The earliest group in the program runs, and groups that meet are merged."""

from warpsan.engine.core.codes import WaitReason
from warpsan.engine.core.ops import Op
from warpsan.engine.core.state import LaneGroup, Parked, Warp
from warpsan.native.dialect import handler, inline, size_of
from warpsan.native.primitives import copy, proceed

NOWHERE = (1 << 63) - 1


@inline
def launched_lanes(warp: Warp) -> int:
    return (1 << min(32, warp.run.threads - 32 * warp.index)) - 1


@inline
def enqueue(warp: Warp, resume: int, lanes: int) -> None:
    assert lanes and not lanes & ~warp.live
    place = warp.queued
    while place and warp.queue[place - 1].resume < resume:
        place -= 1
    if place and warp.queue[place - 1].resume == resume:
        warp.queue[place - 1].lanes |= lanes
        return
    moving = warp.queued
    while moving > place:
        copy(warp.queue[moving].address, warp.queue[moving - 1].address, size_of(LaneGroup))
        moving -= 1
    warp.queue[place].resume = resume
    warp.queue[place].lanes = lanes
    warp.queued += 1
    warp.next_resume = min(warp.next_resume, resume)


@inline
def dequeue(warp: Warp) -> LaneGroup:
    warp.queued -= 1
    warp.next_resume = warp.queue[warp.queued - 1].resume if warp.queued else NOWHERE
    return warp.queue[warp.queued]


@handler
def dispatch(op: Op, registers: int, warp: Warp, mask: int) -> None:
    """Runs the earliest group, if there is one."""
    if not warp.queued:
        return None
    group = dequeue(warp)
    assert warp.run.program <= group.resume < warp.next_resume and not group.lanes & ~warp.live
    return proceed(group.resume, registers, warp, group.lanes)


@handler
def rest(op: Op, resume: int, warp: Warp, mask: int) -> None:
    """Lets other warps run, and keeps this one's lanes together."""
    enqueue(warp, resume, mask)
    warp.block.yielded |= 1 << warp.index
    warp.worker.events += 1


@inline
def park(warp: Warp, op: Op, resume: int, lanes: int, reason: int, key: int) -> Parked:
    assert lanes and not lanes & ~warp.live
    parked = warp.parked[warp.parked_count]
    warp.parked_count += 1
    parked.op = op
    parked.resume = resume
    parked.lanes = lanes
    parked.reason = reason
    parked.key = key
    return parked


@inline
def unpark(warp: Warp, index: int) -> None:
    """The last parked group takes its place."""
    assert index < warp.parked_count
    parked = warp.parked[index]
    enqueue(warp, parked.resume, parked.lanes)
    warp.parked_count -= 1
    if index != warp.parked_count:
        copy(parked.address, warp.parked[warp.parked_count].address, size_of(Parked))


def stall(warp: Warp, op: Op, resume: int, lanes: int) -> None:
    """Gives way to the warp's other lanes, and then to everything else."""
    poll = warp.poll if warp.poll_kind else op
    parked = park(warp, poll, resume, lanes, WaitReason.STALLED, warp.poll_kind)
    parked.detail = warp.polled_address
    parked.value = warp.polled_value
    warp.block.yielded |= 1 << warp.index


def wake(warp: Warp) -> None:
    index = warp.parked_count
    while index:
        index -= 1
        if warp.parked[index].reason == WaitReason.STALLED:
            unpark(warp, index)
