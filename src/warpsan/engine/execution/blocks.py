"""Setting up a block. Its storage is reused, so memory follows the resident blocks and not the grid."""

from warpsan.engine.core.arena import allocate, new_table, zeroed
from warpsan.engine.core.groups import NOWHERE, enqueue, launched_lanes
from warpsan.engine.core.lanes import set_lane
from warpsan.engine.core.ops import Preset, PresetSource, Width
from warpsan.engine.core.records import LINE, Fences, Line
from warpsan.engine.core.state import (
    Barrier,
    Block,
    BlockProgress,
    Cluster,
    Mbarrier,
    Run,
    Warp,
    WarpProgress,
    Worker,
)
from warpsan.engine.order.clocks import CHANNELS
from warpsan.engine.order.history import forget
from warpsan.engine.order.shared_filter import clear_stamps, stamp_bytes, start_stamps
from warpsan.native.abi import ALL_LANES, RESERVED_SHARED_BYTES
from warpsan.native.dialect import U32, Ptr, Ref, inline, size_of
from warpsan.native.primitives import V32, V64, each, fill, unsigned_divide, unsigned_remainder


@inline
def _coordinate(index: int, extents: Ptr[int], axis: int) -> int:
    for before in range(axis):
        index = unsigned_divide(index, extents[before])
    return unsigned_remainder(index, extents[axis])


def _thread_value(preset: Preset, warp: Warp, lane: int) -> int:
    if preset.source <= PresetSource.TID_Z:
        return _coordinate(warp.index * 32 + lane, warp.run.shape, preset.source - PresetSource.TID_X)
    if preset.source == PresetSource.LANEMASK:
        own = 1 << lane
        return (own - 1) * (preset.value & 1) | own * (preset.value >> 1 & 1) | -2 * own * (preset.value >> 2)
    return lane if preset.source == PresetSource.LANEID else warp.index


@inline
def _spread(preset: Preset, warp: Warp, value: int) -> None:
    register = warp.registers + preset.register
    if preset.width == Width.NARROW:
        V32.of(value).store(register)
    elif preset.width == Width.WIDE:
        V64.of(value).store(register)
    else:
        Ptr[U32](register)[0] = value & ALL_LANES


def _new_warp(worker: Worker, block: Block, index: int) -> Warp:
    run = worker.run
    warp = Warp(zeroed(worker, size_of(Warp)))
    warp.block = block
    warp.worker = worker
    warp.run = run
    warp.index = index
    warp.registers = zeroed(worker, run.register_bytes)
    Ptr[U32](warp.registers)[0] = ALL_LANES
    warp.local = allocate(worker, 96 * run.local_bytes)
    warp.commits = allocate(worker, 2 * 128 * run.group_depth)
    if run.scopes:
        warp.fences = Ptr[Fences](allocate(worker, CHANNELS * size_of(Fences)))
    for number in range(run.preset_count):
        preset = run.presets[number]
        if preset.source == PresetSource.CONSTANT:
            _spread(preset, warp, preset.value)
        elif preset.source < PresetSource.ZERO:
            for lane in range(32):
                set_lane(warp.registers + preset.register, False, lane, _thread_value(preset, warp, lane))
    return warp


