"""The memory consistency model of the PTX ISA manual (9.1, chapter 8), as plainly as it can be put.

No check runs this code, and it shares no logic with the engine, which tests/oracle compares with it. A set of
operations is an integer with a bit for each, and every operation holds the set of all that precede it.

Departures from the manual, which warpsan makes on purpose:

1. An execution is an interleaving: a read returns the latest write. A copy moves its bytes, and signals its
   mbarrier, when it is issued. Only its place in causality order is asynchronous.
2. One fence.sc precedes another only where the execution forces it.
3. The caller says whether a volatile access is relaxed or weak (docs/model.md).
4. An `atom` whose result is unused does not follow the writes that it observed, though it may acquire.
5. A load whose value is never used races with nothing. Unordered stores of one value, and a load of it by a
   thread that stored it too, are a hazard of their own.
6. A wait on an mbarrier observes only completed phases. One phase may end unseen, unless it counted bytes.
7. An mbarrier operation of block scope works at cluster scope. Relying on that is a hazard of its own.
8. fence.mbarrier_init covers any thread's initialisations that precede it, for the cluster barrier alone.
9. Operations in the async proxy need no proxy fence between them, even if their blocks differ.

Not stated: wgmma, tensor maps, reducing copies, a second mbarrier.init, read-only loads, OpenCL's rules.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from functools import cache, reduce
from itertools import pairwise
from typing import NamedTuple

from warpsan.model.qualifiers import Actor, Proxy, Scope, Semantics

MOST_ARRIVALS = 2**20 - 1
NEW_STATE = bytes(8)  # what an operation on an mbarrier writes is opaque


class Hazard(Enum):
    """What the model forbids or leaves undefined. The values are the names of warpsan's causes."""

    DATA_RACE = "unordered"
    SAME_VALUE = "same-value"
    # A data race by the letter that can have only one outcome. warpsan may report it, note it or pass it.
    DETERMINED = "determined"
    NO_PROXY_FENCE = "no-proxy-fence"
    NO_PROXY_FENCE_AFTER_READ = "no-proxy-fence-after-read"  # or after an asynchronous write
    MBARRIER_UNINITIALISED = "mbarrier-uninitialised"
    MBARRIER_BAD_COUNT = "mbarrier-bad-count"
    PHASE_NOT_SEEN = "phase-not-seen"
    REMOTE_WAIT = "remote-wait"
    REMOTE_DEFAULT_SCOPE = "remote-default-scope"
    ARRIVED_TWICE = "arrived-twice"
    REMOTE_BLOCK_NOT_STARTED = "remote-block-not-started"
    REMOTE_BLOCK_EXITED = "remote-block-exited"
    EXIT_DURING_COPY = "exit-during-copy"


class Violation(NamedTuple):
    hazard: Hazard
    lines: frozenset[int]  # of the one or two operations
    memory: str = ""  # on which two conflict


class Undefined(Exception):
    """The execution cannot go on. Its violations say why."""


# §8.2 to §8.7: memory operations, scopes, proxies, and morally strong operations


@dataclass(eq=False, slots=True)
class Block:
    cluster: int
    start: int  # an operation that precedes all those of its threads
    outlives: int = 0  # the operations that end before its last thread does


class Memory(NamedTuple):
    """A variable or an allocation. One in shared memory has an owner."""

    name: str
    owner: Block | None = None


class Location(NamedTuple):
    """§8.2. Each element of a vector has its own (§8.2.4)."""

    memory: Memory
    start: int
    end: int

    def overlaps(self, other: Location) -> bool:
        """§8.2.1. The overlap is complete if they are equal."""
        return self.start < other.end and other.start < self.end and self.memory == other.memory


@dataclass(eq=False, slots=True)
class Thread:
    """An asynchronous operation has one of its own, which starts with its issuer's past (§8.9.1.1)."""

    block: Block
    past: int = 0  # the operations that precede its next one in causality order
    actor: Actor = Actor.THREAD
    releases: list[Operation] = field(default_factory=list)  # each may begin a release pattern
    # By location, the release patterns that its strong reads have observed, and that it has yet to acquire.
    to_acquire: dict[Location | None, set[Operation]] = field(default_factory=dict)
    sc_before: int = 0  # the fence.sc operations that precede it through program order and barriers
    sc_forced: int = 0  # those that must come before its next one in fence-SC order


