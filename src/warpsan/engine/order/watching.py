"""What a replay notes of accesses: the events of the watched threads, and the bytes that race."""

from warpsan.engine.core.arena import record_at
from warpsan.engine.core.evidence import thread_of
from warpsan.engine.core.lanes import lane_value, low_bytes, read
from warpsan.engine.core.ops import Op
from warpsan.engine.core.records import PAGE, Evidence
from warpsan.engine.core.state import Reach, Warp
from warpsan.engine.core.watch_state import (
    LOG_LENGTH,
    LOGGED_AFTER,
    Hold,
    Logged,
    LogReason,
    Sample,
    Side,
    Watch,
)
from warpsan.model.qualifiers import Actor, Space
from warpsan.native.abi import ALL_LANES
from warpsan.native.dialect import U8, Ptr, cold, inline, offset_of, size_of
from warpsan.native.primitives import copy, each, highest

OLD = offset_of(Watch, "old")
WRITTEN = offset_of(Watch, "written")
FAR = 1 << 62


@inline
def includes(warp: Warp, lanes: int, side: Side) -> bool:
    return bool(side.thread >> 5 == thread_of(warp, 0) >> 5 and lanes >> (side.thread & 31) & 1)


def repeated(warp: Warp, side: Side, op: Op) -> Logged:
    """The thread's last event, if that was this instruction too and the race has not come between."""
    if not side.length or side.length + 1 == side.met:
        return Logged(0)
    last = side.log[side.length - 1]
    return last if Op(warp.run.program + last.op).step == op.step else Logged(0)


def append(warp: Warp, side: Side, op: Op, value: int) -> Logged:
    """When the log is full, the event goes into a spare place at its end."""
    watch = warp.run.watch
    logged = side.log[side.length]
    side.length += side.length < (min(LOG_LENGTH, side.met + LOGGED_AFTER) if side.met else LOG_LENGTH)
    watch.order += 1
    logged.order = watch.order
    logged.op = op.address - warp.run.program
    logged.times = 1
    logged.value = value
    return logged


def _log_access(reach: Reach, side: Side, low: int, high: int) -> None:
    op = reach.op
    warp = reach.warp
    logged = repeated(warp, side, op)
    if logged and op.actor:
        low = min(low, logged.low)
        high = max(high, logged.high)
    elif logged and (logged.low == low or warp.run.watch.sites[op.step] != side.site):
        logged.times += 1
        warp.run.watch.order += 1
        logged.order = warp.run.watch.order
    else:
        logged = append(warp, side, op, 0)
    logged.execution = side.executions
    logged.low = low
    logged.high = high
    if op.reads and not op.actor:
        logged.value = read(reach.host + low - reach.start, op.size)
    elif not op.actor:
        stored = lane_value(warp.registers + op.values[0], op.wide_values, side.thread & 31)
        logged.value = low_bytes(stored, op.size)


def _at_example(reach: Reach, watch: Watch, is_later: int) -> None:
    """One of the pair is about to touch the bytes on which they race."""
    side = watch.sides[is_later]
    host = reach.host + side.low - reach.start
    size = side.high - side.low
    if not watch.late_write:
        watch.overtaken |= is_later and watch.hold == Hold.HOLDING
        watch.succeeded |= not is_later and watch.overtaken and side.executions == watch.execution
    elif not is_later:
        watch.host = host
        watch.writing = 1
        copy(watch.address + OLD, host, size)
    elif side.executions == watch.execution and host == watch.host and not watch.control:
        for byte in range(size):
            if Ptr[U8](host)[byte] != Ptr[U8](watch.address + WRITTEN)[byte]:
                return  # another write has come between, and may hide the old value
        watch.succeeded = watch.swapped = 1
        copy(host, watch.address + OLD, size)


@cold
def before_transfer(reach: Reach, lanes: int) -> None:
    watch = reach.warp.run.watch
    op = reach.op
    by_warp = op.actor == Actor.WGMMA
    threads = ALL_LANES if by_warp else lanes if reach.issuer < 0 else 1 << reach.issuer
    for index in range(watch.side_count if reach.space != Space.LOCAL else 0):
        side = watch.sides[index]
        is_own = watch.sites[op.step] == side.site
        if (is_own or watch.roles[op.step] == LogReason.FLAG) and includes(reach.warp, threads, side):
            # A copy's parts have no handler to count them.
            side.executions += is_own and op.actor > Actor.THREAD
            low = FAR
            high = 0
            for lane in each(lanes if by_warp or reach.issuer >= 0 else 1 << (side.thread & 31)):
                address = reach.start + reach.offsets[lane]
                low = min(low, address)
                high = max(high, address + op.bytes)
                covers = address <= side.low and side.high <= address + op.bytes
                if watch.reverses and is_own and covers and reach.space == side.space:
                    _at_example(reach, watch, index)
            if not watch.reverses and (not side.met or watch.roles[op.step] == LogReason.FLAG):
                _log_access(reach, side, low, high)


@cold
def after_transfer(watch: Watch) -> None:
    size = watch.sides[0].high - watch.sides[0].low
    if watch.writing:
        copy(watch.address + WRITTEN, watch.host, size)
    if watch.swapped:
        copy(watch.host, watch.address + WRITTEN, size)
    watch.writing = watch.swapped = 0


@cold
def note_race(reach: Reach, evidence: Evidence, thread: int, lane: int, offset: int, size: int) -> None:
    """Between a lane of the access in hand, and `thread`'s earlier access to these bytes."""
    warp = reach.warp
    watch = warp.run.watch
    low = reach.start + max(offset, reach.offsets[lane])
    high = reach.start + min(offset + size, reach.offsets[lane] + reach.op.bytes)
    bits = Ptr[U8](record_at(warp.worker, watch.raced, evidence.address, low // PAGE, PAGE // 8))
    for address in range(low, high):
        bits[address % PAGE >> 3] |= 1 << (address & 7)
    logarithm = highest(evidence.count)
    sample = Sample(record_at(warp.worker, watch.samples, evidence.address, logarithm, size_of(Sample)))
    sample.earlier = thread
    sample.later = thread_of(warp, lane if reach.issuer < 0 else reach.issuer)
    for index in range(0, watch.side_count, 2):
        earlier = watch.sides[index]
        later = watch.sides[index + 1]
        if (
            not later.met
            and earlier.thread == thread
            and later.thread == sample.later
            and earlier.site == watch.sites[evidence.step]
            and later.site == watch.sites[evidence.other_step]
        ):
            earlier.met = earlier.length + 1
            later.met = later.length + 1
            later.space = reach.space
            later.location = reach.start + reach.offsets[lane]
            later.low = low
            later.high = min(high, low + 8)
