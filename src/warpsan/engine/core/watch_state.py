"""What a replay watches, and what it learns. Python fills these in before each run."""

from enum import IntEnum

from warpsan.engine.core.ops import AccessOp
from warpsan.engine.core.records import HashTable
from warpsan.native.dialect import U8, U32, Ptr, Struct

LOG_LENGTH = 1 << 18
LOGGED_AFTER = 256  # events of each thread, once the race has happened


class LogReason(IntEnum):
    """Why a step is logged."""

    NONE = 0
    FLAG = 1
    BARRIER = 2
    COLLECTIVE = 3
    MBARRIER = 4
    OTHER = 5


class Hold(IntEnum):
    NONE = 0
    ARMED = 1
    HOLDING = 2
    RELEASED = 3
    OVER = 4


class Logged(Struct):
    order: int  # among the events of all the watched threads
    op: int  # from the start of the program
    times: int
    execution: int  # how often the thread had come to its racing instruction
    low: int  # the addresses that it touched
    high: int
    value: int  # of a flag; a barrier's number; a collective's members


class Side(Struct):
    """One thread of a racing pair. The earlier is at an even index, and the later follows it."""

    thread: int
    site: int  # of its racing access
    executions: int
    log: Ptr[Logged]
    length: int
    met: int  # one more than the log's length when the race was seen, or zero
    # The example: where the later access starts, and the bytes that both touch.
    space: int
    location: int
    low: int
    high: int


class Sample(Struct):
    """Another occurrence of a race."""

    earlier: int
    later: int


class Watch(Struct):
    sides: Ptr[Side]
    side_count: int
    sites: Ptr[U32]  # by step; the same for steps that a finding cannot tell apart
    roles: Ptr[U8]  # by step
    handlers: int  # a copy of the program, with the handlers that were replaced
    order: int
    raced: HashTable  # by evidence and page, a bit for each byte
    samples: HashTable  # by evidence and the logarithm of its count
    # Reversing the first pair.
    reverses: int
    execution: int  # the one that is held, or that reads the old value
    control: int  # the threads run just the same, but the order of the two accesses is kept
    succeeded: int
    hold: int
    held_op: AccessOp
    held_warp: int
    held_lanes: int
    unmade_lanes: int  # whose access is still to be made
    later_is_copy: int
    patient: int  # it is held for as long as anything else can run
    overtaken: int
    late_write: int
    host: int  # of the bytes that the earlier thread wrote
    old: int
    written: int
    writing: int
    swapped: int
