"""From the engine's evidence to findings."""

from collections.abc import Callable, Iterable, Iterator
from math import prod

from warpsan.device.evidence import cause_of
from warpsan.device.memory import Allocated
from warpsan.device.program import ACCESSES
from warpsan.device.transaction import Transaction
from warpsan.engine.core.codes import Polled, Status, WaitReason
from warpsan.engine.core.ops import Use
from warpsan.engine.core.records import Evidence, Waiting
from warpsan.model import causes
from warpsan.model.causes.record import USE, Address, Cause, Lane, LaneMask
from warpsan.model.effects.decoder import effect_of
from warpsan.model.effects.effect import Kind
from warpsan.model.findings import Finding
from warpsan.model.parties import Memory, Party
from warpsan.model.qualifiers import Space
from warpsan.options import Dim3

NEARBY = 1 << 30
MBARRIER_BYTES = 8
# The engine gives each place where threads wait as one of these, and the run's end tells what it means.
OF_WAITERS = (causes.StuckAtBarrier, causes.EndlessWait, causes.WaitsForLaterBlock)


class Diagnosis:
    """Of a transaction's latest run."""

    def __init__(self, transaction: Transaction) -> None:
        self.transaction = transaction
        self.launch, self.kernel = transaction.launch, transaction.kernel
        self.wave_size = transaction.context.profile.wave_size

    def party(self, step: int, thread: int | None, action: str = "", threads: int = 1) -> Party:
        site = self.transaction.site(step)
        party = Party(action or site.action or "poll", site.stack, opcode=site.opcode, threads=threads)
        if thread is None:
            return party
        block, within = self.launch.thread_at(thread)
        return party._replace(thread=within, block=block, warp=(thread & 1023) // self.wave_size)

    def finding(
        self, cause: Cause, parties: Iterable[Party], memory: Memory | None, count: int = 1
    ) -> Finding:
        seed, frame = self.transaction.run.seed, self.kernel.program.frame
        return Finding(cause, self.kernel.entry.name, tuple(parties), memory, count, (), seed, frame)

    def _freed(self, address: int) -> Allocated | None:
        freed = (*self.transaction.memory.freed, *self.transaction.system_calls.freed)
        return next((region for region in freed if 0 <= address - region.address < region.size), None)

    def _global(self, address: int, size: int) -> Memory | None:
        def distance(region: Allocated) -> int:
            return max(region.address - address, address - (region.address + region.size - 1), 0)

        region = min(self.transaction.memory.neighbours(address), key=distance, default=None)
        if region is None or distance(region):
            region = self._freed(address) or region
        if region is None or distance(region) > NEARBY:
            return None
        pointers = {value: at for at, value in reversed(self.launch.pointers(self.kernel.entry).items())}
        inside = [start for start in pointers if 0 <= start - region.address <= region.size]
        if region.name in self.kernel.module.declarations.variables or not inside:
            memory = Memory(region.space, address - region.address, size, region.size, region.name)
            return memory._replace(holder=self._holder(region.address))
        start = max((start for start in inside if start <= address), default=min(inside))
        return Memory(
            region.space, address - start, size, region.address + region.size - start, None, pointers[start]
        )

    def _holder(self, address: int) -> int | None:
        packed, word = self.launch.parameters, address.to_bytes(8, "little")
        parameters = enumerate(self.kernel.entry.parameters)
        return next((index for index, one in parameters if packed.startswith(word, one.offset)), None)

    def _shared(self, address: int, size: int) -> Memory:
        program = self.kernel.program
        variables = list(program.shared)
        if program.dynamic_shared_name:
            variables.append((program.dynamic_shared_name, program.dynamic_shared, self.launch.shared_bytes))
        if not variables:
            return Memory("shared", address, size)
        address -= (address >> 31 & 1) << 32  # a negative index
        name, start, length = min(
            variables, key=lambda one: max(one[1] - address, address - (one[1] + one[2] - 1))
        )
        return Memory("shared", address - start, size, length, name)

    def memory(self, space: int, address: int, step: int) -> Memory | None:
        site = self.transaction.site(step)
        size = self.transaction.linked.access(site).size if site.action in ACCESSES else MBARRIER_BYTES
        if space == Space.LOCAL:
            return Memory("local", address, size, self.kernel.local_bytes)
        return self._shared(address, size) if space == Space.SHARED else self._global(address, size)

    def _cause(self, evidence: Evidence) -> Cause:
        """With its facts, each read as its record declares it."""
        # CUDA's own instructions see only their half of a wavefront.
        is_half = (
            self.wave_size == 64
            and effect_of(self.transaction.site(evidence.step).opcode).kind is not Kind.WAVEFRONT
        )
        first_lane = evidence.thread & 32 if is_half else 0
        readers: dict[object, Callable[[int], object]] = {
            int: int,
            bool: bool,
            Address: lambda address: address % 2**64,
            Lane: lambda lane: lane + first_lane,
            LaneMask: lambda mask: (mask << first_lane) % 2**64,
            Dim3: lambda thread: self.launch.thread_at(thread)[1],
        }
        cause = cause_of(evidence)
        facts = {
            name: readers[kind](evidence.facts[getattr(cause, name)]) for name, kind in cause.facts.items()
        }
        if cause is causes.Unordered:
            return causes.Unordered(has_flags=bool(self.kernel.program.traits.scopes))
        if cause is causes.OutOfBounds and evidence.space == Space.GLOBAL and self._freed(evidence.location):
            return causes.UseAfterFree(address=Address(evidence.location))
        return cause(**facts)

    def _single(self, evidence: Evidence) -> Finding:
        cause, parties, accessed = self._cause(evidence), [], evidence.step
        places = (evidence.step, evidence.thread), (evidence.other_step, evidence.other_thread)
        for role, (step, thread) in zip(cause.parties, places, strict=False):
            action = Use(evidence.use).name.lower() if role is USE else role.action
            parties.append(self.party(step, thread if role.has_thread else None, action))
            accessed = accessed if role is USE else step
        has_memory = evidence.location or isinstance(cause, causes.Stray | causes.Uninitialised)
        memory = self.memory(evidence.space, evidence.location, accessed) if has_memory else None
        return self.finding(cause, parties, memory, evidence.count)

    def _waiter(self, waiter: Evidence) -> Party:
        party = self.party(waiter.step, waiter.thread, threads=waiter.count)
        return party._replace(action="poll") if party.action in ACCESSES else party

    def _hang(self, cause: Cause, waiters: list[Evidence]) -> Finding:
        first, memory = waiters[0], None
        if _polled(first) != Polled.NOTHING:
            space = Space.SHARED if first.location < self.transaction.run.shared_bytes else Space.GLOBAL
            memory = self.memory(space, first.location, first.step)
        return self.finding(cause, map(self._waiter, waiters), memory)

    def _hangs(self, evidence: list[Evidence]) -> Iterator[Finding]:
        stuck, endless, early = (
            sorted((one for one in evidence if one.cause == cause.code), key=_likeliest_first)
            for cause in OF_WAITERS
        )
        if stuck:
            yield self._hang(_at_barrier([_waiting(one) for one in stuck]), stuck)
        worker = self.transaction.pool.active[0]
        blocks, capacity = prod(self.launch.grid), self.transaction.capacity
        if endless and (worker.next_block == blocks or not worker.reads_flags):
            yield self._hang(_endless(endless[0]), endless)
        elif early and (endless or self.transaction.status == Status.RUNNING):
            cause = causes.WaitsForLaterBlock if worker.peak_residents <= capacity else causes.GridDoesNotFit
            yield self._hang(cause(blocks=blocks, capacity=capacity), early)
        elif endless:
            yield self._hang(causes.GridDoesNotFit(blocks=blocks, capacity=capacity), endless)

    def findings(self) -> list[Finding]:
        transaction = self.transaction
        evidence, certain = transaction.evidence(), transaction.confirmed_races()
        chosen = [
            one
            for one in evidence
            if one.count
            and cause_of(one) not in OF_WAITERS
            and (one.confirmed or (cause_of(one).is_racing_load and transaction.lines(one) in certain))
        ]
        anonymous = {one.step: one for one in chosen if not cause_of(one).parties[0].has_thread}
        others = [one for one in chosen if cause_of(one).parties[0].has_thread]
        # The first of a fold is its example, and the cure depends on how far apart the threads can be.
        others.sort(
            key=lambda one: (not one.confirmed, -one.distance if cause_of(one).is_racing_load else -3)
        )
        findings = [self._single(one) for one in (*others, *(anonymous[step] for step in sorted(anonymous)))]
        for step, thread, address in transaction.system_calls.invalid_frees:
            cause, party = causes.InvalidFree(address=Address(address)), self.party(step, thread, "free")
            findings.append(self.finding(cause, [party], self._global(address, 1)))
        return [*findings, *self._hangs(evidence)]


def _waiting(waiter: Evidence) -> Waiting:
    return Waiting(waiter.facts.address)


def _polled(waiter: Evidence) -> int:
    return _waiting(waiter).key if waiter.other_step == WaitReason.STALLED else Polled.NOTHING


def _likeliest_first(waiter: Evidence) -> tuple[bool, ...]:
    """A phase that has begun and cannot end is likelier to be the cause than one that waits for it."""
    waiting, polled = _waiting(waiter), _polled(waiter)
    has_begun = polled == Polled.MBARRIER and (waiting.pending != waiting.expected or waiting.bytes != 0)
    is_stalled = waiter.other_step == WaitReason.STALLED
    return polled != Polled.MEMORY, not has_begun, polled != Polled.MBARRIER, not is_stalled


def _at_barrier(waiting: list[Waiting]) -> Cause:
    short = next((one for one in waiting if one.pending != one.expected), waiting[0])
    return causes.StuckAtBarrier(
        barrier=short.key, expected=short.expected, arrived=short.expected - short.pending
    )


def _endless(waiter: Evidence) -> Cause:
    on = _waiting(waiter)
    if _polled(waiter) != Polled.MBARRIER:
        return causes.EndlessWait(value=on.value if _polled(waiter) == Polled.MEMORY else None)
    return causes.StuckAtMbarrier(
        phase=on.phase, parity=on.value, pending=on.pending, expected=on.expected, bytes=on.bytes
    )
