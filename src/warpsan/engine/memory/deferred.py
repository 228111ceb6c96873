"""Atomics that nothing in the run can observe: their results are unused, and their region has no history.

Workers that run side by side only log them. They take effect at the end, in the order of their blocks, so
workers do not queue for a counter, and a floating-point sum is what one worker would have made it.
"""

from warpsan.engine.core.arena import allocate, unlock
from warpsan.engine.core.lanes import lane_value, read, write
from warpsan.engine.core.ops import AccessOp
from warpsan.engine.core.records import Deferred, Region
from warpsan.engine.core.state import Reach, Worker
from warpsan.engine.memory.regions import open_to_write, page_at
from warpsan.model.qualifiers import Space
from warpsan.native.dialect import Ptr, Ref, export, inline, size_of
from warpsan.native.primitives import call, each, population

MOST_LOGGED_BYTES = 1 << 29  # by all workers


@inline
def may_defer(reach: Reach) -> bool:
    op = reach.op
    run = reach.warp.run
    if not op.combine or reach.space != Space.GLOBAL or reach.recorded or reach.defined:
        return False
    if op.observed | op.in_wait | op.polls | op.actor | op.unchecked or op.values[1] != op.values[2]:
        return False
    if run.tracking | run.unchecked | run.seed | run.cooperative or run.watch or run.cluster_size > 1:
        return False
    return reach.warp.worker.deferred_bytes * run.parallel < MOST_LOGGED_BYTES


@inline
def _update(worker: Worker, op: AccessOp, region: Region, address: int, value: int) -> None:
    page = page_at(region, address)
    if page.run != worker.run.number or not page.saved:
        unlock(open_to_write(worker, region, address).address)
    host = region.host + address - region.start
    write(host, op.size, call(op.combine, read(host, op.size), value, value))


def defer(reach: Reach, lanes: int) -> None:
    op = reach.op
    worker = reach.warp.worker
    values = reach.warp.registers + op.values[1]
    if not worker.run.parallel:
        for lane in each(lanes):
            value = lane_value(values, op.wide_values, lane)
            _update(worker, op, reach.region, reach.start + reach.offsets[lane], value)
        return
    size = size_of(Deferred) + 16 * population(lanes)
    worker.deferred_bytes += size
    logged = Deferred(allocate(worker, size))
    logged.next = Deferred(0)
    logged.op = op
    logged.region = reach.region
    logged.block = reach.warp.block.index
    logged.count = 0
    for lane in each(lanes):
        logged.updates[2 * logged.count] = reach.start + reach.offsets[lane]
        logged.updates[2 * logged.count + 1] = lane_value(values, op.wide_values, lane)
        logged.count += 1
    if worker.deferred:
        worker.last_deferred.next = logged
    else:
        worker.deferred = logged
    worker.last_deferred = logged


@export
def apply_deferred(workers: Ptr[Ref[Worker]], count: int) -> None:
    while True:
        earliest = Worker(0)
        for index in range(count):
            worker = workers[index]
            if worker.deferred and (not earliest or worker.deferred.block < earliest.deferred.block):
                earliest = worker
        if not earliest:
            return
        logged = earliest.deferred
        block = logged.block
        while logged and logged.block <= block + 1:  # no other worker had a block in between
            block = logged.block
            for at in range(0, 2 * logged.count, 2):
                _update(earliest, logged.op, logged.region, logged.updates[at], logged.updates[at + 1])
            logged = logged.next
        earliest.deferred = logged
