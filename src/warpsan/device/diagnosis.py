"""From the engine's evidence to findings."""

from math import prod

from warpsan.device.memory import Allocated
from warpsan.device.merging import ANONYMOUS
from warpsan.device.transaction import RACES, Transaction
from warpsan.engine.core.codes import Fault, Polled, Status, WaitReason
from warpsan.engine.core.ops import AccessOp, Use
from warpsan.engine.core.records import Evidence
from warpsan.model.findings import Cause, Facts, Finding
from warpsan.model.parties import Memory, Party
from warpsan.model.qualifiers import Actor, Space

NEARBY = 1 << 30
FACT_NAMES = {
    Fault.MIXED_REDUCTION: ("barrier",),
    Fault.ARRIVED_TWICE: ("barrier",),
    Fault.INVALID_BARRIER: ("barrier", "count"),
    Fault.CALLER_NOT_IN_MASK: ("mask", "lane"),
    Fault.SHUFFLE_WIDTH: ("mask", "lane", "width"),
    Fault.PHASE_NOT_SEEN: ("phase",),
    Fault.MBARRIER_IN_USE: ("phase",),
    Fault.REMOTE_WAIT: ("rank",),
    Fault.SOURCE_SIZE: ("given", "size"),
    Fault.LANE_NEVER_ARRIVES: ("mask", "lane"),
    Fault.MASKS_DISAGREE: ("mask", "lane", "other_mask"),
    Fault.SHUFFLE_FROM_ABSENT_LANE: ("mask", "lane"),
    Fault.REMOTE_BLOCK_NOT_STARTED: ("rank",),
    Fault.REMOTE_BLOCK_EXITED: ("rank",),
    Fault.MBARRIER_BAD_COUNT: ("phase", "pending", "expected", "count"),
}
WAITS = (Fault.STUCK_AT_BARRIER, Fault.ENDLESS_WAIT, Fault.WAITS_FOR_LATER_BLOCK)
STRAYS = (Fault.OUT_OF_BOUNDS, Fault.MISALIGNED)
ALONE = (
    *(*STRAYS, *ANONYMOUS, Fault.INVALID_BARRIER, Fault.CALLER_NOT_IN_MASK, Fault.NO_WGMMA_FENCE),
    *(Fault.EXIT_DURING_COPY, Fault.REMOTE_BLOCK_NOT_STARTED, Fault.REMOTE_BLOCK_EXITED),
    *(Fault.MBARRIER_UNINITIALISED, Fault.MBARRIER_BAD_COUNT, Fault.SHUFFLE_WIDTH, Fault.PHASE_NOT_SEEN),
    *(Fault.ENDED_BEFORE_BARRIER, Fault.SOURCE_SIZE, Fault.REMOTE_WAIT, Fault.MBARRIER_IN_USE),
)
MBARRIER_BYTES = 8


