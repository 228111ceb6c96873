"""What the replays of a race showed."""

from enum import Enum
from typing import NamedTuple

from warpsan.model.origins import Array
from warpsan.model.parties import Memory, Party
from warpsan.source.frames import Stack


class TimelineEvent(NamedTuple):
    """Something that one of a race's two threads did, or that they did together."""

    sides: tuple[int, ...]  # indices of the finding's parties
    action: str  # as a party's; or fence, exit, or `omitted` for events that are left out
    stack: Stack = ()
    opcode: str = ""
    times: int = 1  # in a row
    is_racing: bool = False
    flag: int = 0  # the same number for accesses to the same flag or mbarrier
    value: int | None = None  # that a flag was set to, or was last seen to hold
    misses: tuple[int, ...] = ()  # indices of the finding's near misses that are about it


class Raced(NamedTuple):
    """The bytes on which a race was seen."""

    start: int  # counted from the byte that the finding names
    bits: bytes  # one for each byte, the lowest for the first


class Piece(NamedTuple):
    distance: int  # from its change's `memory`
    kept: bytes  # in a replay that keeps the order of the two accesses
    reversed: bytes
    first: bytes  # what the program got, if its run had that order; else the same as `kept`


class Change(NamedTuple):
    """The bytes of one buffer that depend on the order of a race's accesses."""

    memory: Memory  # of the first of `pieces`
    pieces: tuple[Piece, ...]  # the first few
    counts: tuple[int, ...]  # how many elements changed, if they are of 1, 2, 4 and 8 bytes
    opcode: str  # of a store to it, if one is known
    array: Array | None = None


class Reversal(Enum):
    HELD = "held"  # the earlier thread waited until the later had made its access
    LATE_WRITE = "late-write"  # the threads ran as before, and the read was given the old value
    # The order could not be forced.
    WAITS = "waits"  # the later thread does not get to its access while the earlier is held
    ASYNCHRONOUS = "asynchronous"
    NOT_REPEATED = "not-repeated"
    TOO_MANY = "too-many"


class Confirmation(NamedTuple):
    reversal: Reversal
    changes: tuple[Change, ...] = ()
    printed: tuple[str, str] | None = None  # a line from printf in each order
    ending: str = ""  # of the launch in the other order, if that differs: trapped, asserted, faulted or hung
    pairs: int = 1  # of threads, on the same lines, that were reversed
    parties: tuple[Party, ...] = ()  # the pair that showed a change, if not the finding's own
