"""What goes into a launch and what comes out of it."""

from enum import Enum
from typing import NamedTuple

from warpsan.findings import Party
from warpsan.options import Dim3

FOOTPRINT_PAGE = 4096


class Launch(NamedTuple):
    grid: Dim3
    block: Dim3
    parameters: bytes  # packed as the kernel's `parameters` say
    shared_bytes: int = 0
    cooperative: bool = False
    cluster: Dim3 = (1, 1, 1)  # in blocks; it divides the grid
    footprint: bool = False  # record which global bytes it touches, for races against other launches


class Touch(NamedTuple):
    """The global bytes that one instruction touched in one launch."""

    party: Party  # action is read, write or atomic; no thread is named
    size: int  # of one access
    strong: bool  # at device scope or wider
    before_wait: bool  # by threads not yet ordered after a griddepcontrol.wait
    pages: dict[int, int]  # by address // FOOTPRINT_PAGE: one bit a byte, the lowest for the first


class Ending(Enum):
    FINISHED = "finished"
    TRAPPED = "trapped"
    ASSERTED = "asserted"
    FAULTED = "faulted"  # a misaligned access, or a stack overflow
    HUNG = "hung"
    ABANDONED = "abandoned"  # inconclusive: the reason is among the results' gaps


class Outcome(NamedTuple):
    ending: Ending
    output: bytes = b""  # from printf
    errors: bytes = b""  # from failed asserts
    footprint: tuple[Touch, ...] = ()
    stray_addresses: tuple[int, ...] = ()  # the lowest and highest out-of-bounds address near each region
    indexed_stores: bool = False  # some store's address depends on an integer loaded from global memory
