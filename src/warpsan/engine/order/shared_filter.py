"""A quick proof that a block's shared accesses are in bounds, initialised and ordered by plain barriers.

Whatever it cannot prove is left to the exact history, in a new run. Each granule of shared memory has two
32-bit cells, for its last write and its reads: a time stamp, flags and a thread.
"""

from warpsan.engine.core.lanes import SCATTERED, fetch_words, packed_start, put_words
from warpsan.engine.core.state import Block, Run, Warp
from warpsan.native.dialect import U32, Ptr, inline
from warpsan.native.primitives import V32, each, fill, lane_numbers

WARP_BITS = 0x3E0
MANY_LANES = 1 << 10
MANY_WARPS = 1 << 11
ATOMIC = 1 << 12
TICK = 1 << 13
LAST_STAMP = (1 << 32) - 2 * TICK
UNUSABLE = 0xFFFFFFFF
MOST_LOGGED_READS = 512
SURVEY_READS = 32


@inline
def _settled(warp: Warp, cells: V32) -> int:
    """The lanes that are ordered after all that their cell stands for."""
    earlier = cells.below(warp.block.epoch_stamp)
    own = (cells & (ATOMIC - 1)).equal(lane_numbers() + (warp.index << 5))
    synced = (cells & (MANY_WARPS | WARP_BITS)).equal(warp.index << 5) & cells.below(warp.synced_stamp)
    return earlier | own | synced


@inline
def _cell_offsets(run: Run, offsets: V32) -> V32:
    return offsets >> run.granule_shift << 2


@inline
def _mine(warp: Warp) -> V32:
    return lane_numbers() + (warp.block.stamp | warp.index << 5)


@inline
def _put(warp: Warp, table: int, where: V32, cells: V32, lanes: int, start: int) -> int:
    """Returns the lanes whose cell another lane took."""
    if start != SCATTERED:
        cells.store_lanes(table + start, lanes)
        return 0
    scratch = warp.worker.offers
    where.store(scratch.words.address)
    cells.store(scratch.taint.address)
    put_words(table, scratch.words, scratch.taint, lanes, SCATTERED)
    return V32.gather(table, where, lanes).differs(cells) & lanes if lanes & (lanes - 1) else 0


@inline
def _share(warp: Warp, table: int, where: V32, old: V32, lanes: int, start: int, flag: int) -> None:
    """Adds the lanes to cells that may stand for several threads."""
    strangers = (old & (MANY_WARPS | WARP_BITS)).differs(warp.index << 5)
    crowd = V32.of(MANY_LANES | MANY_WARPS).where(strangers, MANY_LANES)
    cells = _mine(warp) | V32.of(flag).where(_settled(warp, old), crowd | flag)
    for lane in each(_put(warp, table, where, cells, lanes, start)):
        Ptr[U32](table + warp.worker.offers.words[lane])[0] |= MANY_LANES


@inline
def _granules(run: Run, size: int) -> int:
    return max(1, size >> (run.granule_shift & 63))


def flush_log(block: Block) -> None:
    for index in range(block.logged):
        logged = block.log[index]
        where = _cell_offsets(logged.warp.run, V32.load(logged.offsets.address))
        for granule in range(_granules(logged.warp.run, logged.bytes)):
            table = block.read_stamps + 4 * granule
            old = V32.gather(table, where, logged.lanes)
            _share(logged.warp, table, where, old, logged.lanes, SCATTERED, 0)
    block.logged = 0


def _find_written(run: Run, block: Block) -> None:
    """Notes the variables that the block has written in full. Enough reads go by to pay for looking."""
    block.reads_until_survey = SURVEY_READS + (run.shared_bytes >> run.granule_shift) // 128
    for index in range(min(32, run.shared_extent_count)):
        cell = run.shared_extents[2 * index] >> run.granule_shift
        end = run.shared_extents[2 * index + 1] >> run.granule_shift
        while cell < end and not block.written_variables >> index & 1:
            lanes = lane_numbers().below(end - cell)
            if V32.load_lanes(block.write_stamps + 4 * cell, lanes).below(block.start_stamp) & lanes:
                break
            cell += 32
            block.written_variables |= (cell >= end) << index


@inline
def _all_written(warp: Warp, offsets: V32, lanes: int, size: int) -> bool:
    block = warp.block
    extents = warp.run.shared_extents
    for index in each(block.written_variables):
        room = (extents[2 * index + 1] - extents[2 * index] & -4) - size + 1
        if room > 0 and not lanes & ~(offsets - extents[2 * index]).below(room):
            return True
    block.reads_until_survey -= 1
    if not block.reads_until_survey:
        _find_written(warp.run, block)
    return False


