"""The small language of generated kernels. The oracle interprets it; warpsan is given it as PTX."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

SUM_SEED = 0x9E3779B97F4A7C15  # a thread's `sum` starts at (gid + 1) times this
FLAG_WORDS = 256
ALL_BITS = 0xFFFFFFFF
PATTERN = bytes((7 * at + 3) % 251 for at in range(251))


class Buffer(NamedTuple):
    name: str
    space: str
    slots: int
    stride: int

    @property
    def size(self) -> int:
        return self.slots * self.stride


class Index(NamedTuple):
    """For each thread, a number: (id * scale + offset + trip * step) >> shift & mask, plus id & keep.

    `of` names the id: tid, block, or gid, which is the block's index times `Program.pitch`, plus tid.
    """

    of: str = "tid"
    scale: int = 0
    offset: int = 0
    mask: int = ALL_BITS
    keep: int = 0
    step: int = 0
    shift: int = 0


class Address(NamedTuple):
    """A slot of a buffer. With a `base`, it is the sum of the two, and wraps round at the buffer's end."""

    buffer: Buffer
    index: Index
    base: Index | None = None
    peer: Index | None = None  # the rank of the block whose shared memory it is


class Below(NamedTuple):
    index: Index
    limit: int


class Among(NamedTuple):
    """Holds for `count` threads from each of these gids."""

    firsts: tuple[int, ...]
    count: int


class LastIs(NamedTuple):
    value: int


Condition = Below | Among | LastIs


@dataclass(eq=False)
class Statement:
    line: int = field(default=0, kw_only=True)
    essential: bool = field(default=False, kw_only=True)  # mutation must leave it alone


@dataclass(eq=False)
class Access(Statement):
    """A thread has two registers: `sum`, into which loads are mixed, and `last`, which a load replaces."""

    op: str  # ld, st, atom.add, atom.exch, atom.cas (from zero) or red.add
    buffer: Buffer
    index: Index
    offset: int = 0
    width: int = 4
    count: int = 1  # elements of a vector
    semantics: str = "weak"  # or volatile, relaxed, acquire, release, acq_rel
    scope: str = "gpu"
    value: int | str = 1  # or "sum" (salted with `salt`), or "last+1"
    salt: int = 1
    into: str | None = None  # sum or last
    generic: bool = False
    hint: str = ""  # a cache operator
    guard: Below | None = None
    base: Index | None = None
    peer: Index | None = None

    @property
    def address(self) -> Address:
        return Address(self.buffer, self.index, self.base, self.peer)


@dataclass(eq=False)
class Wait(Statement):
    poll: Access
    until: int | str  # or "last"


@dataclass(eq=False)
class Fence(Statement):
    semantics: str  # sc, acq_rel, acquire or release
    scope: str


@dataclass(eq=False)
class Barrier(Statement):
    number: int = 0
    count: int | None = None
    mode: str = "sync"  # or arrive, red
    aligned: bool = True
    per_pair: bool = False  # each pair of warps has its own barrier, counted on from `number`


@dataclass(eq=False)
class SyncWarp(Statement):
    """The mask is `pattern`, shifted to the thread's own group of lanes."""

    pattern: int = 0xFFFFFFFF
    group: int = 32
    is_vote: bool = False  # the lanes meet, but no memory is ordered


@dataclass(eq=False)
class Copy(Statement):
    kind: str  # cp.async, bulk, or st.async, which has no source and stores `sum`
    target: Address
    source: Address | None
    size: int
    mbarrier: Address | None = None
    multicast: int = 0  # a mask of ranks


@dataclass(eq=False)
class Commit(Statement):
    is_bulk: bool = False


@dataclass(eq=False)
class WaitGroup(Statement):
    pending: int | None  # None for cp.async.wait_all
    is_bulk: bool = False
    reads_only: bool = False


@dataclass(eq=False)
class ProxyFence(Statement):
    space: str = ""  # or shared, global


@dataclass(eq=False)
class MbarrierStatement(Statement):
    mbarrier: Address


@dataclass(eq=False)
class Init(MbarrierStatement):
    count: int


@dataclass(eq=False)
class ExpectBytes(MbarrierStatement):
    size: int


@dataclass(eq=False)
class Arrive(MbarrierStatement):
    """On the block's own mbarrier, it leaves the phase in the thread's `token`."""

    semantics: str = "release"  # or relaxed
    scope: str = "cta"
    count: int = 1
    size: int = 0  # bytes to expect
    drops: bool = False


@dataclass(eq=False)
class ArriveAfterCopies(MbarrierStatement):
    increments: bool


@dataclass(eq=False)
class WaitPhase(MbarrierStatement):
    parity: Index | None  # None for the thread's `token`
    semantics: str = "acquire"  # or relaxed
    scope: str = "cta"
    test: str = "try_wait"  # or test_wait


@dataclass(eq=False)
class InitFence(Statement):
    pass


@dataclass(eq=False)
class ClusterArrive(Statement):
    semantics: str = "release"  # or relaxed
    aligned: bool = False


@dataclass(eq=False)
class ClusterWait(Statement):
    aligned: bool = False


@dataclass(eq=False)
class Exit(Statement):
    pass


@dataclass(eq=False)
class If(Statement):
    condition: Condition
    body: list[Statement]
    otherwise: list[Statement] = field(default_factory=list)


@dataclass(eq=False)
class Repeat(Statement):
    trips: int
    body: list[Statement]


@dataclass
class Program:
    blocks: int
    threads: int
    body: list[Statement]
    cooperative: bool = False
    cluster: int = 1  # blocks

    @property
    def pitch(self) -> int:
        return power_of_two(self.threads)

    def accesses(self) -> list[Access]:
        found = (each.poll if isinstance(each, Wait) else each for each in statements(self.body))
        return [each for each in found if isinstance(each, Access)]

    def buffers(self, space: str) -> list[Buffer]:
        used = {buffer for each in statements(self.body) for buffer in buffers_of(each)}
        return sorted(buffer for buffer in used if buffer.space == space)

    def uses(self, kinds: type) -> bool:
        return any(isinstance(each, kinds) for each in statements(self.body))

    @property
    def is_asynchronous(self) -> bool:
        return self.uses(Copy | MbarrierStatement)

    def number_lines(self) -> None:
        for line, statement in enumerate(statements(self.body), 2):
            statement.line = line
            if isinstance(statement, Wait):
                statement.poll.line = line


def power_of_two(at_least: int) -> int:
    return 1 << (at_least - 1).bit_length()


def buffers_of(statement: Statement) -> list[Buffer]:
    if isinstance(statement, Access):
        return [statement.buffer]
    if isinstance(statement, Wait):
        return [statement.poll.buffer]
    if isinstance(statement, Copy):
        return [each.buffer for each in (statement.target, statement.source, statement.mbarrier) if each]
    return [statement.mbarrier.buffer] if isinstance(statement, MbarrierStatement) else []


def sequences(body: list[Statement]) -> Iterator[list[Statement]]:
    yield body
    for statement in body:
        if isinstance(statement, If | Repeat):
            yield from sequences(statement.body)
        if isinstance(statement, If):
            yield from sequences(statement.otherwise)


def statements(body: list[Statement]) -> Iterator[Statement]:
    for statement in body:
        yield statement
        if isinstance(statement, If | Repeat):
            yield from statements(statement.body)
        if isinstance(statement, If):
            yield from statements(statement.otherwise)


def initial_bytes(buffer: Buffer) -> bytes:
    if buffer.space == "shared" or buffer.name == "flags":
        return bytes(buffer.size)
    return (PATTERN * (buffer.size // len(PATTERN) + 1))[: buffer.size]
