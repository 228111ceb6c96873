"""Carries out and checks an access within one piece of memory, one evenly spaced stride at a time."""

from warpsan.engine.core.arena import insert, look_up, mix, need_serial, unlock
from warpsan.engine.core.codes import Polled, Status
from warpsan.engine.core.evidence import thread_of
from warpsan.engine.core.lanes import (
    SCATTERED,
    changed_lanes,
    lane_value,
    load_elements,
    low_bytes,
    packed_start,
    read,
    set_lane,
    store_elements,
    write,
)
from warpsan.engine.core.ops import AccessOp
from warpsan.engine.core.records import LINE, PAGE, Page
from warpsan.engine.core.state import REVERSE_SEED, Reach
from warpsan.engine.core.taint import atomic_taint, load_taint, store_taint
from warpsan.engine.memory.deferred import defer, may_defer
from warpsan.engine.memory.regions import line_in, open_page, open_to_write, page_at, save_page
from warpsan.engine.order.causality import own_clock
from warpsan.engine.order.comparison import READS, STRONG
from warpsan.engine.order.history import PART, check_and_record
from warpsan.engine.order.patterns import communicate
from warpsan.engine.order.races import record_pair, taint_suspects
from warpsan.engine.order.watching import after_transfer, before_transfer, note_race
from warpsan.model.causes.races import SameValue
from warpsan.model.qualifiers import Space
from warpsan.native.abi import ALL_LANES
from warpsan.native.dialect import inline, size_of
from warpsan.native.primitives import (
    V32,
    call,
    each,
    highest,
    lane_numbers,
    lowest,
    population,
    wrapping_add,
    wrapping_sub,
)

STRIDE_COST = 8  # in instructions, for budgets
POLLED = 0
STRONGLY_READ = 1


@inline
def _first_lane(reach: Reach, lanes: int) -> int:
    """The order of lanes is part of the schedule."""
    seed = reach.warp.run.seed
    if not seed:
        return lowest(lanes)
    if seed == REVERSE_SEED:
        return highest(lanes)
    later = lanes & -(1 << reach.warp.worker.first_lane)
    return lowest(later or lanes)


def _same_values(reach: Reach, lane: int, lanes: int) -> int:
    op = reach.op
    for index in range(op.count):
        register = reach.warp.registers + op.values[index]
        for other in each(lanes):
            if lane_value(register, op.wide_values, other) != lane_value(register, op.wide_values, lane):
                lanes ^= 1 << other
    return lanes


@inline
def _choose_stride(reach: Reach, lanes: int, alone: bool) -> None:
    first = _first_lane(reach, lanes) if alone else lowest(lanes)
    offset = reach.offsets[first]
    reach.line_offset = offset & -LINE
    within = V32.load(reach.offsets.address) - reach.line_offset
    others = 0 if alone else within.below(LINE) & lanes & ~(1 << first)
    chosen = 1 << first
    stride = 0
    if others:
        second = lowest(others)
        stride = (reach.offsets[second] - offset) >> lowest(second - first)
        even = within.equal(lane_numbers() * stride + (offset % LINE - first * stride)) & others
        if not stride and reach.op.writes and not reach.op.combine:
            chosen |= _same_values(reach, first, even)
        elif not stride or (population(even) + 1) * reach.op.bytes > PART:
            chosen |= even
        else:
            stride = 0
    last = reach.offsets[highest(chosen)]
    reach.lanes = chosen
    reach.stride = stride
    reach.base = offset % LINE - first * stride
    reach.low = min(offset, last) % LINE
    reach.high = max(offset, last) % LINE + reach.op.bytes
    assert chosen and not chosen & ~lanes and reach.high <= LINE


def _mark(reach: Reach, address: int, mark: int) -> None:
    run = reach.warp.run
    if not look_up(run.polled, address, mark):
        need_serial(run)
        if not run.status:
            insert(reach.warp.worker, run.polled, address, mark, 1)
            run.polled_late = 1