@dataclass(eq=False, slots=True)
class Operation:
    """§8.4. One with no location is a fence."""

    thread: Thread
    line: int
    semantics: Semantics = Semantics.WEAK
    scope: Scope = Scope.DEVICE
    location: Location | None = None
    reads: bool = False  # `red` reads too, though it is no read operation
    written: bytes = b""
    proxy: Proxy = Proxy.GENERIC  # §8.6
    is_reduction: bool = False
    is_blind: bool = False  # an `atom` whose result is dead, so that any place in the chain would do for it
    is_used: bool = False  # what it read has reached a store or a branch
    # Set when it is performed.
    bit: int = 0
    past: int = 0  # the operations that precede it, proxies aside
    fenced: int = 0  # those of them with a fence for its proxy along the path
    observed: int = 0  # the writes that precede it in observation order
    sc_before: int = 0  # as for its thread; for an atomic, also as for the writes that it observed
    releases: frozenset[Operation] = frozenset()  # the first operations of the release patterns that it ends
    observed_releases: frozenset[Operation] = frozenset()  # the same of the writes that it observed

    def includes(self, thread: Thread) -> bool:
        """§8.5: whether its scope does. There is one device, and a warp is not a scope."""
        own, other = self.thread.block, thread.block
        if self.scope == Scope.BLOCK:
            return own is other
        return self.scope != Scope.CLUSTER or own.cluster == other.cluster

    def precedes(self, other: Operation) -> bool:
        return bool(self.bit & other.past)


def morally_strong(a: Operation, b: Operation) -> bool:
    """§8.7"""
    if a.proxy != b.proxy or (a.location and b.location and a.location != b.location):
        return False
    if a.thread is b.thread:
        return True
    return a.semantics.strong and b.semantics.strong and a.includes(b.thread) and b.includes(a.thread)


# §8.8 and §8.9: patterns, and the ordering of memory operations


class Publication(NamedTuple):
    """§8.9.4, item 2: what threads bring to a block or warp barrier, and those who wait at it take away."""

    past: int = 0
    sc_before: int = 0
    sc_forced: int = 0

    @staticmethod
    def of(sources: Iterable[Thread | Publication]) -> Publication:
        past = sc_before = sc_forced = 0
        for source in sources:
            past |= source.past
            sc_before |= source.sc_before
            sc_forced |= source.sc_forced
        return Publication(past, sc_before, sc_forced)

    def reach(self, thread: Thread) -> None:
        thread.past |= self.past
        thread.sc_before |= self.sc_before
        thread.sc_forced |= self.sc_forced


