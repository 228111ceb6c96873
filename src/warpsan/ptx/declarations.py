"""What a PTX module offers to the host. Light to import and to unpickle: a warm run needs nothing more."""

from typing import NamedTuple

from warpsan.options import Dim3
from warpsan.source.frames import Frame

PARAMETERS = "%parameters"  # the symbol for the address of a kernel's parameters


class Parameter(NamedTuple):
    name: str
    type: str  # such as u64; b8 for a structure
    offset: int
    size: int
    pointer: bool = False  # declared with .ptr


class Entry(NamedTuple):
    name: str
    parameters: tuple[Parameter, ...]
    max_threads: int | None = None
    required_block: Dim3 | None = None
    frame: Frame | None = None
    cluster: Dim3 | None = None  # the shape that the kernel requires
    explicit_cluster: bool = False  # it must be launched with a cluster shape
    max_cluster_blocks: int | None = None


class Relocation(NamedTuple):
    """`size` bytes at `offset` of an initial value hold `(address of variable + addend) >> shift`."""

    offset: int
    size: int
    variable: str
    addend: int = 0
    shift: int = 0


class Variable(NamedTuple):
    name: str
    space: str  # global or const
    size: int
    align: int
    initial: bytes = b""  # may be shorter than `size`: the rest is zero. Function addresses are filled in.
    relocations: tuple[Relocation, ...] = ()
    managed: bool = False
    external: bool = False


class Declarations(NamedTuple):
    target: str  # such as sm_90a
    entries: dict[str, Entry]
    variables: dict[str, Variable]