def _is_strong(reach: Reach, lane: int) -> bool:
    """A volatile access is strong where the launch polls, and in a release or acquire pattern.

    A store after a fence is taken for a release only if something could acquire it: a strong read there.
    """
    op = reach.op
    run = reach.warp.run
    address = reach.start + reach.offsets[lane]
    if op.polls:
        _mark(reach, address, POLLED)
    if op.reads and (op.flag or not op.volatile):
        if run.flag_stores and (op.observed or not op.writes):
            _mark(reach, address, STRONGLY_READ)
        return True
    released = op.flag and look_up(run.polled, address, STRONGLY_READ)
    return bool(not op.volatile or released or look_up(run.polled, address, POLLED))


def _digest(reach: Reach, lanes: int) -> int:
    """Memory that goes back to what it was leaves the digest as it was."""
    total = 0
    size = min(8, reach.op.bytes)
    for lane in each(lanes if reach.stride else lanes & -lanes):
        for part in range(0, reach.op.bytes, 8):
            offset = reach.offsets[lane] + part
            total = wrapping_add(total, mix(reach.host + offset, read(reach.host + offset, size)))
    return total


def _combine(reach: Reach, lanes: int) -> None:
    op = reach.op
    registers = reach.warp.registers
    size = op.size
    wide = op.wide_values
    tainted = reach.defined or reach.warp.run.tracking
    for lane in each(lanes):
        address = reach.host + reach.offsets[lane]
        old = read(address, size)
        first = lane_value(registers + op.values[1], wide, lane)
        write(address, size, call(op.combine, old, first, lane_value(registers + op.values[2], wide, lane)))
        if tainted:
            atomic_taint(reach, lane)
        set_lane(registers + op.values[0], wide, lane, old)


@inline
def _write(reach: Reach, lanes: int) -> None:
    if reach.op.combine:
        _combine(reach, lanes)
    else:
        store_elements(reach.op, reach.warp.registers, reach.host, reach.offsets, lanes)
        store_taint(reach, lanes)