class Execution:
    """It is told each operation as it happens."""

    def __init__(self) -> None:
        self.accesses: dict[Memory, list[Operation]] = defaultdict(list)
        self.violations: set[Violation] = set()  # those that show at once; data races are sought at the end
        self._count = 0
        self._writes: dict[Memory, list[tuple[Location, Operation]]] = defaultdict(list)
        self._sc_fences: list[Operation] = []
        self._fenced_reads: dict[Location, list[tuple[Operation, int]]] = defaultdict(list)
        self._proxy_fences: dict[Proxy, list[Operation]] = defaultdict(list)

    def violate(self, hazard: Hazard, *operations: Operation, memory: str = "") -> None:
        self.violations.add(Violation(hazard, frozenset(each.line for each in operations), memory))

    def _new_bit(self) -> int:
        self._count += 1
        return 1 << self._count

    def start_block(self, cluster: int) -> Block:
        return Block(cluster, self._new_bit())

    def locate(self, operation: Operation, location: Location) -> None:
        """Shared memory exists only once its block has started."""
        operation.location, owner = location, location.memory.owner
        if owner and not owner.start & operation.thread.past:
            self.violate(Hazard.REMOTE_BLOCK_NOT_STARTED, operation)

    def access(self, operation: Operation, location: Location) -> None:
        """A load, a store or an atomic."""
        self.locate(operation, location)
        if operation.semantics.strong:
            self._communicate(operation, location)
        self.perform(operation)
        for fence in self._proxy_fences.get(operation.proxy, ()):
            operation.fenced |= fence.past if fence.precedes(operation) else 0
        self.accesses[location.memory].append(operation)
        if operation.written:
            self._writes[location.memory].append((location, operation))

    def proxy_fence(self, fence: Operation, proxies: Iterable[Proxy]) -> None:
        """§8.6. It orders nothing between threads, and may lie anywhere along a causality path (§8.9.5)."""
        self.perform(fence)
        for proxy in proxies:
            self._proxy_fences[proxy].append(fence)

    def perform(self, operation: Operation) -> None:
        """Puts any operation, a memory fence for one, in its thread's program order (§8.9.1)."""
        thread = operation.thread
        operation.bit = self._new_bit()
        if operation.semantics.strong:
            self._synchronise(operation)
        operation.past = thread.past
        thread.past |= operation.bit
        if not (operation.is_reduction or operation.is_blind):
            thread.past |= operation.observed  # §8.9.5: observation order, then base causality order

    def _communicate(self, access: Operation, location: Location) -> None:
        thread = access.thread
        access.sc_before = thread.sc_before
        for read, fences in self._fenced_reads[location] if access.written else ():
            if morally_strong(read, access):  # the read missed this write
                thread.sc_forced |= fences
        if access.reads:
            self._observe(access, location)
        if access.reads and thread.sc_before and not access.is_reduction:
            self._fenced_reads[location].append((access, thread.sc_before))

    def _observe(self, read: Operation, location: Location) -> None:
        """§8.9.2: a morally strong write that it reads, and whatever that observed if it is an atomic."""
        writes = reversed(self._writes[location.memory])
        write = next((write for place, write in writes if place.overlaps(location)), None)
        # A weak write could be observed only through its own thread's atomic, and coherence decides that.
        if write and write.semantics.strong and morally_strong(write, read):
            read.observed = write.bit | write.observed
            read.observed_releases = write.releases | write.observed_releases
            read.sc_before |= write.sc_before
            read.thread.sc_forced |= 0 if read.is_reduction else write.sc_before

    def _synchronise(self, operation: Operation) -> None:
        """§8.8. A fence forms a pattern with an access to any location, an access with one to its own."""
        thread, location = operation.thread, operation.location
        if operation.observed_releases and not operation.is_reduction:
            thread.to_acquire.setdefault(location, set()).update(operation.observed_releases)
        if operation.semantics.acquires:
            self._acquire(operation)
        if operation.semantics == Semantics.SC:
            self._order_fences(operation)
        if operation.semantics.releases:
            thread.releases.append(operation)
        if operation.written:
            operation.releases = frozenset(one for one in thread.releases if one.location in (None, location))

    def _acquire(self, last: Operation) -> None:
        """§8.9.4, item 4: the start of a release pattern synchronises with the end of an acquire pattern."""
        for location, firsts in last.thread.to_acquire.items():
            for first in tuple(firsts) if last.location in (None, location) else ():
                if morally_strong(first, last):
                    last.thread.past |= first.past | first.bit
                    firsts.remove(first)

    def _order_fences(self, second: Operation) -> None:
        """§8.9.3 and §8.9.4, item 1, where the other order would break the causality axiom (§8.10.6).

        That is so if a write after the first fence was observed before the second, or if a read after the
        first missed a write before the second. "After" and "before" follow program order and barriers.
        """
        thread = second.thread
        for first in self._sc_fences:
            if first.bit & thread.sc_forced and morally_strong(first, second):
                thread.past |= first.past | first.bit
        thread.sc_before |= second.bit
        self._sc_fences.append(second)


# §8.9.1.1: asynchronous operations, and the two ways to see one end


class Copies(NamedTuple):
    """The reads and the writes of some copies. Their end publishes these, and nothing before them."""

    reads: int = 0
    writes: int = 0


def copy(
    execution: Execution, unit: Thread, line: int, source: Location | None, target: Location, data: bytes
) -> Copies:
    """A weak read and then a weak write. Bulk copies use the async proxy; st.async has no read."""
    read, write = Operation(unit, line, reads=True, is_used=True), Operation(unit, line, written=data)
    if source and unit.actor != Actor.ASYNC_GROUP:
        for access, location in ((read, source), (write, target)):
            access.proxy = Proxy.ASYNC_SHARED if location.memory.owner else Proxy.ASYNC_GLOBAL
    if source:
        execution.access(read, source)
    execution.access(write, target)
    return Copies(read.bit, write.bit)


