"""The ops that the engine itself handles. `native.abi` gives the header, and the ops that only compute.

Operands are byte offsets in the warp's registers; constants have registers too. A predicate operand is
odd when it is negated.
"""

from __future__ import annotations

from enum import IntEnum
from typing import Annotated

from warpsan.native.dialect import U8, U32, Ptr, Struct

# OpenCL's fence flags, which name the memory that an instruction orders.
LOCAL_FLAG = 1
GLOBAL_FLAG = 2
BOTH_FLAGS = 3
ARGUMENTS_SHIFT = 8  # above its flags, a barrier may carry a digest of a work-group function's arguments

# A shared address with a top byte is in the block of the cluster whose rank is one less.
RANK_SHIFT = 24
WITHIN_BLOCK = (1 << RANK_SHIFT) - 1


class Op(Struct):
    handler: int
    step: U32  # the first step with this source position and opcode, so that unrolled copies fold
    guard: U32


class BranchOp(Op):
    target: int
    cost: int  # of one trip, in instructions, if the branch goes backward


class TableBranchOp(Op):
    index: U32
    count: U32
    targets: Annotated[Ptr[int], "count"]


class WaitOp(BranchOp):
    """The backward branch of a waiting loop."""

    history: U32  # registers that hold a `waits.History`
    outermost: U8
    state_in_local_memory: U8
    polled: U32  # how many of `state` are the destinations of strong polls; they come first
    count: U32
    state: Annotated[Ptr[U32], "count"]  # a register's offset, plus its `Width`


class Width(IntEnum):
    NARROW = 0
    WIDE = 1
    PREDICATE = 2


class RegisterOp(Op):
    register: U32
    width: U8
    bits: U8
    use: U8


class Use(IntEnum):
    BRANCH = 0
    ADDRESS = 1
    STORE = 2


class CallOp(Op):
    """Served by Python."""

    site: U32
    frees: U32  # another order may use the memory afterwards


class CheckedOp(Op):
    reached: U8
    in_wait: U8


class AccessOp(CheckedOp):
    space: U8
    size: U8  # of one element
    count: U8
    bytes: U8
    wide_base: U8
    wide_values: U8
    base: U32
    values: Annotated[Ptr[U32], 4]  # of an atomic: its result, then its two operands
    signed: U8
    reads: U8
    writes: U8
    strong: U8  # volatile included
    offset: int
    region: int  # the one it used last
    combine: int  # an atomic's operation
    volatile: U8
    polls: U8
    flag: U8
    scope: U8
    acquires: U8
    releases: U8
    read_only: U8  # ld.global.nc
    actor: U8
    proxy: U8
    unchecked: U8
    quiet: U8
    replaces: U8  # an atomic that stores a value which does not depend on the old one
    commutes: U8  # no thread can tell in which order such accesses ran
    observed: U8  # its result is used
    alignment: U8
    may_fail: U8  # a compare-and-swap that fails is the load that follows it, which otherwise never runs
    own_space: U8  # it releases and acquires only the state space of its address
    # A seeded schedule may let other lanes go first, and other warps go next; but not inside a vector.
    splits: U8
    preempts: U8
    needs_history: U8  # learned: what it touches first is also touched in other ways
    suspected: U8  # learned: a later write races with some of its loads
    superseded: U8  # learned: the history let one of its loads stand for an earlier one
    keeps_loads: U8  # it may not, since only the earlier one might be used


class OrderingOp(CheckedOp):
    spaces: U8  # the fence flags that it has whatever `flags` holds
    flags: U32  # the register of its fence flags if it follows OpenCL's rules, or else zero


class FenceOp(OrderingOp):
    scope: U8
    acquires: U8
    releases: U8
    sequential: U8
    proxies: U8  # a bit for each `Proxy`


class Arrival(IntEnum):
    SYNC = 0
    ARRIVE = 1
    POPC = 2
    AND = 3
    OR = 4


