"""The ops that the engine itself handles. `native.abi` gives the header, and the ops that only compute.

Operands are byte offsets in the warp's registers; constants have registers too. A predicate operand is
odd when it is negated.
"""

from __future__ import annotations

from enum import IntEnum
from typing import Annotated

from warpsan.native.dialect import U8, U32, Ptr, Struct


class Space(IntEnum):
    GLOBAL = 0  # constant and parameter memory too
    SHARED = 1
    LOCAL = 2
    GENERIC = 3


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
    targets: Ptr[int]


class WaitOp(BranchOp):
    """The backward branch of a waiting loop."""

    history: U32  # registers that hold a `waits.History`
    outermost: U8
    state_in_local_memory: U8
    polled: U32  # how many of `state` are the destinations of strong polls; they come first
    count: U32
    state: Ptr[U32]  # a register's offset, plus its `Width`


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

    site: int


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
    device_scope: U8
    acquires: U8
    releases: U8
    read_only: U8  # ld.global.nc
    unchecked: U8
    quiet: U8
    replaces: U8  # an atomic that stores a value which does not depend on the old one
    commutes: U8  # no thread can tell in which order such accesses ran
    observed: U8  # its result is used
    alignment: U8
    preempts: U8  # a seeded schedule may switch warps after it
    needs_history: U8  # learned: what it touches first is also touched in other ways
    suspected: U8  # learned: a later write races with some of its loads


class FenceOp(CheckedOp):
    device_scope: U8
    acquires: U8
    releases: U8
    sequential: U8


class Arrival(IntEnum):
    SYNC = 0
    ARRIVE = 1
    POPC = 2
    AND = 3
    OR = 4


class BarrierOp(CheckedOp):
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


class CollectiveOp(CheckedOp):
    kind: U8
    wide_value: U8
    members: U32
    value: U32
    lane: U32
    clamp: U32
    result: U32
    predicate: U32  # the second result
    combine: int


class Source(IntEnum):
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
    SMID = 11


class Preset(Struct):
    register: U32
    width: U8
    source: U8
    value: int
