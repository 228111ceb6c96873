"""OpenCL's barriers (OpenCL C 3.0 §6.15.8, and §3.3.7 of the API's specification).

Local and global memory each have an order of their own, and a barrier adds only to those that its flags name.
Every work-item must come to it, with the same flags.
"""

from warpsan.engine.core.evidence import report, set_fact, thread_of
from warpsan.engine.core.groups import launched_lanes
from warpsan.engine.core.ops import ARGUMENTS_SHIFT, BOTH_FLAGS, LOCAL_FLAG, OrderingOp
from warpsan.engine.core.state import Barrier, Block, Warp, Worker
from warpsan.engine.order import causality
from warpsan.engine.order.clocks import collect, join, restricted, space_bias, space_of, with_time
from warpsan.engine.order.patterns import share_fences
from warpsan.engine.order.shared_filter import stamp_block_barrier, stamp_warp_barrier
from warpsan.model.causes.barriers import DifferentArguments, DifferentFlags, EndedBeforeBarrier
from warpsan.native.abi import ALL_LANES
from warpsan.native.dialect import U32, Ptr, cold, inline
from warpsan.native.primitives import V32, each, lowest, population


@inline
def lanes_with_flags(op: OrderingOp, registers: int, flags: int) -> int:
    if not op.flags:
        return ALL_LANES
    return (V32.load(registers + op.flags) & BOTH_FLAGS | op.spaces).equal(flags)


def check_flags(op: OrderingOp, warp: Warp, lanes: int, first_thread: int, flags: int) -> None:
    brought = V32.load(warp.registers + op.flags)
    strays = brought.differs(flags) & lanes
    if strays:
        other = brought.lane(lowest(strays))
        cause = DifferentArguments.code if (other ^ flags) >> ARGUMENTS_SHIFT else DifferentFlags.code
        evidence = report(warp.worker, cause, op, first_thread, op, thread_of(warp, lowest(strays)))
        set_fact(evidence, DifferentFlags.flags, flags)
        set_fact(evidence, DifferentFlags.other_flags, other)


@cold
def _report_ended(op: OrderingOp, block: Block, warps: int, thread: int) -> None:
    ended = arrived = expected = 0
    for index in each(warps):
        warp = block.warps[index]
        if arrived == expected and warp.live != launched_lanes(warp):
            ended = thread_of(warp, lowest(~warp.live))
        arrived += population(warp.live)
        expected += population(launched_lanes(warp))
    evidence = report(block.warps[0].worker, EndedBeforeBarrier.code, op, thread, op, thread)
    set_fact(evidence, EndedBeforeBarrier.ended, ended)  # type: ignore[arg-type]
    set_fact(evidence, EndedBeforeBarrier.arrived, arrived)
    set_fact(evidence, EndedBeforeBarrier.expected, expected)


def _order_one_space(worker: Worker, block: Block, flag: int) -> None:
    brought = 0
    for index in each(block.alive):
        if block.warps[index].private:
            brought = causality.with_private_clocks(block.warps[index], block.warps[index].live, brought)
    block.clock = join(worker, block.clock, restricted(worker, brought, flag))
    block.time += 1
    block.epochs[space_of(flag)] = block.time
    if flag == LOCAL_FLAG:
        block.dead_before = block.time
    if worker.run.scopes:  # A release passes on the block's clock, but not these epochs.
        key = space_bias(worker.run, space_of(flag)) + block.index
        block.clock = with_time(worker, block.clock, key, block.time)


def order_work_group(worker: Worker, block: Block, barrier: Barrier) -> None:
    if block.exited:
        _report_ended(barrier.op, block, (1 << worker.run.warps) - 1, barrier.thread)
        block.unpublished = block.unpublished_stamps = 0  # Races that follow from this would be only noise.
    flags = barrier.flags & BOTH_FLAGS | barrier.op.spaces
    if flags == BOTH_FLAGS:
        causality.order_block(worker, block)
    elif flags:
        _order_one_space(worker, block, flags)
    if flags & LOCAL_FLAG and worker.run.filtering:
        stamp_block_barrier(worker.run, block)


def order_sub_group(op: OrderingOp, warp: Warp, lanes: int) -> None:
    thread = thread_of(warp, lowest(lanes))
    if lanes != launched_lanes(warp):
        _report_ended(op, warp.block, 1 << warp.index, thread)
    flags = Ptr[U32](warp.registers + op.flags)[lowest(lanes)]
    check_flags(op, warp, lanes, thread, flags)
    flags = flags & BOTH_FLAGS | op.spaces
    collect(warp.worker)
    if flags and warp.run.scopes:
        share_fences(warp, lanes, warp.sequenced)
    if flags == BOTH_FLAGS:
        causality.order_lanes(warp, lanes)
    elif flags:
        brought = causality.brought_to_barrier(warp, lanes, 0)
        causality.learn(warp, lanes, restricted(warp.worker, brought, flags))
    if flags & LOCAL_FLAG:
        stamp_warp_barrier(warp, lanes)