class BarrierOp(OrderingOp):
    arrival: U8
    aligned: U8
    number: U32
    count: U32  # zero, like `iteration`, if there is none
    iteration: U32
    predicate: U32
    result: U32


class Collective(IntEnum):
    SYNC = 0
    ELECT = 1
    SHFL_UP = 2
    SHFL_DOWN = 3
    SHFL_BFLY = 4
    SHFL_IDX = 5
    VOTE_ALL = 6
    VOTE_ANY = 7
    VOTE_UNI = 8
    VOTE_BALLOT = 9
    MATCH_ANY = 10
    MATCH_ALL = 11
    REDUX = 12
    WHOLE_WARP = 13  # all 32 lanes meet at this very instruction, which orders no memory
    SUB_GROUP = 14  # OpenCL's barrier, at which all the lanes that were launched meet likewise
    LIVE_LANES = 15  # as WHOLE_WARP, but for lanes that have exited


class CollectiveOp(OrderingOp):
    kind: U8
    wide_value: U8
    members: U32
    value: U32
    lane: U32
    clamp: U32
    result: U32
    predicate: U32  # the second result
    combine: int


class RearrangeOp(Op):
    """Sets each half of each lane of a register from any half of any lane of any other."""

    result: U32
    whole_words: U32  # each high half comes from beside the low one
    halves: Annotated[Ptr[U32], 64]  # byte offsets: the low halves, then the high


class GroupOp(CheckedOp):
    """Commits a group of asynchronous operations, or waits for all but the newest few."""

    actor: U8
    pending: U32


class EventOp(CheckedOp):
    event: U32
    result: U32


class MbarrierOp(CheckedOp):
    wide_base: U8
    base: U32
    offset: int
    scope: U8
    relaxed: U8
    drops: U8
    must_not_complete: U8
    parity: U8
    times_out: U8
    counts: U8  # a copy's arrival is one of those expected
    count: U32  # these are registers, or zero if absent
    bytes: U32
    phase: U32
    result: U32


class CopyOp(CheckedOp):
    """Moves pieces of up to 16 bytes through hidden registers, by way of the access ops that follow it."""

    following: int
    read: AccessOp
    write: AccessOp
    read_byte: AccessOp
    write_elements: Ptr[AccessOp]  # a byte; for a reduction an element, by a tensor map's element type
    read_map: AccessOp  # for a tensor copy. Its base is the map's address.
    mbarrier: MbarrierOp
    reduces: U8
    loads: U8  # a tensor copy's direction
    dimensions: U8
    size: U32  # registers, or zero if absent
    ignore: U32
    multicast: U32
    coordinates: Annotated[Ptr[U32], 5]


class WgmmaOp(CheckedOp):
    following: int
    read: AccessOp
    multiply: int
    operands: int
    descriptors: Annotated[Ptr[U32], 2]
    tag_count: int
    tags: Annotated[Ptr[U32], "tag_count"]  # of its accumulators and A registers


class TagOp(Op):
    """A `matrices.Tag` follows each register that may hold the result of a wgmma."""

    tag: U32
    source: U32
    pinned: U8  # the compiler cannot have moved this write across a fence


class PresetSource(IntEnum):
    """Where a preset register's value comes from. Those from ZERO on are set anew for each block."""

    CONSTANT = 0
    TID_X = 1
    TID_Y = 2
    TID_Z = 3
    LANEID = 4
    WARPID = 5
    LANEMASK = 6  # the value's bits choose: 1 lower lanes, 2 this lane, 4 higher lanes
    ZERO = 7
    CTAID_X = 8
    CTAID_Y = 9
    CTAID_Z = 10
    CLUSTERID_X = 11
    CLUSTERID_Y = 12
    CLUSTERID_Z = 13
    CLUSTER_CTAID_X = 14
    CLUSTER_CTAID_Y = 15
    CLUSTER_CTAID_Z = 16
    CLUSTER_CTARANK = 17
    SMID = 18


class Preset(Struct):
    register: U32
    width: U8
    source: U8
    value: int
