"""What can be asked of a prover, and its answers. Light to import."""

from collections.abc import Mapping
from typing import NamedTuple

from warpsan.markers import Strength
from warpsan.source.frames import Stack


class SyncPoint(NamedTuple):
    """A block barrier, a warp barrier, or a `pmevent`, which marks where a barrier could go.

    The compiler may copy one place in the source to several in the PTX.
    """

    step: int  # in the flattened kernel
    line: int  # in the PTX text
    stack: Stack
    opcode: str
    strength: Strength  # as written


Changes = Mapping[SyncPoint, Strength]  # the places that are to count as something other than what is written


class PairedAccess(NamedTuple):
    """One access of a pair."""

    line: int  # in the PTX text
    stack: Stack
    action: str  # read, write or atomic


class Pair(NamedTuple):
    """Two accesses that were not proved apart or ordered. Only a witness would make it a race."""

    first: PairedAccess
    second: PairedAccess
    space: str  # shared or global
    across_blocks: bool  # so no block barrier can order it
    timed_out: bool  # the solver gave up, and found no counterexample
