"""What goes into a launch and what comes out of it."""

from collections.abc import Iterable
from enum import Enum
from math import prod
from typing import NamedTuple

from warpsan.engine.core.records import PAGE
from warpsan.model.parties import Party
from warpsan.model.qualifiers import Scope
from warpsan.options import Dim3
from warpsan.ptx.declarations import Entry

FOOTPRINT_PAGE = PAGE
UNSTATED: Dim3 = (0, 0, 0)  # as CUDA spells a launch that asks for no cluster shape
# An empty footprint with this opcode says that some thread waited for earlier kernels before it triggered.
DEPENDENCY_WAIT = "griddepcontrol.wait"


def _coordinates(index: int, shape: Dim3) -> Dim3:
    return index % shape[0], index // shape[0] % shape[1], index // (shape[0] * shape[1])


def _index(coordinates: tuple[int, ...], shape: Dim3) -> int:
    return coordinates[0] + shape[0] * (coordinates[1] + shape[1] * coordinates[2])


class Launch(NamedTuple):
    grid: Dim3
    block: Dim3
    parameters: bytes  # packed as the kernel's `parameters` say
    shared_bytes: int = 0
    cooperative: bool = False
    cluster: Dim3 = UNSTATED  # in blocks; `admit` fills it in
    footprint: bool = False  # record which global bytes it touches, for races against other launches
    checked: bool = True  # else it only computes

    @property
    def clusters(self) -> Dim3:
        x, y, z = (blocks // together for blocks, together in zip(self.grid, self.cluster, strict=True))
        return x, y, z

    def pointers(self, entry: Entry) -> dict[int, int]:
        """The parameters that have a pointer's size, by position."""
        return {
            position: int.from_bytes(self.parameters[one.offset : one.offset + 8], "little")
            for position, one in enumerate(entry.parameters)
            if one.size == 8
        }

    def thread_at(self, thread: int) -> tuple[Dim3, Dim3]:
        """The block and thread that the engine numbers so: clusters in order, then their blocks."""
        cluster, rank = divmod(thread >> 10, prod(self.cluster))
        parts = zip(
            _coordinates(cluster, self.clusters), self.cluster, _coordinates(rank, self.cluster), strict=True
        )
        x, y, z = (outer * size + inner for outer, size, inner in parts)
        return (x, y, z), _coordinates(thread & 1023, self.block)

    def number_of(self, block: Dim3, thread: Dim3) -> int:
        """The inverse of `thread_at`."""
        outer, inner = zip(*map(divmod, block, self.cluster), strict=True)
        index = _index(outer, self.clusters) * prod(self.cluster) + _index(inner, self.cluster)
        return index << 10 | _index(thread, self.block)


class SiteFootprint(NamedTuple):
    """The global bytes that one instruction touched in one launch."""

    party: Party  # action is read, write or atomic; no thread is named
    size: int  # of one access
    scope: Scope | None  # None if it is weak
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
    footprint: tuple[SiteFootprint, ...] = ()
    stray_addresses: tuple[int, ...] = ()  # the lowest and highest out-of-bounds address near each region
    indexed_stores: bool = False  # some store's address depends on an integer loaded from global memory
    checked: bool = True


def packed_parameters(entry: Entry, values: Iterable[bytes]) -> bytes:
    packed = b""
    for parameter, value in zip(entry.parameters, values, strict=True):
        packed = packed.ljust(parameter.offset, b"\0") + value
    return packed