class AsyncGroups:
    """§9.7.9.25.1. Each thread has one of these for cp.async, and another for bulk copies."""

    def __init__(self) -> None:
        self.issued = Copies()
        self._committed: list[Copies] = []  # each group, with all those before it

    def issue(self, one: Copies) -> None:
        self.issued = Copies(self.issued.reads | one.reads, self.issued.writes | one.writes)

    def commit(self) -> None:
        self._committed.append(self.issued)

    def wait(self, thread: Thread, pending: int, *, reads_only: bool = False) -> None:
        if pending < len(self._committed):
            reads, writes = self._committed[-1 - pending]
            thread.past |= reads if reads_only else reads | writes


class Mbarrier:
    """§9.7.13.15. An arrival is a strong write and a wait a strong read, so both form patterns (§8.8)."""

    def __init__(self, execution: Execution, location: Location, owner: Block) -> None:
        self.execution, self.location, self.owner = execution, location, owner
        self.initialisation: Operation | None = None
        self.phase = self.expected = self.pending = self.tx_count = 0
        self.seen = 0  # phases whose end some wait has seen
        self.with_bytes = 0  # one past the last phase that counted bytes
        self.arrivals: list[Operation] = []  # and expect-tx and complete-tx operations
        self._completed: tuple[frozenset[Operation], int] = frozenset(), 0  # their patterns, and themselves

    def init(self, store: Operation, count: int) -> None:
        """A weak write, which must precede every use."""
        store.written = NEW_STATE
        self.execution.access(store, self.location)
        self.initialisation, self.expected, self.pending = store, count, count
        self._demand(1 <= count <= MOST_ARRIVALS, Hazard.MBARRIER_BAD_COUNT, store)

    def expect_tx(self, operation: Operation, size: int) -> None:
        self._use(operation)
        self.arrivals.append(operation)
        self._count(0, size)

    def arrive(self, arrival: Operation, count: int = 1, size: int = 0, *, drops: bool = False) -> int:
        """With a size it first expects that many bytes. Returns the phase in which it arrived."""
        phase, arrival.written = self.phase, NEW_STATE
        is_narrow = arrival.scope == Scope.BLOCK and arrival.semantics.releases
        self._use(arrival)
        self._admit(arrival, count)
        if is_narrow and arrival.thread.block is not self.owner:
            self.execution.violate(Hazard.REMOTE_DEFAULT_SCOPE, arrival)
        self.arrivals.append(arrival)
        self.expected -= count if drops else 0
        self._count(count, size)
        return phase

    def arrive_after(self, issue: Operation, copies: Copies, *, increments: bool) -> None:
        """cp.async.mbarrier.arrive. Without `.noinc` it first adds one to the pending count."""
        self._use(issue)
        if not increments:
            self._admit(issue, 1)
        self._release(issue, copies)
        self._count(0 if increments else 1, 0)

    def complete_tx(self, issue: Operation, copy: Copies, size: int) -> None:
        self._use(issue)
        self._release(issue, copy)
        self._count(0, -size)

    def test(self, wait: Operation, parity: int) -> bool:
        """It can name only the current phase or the one before, and observes nothing unless it succeeds."""
        has_ended = self.phase % 2 != parity
        wait.observed_releases, over = self._completed if has_ended else (frozenset(), 0)
        wait.semantics = wait.semantics if has_ended else Semantics.RELAXED
        is_narrow = wait.scope == Scope.BLOCK and wait.semantics.acquires
        self._use(wait)
        if wait.thread.block is not self.owner:
            self.execution.violate(Hazard.REMOTE_WAIT, wait)
        for first in (one for one in wait.observed_releases if one.includes(wait.thread)):
            over |= first.past
            if is_narrow and first.thread.block is not self.owner:
                self.execution.violate(Hazard.REMOTE_DEFAULT_SCOPE, wait)
        wait.thread.block.outlives |= over  # even if it acquires nothing
        self.seen = self.phase if has_ended else self.seen
        return has_ended

    def _demand(self, holds: bool, hazard: Hazard, operation: Operation) -> None:
        if not holds:
            self.execution.violate(hazard, operation)
            raise Undefined

    def _use(self, operation: Operation) -> None:
        self.execution.locate(operation, self.location)
        start, operation.scope = self.initialisation, max(operation.scope, Scope.CLUSTER)
        self._demand(start is not None, Hazard.MBARRIER_UNINITIALISED, operation)
        if start and not start.bit & operation.thread.past:  # what a wait acquires comes too late for this
            self.execution.violate(Hazard.DATA_RACE, start, operation, memory=self.location.memory.name)
        self.execution.perform(operation)

    def _admit(self, arrival: Operation, count: int) -> None:
        """Some wait must see each phase end before anyone arrives in the next."""
        self._demand(1 <= count <= self.pending, Hazard.MBARRIER_BAD_COUNT, arrival)
        if self.seen < self.phase - 1 or self.seen < min(self.phase, self.with_bytes):
            self.execution.violate(Hazard.PHASE_NOT_SEEN, arrival)

    def _release(self, issue: Operation, copies: Copies) -> None:
        """A release in the mbarrier's own block, of the copies alone (§8.9.1.1)."""
        unit = Thread(self.owner, copies.reads | copies.writes)
        signal = Operation(unit, issue.line, Semantics.RELEASE, Scope.CLUSTER, self.location)
        signal.written = NEW_STATE
        self.execution.perform(signal)
        self.arrivals.append(signal)

    def _count(self, arrivals: int, size: int) -> None:
        """A phase is complete when no arrival and no byte is pending."""
        self.pending -= arrivals
        self.tx_count += size
        self.with_bytes = self.phase + 1 if size else self.with_bytes
        if not self.pending and not self.tx_count:
            self.phase, self.pending = self.phase + 1, self.expected
            patterns = frozenset(first for each in self.arrivals for first in each.releases)
            self._completed = patterns, sum(each.bit for each in self.arrivals)


