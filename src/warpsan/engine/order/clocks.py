"""Vector clocks: immutable 32-way tries that share their unchanged parts.

A clock maps keys to times, and knows every access made before the key's time. There is a key for each
block (all its threads), each thread, and each chain of strong writes (where the time is a position).
In a kernel with proxy fences all these lie under the root's first child, and its next children repeat
those that a fence has shown to each `Proxy`. So too with OpenCL's fence flags, where two further children
hold what is known only of global memory, and only of shared.
A clock is the number of its root node. Node 0 is all zeros, and is the empty clock at every level.
"""

from warpsan.engine.core.arena import scramble, stop, zeroed
from warpsan.engine.core.codes import Status
from warpsan.engine.core.ops import BOTH_FLAGS, LOCAL_FLAG
from warpsan.engine.core.records import HashTable, Location, Memo
from warpsan.engine.core.state import NODE, Block, Run, Worker
from warpsan.model.qualifiers import Space
from warpsan.native.dialect import U32, Ptr, cold, inline, offset_of, size_of
from warpsan.native.primitives import V32, each, fetch_add, fill

FEWEST_NODES = 1 << 14  # before the first collection
MOVED = 0xFFFFFFFF
CHANNELS = 6
JOINS = 1 << 12
LEAVES = 64
CHAIN_BATCH = 1024
FIRST_SPACE = 4  # among the root's children
NEXT_CHAIN = offset_of(Run, "next_chain")


@inline
def warp_key(run: Run, block: int, warp: int) -> int:
    return ((run.blocks + 31) & -32) + (block * run.warps + warp) * 32


@inline
def chain_key(run: Run, chain: int) -> int:
    return warp_key(run, run.blocks, 0) + chain


def new_chains(worker: Worker, count: int) -> int:
    """The first of one, or of whole runs of 32. They are unique among all workers."""
    first = worker.next_chain if count == 1 else (worker.next_chain + 31) & -32
    if first + count > worker.last_chain:
        first = fetch_add(worker.run.address + NEXT_CHAIN, CHAIN_BATCH)
        worker.last_chain = first + CHAIN_BATCH
        if worker.last_chain > worker.run.chain_limit:
            stop(worker.run, Status.MEMORY_LIMIT)
    worker.next_chain = first + count
    return first


@inline
def proxy_bias(run: Run, proxy: int) -> int:
    return proxy << 5 * (run.clock_depth - 1)


@inline
def space_bias(run: Run, space: int) -> int:
    return proxy_bias(run, FIRST_SPACE + space)


@inline
def space_of(flag: int) -> int:
    return Space.SHARED if flag == LOCAL_FLAG else Space.GLOBAL


@inline
def _node(worker: Worker, clock: int) -> Ptr[U32]:
    assert 0 <= clock <= worker.node_count < worker.run.most_nodes
    return Ptr[U32](worker.nodes + clock * NODE)


@inline
def _new(worker: Worker, contents: V32) -> int:
    worker.node_count += 1
    contents.store(_node(worker, worker.node_count).address)
    return worker.node_count


@inline
def times_near(worker: Worker, clock: int, key: int) -> Ptr[U32]:
    """The times of the 32 keys that differ from this one only in their last five bits."""
    assert not key >> 5 * worker.run.clock_depth
    question = clock << 39 | key >> 5
    memo = worker.leaves[(scramble(question) >> 40) & (LEAVES - 1)]
    if memo.question != question:
        shift = 5 * (worker.run.clock_depth - 1)
        while shift and clock:
            clock = _node(worker, clock)[key >> (shift & 63) & 31]
            shift -= 5
        memo.question = question
        memo.node = clock
    return _node(worker, memo.node)


@inline
def time_of(worker: Worker, clock: int, key: int) -> int:
    return times_near(worker, clock, key)[key & 31]


def _raise(worker: Worker, clock: int, key: int, times: V32, shift: int) -> int:
    old = V32.load(_node(worker, clock).address)
    if shift:
        digit = key >> (shift & 63) & 31
        child = _raise(worker, _node(worker, clock)[digit], key, times, shift - 5)
        new = V32.of(child).where(1 << digit, old)
    else:
        new = old.maximum(times)
    return _new(worker, new) if new.differs(old) else clock


def with_times(worker: Worker, clock: int, key: int, times: V32) -> int:
    assert not key >> 5 * worker.run.clock_depth
    return _raise(worker, clock, key, times, 5 * (worker.run.clock_depth - 1))


def with_time(worker: Worker, clock: int, key: int, time: int) -> int:
    return with_times(worker, clock, key, V32.of(time).where(1 << (key & 31), 0))


def _join(worker: Worker, first: int, second: int, depth: int) -> int:
    """Two clocks often hold the same times in different nodes, so recent results are remembered."""
    if not worker.joins:
        worker.joins = Ptr[Memo](zeroed(worker, JOINS * size_of(Memo)))
    pair = first << 32 | second
    memo = worker.joins[(scramble(pair) >> 40) & (JOINS - 1)]
    if memo.question != pair:
        joined = _join_afresh(worker, first, second, depth)
        memo.question = pair
        memo.node = joined
    return memo.node


