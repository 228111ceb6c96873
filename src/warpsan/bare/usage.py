"""How a kernel uses its parameters and thread indices. Hints for choosing a launch, never verdicts."""

from enum import Flag, auto
from typing import NamedTuple

from warpsan.source.types import Scalar


class ArgumentRole(Flag):
    NONE = 0
    BOUNDS_X = auto()  # compared with something that depends on blockIdx.x
    BOUNDS_Y = auto()
    BOUNDS_Z = auto()
    COMPARED = auto()
    PITCH = auto()  # multiplies an index
    DISTANCE = auto()  # a shift count, a shuffle's lane, or the operand of an xor
    BIT_MASK = auto()
    MEMBER_MASK = auto()
    SELECTS = auto()  # tested for equality with an index and bounds nothing, as a pivot's row or a colour
    OFFSET = auto()  # added to an address, and nothing else
    BOUNDS_GRID = BOUNDS_X | BOUNDS_Y | BOUNDS_Z


BOUNDS = (ArgumentRole.BOUNDS_X, ArgumentRole.BOUNDS_Y, ArgumentRole.BOUNDS_Z)


class Pointee(NamedTuple):
    """The memory behind a pointer."""

    scalar: Scalar | None = None
    synchronises: bool = False  # polled or updated atomically, so it should start at zero
    indexes: bool = False  # its values reach addresses
    ordered: bool = False  # its values are compared with each other, as sorted keys and row offsets are
    cursors: bool = False  # counters that hand out places, or the starts of runs of places
    inner: "Pointee | None" = None  # it holds pointers


class Field(NamedTuple):
    """A parameter, or a member of one that is a structure."""

    scalar: Scalar
    roles: ArgumentRole = ArgumentRole.NONE
    cases: tuple[int, ...] = ()  # the constants that it is tested for
    target: Pointee | None = None


Fields = dict[int, Field]  # by offset among the parameters


class Axis(NamedTuple):
    spans: tuple[int, ...] = ()  # each N of a `blockIdx * N + threadIdx`
    exact: bool = False  # one span alone, with threadIdx undivided
    strides: tuple[int, ...] = ()  # each N of a `threadIdx + N` that the same thread also visits
    rows: tuple[int, ...] = ()  # each N of a `threadIdx.y * N + threadIdx.x`
    scale: int = 1  # the N of a guard `index * N < size`


class Usage(NamedTuple):
    fields: Fields
    axes: tuple[Axis, ...]
    tile_lengths: tuple[int, ...]  # of the shared arrays that threadIdx.x indexes
    flattened: frozenset[str]  # such as %tid.y, if it is read only to compute a rank like thread_rank()
    has_loop: bool
    has_barrier: bool
    takes_tickets: bool  # its blocks tell themselves apart, or take turns, by atomics
    # Offsets of parameters.
    guards: frozenset[int]  # each N of an `if (index < N)`, in a kernel whose threads work together
    loop_bounds: frozenset[int]
    place_stores: frozenset[int]  # they reach the address of a store to global memory
    place_in_tiles: frozenset[int]  # they reach an address in shared memory