class Diagnosis:
    """Of a transaction's latest run."""

    def __init__(self, transaction: Transaction) -> None:
        self.transaction = transaction
        self.launch, self.kernel = transaction.launch, transaction.kernel
        self.wave_size = transaction.setting.options.wave_size

    def party(self, step: int, thread: int | None, action: str = "", threads: int = 1) -> Party:
        site = self.transaction.site(step)
        party = Party(action or site.action or "poll", site.stack, opcode=site.opcode, threads=threads)
        if thread is None:
            return party
        block, within = self.launch.thread_at(thread)
        return party._replace(thread=within, block=block, warp=(thread & 1023) // self.wave_size)

    def finding(
        self, cause: Cause, parties: tuple[Party, ...], memory: Memory | None, facts: Facts, count: int
    ) -> Finding:
        seed, frame = self.transaction.run.seed, self.kernel.program.frame
        return Finding(cause, self.kernel.entry.name, parties, memory, facts, count, (), seed, frame)

    def _freed(self, address: int) -> Allocated | None:
        freed = (*self.transaction.memory.freed, *self.transaction.services.freed)
        return next((region for region in freed if 0 <= address - region.address < region.size), None)

    def _global(self, address: int, size: int) -> Memory | None:
        def distance(region: Allocated) -> int:
            return max(region.address - address, address - (region.address + region.size - 1), 0)

        region = min(self.transaction.memory.neighbours(address), key=distance, default=None)
        if region is None or distance(region):
            region = self._freed(address) or region
        if region is None or distance(region) > NEARBY:
            return None
        pointers = {
            int.from_bytes(self.launch.parameters[offset : offset + 8], "little"): index
            for index, (_, _, offset, length, _) in reversed(list(enumerate(self.kernel.entry.parameters)))
            if length == 8
        }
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
        is_access = site.action in ("read", "write", "atomic")
        size = AccessOp(self.transaction.linked.address + site.ops[0]).size if is_access else MBARRIER_BYTES
        if space == Space.LOCAL:
            return Memory("local", address, size, self.kernel.local_bytes)
        return self._shared(address, size) if space == Space.SHARED else self._global(address, size)

    def _facts(self, fault: Fault, evidence: Evidence) -> Facts:
        values = [evidence.facts[index] for index in range(4)]
        if fault == Fault.DIFFERENT_COUNTS:
            return ("barrier", values[0]), ("counts", tuple(values[1:3]))
        if fault == Fault.DIFFERENT_FLAGS:
            return (("flags", tuple(values[:2])),)
        if fault == Fault.ENDED_BEFORE_BARRIER:
            return (
                ("ended", self.launch.thread_at(values[0])[1]),
                ("arrived", values[1]),
                ("expected", values[2]),
            )
        if fault == Fault.STILL_IN_FLIGHT:
            return (("phase", values[1]) if values[0] == Actor.MBARRIER else ("waited", values[2]),)
        if fault == Fault.UNORDERED and self.kernel.program.traits.scopes:
            return (("has_flags", 1),)
        if fault in STRAYS:
            return (("address", evidence.location % 2**64),)
        facts = dict(zip(FACT_NAMES.get(fault, ()), values, strict=False))
        if "mask" in facts and self.wave_size == 64:
            # CUDA's own instructions see only their half of the wavefront.
            first = 0 if "wave64" in self.transaction.site(evidence.step).opcode else evidence.thread & 32
            masks = {name: (bits << first) % 2**64 for name, bits in facts.items() if name.endswith("mask")}
            facts |= masks | {"lane": facts["lane"] + first}
        return tuple(facts.items())

    def _single(self, evidence: Evidence) -> Finding:
        fault = Fault(evidence.fault)
        cause, memory, step = Cause[fault.name], None, evidence.step
        parties = [self.party(step, None if fault in ANONYMOUS else evidence.thread)]
        if fault in (Fault.UNINITIALISED, Fault.SHUFFLE_FROM_ABSENT_LANE):
            parties.append(
                self.party(evidence.other_step, evidence.other_thread, Use(evidence.use).name.lower())
            )
        elif fault not in ALONE:
            step = evidence.other_step
            parties.append(
                self.party(step, evidence.other_thread, "use" * (fault == Fault.ACCUMULATOR_IN_FLIGHT))
            )
        if evidence.location or fault in (*STRAYS, Fault.UNINITIALISED):
            memory = self.memory(evidence.space, evidence.location, step)
        if fault == Fault.OUT_OF_BOUNDS and evidence.space == Space.GLOBAL and self._freed(evidence.location):
            cause = Cause.USE_AFTER_FREE
        return self.finding(cause, tuple(parties), memory, self._facts(fault, evidence), evidence.count)

    def _waiter(self, waiter: Evidence) -> Party:
        party = self.party(waiter.step, waiter.thread, threads=waiter.count)
        return party._replace(action="poll") if party.action in ("read", "write", "atomic") else party

    def _waiters(self, cause: Cause, waiters: list[Evidence]) -> Finding:
        """An evidence's `other_step` is here the reason for waiting; `hangs` says what its facts are."""

        def polled(waiter: Evidence) -> int:
            return waiter.facts[0] if waiter.other_step == WaitReason.STALLED else -1

        def is_under_way(waiter: Evidence) -> bool:
            return polled(waiter) == Polled.MBARRIER and (
                waiter.facts[2] != waiter.facts[3] or waiter.facts[4] != 0
            )

        # A phase that has begun and cannot end is likelier to be the cause than one that waits for it.
        waiters = sorted(
            waiters,
            key=lambda waiter: (polled(waiter) != Polled.MEMORY, -polled(waiter), not is_under_way(waiter)),
        )
        first, memory = waiters[0], None
        facts: Facts = (("blocks", prod(self.launch.grid)), ("capacity", self.transaction.capacity))
        if polled(first) > Polled.NOTHING:
            space = Space.SHARED if first.location < self.transaction.run.shared_bytes else Space.GLOBAL
            memory = self.memory(space, first.location, first.step)
        if cause == Cause.STUCK_AT_BARRIER:
            short = next((one for one in waiters if one.facts[2]), first)
            facts = tuple(
                zip(("barrier", "expected", "arrived"), (short.facts[at] for at in range(3)), strict=True)
            )
        elif cause == Cause.ENDLESS_WAIT and polled(first) == Polled.MBARRIER:
            cause, values = (
                Cause.STUCK_AT_MBARRIER,
                (*divmod(first.facts[1], 2), *(first.facts[at] for at in (2, 3, 4))),
            )
            facts = tuple(zip(("phase", "parity", "pending", "expected", "bytes"), values, strict=True))
        elif cause == Cause.ENDLESS_WAIT:
            facts = (("value", first.facts[1]),) if polled(first) == Polled.MEMORY else ()
        return self.finding(cause, tuple(map(self._waiter, waiters)), memory, facts, 1)

    def _progress(self, evidence: list[Evidence]) -> list[Finding]:
        stuck, endless, early = ([one for one in evidence if one.fault == fault] for fault in WAITS)
        findings = [self._waiters(Cause.STUCK_AT_BARRIER, stuck)] if stuck else []
        worker = self.transaction.pool.active[0]
        if endless and (worker.next_block == prod(self.launch.grid) or not worker.reads_flags):
            findings.append(self._waiters(Cause.ENDLESS_WAIT, endless))
        elif early and (endless or self.transaction.status == Status.RUNNING):
            fits = worker.peak_residents <= self.transaction.capacity
            findings.append(
                self._waiters(Cause.WAITS_FOR_LATER_BLOCK if fits else Cause.GRID_DOES_NOT_FIT, early)
            )
        elif endless:
            findings.append(self._waiters(Cause.GRID_DOES_NOT_FIT, endless))
        return findings

    def findings(self) -> list[Finding]:
        transaction = self.transaction
        evidence = transaction.evidence()
        certain = transaction.confirmed_races()
        chosen = [
            one
            for one in evidence
            if one.count
            and one.fault not in WAITS
            and (one.confirmed or (one.fault in RACES and transaction.lines(one) in certain))
        ]
        anonymous = {one.step: one for one in chosen if one.fault in ANONYMOUS}
        others = [one for one in chosen if one.fault not in ANONYMOUS]
        # The first of a fold is its example, and the cure depends on how far apart the threads can be.
        others.sort(key=lambda one: (not one.confirmed, -one.distance if one.fault in RACES else -3))
        findings = [self._single(one) for one in (*others, *(anonymous[step] for step in sorted(anonymous)))]
        for step, thread, address in transaction.services.invalid_frees:
            party = self.party(step, thread, "free")
            findings.append(
                self.finding(
                    Cause.INVALID_FREE, (party,), self._global(address, 1), (("address", address),), 1
                )
            )
        return findings + self._progress(evidence)

    def stray_addresses(self) -> tuple[int, ...]:
        strays = [one for one in self.transaction.evidence() if one.fault == Fault.OUT_OF_BOUNDS]
        return tuple(one.facts[end] for one in strays if one.space == Space.GLOBAL for end in (0, 1))