class Cluster:
    """Its barrier (§8.9.4, item 3; §9.7.13.3), and how long the shared memory of its blocks must last."""

    def __init__(self, execution: Execution, threads: Iterable[Thread]) -> None:
        self.execution = execution
        self.mbarriers: list[Mbarrier] = []
        self.live = set(threads)
        self._blocks = {thread.block for thread in self.live}
        self.arrived: set[Thread] = set()
        self._passed: set[Thread] = set()  # their round is complete, and they have yet to wait
        self._fenced_inits: dict[Thread, int] = {}
        self._released = self._executed = 0  # by the arrivals so far; a relaxed one executes all the same
        self._completed = (0, 0)  # those two, when the last round ended

    def fence_mbarrier_init(self, thread: Thread) -> None:
        """§9.7.13.4: a release fence for nothing but mbarrier.init."""
        inits = (each.initialisation for each in self.mbarriers if each.owner is thread.block)
        self._fenced_inits[thread] = thread.past & sum(init.bit for init in inits if init)

    def arrive(self, arrival: Operation) -> None:
        """A relaxed arrival publishes what precedes its thread's last fence of cluster scope or wider."""
        thread = arrival.thread
        if thread in self.arrived or thread in self._passed:
            self.execution.violate(Hazard.ARRIVED_TWICE, arrival)
        fences = (one for one in thread.releases if not one.location and one.scope >= Scope.CLUSTER)
        for fence in fences:
            self._released |= fence.past
        self._released |= thread.past if arrival.semantics.releases else self._fenced_inits.get(thread, 0)
        self._executed |= thread.past
        self.arrived.add(thread)
        self._complete_round()

    def wait(self, thread: Thread) -> bool:
        """False until every thread has arrived or exited, by when all the blocks have started."""
        if thread not in self._passed:
            return False
        self._passed.remove(thread)
        released, executed = self._completed
        thread.past |= released | sum(block.start for block in self._blocks)
        thread.block.outlives |= executed
        return True

    def exit(self, thread: Thread) -> None:
        """It publishes nothing. Remote accesses and bulk copies must end before their memory's block does."""
        thread.block.outlives |= thread.past
        self.live.remove(thread)
        self.arrived.discard(thread)
        self._complete_round()
        if not self.live:
            self._check_lifetimes()

    def _complete_round(self) -> None:
        if self.arrived and len(self.arrived) == len(self.live):
            self._passed |= self.arrived
            self.arrived, self._completed = set(), (self._released, self._executed)

    def _check_lifetimes(self) -> None:
        uses = [(memory.owner, accesses) for memory, accesses in self.execution.accesses.items()]
        for owner, operations in (*uses, *((each.owner, each.arrivals) for each in self.mbarriers)):
            for operation in operations if owner in self._blocks else ():
                if not owner or operation.bit & owner.outlives:
                    continue
                if operation.thread.block is not owner:
                    self.execution.violate(Hazard.REMOTE_BLOCK_EXITED, operation)
                elif operation.thread.actor not in (Actor.THREAD, Actor.ASYNC_GROUP):
                    self.execution.violate(Hazard.EXIT_DURING_COPY, operation)


