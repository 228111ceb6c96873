"""Runs a generated program one thread at a time, and tells the rules what each thread does."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

from oracle_language import (
    ALL_BITS,
    SUM_SEED,
    Access,
    Address,
    Among,
    Arrive,
    ArriveAfterCopies,
    Barrier,
    Below,
    ClusterArrive,
    ClusterWait,
    Commit,
    Condition,
    Copy,
    Exit,
    ExpectBytes,
    Fence,
    If,
    Index,
    Init,
    InitFence,
    MbarrierStatement,
    Program,
    ProxyFence,
    Repeat,
    Statement,
    SyncWarp,
    Wait,
    WaitGroup,
    WaitPhase,
    initial_bytes,
)

from warpsan.model import rules
from warpsan.model.qualifiers import Actor, Proxy, Scope, Semantics
from warpsan.model.rules import Location, Memory, Operation, Publication

WORD = 2**64 - 1
SEMANTICS = {each.name.lower(): each for each in Semantics}
SCOPES = {"cta": Scope.BLOCK, "cluster": Scope.CLUSTER, "gpu": Scope.DEVICE, "sys": Scope.SYSTEM}
PROXIES = {"shared": [Proxy.ASYNC_SHARED], "global": [Proxy.ASYNC_GLOBAL]}
PROXIES[""] = PROXIES["shared"] + PROXIES["global"]
# A thread gives way with one of these, or with the number of the line that it is ready to run.
BLOCKED, EXITED = -1, -2


class Judgement(NamedTuple):
    violations: set[rules.Violation]
    ending: str  # finished, hung, or undefined
    memory: dict[str, bytes]  # global buffers, by name
    uninitialised: set[int]  # the lines that read what nothing had written


@dataclass(eq=False, slots=True)
class Lane(rules.Thread):
    ids: dict[str, int] = field(default_factory=dict)  # by `Index.of`
    warp: tuple[int, int] = (0, 0)  # its block's index, and its own in the block
    trip: int = 0
    sum: int = 0
    last: int = 0
    token: int = 0
    sources: dict[str, list[Operation]] = field(default_factory=lambda: {"sum": [], "last": []})
    groups: dict[bool, rules.AsyncGroups] = field(default_factory=lambda: defaultdict(rules.AsyncGroups))
    steps: Iterator[int] | None = None
    line: int = 0
    waits_at: tuple | None = None


def judge(program: Program, schedule: int = 0) -> Judgement:
    polled = frozenset()
    if any(each.semantics == "volatile" for each in program.accesses()):
        polled = Interpreter(program, schedule, polled).run().polled
    done = Interpreter(program, schedule, polled).run()
    memory = {name: bytes(data) for (name, owner), data in done.memory.items() if not owner}
    return Judgement(rules.violations_of(done.execution), done.ending, memory, done.uninitialised)


class Interpreter:
    def __init__(self, program: Program, schedule: int, polled: frozenset) -> None:
        self.program, self.schedule = program, schedule
        self.gives_way = schedule > 0  # before every operation
        self.polled = set(polled)  # volatile accesses are strong at these places, and plain data elsewhere
        self.execution = rules.Execution()
        self.ending = "finished"
        self.blocks = [self.execution.start_block(at // program.cluster) for at in range(program.blocks)]
        self.memory = {
            Memory(each.name): bytearray(initial_bytes(each)) for each in program.buffers("global")
        }
        self.unwritten = {memory: bytearray(len(data)) for memory, data in self.memory.items()}  # 1 if it is
        self.uninitialised: set[int] = set()
        for each in program.buffers("shared"):
            for block in self.blocks:
                self.memory[Memory(each.name, block)] = bytearray(each.size)
                self.unwritten[Memory(each.name, block)] = bytearray(b"\1" * each.size)
        self.mbarriers: dict[Location, rules.Mbarrier] = {}
        self.ready: list[Lane] = []
        self.warps: dict[tuple[int, int], list[Lane]] = defaultdict(list)  # the lanes that have not exited
        self.arrivals: dict[tuple, list[tuple[list[Lane], Publication]]] = defaultdict(list)
        self.sleepers: dict[object, list[Lane]] = defaultdict(list)  # by what they wait to see change
        self.woken: list[Lane] | None = None  # those that a schedule keeps from `ready` for now
        pitch = program.pitch
        for index, block in enumerate(self.blocks):
            for tid in range(program.threads):
                ids = {"tid": tid, "gid": index * pitch + tid, "block": index}
                lane = Lane(block, block.start, ids=ids, warp=(index, tid // 32))
                lane.sum, lane.steps = (ids["gid"] + 1) * SUM_SEED & WORD, self._run(lane, program.body)
                self.ready.append(lane)
                self.warps[lane.warp].append(lane)
        size = program.cluster * program.threads
        starts = range(0, len(self.ready), size)
        self.clusters = [rules.Cluster(self.execution, self.ready[at : at + size]) for at in starts]

    def run(self) -> "Interpreter":
        """In schedule 0 a thread runs for as long as it can. Odd ones move warps, and even ones threads."""
        try:
            if self.schedule % 2:
                self._run_warps(Random(self.schedule))
            elif self.schedule:
                self._run_threads(Random(self.schedule))
            while self.ready:
                ready, self.ready = self.ready, []
                for lane in ready:
                    self._step(lane)
                self._complete_barriers()
            self.ending = "hung" if any(self.warps.values()) else "finished"
        except rules.Undefined:
            self.ending = "undefined"
        return self

    def _step(self, lane: Lane) -> bool:
        """True if the lane could go on."""
        event = next(lane.steps, EXITED)
        if event == EXITED:
            self.warps[lane.warp].remove(lane)
            self.clusters[lane.block.cluster].exit(lane)
            self._wake_if_passed(lane)
        elif event != BLOCKED:
            lane.line = event
        return event >= 0

    def _run_threads(self, random: Random) -> None:
        """Every other such schedule favours some blocks, which may then end before others start."""
        patience, blocks = random.choice((0.0, 0.5, 0.9, 1.0)), self.program.blocks
        ranks = random.sample(range(blocks), blocks) if self.schedule % 4 == 2 else None
        while self.ready:
            if ranks:
                self.ready.sort(key=lambda lane: ranks[lane.warp[0]])
            lane = self.ready.pop(0 if ranks else random.randrange(len(self.ready)))
            while (goes_on := self._step(lane)) and patience > random.random():
                pass
            if goes_on:
                self.ready.append(lane)
            if not self.ready or (ranks and not goes_on) or random.random() < 0.2:
                self._complete_barriers()

    def _run_warps(self, random: Random) -> None:
        """Blocks take turns, and within one, warps do: forwards, backwards, and then at random.

        A turn lasts while any warp can move. Those that had to poll look again only in the block's next turn.
        In every fourth of these schedules, a cluster gives way only to what it waits for.
        """
        blocks, warps = list(range(self.program.blocks)), list(range(-(-self.program.threads // 32)))
        impatience = random.choice((0, 0, 0.1, 0.4)) if self.schedule > 3 else 0
        if self.schedule == 3:
            blocks, warps = blocks[::-1], warps[::-1]
        while self.ready:
            turns = random.sample(blocks, len(blocks)) if self.schedule > 3 else blocks
            first = min(lane.block.cluster for lane in self.ready) if self.schedule % 8 == 1 else None
            for block in (each for each in turns if first in (None, self.blocks[each].cluster)):
                moved, self.woken = True, []
                while moved and impatience <= random.random():
                    order = random.sample(warps, len(warps)) if self.schedule > 3 else warps
                    moved = sum(self._run_warp((block, warp), random, impatience) for warp in order)
                self.ready, self.woken = self.ready + self.woken, None
            if first is not None and self._is_stuck(self.clusters[first]):
                self.ready = []

    def _is_stuck(self, cluster: rules.Cluster) -> bool:
        """Whether it hangs whatever other clusters do. Then they need never start."""
        polled = [
            lanes for at, lanes in self.sleepers.items() if type(at) is Location and not at.memory.owner
        ]
        return bool(cluster.live) and all(cluster.live.isdisjoint(lanes) for lanes in (self.ready, *polled))

    def _run_warp(self, warp: tuple[int, int], random: Random, impatience: float) -> bool:
        """The lanes that are earliest in the program move together, as on a GPU. False if none could."""
        moved = False
        while lanes := [lane for lane in self.ready if lane.warp == warp]:
            moved, line = True, min(lane.line for lane in lanes)
            together = sorted((lane for lane in lanes if lane.line == line), key=lambda lane: lane.ids["tid"])
            for lane in together[::-1] if self.schedule % 4 == 3 else together:
                if not self._step(lane):
                    self.ready.remove(lane)
            self._complete_barriers()
            if impatience > random.random():
                break
        return moved

    def _wake(self, changed: object) -> None:
        (self.ready if self.woken is None else self.woken).extend(self.sleepers.pop(changed, ()))

    def _sleep(self, lane: Lane, until_changed: object) -> int:
        self.sleepers[until_changed].append(lane)
        return BLOCKED

    def _run(self, lane: Lane, body: list[Statement]) -> Iterator[int]:
        for statement in body:
            kind = type(statement)
            if kind is If:
                taken = statement.body if self._holds(lane, statement.condition) else statement.otherwise
                if taken:
                    yield from self._run(lane, taken)
            elif kind is Repeat:
                for lane.trip in range(statement.trips):
                    yield from self._run(lane, statement.body)
                lane.trip = 0
            else:
                if self.gives_way:
                    yield statement.line
                if waiting := STATEMENTS[kind](self, lane, statement):
                    yield from waiting

    def _holds(self, lane: Lane, condition: Condition) -> bool:
        if isinstance(condition, Below):
            return _evaluate(lane, condition.index) < condition.limit
        if isinstance(condition, Among):
            return any(0 <= lane.ids["gid"] - first < condition.count for first in condition.firsts)
        return self._use(lane, "last") == condition.value

    def _use(self, lane: Lane, register: str) -> int:
        for load in lane.sources[register]:
            load.is_used = True
        lane.sources[register] = []
        return getattr(lane, register)

    def _location(self, lane: Lane, address: Address, size: int, offset: int = 0, rank: int = -1) -> Location:
        buffer, slot = address.buffer, _evaluate(lane, address.index)
        if address.base:
            slot = (slot + _evaluate(lane, address.base)) % buffer.slots
        owner = lane.block if buffer.space == "shared" else None
        if address.peer or rank >= 0:
            rank = _evaluate(lane, address.peer) if rank < 0 else rank
            owner = self.blocks[lane.block.cluster * self.program.cluster + rank]
        start = slot * buffer.stride + offset
        assert start + size <= buffer.size and start % min(size, 16) == 0, address
        return Location(Memory(buffer.name, owner), start, start + size)

    def _read(self, line: int, location: Location) -> bytes:
        memory, start, end = location
        if 1 in self.unwritten[memory][start:end]:
            self.uninitialised.add(line)
        return bytes(self.memory[memory][start:end])

    def _write(self, location: Location, data: bytes, source: Location | None = None) -> None:
        """A copy of what is uninitialised is uninitialised."""
        memory, start, end = location
        if self.sleepers and self.memory[memory][start:end] != data:
            self._wake(location)
        self.memory[memory][start:end] = data
        copied = source and self.unwritten[source.memory][source.start : source.end]
        self.unwritten[memory][start:end] = copied or bytes(end - start)

    # Loads, stores, atomics and fences

    def _operand(self, lane: Lane, access: Access, element: int) -> int:
        if access.value == "sum":
            return self._use(lane, "sum") * 3 + access.salt + element
        return self._use(lane, "last") + 1 if access.value == "last+1" else access.value

    def access(self, lane: Lane, access: Access) -> None:
        if access.guard is None or self._holds(lane, access.guard):
            memory, start, end = self._location(
                lane, access.address, access.width * access.count, access.offset
            )
            for element, at in enumerate(range(start, end, access.width)):
                self._access(lane, access, Location(memory, at, at + access.width), element)

    def _access(
        self, lane: Lane, access: Access, location: Location, element: int, is_poll: bool = False
    ) -> int:
        semantics, scope, op = access.semantics, access.scope, access.op
        if semantics == "volatile":
            semantics, scope = "relaxed" if self._place(location) in self.polled else "weak", "sys"
        operation = Operation(lane, access.line, SEMANTICS[semantics], SCOPES[scope], reads=op != "st")
        operation.is_used, operation.is_reduction = is_poll, op == "red.add"
        operation.is_blind = op.startswith("atom") and not (is_poll or access.into)
        old = int.from_bytes(self._read(access.line, location), "little") if op != "st" else 0
        if op != "ld":
            operand = self._operand(lane, access, element)
            new = old + operand if op.endswith("add") else (old or operand) if op == "atom.cas" else operand
            operation.written = (new % 256**access.width).to_bytes(access.width, "little")
            self._write(location, operation.written)
        self.execution.access(operation, location)
        if access.into == "sum":
            lane.sum = (lane.sum + old * (2 * (access.salt + element) + 1)) & WORD
            lane.sources["sum"].append(operation)
        elif access.into == "last":
            lane.last, lane.sources["last"] = old, [operation]
        return old

    def _place(self, location: Location) -> tuple:
        """The same in every execution."""
        (name, owner), start, end = location
        return name, owner and self.blocks.index(owner), start, end

    def poll(self, lane: Lane, wait: Wait) -> Iterator[int]:
        wanted = self._use(lane, "last") if wait.until == "last" else wait.until
        location = self._location(lane, wait.poll.address, wait.poll.width)
        self.polled.add(self._place(location))
        while self._access(lane, wait.poll, location, 0, is_poll=True) != wanted:
            yield self._sleep(lane, location)

    def fence(self, lane: Lane, fence: Fence) -> None:
        self.execution.perform(Operation(lane, fence.line, SEMANTICS[fence.semantics], SCOPES[fence.scope]))

    def proxy_fence(self, lane: Lane, fence: ProxyFence) -> None:
        self.execution.proxy_fence(Operation(lane, fence.line), PROXIES[fence.space])

    def exit(self, lane: Lane, _: Exit) -> list[int]:
        return [EXITED]

    # Copies and mbarriers

    def copy(self, lane: Lane, copy: Copy) -> None:
        """A multicast is a copy for each destination."""
        actor = (
            Actor.MBARRIER
            if copy.mbarrier
            else Actor.BULK_WRITE
            if copy.kind == "bulk"
            else Actor.ASYNC_GROUP
        )
        for rank in [rank for rank in range(self.program.cluster) if copy.multicast >> rank & 1] or [-1]:
            source = self._location(lane, copy.source, copy.size) if copy.source else None
            target = self._location(lane, copy.target, copy.size, rank=rank)
            data = self._read(copy.line, source) if source else self._use(lane, "sum").to_bytes(8, "little")
            self._write(target, data, source)
            unit = rules.Thread(lane.block, lane.past, actor)
            done = rules.copy(self.execution, unit, copy.line, source, target, data)
            if copy.mbarrier:
                mbarrier = self._mbarrier(lane, copy.mbarrier, rank)
                mbarrier.complete_tx(Operation(lane, copy.line), done, copy.size)
                self._wake((mbarrier, mbarrier.phase - 1))
            else:
                lane.groups[copy.kind == "bulk"].issue(done)

    def commit(self, lane: Lane, commit: Commit) -> None:
        lane.groups[commit.is_bulk].commit()

    def wait_group(self, lane: Lane, wait: WaitGroup) -> None:
        if wait.pending is None:
            lane.groups[False].commit()
        lane.groups[wait.is_bulk].wait(lane, wait.pending or 0, reads_only=wait.reads_only)

    def _mbarrier(self, lane: Lane, address: Address, rank: int = -1) -> rules.Mbarrier:
        location = self._location(lane, address, 8, rank=rank)
        if location not in self.mbarriers:
            self.mbarriers[location] = rules.Mbarrier(self.execution, location, location.memory.owner)
            self.clusters[lane.block.cluster].mbarriers.append(self.mbarriers[location])
        return self.mbarriers[location]

    def update_mbarrier(self, lane: Lane, statement: MbarrierStatement) -> None:
        mbarrier, operation = self._mbarrier(lane, statement.mbarrier), Operation(lane, statement.line)
        match statement:
            case Init():
                mbarrier.init(operation, statement.count)
            case ExpectBytes():
                mbarrier.expect_tx(operation, statement.size)
            case ArriveAfterCopies():
                mbarrier.arrive_after(operation, lane.groups[False].issued, increments=statement.increments)
            case Arrive():
                operation.semantics, operation.scope = SEMANTICS[statement.semantics], SCOPES[statement.scope]
                phase = mbarrier.arrive(operation, statement.count, statement.size, drops=statement.drops)
                lane.token = lane.token if statement.mbarrier.peer else phase
        self._wake((mbarrier, mbarrier.phase - 1))

    def wait_phase(self, lane: Lane, wait: WaitPhase) -> Iterator[int]:
        mbarrier = self._mbarrier(lane, wait.mbarrier)
        parity = (_evaluate(lane, wait.parity) if wait.parity else lane.token) % 2
        while not mbarrier.test(
            Operation(lane, wait.line, SEMANTICS[wait.semantics], SCOPES[wait.scope]), parity
        ):
            yield self._sleep(lane, (mbarrier, mbarrier.phase))

    # Barriers

    def init_fence(self, lane: Lane, _: InitFence) -> None:
        self.clusters[lane.block.cluster].fence_mbarrier_init(lane)

    def cluster_barrier(self, lane: Lane, statement: ClusterArrive | ClusterWait) -> Iterator[int]:
        cluster = self.clusters[lane.block.cluster]
        if statement.aligned:
            yield from self.sync_warp(lane, SyncWarp(is_vote=True))
        if isinstance(statement, ClusterArrive):
            cluster.arrive(Operation(lane, statement.line, SEMANTICS[statement.semantics], Scope.CLUSTER))
            self._wake_if_passed(lane)
        while isinstance(statement, ClusterWait) and not cluster.wait(lane):
            yield self._sleep(lane, cluster)

    def _wake_if_passed(self, lane: Lane) -> None:
        cluster = self.clusters[lane.block.cluster]
        if not cluster.arrived:
            self._wake(cluster)

    def barrier(self, lane: Lane, barrier: Barrier) -> list[int]:
        number = barrier.number + (lane.ids["tid"] // 64 if barrier.per_pair else 0)
        lane.waits_at = ("block", number, barrier.count, barrier.mode)
        return [BLOCKED]

    def sync_warp(self, lane: Lane, barrier: SyncWarp) -> list[int]:
        lane.waits_at = ("warp", barrier.pattern << (lane.ids["tid"] % 32 & -barrier.group), barrier.is_vote)
        return [BLOCKED]

    def _complete_barriers(self) -> None:
        for (block, _), lanes in self.warps.items():
            for place in dict.fromkeys(lane.waits_at for lane in lanes if lane.waits_at):
                if place[0] == "warp":
                    self._complete_syncwarp(lanes, place)
                elif all(lane.waits_at == place for lane in lanes):
                    self._arrive(block, lanes, place)
        for (block, number, count), warps in list(self.arrivals.items()):
            live = sum(bool(lanes) for (owner, _), lanes in self.warps.items() if owner == block)
            if len(warps) == (count // 32 if count else live):
                del self.arrivals[block, number, count]
                published = Publication.of([brought for _, brought in warps])
                self._resume([lane for waiting, _ in warps for lane in waiting], published)

    def _complete_syncwarp(self, lanes: list[Lane], place: tuple) -> None:
        """§9.7.13.2: every live lane of the mask must come, with the same mask."""
        _, mask, is_vote = place
        named = [lane for lane in lanes if mask >> lane.ids["tid"] % 32 & 1]
        if all(lane.waits_at == place for lane in named):
            self._resume(named, Publication.of([] if is_vote else named))

    def _arrive(self, block: int, lanes: list[Lane], place: tuple) -> None:
        """§9.7.13.1: warps arrive whole. `arrive` only releases, and does not wait for other warps."""
        _, number, count, mode = place
        published = Publication.of(lanes)
        self.arrivals[block, number, count].append(([] if mode == "arrive" else list(lanes), published))
        for lane in lanes:
            lane.waits_at = None
        if mode == "arrive":
            self._resume(lanes, Publication())

    def _resume(self, lanes: list[Lane], published: Publication) -> None:
        for lane in lanes:
            published.reach(lane)
            lane.waits_at = None
        self.ready += lanes


STATEMENTS = {  # each returns the events with which the thread gives way, if it may have to
    Access: Interpreter.access,
    Wait: Interpreter.poll,
    Fence: Interpreter.fence,
    ProxyFence: Interpreter.proxy_fence,
    Exit: Interpreter.exit,
    Copy: Interpreter.copy,
    Commit: Interpreter.commit,
    WaitGroup: Interpreter.wait_group,
    **dict.fromkeys((Init, ExpectBytes, Arrive, ArriveAfterCopies), Interpreter.update_mbarrier),
    WaitPhase: Interpreter.wait_phase,
    InitFence: Interpreter.init_fence,
    **dict.fromkeys((ClusterArrive, ClusterWait), Interpreter.cluster_barrier),
    Barrier: Interpreter.barrier,
    SyncWarp: Interpreter.sync_warp,
}


def _evaluate(lane: Lane, index: Index) -> int:
    of, scale, offset, mask, keep, step, shift = index
    identity = lane.ids[of]
    return ((identity * scale + offset + lane.trip * step & ALL_BITS) >> shift & mask) + (identity & keep)