def _join_afresh(worker: Worker, first: int, second: int, depth: int) -> int:
    ours = V32.load(_node(worker, first).address)
    theirs = V32.load(_node(worker, second).address)
    both = ours.maximum(theirs)
    if depth > 1:
        for digit in each(ours.differs(theirs) & ours.differs(0) & theirs.differs(0)):
            child = _join(worker, _node(worker, first)[digit], _node(worker, second)[digit], depth - 1)
            both = V32.of(child).where(1 << digit, both)
    if not both.differs(theirs):
        return second
    return _new(worker, both) if both.differs(ours) else first


@inline
def join(worker: Worker, first: int, second: int) -> int:
    if first == second or not first or not second:
        return first | second
    return _join(worker, first, second, worker.run.clock_depth)


def shown_to(worker: Worker, clock: int, proxies: int, source: int) -> int:
    """A clock in which these proxies, a bit each, know what the proxy `source` does in this one."""
    return _new(worker, V32.of(_node(worker, clock)[source]).where(proxies, 0))


def _within_space(worker: Worker, clock: int, space: int) -> int:
    root = _node(worker, clock)
    known = root[0] | root[FIRST_SPACE + space]
    if root[0] and root[FIRST_SPACE + space]:
        known = _join(worker, root[0], root[FIRST_SPACE + space], worker.run.clock_depth - 1)
    return _new(worker, V32.of(known).where(1 << (FIRST_SPACE + space), 0)) if known else 0


@inline
def restricted(worker: Worker, clock: int, flags: int) -> int:
    """What the clock knows of the memory that these fence flags name."""
    if flags == BOTH_FLAGS:
        return clock
    return _within_space(worker, clock, space_of(flags)) if flags else 0


def _move(worker: Worker, clock: int, depth: int) -> int:
    if not clock:
        return 0
    old = Ptr[U32](worker.spare_nodes + clock * NODE)
    if old[0] != MOVED:
        contents = V32.load(old.address)
        moved = _new(worker, contents)
        if depth > 1:
            for digit in each(contents.differs(0)):
                _node(worker, moved)[digit] = _move(worker, old[digit], depth - 1)
        old[0] = MOVED
        old[1] = moved
    return old[1]


def _move_all(worker: Worker, clocks: Ptr[U32], which: int) -> None:
    for index in each(which):
        clocks[index] = _move(worker, clocks[index], worker.run.clock_depth)


def _move_locations(worker: Worker, table: HashTable) -> None:
    for index in range(table.capacity):
        if table.cells[index].value:
            _move_all(worker, Location(table.cells[index].value).clocks, 15)


def _move_block(worker: Worker, block: Block) -> None:
    depth = worker.run.clock_depth
    block.clock = _move(worker, block.clock, depth)
    block.final_clock = _move(worker, block.final_clock, depth)
    _move_locations(worker, block.locations)
    _move_locations(worker, block.mbarriers)
    if not block.rank:
        _move_all(worker, block.cluster.clocks, 15)
    for number in range(16):
        block.barriers[number].clock = _move(worker, block.barriers[number].clock, depth)
        _move_all(worker, block.barriers[number].sequenced, 63 if block.used_barriers >> number & 1 else 0)
    for index in each(block.alive):
        warp = block.warps[index]
        _move_all(worker, warp.clocks, warp.private)
        _move_all(worker, warp.sequenced, 63 if warp.fences else 0)
        for channel in range(CHANNELS if warp.fences else 0):
            fences = warp.fences[channel]
            fenced = V32.load(fences.time.address).differs(0)
            _move_all(worker, fences.block_clock, fenced & V32.load(fences.block_clock.address).differs(0))
            _move_all(worker, fences.own_clock, fenced & V32.load(fences.own_clock.address).differs(0))
            _move_all(worker, fences.pending, V32.load(fences.pending.address).differs(0))


@inline
def collect(worker: Worker) -> None:
    """Frees dead nodes if there may be many. The caller must hold no clock in a variable."""
    if worker.node_count >= max(FEWEST_NODES, worker.node_limit):
        _collect(worker)


@cold
def _collect(worker: Worker) -> None:
    old = worker.nodes
    worker.nodes = worker.spare_nodes
    worker.spare_nodes = old
    worker.node_count = 0
    fill(worker.leaves.address, 0, LEAVES * size_of(Memo))
    fill(worker.joins.address, 0, JOINS * size_of(Memo) if worker.joins else 0)
    _move_locations(worker, worker.locations)
    roots = worker.locations.capacity
    for index in range(worker.resident_count):
        block = worker.residents[index]
        if block:
            _move_block(worker, block)
            roots += block.locations.capacity + worker.run.warps * 16
    # The next collection comes after enough new nodes to pay for this one.
    worker.node_limit = 2 * worker.node_count + roots // 2
    if worker.node_limit > worker.run.most_nodes // 2:
        stop(worker.run, Status.MEMORY_LIMIT)
