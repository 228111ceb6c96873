"""The record that an instruction decodes to."""

from enum import IntEnum, auto
from typing import NamedTuple

from warpsan.model.qualifiers import Actor, Proxy, Scope, Semantics, Space

COMMUTING = frozenset(["add", "min", "max", "and", "or", "xor", "inc", "dec"])


class Kind(IntEnum):
    """The encoder and the prover each have a table from these, and refuse a kind that it lacks."""

    COMPUTE = auto()  # any name with no row here: `isa` either defines it or refuses it
    UNKNOWN = auto()  # a name that has rows, with a modifier that none of them lists
    REFUSAL = auto()
    CONTROL = auto()
    CALL = auto()
    HINT = auto()
    SLEEP = auto()
    LOAD = auto()
    STORE = auto()
    ATOMIC = auto()  # atom and red
    TEXTURE = auto()
    FENCE = auto()
    PROXY_FENCE = auto()
    MBARRIER_FENCE = auto()
    BARRIER = auto()
    COLLECTIVE = auto()
    ACTIVE_MASK = auto()
    WAVEFRONT = auto()
    CLUSTER_ADDRESS = auto()
    GRID_DEPENDENCY = auto()
    MBARRIER = auto()
    COPY = auto()
    COPY_GROUP = auto()
    TENSOR_MAP = auto()
    EVENT = auto()
    MMA = auto()
    MATRIX_ROWS = auto()
    MATRIX_TILE = auto()
    WGMMA = auto()


class Meeting(IntEnum):
    """The threads that execute an instruction together."""

    NONE = 0
    ACTIVE = 1  # whichever lanes are there
    LANES = 2  # those that its last operand names
    WARP = 3
    BLOCK = 4
    CLUSTER = 5


class Effect(NamedTuple):
    kind: Kind
    result: bool = False  # its first operand is a destination
    reads: bool = False  # memory. What `red` reads is no read in the model (§8.4).
    writes: bool = False
    space: Space = Space.GENERIC  # of a copy, the destination's
    source: Space | None = None  # of a copy
    remote: bool = False  # shared memory may be that of another block of the cluster
    semantics: Semantics = Semantics.WEAK
    scope: Scope = Scope.DEVICE
    proxies: tuple[Proxy, ...] = ()  # besides the generic one: those that it goes through, or is a fence for
    actor: Actor = Actor.THREAD
    meets: Meeting = Meeting.NONE
    aligned: bool = False
    holds_registers: bool = False  # it goes on using its vectors of registers until a later wait
    reads_carry: bool = False
    writes_carry: bool = False
    opencl: bool = False  # it orders only some state spaces
    operation: str = ""  # one of its row's, such as add, arrive or bfly
    type: str = ""  # the first that it names
    bits: int = 0  # of that type
    vector: int = 1
    options: frozenset[str] = frozenset()  # its row's modifiers that no field above stands for

    def has(self, option: str) -> bool:
        return option in self.options

    @property
    def is_access(self) -> bool:
        """Whether it is an ld, st, atom or red that moves its own operands."""
        return self.kind in _ACCESSES

    @property
    def is_plain(self) -> bool:
        """Whether it is a load or store that says no more than where and what."""
        return self.is_access and not (self.semantics or self.actor or self.options or self.opencl)

    @property
    def is_asynchronous(self) -> bool:
        """Whether it starts, or waits for, work that goes on beside the thread."""
        return self.actor is not Actor.THREAD or self.kind is Kind.MBARRIER

    @property
    def is_synchronising(self) -> bool:
        """Whether it is strong, and not merely volatile as plain data often is."""
        return self.semantics > Semantics.VOLATILE

    @property
    def is_volatile(self) -> bool:
        return self.semantics is Semantics.VOLATILE


_ACCESSES = (Kind.LOAD, Kind.STORE, Kind.ATOMIC)
