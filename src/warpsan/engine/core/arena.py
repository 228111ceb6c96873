"""Memory that lasts for a run, hash tables in it, and the ways to end a run early."""

from warpsan.engine.core.codes import Status
from warpsan.engine.core.records import CHUNK, UNIT, Cell, HashTable
from warpsan.engine.core.state import Run, Worker
from warpsan.native import primitives
from warpsan.native.dialect import Ptr, inline, offset_of, size_of

GOLDEN = 0x9E3779B97F4A7C15 - (1 << 64)
ARENA_USED = offset_of(Run, "arena_used")


@inline
def stop(run: Run, status: int) -> None:
    if not run.status:
        run.status = status


@inline
def need_serial(run: Run) -> None:
    """What is about to happen depends on the order of blocks. A lone worker has kept to that order."""
    if run.parallel:
        stop(run, Status.NEEDS_SERIAL)
    else:
        run.serial = 1


@inline
def lock(run: Run, address: int) -> None:
    while run.parallel and primitives.exchange(address, 1):
        while primitives.load_acquire(address):
            if primitives.has_crashed():
                primitives.crash()


@inline
def unlock(address: int) -> None:
    primitives.store_release(address, 0)


def allocate(worker: Worker, size: int) -> int:
    """Past the limit it still succeeds, out of slack, until the stopped run winds up."""
    assert size >= 0
    wanted = (size + UNIT - 1) & -UNIT
    size = wanted + UNIT if __debug__ and wanted != UNIT else wanted  # an overrun shows in the gap
    start = worker.arena_next if size < 64 else (worker.arena_next + 63) & -64
    if start + size > worker.arena_end:
        run = worker.run
        taken = (size + CHUNK - 1) & -CHUNK
        offset = primitives.fetch_add(run.address + ARENA_USED, taken)
        if offset + taken > run.arena_limit:
            stop(run, Status.MEMORY_LIMIT)
        start = run.arena + offset
        if __debug__:
            primitives.note_allocation(start, taken, False)
        if size <= CHUNK // 2:
            worker.arena_next = start + size
            worker.arena_end = start + taken
    else:
        worker.arena_next = start + size
    if __debug__:
        primitives.note_allocation(start, wanted, True)
    return start


def zeroed(worker: Worker, size: int) -> int:
    address = allocate(worker, size)
    primitives.fill(address, 0, size)
    return address


def keep(run: Run, size: int) -> int:
    """Memory that survives a rollback. For serial runs only."""
    run.kept_from -= (size + 63) & -64
    if run.kept_from < run.arena + 2 * run.arena_limit:
        stop(run, Status.MEMORY_LIMIT)
    if __debug__:
        primitives.note_allocation(run.kept_from, size, True)
    return run.kept_from


@inline
def unit_of(run: Run, address: int) -> int:
    return (address - run.arena) // UNIT


@inline
def at_unit(run: Run, unit: int) -> int:
    return run.arena + unit * UNIT


@inline
def scramble(number: int) -> int:
    """The high bits of the result are a hash."""
    return primitives.wrapping_mul(number, GOLDEN)


@inline
def mix(first: int, second: int) -> int:
    mixed = scramble(primitives.wrapping_add(scramble(first), second))
    return mixed ^ ((mixed >> 29) & 0x7FFFFFFFF)


def random_below(worker: Worker, limit: int) -> int:
    worker.random += 1
    drawn = scramble(mix(worker.run.seed, worker.random)) >> 32 & 0xFFFFFFFF
    return primitives.unsigned_remainder(drawn, limit)


def new_table(worker: Worker) -> HashTable:
    return HashTable(zeroed(worker, size_of(HashTable)))


@inline
def _probe(table: HashTable, first: int, second: int) -> Cell:
    assert table.used < table.capacity
    index = mix(first, second)
    while True:
        index &= table.capacity - 1
        cell = table.cells[index]
        if not cell.value or (cell.first == first and cell.second == second):
            return cell
        index += 1


def look_up(table: HashTable, first: int, second: int) -> int:
    return _probe(table, first, second).value if table.used else 0


def insert(worker: Worker, table: HashTable, first: int, second: int, value: int) -> None:
    if table.used * 2 >= table.capacity:
        old = table.cells
        count = table.capacity
        table.capacity = max(16, count * 2)
        size = table.capacity * size_of(Cell)
        table.cells = Ptr[Cell](keep(worker.run, size) if table.kept else allocate(worker, size))
        primitives.fill(table.cells.address, 0, size)
        table.used = 0
        for index in range(count):
            if old[index].value:
                insert(worker, table, old[index].first, old[index].second, old[index].value)
    cell = _probe(table, first, second)
    assert value and not cell.value
    cell.first = first
    cell.second = second
    cell.value = value
    table.used += 1


def record_at(worker: Worker, table: HashTable, first: int, second: int, size: int) -> int:
    """The record with this key, which starts as `size` zero bytes."""
    record = look_up(table, first, second)
    if not record:
        record = zeroed(worker, size)
        insert(worker, table, first, second, record)
    return record