@inline
def _record(reach: Reach, page: Page, strong: int) -> None:
    op = reach.op
    warp = reach.warp
    lanes = reach.lanes
    reach.list = (STRONG if strong else 0) + (0 if op.writes else READS)
    offset = reach.line_offset
    line = line_in(warp.worker, page, offset) if page else reach.owner.lines[offset // LINE]
    compares = (
        not reach.list and line.used_parts | line.lists[0] | line.lists[1] | line.lists[2] | line.lists[3]
    )
    reach.changed = changed_lanes(op, warp.registers, reach.host, reach.offsets, lanes) if compares else 0
    if not reach.list and not reach.stride and lanes & (lanes - 1):
        thread = thread_of(warp, lowest(lanes))
        evidence = record_pair(reach, SameValue.code, op, thread, lanes & (lanes - 1))
        if warp.run.watch:
            note_race(reach, evidence, thread, highest(lanes), reach.offsets[lowest(lanes)], op.bytes)
    if op.suspected and warp.run.replaying:
        taint_suspects(reach, lanes)
    if not op.actor:
        warp.touched |= lanes
        warp.unfenced[reach.space] |= lanes
    reach.clock = 0
    if warp.private:
        threads = lanes if reach.issuer < 0 else 1 << reach.issuer
        clock = own_clock(warp, lowest(threads))
        if not threads & ~(warp.private & V32.load(warp.clocks.address).equal(clock)):
            reach.clock = clock
    check_and_record(reach, line)


@inline
def _fails(reach: Reach, lane: int) -> bool:
    op = reach.op
    expected = lane_value(reach.warp.registers + op.values[1], op.wide_values, lane)
    return read(reach.host + reach.offsets[lane], op.size) != low_bytes(expected, op.size)


@inline
def _fills_lines(reach: Reach, lanes: int) -> bool:
    """A whole warp's vectors, end to end. No stride overlaps another, so all can be stored after the last."""
    offsets = V32.load(reach.offsets.address)
    size = reach.op.bytes
    return size > 4 and lanes == ALL_LANES and packed_start(offsets, lanes, size) != SCATTERED


def _by_strides(reach: Reach, lanes: int, alone: bool, signals: bool) -> None:
    op = reach.op
    run = reach.warp.run
    worker = reach.warp.worker
    digests = op.writes and op.in_wait and not op.quiet
    at_once = op.writes and not (op.strong or digests or run.tracking) and _fills_lines(reach, lanes)
    page = Page(0)  # it stays locked while the strides fall in it
    while lanes:
        _choose_stride(reach, lanes, alone)
        chosen = reach.lanes
        lanes ^= chosen
        reach.chain = 0
        worker.steps += STRIDE_COST
        if run.probing:  # its cures split accesses, and it must still get as far as the race
            run.budget += STRIDE_COST
        strong = _is_strong(reach, lowest(chosen)) if signals and run.volatile else op.strong
        if op.may_fail and _fails(reach, lowest(chosen)):
            reach.op = AccessOp(op.address + size_of(AccessOp))
        if strong and signals and run.observing:
            communicate(reach, lowest(chosen))
        if reach.space == Space.GLOBAL:
            address = reach.start + reach.line_offset + reach.low
            if page.address != page_at(reach.region, address).address:
                if page:
                    unlock(page.address)
                page = open_page(run, reach.region, address)
            if op.writes and not page.saved:
                save_page(worker, reach.region, page, address)
        if reach.recorded:
            _record(reach, page, strong)
        reach.op = op
        if digests:
            worker.digest = wrapping_sub(worker.digest, _digest(reach, chosen))
        if op.writes and not at_once:
            _write(reach, chosen)
        if digests:
            worker.digest = wrapping_add(worker.digest, _digest(reach, chosen))
    if page:
        unlock(page.address)
    if at_once:
        _write(reach, ALL_LANES)


def _store_unchecked(reach: Reach, lanes: int) -> None:
    """Every writer sees to it that a page is saved first, so the stores themselves need no lock."""
    offsets = V32.load(reach.offsets.address)
    left = lanes
    while left:
        offset = reach.offsets[lowest(left)] & -PAGE
        left &= ~(offsets - offset).below(PAGE)
        unlock(open_to_write(reach.warp.worker, reach.region, reach.start + offset).address)
    _write(reach, lanes)


@inline
def _may_signal(reach: Reach, lanes: int) -> bool:
    """False for the usual counter: it has no history, and no release is on it or could be put there."""
    warp = reach.warp
    released = reach.owner.released if reach.space == Space.SHARED else warp.run.released
    op = reach.op
    return bool(reach.recorded or released or op.releases or op.volatile or lanes & warp.releasers)


def transfer(reach: Reach, lanes: int) -> None:
    op = reach.op
    warp = reach.warp
    run = warp.run
    reach.racy = 0
    warp.worker.accesses += 1
    if run.watch:
        before_transfer(reach, lanes)
    strong = op.strong and reach.space != Space.LOCAL
    signals = bool(strong and not op.actor and (run.observing or run.volatile) and _may_signal(reach, lanes))
    if strong and not signals and may_defer(reach):
        warp.worker.steps += STRIDE_COST
        warp.worker.reads_flags |= op.reads and not op.commutes
        defer(reach, lanes)
        return
    if strong and (not op.commutes or (signals and run.observing)):
        if not run.communicates and op.reads and not op.commutes and (op.observed or not op.writes):
            run.communicates = 1
        if reach.space == Space.GLOBAL:
            warp.worker.reads_flags |= op.reads
            need_serial(run)
            if run.status == Status.NEEDS_SERIAL:
                return
    alone = bool(signals or op.may_fail or (strong and run.seed and op.writes and not op.commutes))
    if reach.space == Space.LOCAL or not (
        reach.recorded or alone or (op.writes and (op.in_wait or reach.space == Space.GLOBAL))
    ):
        if op.writes:
            _write(reach, lanes)
    elif run.unchecked and not (strong or op.in_wait):
        _store_unchecked(reach, lanes)
    else:
        _by_strides(reach, lanes, alone, signals)
    if not op.writes:
        load_elements(op, warp.registers, reach.host, reach.offsets, lanes)
        load_taint(reach, lanes)
    if run.watch:
        after_transfer(run.watch)
    if op.polls and reach.space != Space.LOCAL:
        for lane in each(lanes if run.volatile and not strong else 0):
            _mark(reach, reach.start + reach.offsets[lane], POLLED)
        warp.worker.reads_flags |= reach.space == Space.GLOBAL
        warp.poll = op
        warp.poll_kind = Polled.MEMORY
        warp.polled_address = reach.start + reach.offsets[lowest(lanes)]
        warp.polled_value = lane_value(warp.registers + op.values[0], op.wide_values, lowest(lanes))
