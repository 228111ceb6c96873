"""Which block and warp runs next. Blocks are admitted in index order; a seed varies only the interleaving.

Seed 0 runs each block until it ends or waits, and admits another only then. Seed 1 runs the latest resident
block, warp and lane first. Other seeds choose at random, and seed 2 does so after every strong access.
"""

from warpsan.engine.core.arena import allocate, need_serial, new_table, random_below, stop, zeroed
from warpsan.engine.core.codes import Pause, Status
from warpsan.engine.core.groups import dispatch, wake
from warpsan.engine.core.ops import Op
from warpsan.engine.core.state import REVERSE_SEED, Block, LoggedRead, Offers, Pieces, Reach, Run, Worker
from warpsan.engine.core.watch_state import Hold
from warpsan.engine.execution.blocks import retire_block, start_block
from warpsan.engine.order.shared_filter import MOST_LOGGED_READS, flush_log
from warpsan.engine.sync.clusters import check_endings
from warpsan.engine.sync.hangs import explain_stuck_block, record_waiters
from warpsan.engine.sync.waves import release_partner
from warpsan.model.causes.hangs import EndlessWait, WaitsForLaterBlock
from warpsan.native.dialect import Ptr, Ref, export, inline, offset_of, size_of
from warpsan.native.primitives import each, fetch_add, fill, highest, lowest

FUEL = 1 << 14  # instructions in a warp's turn
VISIT = 1 << 19  # and in a block's
IDLE_PASSES = 3
SHAKING_PASSES = 4
WINDOW = 128  # blocks that a seeded schedule interleaves
SHARES = 3  # of what is left, for each worker
LAST_TIME = (1 << 32) - (1 << 28)
NEXT_BLOCK = offset_of(Run, "next_block")
FIRST_RESET = offset_of(Worker, "events")


@inline
def _pick_warp(worker: Worker, block: Block) -> int:
    seed = worker.run.seed
    if seed == REVERSE_SEED:
        earlier = block.ready & ((2 << block.turn) - 1) if block.steps else 0
        index = highest(earlier or block.ready)
        block.turn = (index - 1) & 31
        return index
    later = block.ready & -(1 << (random_below(worker, worker.run.warps) if seed else block.turn))
    index = lowest(later or block.ready)
    block.turn = index + 1
    return index


def _visit(worker: Worker, block: Block) -> None:
    """Runs the block until no warp is ready, or for a while."""
    run = worker.run
    for index in each(block.yielded):
        wake(block.warps[index])
    block.ready |= block.yielded
    block.yielded = 0
    start = block.steps
    if not start:
        worker.steps += run.length * run.warps
    while block.ready and block.steps - start < VISIT and not run.status and not worker.call:
        warp = block.warps[_pick_warp(worker, block)]
        block.ready ^= 1 << warp.index
        warp.fuel = FUEL
        if run.seed:
            worker.first_lane = random_below(worker, 32)
        dispatch(Op(0), warp.registers, warp, 0)
        release_partner(warp)
        block.steps += FUEL + 1 - warp.fuel
    worker.steps += block.steps - start
    if block.alive:
        flush_log(block)
    if block.ready and not worker.call:
        worker.events += 1
    if run.status:
        return
    if block.steps > run.max_steps or block.time > LAST_TIME:
        need_serial(run)
        stop(run, Status.STEP_LIMIT)
    elif block.alive and not block.ready and not block.yielded:
        explain_stuck_block(block)
        stop(run, Status.HUNG)