@inline
def admits_read(warp: Warp, offsets: V32, lanes: int, size: int) -> bool:
    """Scattered reads are only logged: most are never followed by a write before the next barrier."""
    block = warp.block
    where = _cell_offsets(warp.run, offsets)
    granules = _granules(warp.run, size)
    start = packed_start(where, lanes, 4) if granules == 1 else SCATTERED
    at_rest = start == SCATTERED and not block.wrote and _all_written(warp, offsets, lanes, size)
    for granule in range(0 if at_rest else granules):
        written = fetch_words(block.write_stamps + 4 * granule, where, lanes, start)
        if lanes & (written.below(block.start_stamp) | ~_settled(warp, written)):
            return False
    warp.filtered |= lanes
    if start != SCATTERED:
        old = V32.load_lanes(block.read_stamps + start, lanes)
        _share(warp, block.read_stamps, where, old, lanes, start, 0)
        return True
    logged = block.log[block.logged]
    offsets.store(logged.offsets.address)
    logged.lanes = lanes
    logged.bytes = size
    logged.warp = warp
    block.logged += 1
    if block.logged == MOST_LOGGED_READS:
        flush_log(block)
    return True


@inline
def admits_write(warp: Warp, offsets: V32, lanes: int, size: int, atomic: int) -> bool:
    block = warp.block
    block.wrote = 1
    if block.logged:
        flush_log(block)
    where = _cell_offsets(warp.run, offsets)
    granules = _granules(warp.run, size)
    start = packed_start(where, lanes, 4) if granules == 1 else SCATTERED
    warp.filtered |= lanes
    for granule in range(granules):
        table = block.write_stamps + 4 * granule
        written = fetch_words(table, where, lanes, start)
        allowed = _settled(warp, written)
        if atomic:
            allowed |= (written & ATOMIC).differs(0) & written.differs(UNUSABLE)
            allowed &= ~written.below(block.start_stamp)
        allowed &= _settled(warp, fetch_words(block.read_stamps + 4 * granule, where, lanes, start))
        if lanes & ~allowed:
            return False
        if atomic:
            _share(warp, table, where, written, lanes, start, ATOMIC)
        elif _put(warp, table, where, _mine(warp), lanes, start):
            return False
    return True


def stamp_bytes(run: Run) -> int:
    return (run.shared_bytes >> run.granule_shift << 2) + 256


def clear_stamps(run: Run, block: Block) -> None:
    fill(block.read_stamps, 0, stamp_bytes(run))
    fill(block.write_stamps, 0xFF, stamp_bytes(run))
    for index in range(run.shared_extent_count):
        first = run.shared_extents[2 * index] >> run.granule_shift
        end = max(first + 1, run.shared_extents[2 * index + 1] >> run.granule_shift)
        fill(block.write_stamps + 4 * first, 0, 4 * (end - first))
    block.stamp = 0


def start_stamps(run: Run, block: Block) -> None:
    """What the block before left in the cells is older than the start, which marks it as uninitialised."""
    if block.stamp > LAST_STAMP // 2:
        clear_stamps(run, block)
    block.stamp += TICK
    block.start_stamp = block.epoch_stamp = block.stamp
    block.reads_until_survey = SURVEY_READS


def _rewind(run: Run, block: Block) -> None:
    """Just after a barrier, all that matters of a cell is whether it was written."""
    cells = Ptr[U32](block.write_stamps)
    for index in range(stamp_bytes(run) // 4):
        if cells[index] != UNUSABLE:
            cells[index] = TICK if cells[index] >= block.start_stamp else 0
    fill(block.read_stamps, 0, stamp_bytes(run))
    block.start_stamp = block.stamp = TICK


def stamp_block_barrier(run: Run, block: Block) -> None:
    if block.unpublished_stamps:
        return
    if block.stamp >= LAST_STAMP:
        _rewind(run, block)
    block.stamp += TICK
    block.epoch_stamp = block.stamp
    block.logged = block.wrote = 0
    for index in each(block.alive):
        block.warps[index].filtered = 0
        block.warps[index].synced_stamp = 0


def stamp_warp_barrier(warp: Warp, lanes: int) -> None:
    block = warp.block
    if lanes == warp.live and warp.filtered and not warp.filtered & ~lanes and block.stamp < LAST_STAMP:
        flush_log(block)
        block.stamp += TICK
        warp.synced_stamp = block.stamp
