"""What the engine remembers of memory, accesses and faults."""

from __future__ import annotations

from typing import Annotated

from warpsan.engine.core.ops import AccessOp
from warpsan.native.dialect import I8, I16, U8, U32, Ptr, Struct

PAGE = 4096
LINE = 128
UNIT = 32  # the arena is indexed in these, so that links fit in 32 bits
CHUNK = 1 << 21  # of the arena: a huge page, so that no worker waits for another's to be cleared
# Flags of an entry
ASYNCHRONOUS = 32
LANEWISE = 64  # each lane made an asynchronous access of its own
OVERWRITTEN = 128


class Evidence(Struct):
    """All occurrences of one cause on one or two steps, and an example."""

    next: Evidence
    cause: U32  # its code
    confirmed: U32  # false while it is only a bad value that nothing has used
    step: U32
    other_step: U32  # of the later party
    thread: int  # block * 1024 + thread in the block
    other_thread: int
    distance: int  # between them: 1 in a warp, 2 in a block, 3 across blocks
    count: int
    space: int
    location: int
    facts: Annotated[Ptr[int], 6]  # in the places that the cause's record gives them, or a `Waiting`
    access: int  # the latest access counted, and its lanes that were
    counted_lanes: int
    origin: int  # its bit among the origins of taint
    use: int
    steps: int  # of the run, before the visit in which it first showed
    suspects: int  # earlier loads that must be replayed to learn whether they were used
    first_block: int  # in which a race showed
    settled: int  # `Settled`


class Waiting(Struct):
    """What the threads at one place wait for. The evidence's `other_step` is their `WaitReason`."""

    key: int  # the barrier, or what is `Polled`
    value: int  # that a poll keeps seeing, or the parity that it waits for
    expected: int  # threads at a barrier, or arrivals on an mbarrier
    pending: int
    phase: int
    bytes: int


class Cell(Struct):
    first: int
    second: int
    value: int  # zero in a free cell


class HashTable(Struct):
    cells: Ptr[Cell]
    capacity: int
    used: int
    kept: int  # it outlives the run


class HistoryEntry(Struct):
    """Accesses by one warp to one line: lane n was at byte `base + n * stride`."""

    next: U32
    block: U32
    time: U32
    op: U32  # from the start of the program
    lanes: U32
    # Weak writes: the lanes whose value has since been replaced. Weak reads: the lanes that read bytes
    # which they had stored. Strong writes: the chain that they belong to.
    mark: U32
    # In the chain; or the key by which an asynchronous access is known; or a weak read's `own_bytes`.
    position: U32
    base: I16
    stride: I8
    warp: U8  # and its flags


class Line(Struct):
    """The history of 128 bytes, in four lists: weak or strong, writes or reads."""

    lists: Annotated[Ptr[U32], 4]
    parts: U32  # four more lists for each 16 bytes, for accesses to a single address
    used_parts: U32
    strong: U32
    unused: U32


class StrongSummary(Struct):
    """Masks of a line's words, which spare strong accesses a walk through each other's history."""

    by_size: Annotated[Ptr[U32], 5]
    narrow_scope: U32
    block: int  # plus one; negative if there are several


class Page(Struct):
    lock: int
    run: U32
    saved: U32
    lines: Ptr[Line]


class Region(Struct):
    start: int
    size: int
    host: int
    defined: int  # a map with one bit for each bit, or zero if all of it is defined for ever
    defined_up_to: int  # every byte below this is defined; the map is not kept once that is all of them
    blank: int  # never written
    pages: Ptr[Page]
    use: int  # the run, and how it has used the region
    first_op: AccessOp


class SavedPage(Struct):
    next: SavedPage
    next_elsewhere: SavedPage  # the next that is in another region
    region: Region
    offset: int
    size: int
    data: int  # zero if the bytes were blank, or all repeated one word
    word: int
    defined: int


class Deferred(Struct):
    """A warp's atomic that has yet to take effect."""

    next: Deferred
    op: AccessOp
    region: Region
    block: U32
    count: U32
    updates: Annotated[Ptr[int], 0]  # an address and an operand for each lane


class Location(Struct):
    """A strongly accessed address. The clocks are for acquirers at one scope."""

    chain: U32
    length: U32
    clocks: Annotated[Ptr[U32], 4]  # by `patterns.Pattern`; an mbarrier needs one more
    block: U32  # of the last write
    warp: U8
    size: U8
    scope: U8


class Memo(Struct):
    question: int
    node: int


class Fences(Struct):
    """What each lane knew at its last fence of one kind. A time of zero means that it has had none."""

    time: Annotated[Ptr[U32], 32]
    epoch: Annotated[Ptr[U32], 32]
    synced: Annotated[Ptr[U32], 32]
    block_clock: Annotated[Ptr[U32], 32]
    own_clock: Annotated[Ptr[U32], 32]
    pending: Annotated[Ptr[U32], 32]  # what its next such fence will acquire