def _new_block(worker: Worker) -> Block:
    run = worker.run
    block = Block(zeroed(worker, size_of(Block)))
    block.locations = new_table(worker)
    block.mbarriers = new_table(worker)
    block.own_cluster = Cluster(allocate(worker, size_of(Cluster)))
    block.warps = Ptr[Ref[Warp]](allocate(worker, 8 * run.warps))
    for index in range(run.warps):
        block.warps[index] = _new_warp(worker, block, index)
    block.shared = zeroed(worker, 3 * run.shared_bytes)
    if run.filtering:
        block.write_stamps = allocate(worker, stamp_bytes(run))
        block.read_stamps = allocate(worker, stamp_bytes(run))
        block.log = worker.log
        clear_stamps(run, block)
    else:
        block.lines = Ptr[Line](zeroed(worker, run.shared_bytes // LINE * size_of(Line)))
    return block


def _block_value(run: Run, block: Block, source: int) -> int:
    if source == PresetSource.ZERO:
        return 0
    if source >= PresetSource.CLUSTER_CTARANK:
        return block.index % run.multiprocessors if source == PresetSource.SMID else block.rank
    axis = (source - PresetSource.CTAID_X) % 3
    cluster = _coordinate(unsigned_divide(block.index, run.cluster_size), run.grid, axis)
    within = _coordinate(block.rank, run.cluster, axis)
    if source >= PresetSource.CLUSTERID_X:
        return within if source >= PresetSource.CLUSTER_CTAID_X else cluster
    return cluster * run.cluster[axis] + within


def _preset_block(run: Run, block: Block, preset: Preset) -> None:
    value = _block_value(run, block, preset.source)
    for index in range(run.warps):
        _spread(preset, block.warps[index], value)


@inline
def _start_warp(run: Run, warp: Warp) -> None:
    fill(warp.address, 0, size_of(WarpProgress))
    warp.live = launched_lanes(warp)
    if run.asynchronous:
        warp.wgmma_committed = warp.wgmma_waited = warp.block.first_group
        fill(warp.commits, 0, 2 * 128 * run.group_depth)
    warp.next_resume = NOWHERE
    enqueue(warp, run.program, warp.live)
    for channel in range(CHANNELS if run.scopes else 0):
        V32.of(0).store(warp.fences[channel].time.address)
        V32.of(0).store(warp.fences[channel].pending.address)


def start_block(worker: Worker, index: int, previous: Block) -> Block:
    """Unless it is the first of its cluster, `previous` is the block before it."""
    run = worker.run
    assert 0 <= index < run.blocks and 0 < run.warps <= 32
    block = worker.free_blocks or _new_block(worker)
    worker.free_blocks = block.next_free
    fill(block.address, 0, size_of(BlockProgress))
    block.index = index
    block.ready = block.alive = (1 << run.warps) - 1
    block.time = 1
    block.rank = unsigned_remainder(index, run.cluster_size)
    block.cluster = previous.cluster if block.rank else block.own_cluster
    if not block.rank:
        fill(block.cluster.address, 0, size_of(Cluster))
        block.cluster.running = run.cluster_size
        block.cluster.missing = run.cluster_size * run.threads
    block.cluster.members[block.rank] = block
    for number in range(run.warps if run.asynchronous else 0):
        block.first_group = max(block.first_group, block.warps[number].wgmma_committed + 1)
    if run.filtering:
        start_stamps(run, block)
    elif run.flagged and run.reserved_shared:  # only what the user's values bring there is uninitialised
        fill(block.shared + run.shared_bytes + run.reserved_shared, 0xFF, RESERVED_SHARED_BYTES)
    for number in range(run.preset_count):
        if run.presets[number].source >= PresetSource.ZERO:
            _preset_block(run, block, run.presets[number])
    for number in range(run.warps):
        _start_warp(run, block.warps[number])
    return block


def retire_block(worker: Worker, block: Block) -> None:
    run = worker.run
    assert not (block.alive | block.ready)
    for index in range(0 if run.filtering else run.shared_extent_count):
        start = run.shared_extents[2 * index]
        end = run.shared_extents[2 * index + 1]
        # Uninitialised bytes are zero, so that nothing depends on which block had the storage before.
        for part in range(3):
            fill(block.shared + part * run.shared_bytes + start, 0, end - start)
        for line in range(start // LINE, (end + LINE - 1) // LINE):
            forget(worker, block.lines[line])
    for number in each(block.used_barriers):
        fill(block.barriers[number].address, 0, size_of(Barrier))
    block.used_barriers = 0
    for index in range(block.mbarriers.capacity):
        if block.mbarriers.cells[index].value:
            fill(block.mbarriers.cells[index].value, 0, size_of(Mbarrier))
    table = block.locations
    for index in range(table.capacity if table.used else 0):
        if table.cells[index].value:
            Ptr[int](table.cells[index].value)[0] = worker.free_locations
            worker.free_locations = table.cells[index].value
            table.cells[index].value = 0
    table.used = 0
    block.next_free = worker.free_blocks
    worker.free_blocks = block
    worker.finished += 1