# §8.7.1: conflicts and data races, in an execution that has ended


class History:
    """The accesses to some bytes within which none begins or ends."""

    def __init__(self, start: int, end: int, accesses: list[Operation]) -> None:
        self.start, self.end, self.accesses = start, end, accesses
        self.stores: dict[Operation, Operation] = {}  # for a weak access, its thread's latest write, if weak
        self.coherent_past = cache(self._coherent_past)
        latest: dict[Thread, Operation] = {}
        for each in accesses:
            if each.written:
                latest[each.thread] = each
            if each.thread in latest and not (each.semantics.strong or latest[each.thread].semantics.strong):
                self.stores[each] = latest[each.thread]

    def conflicts(self) -> Iterator[tuple[Operation, Operation]]:
        """Two overlapping operations conflict when at least one of them is a write."""
        writes: list[Operation] = []
        for count, later in enumerate(self.accesses):
            for earlier in self.accesses[:count] if later.written else writes:
                yield earlier, later
            if later.written:
                writes.append(later)

    def _coherent_past(self, access: Operation) -> int:
        """The writes here that it follows or observed, and all that precedes those."""
        known = access.past | access.observed
        writes = (each for each in self.accesses if each.written and each.bit & known)
        return reduce(int.__or__, (each.bit | each.past for each in writes), 0)

    def store_alike(self, first: Operation, second: Operation) -> bool:
        """Whether both put the same value here by the same means. An mbarrier counts each copy apart."""
        starts = ((each.written, each.location.start) for each in (first, second) if each.location)
        one, other = (written[self.start - start : self.end - start] for written, start in starts)
        return one == other and first.thread.actor == second.thread.actor != Actor.MBARRIER


def violations_of(execution: Execution) -> set[Violation]:
    found = set(execution.violations)
    for memory, accesses in execution.accesses.items():
        for history in _histories(accesses) if any(each.written for each in accesses) else ():
            for earlier, later in history.conflicts():
                ordered = earlier.precedes(later)
                if hazard := _across_proxies(earlier, later) if ordered else _race(earlier, later, history):
                    found.add(Violation(hazard, frozenset((earlier.line, later.line)), memory.name))
    return found


def _histories(accesses: list[Operation]) -> Iterator[History]:
    spans = [(each, each.location.start, each.location.end) for each in accesses if each.location]
    bounds = sorted({bound for _, start, end in spans for bound in (start, end)})
    parts: list[list[Operation]] = [[] for _ in bounds[1:]]
    for access, start, end in spans:
        for part in parts[bisect_left(bounds, start) : bisect_left(bounds, end)]:
            part.append(access)
    return (History(*span, part) for span, part in zip(pairwise(bounds), parts, strict=True) if len(part) > 1)


def _across_proxies(earlier: Operation, later: Operation) -> Hazard | None:
    """§8.9.5: causality order must be proxy-preserved. A copy's end is a proxy fence (§9.7.9.25.2)."""
    if later.proxy == Proxy.GENERIC or earlier.proxy != Proxy.GENERIC or earlier.bit & later.fenced:
        return None
    is_store = earlier.written and earlier.thread.actor == Actor.THREAD
    return Hazard.NO_PROXY_FENCE if is_store else Hazard.NO_PROXY_FENCE_AFTER_READ


def _race(earlier: Operation, later: Operation, history: History) -> Hazard | None:
    """Conflicting operations are in a data race if not related in causality order, nor morally strong."""
    matters = (earlier.written or earlier.is_used) and (later.written or later.is_used)
    if not matters or morally_strong(earlier, later):
        return None
    first, second = history.stores.get(earlier), history.stores.get(later)
    if first and second and history.store_alike(first, second):
        is_ordered = first.precedes(second) or second.precedes(first)
        are_twins = (first.location, first.written) == (second.location, second.written) and not is_ordered
        return Hazard.SAME_VALUE if are_twins and earlier.location == later.location else Hazard.DETERMINED
    # Causality order does not chain into an observation or a copy's end, but coherence order does (§8.10.1).
    return Hazard.DETERMINED if earlier.bit & history.coherent_past(later) else Hazard.DATA_RACE