def _blocks_remain(worker: Worker) -> bool:
    run = worker.run
    if worker.next_block == worker.last_block:
        # Long stretches keep workers off each other's pages; they shrink so that all end together.
        left = max(0, run.blocks - run.next_block) // run.cluster_size
        share = (max(1, left // (SHARES * run.parallel)) if run.parallel else 1) * run.cluster_size
        worker.next_block = min(run.blocks, fetch_add(run.address + NEXT_BLOCK, share))
        worker.last_block = min(run.blocks, worker.next_block + share)
    return worker.next_block < worker.last_block


def _record_waiters(worker: Worker, cause: int) -> None:
    for index in range(worker.resident_count):
        record_waiters(worker.residents[index], cause)


def _make_way(worker: Worker) -> None:
    """A replay is holding a thread back. It goes on once nothing that could overtake it is left to start."""
    run = worker.run
    sides = run.watch.sides
    worker.idle_passes = 0
    needs_blocks = worker.reads_flags or (sides[0].thread ^ sides[1].thread) >> 10
    if needs_blocks and worker.resident_count < run.capacity and _blocks_remain(worker):
        worker.crowded = max(worker.crowded, min(run.capacity, 2 * worker.resident_count))
    else:
        run.watch.hold = Hold.RELEASED


def _all_stalled(worker: Worker) -> None:
    """More blocks than fit are admitted in the end, to tell a grid that is too large from a deadlock."""
    run = worker.run
    need_serial(run)
    # Waiters that take something and give it back may all have stopped while they held it.
    if worker.waiters_write and worker.shaken_at != worker.departures + 1:
        worker.shaken_at = worker.departures + 1
        worker.shaking = SHAKING_PASSES
        worker.idle_passes = 0
        return
    if not worker.reads_flags or not _blocks_remain(worker) or worker.resident_count > 2 * run.capacity:
        _record_waiters(worker, EndlessWait.code)
        stop(run, Status.HUNG)
        return
    if not worker.crowded and not run.cooperative and not run.seed:
        _record_waiters(worker, WaitsForLaterBlock.code)
    worker.crowded = run.capacity if worker.resident_count < run.capacity else 2 * run.capacity + 1


def _order_residents(worker: Worker) -> None:
    if worker.run.seed > REVERSE_SEED:
        for index in range(1, worker.resident_count):
            other = random_below(worker, index + 1)
            block = worker.residents[index]
            worker.residents[index] = worker.residents[other]
            worker.residents[other] = block


def _start_pass(worker: Worker) -> None:
    run = worker.run
    count = 0
    for index in range(worker.resident_count):
        if worker.residents[index]:
            worker.residents[count] = worker.residents[index]
            count += 1
    worker.resident_count = count
    worker.shaking = max(0, worker.shaking - 1)
    idle = count and worker.events == worker.pass_events and worker.digest == worker.pass_digest
    worker.idle_passes = worker.idle_passes + 1 if idle else 0
    if worker.idle_passes >= IDLE_PASSES and run.watch and run.watch.hold == Hold.HOLDING:
        _make_way(worker)
    elif worker.idle_passes >= IDLE_PASSES:
        _all_stalled(worker)
    elif count and run.cooperative and run.serial:
        worker.crowded = run.capacity
    wanted = max(worker.crowded, min(WINDOW, run.capacity) if run.seed else 1)
    worker.pass_events = worker.events
    worker.pass_digest = worker.digest
    while worker.resident_count < wanted and not run.status and _blocks_remain(worker):
        block = Block(0)
        for _ in range(run.cluster_size):
            block = start_block(worker, worker.next_block, block)
            worker.residents[worker.resident_count] = block
            worker.resident_count += 1
            worker.next_block += 1
        worker.events += 1
    worker.peak_residents = max(worker.peak_residents, worker.resident_count)
    worker.cursor = worker.left_waiting = 0
    _order_residents(worker)


def _finish(worker: Worker, block: Block, place: int) -> None:
    """A block's shared memory stays until its whole cluster has ended, so that late accesses are judged."""
    run = worker.run
    cluster = block.cluster
    cluster.running -= 1
    if cluster.running:
        return
    for rank in range(run.cluster_size if run.cluster_size > 1 or run.proxies else 0):
        check_endings(worker, cluster.members[rank])
    for index in range(worker.resident_count if run.cluster_size > 1 else 0):
        if worker.residents[index] and worker.residents[index].cluster.address == cluster.address:
            worker.residents[index] = Block(0)
    worker.residents[place] = Block(0)
    for rank in range(run.cluster_size):
        retire_block(worker, cluster.members[rank])


@export
def prepare(worker: Worker) -> None:
    fill(worker.address + FIRST_RESET, 0, size_of(Worker) - FIRST_RESET)
    run = worker.run
    worker.reach = Reach(zeroed(worker, size_of(Reach)))
    worker.offers = Offers(zeroed(worker, size_of(Offers)))
    worker.pieces = Pieces(zeroed(worker, size_of(Pieces)) if run.asynchronous else 0)
    worker.log = Ptr[LoggedRead](allocate(worker, MOST_LOGGED_READS * size_of(LoggedRead)))
    worker.evidence = new_table(worker)
    if not run.parallel:
        run.shown = new_table(worker)
    worker.footprint = new_table(worker)
    worker.locations = new_table(worker)
    most_residents = min(run.blocks, 2 * run.capacity + run.cluster_size)
    worker.residents = Ptr[Ref[Block]](allocate(worker, 8 * most_residents))


@export
def work(worker: Worker, until: int) -> int:
    """Runs until its steps pass `until`. All its state is in `worker`, so it can be called again."""
    run = worker.run
    while not run.status:
        if worker.steps >= until:
            return Pause.TIME
        if worker.cursor == worker.resident_count:
            _start_pass(worker)
            if run.status or not worker.resident_count:
                break
        index = worker.resident_count - 1 - worker.cursor if run.seed == REVERSE_SEED else worker.cursor
        block = worker.residents[index]
        if block and block.alive:
            _visit(worker, block)
            if worker.call and not run.status:
                return Pause.CALL
            if not block.alive:
                _finish(worker, block, index)
                # In reverse, waiters look again as each block ends, so as to leave as early as they can.
                if run.seed == REVERSE_SEED and worker.left_waiting:
                    worker.cursor = worker.resident_count - 1
            worker.left_waiting |= block.yielded
        worker.cursor += 1
        if run.budget and worker.steps > run.budget:
            stop(run, Status.BUDGET_SPENT)
    return Pause.DONE


@export
def help_out(worker: Worker) -> int:
    """A thread's start routine."""
    prepare(worker)
    work(worker, 1 << 62)
    return 0
