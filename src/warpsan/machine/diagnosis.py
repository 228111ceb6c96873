"""From the engine's evidence to findings."""

from math import prod

from warpsan.engine.ops import AccessOp, Space, Use
from warpsan.engine.state import Evidence, Fault, Reason, Status
from warpsan.findings import Cause, Finding, Memory, Party
from warpsan.machine.memory import Region
from warpsan.machine.transaction import RACES, Transaction, coordinates

NEARBY = 1 << 30
FACT_NAMES = {
    Fault.MIXED_REDUCTION: ("barrier",),
    Fault.ARRIVED_TWICE: ("barrier",),
    Fault.INVALID_BARRIER: ("barrier", "count"),
    Fault.CALLER_NOT_IN_MASK: ("mask", "lane"),
    Fault.LANE_NEVER_ARRIVES: ("mask", "lane"),
    Fault.MASKS_DISAGREE: ("mask", "lane", "other_mask"),
    Fault.SHUFFLE_FROM_ABSENT_LANE: ("mask", "lane"),
}
WAITS = (Fault.STUCK_AT_BARRIER, Fault.ENDLESS_WAIT, Fault.WAITS_FOR_LATER_BLOCK)
STRAYS = (Fault.OUT_OF_BOUNDS, Fault.MISALIGNED)
ALONE = (*STRAYS, Fault.INVALID_BARRIER, Fault.CALLER_NOT_IN_MASK)
Facts = tuple[tuple[str, int | tuple[int | str, ...]], ...]


class Diagnosis:
    """Of a transaction's latest run."""

    def __init__(self, transaction: Transaction) -> None:
        self.transaction = transaction
        self.launch, self.kernel = transaction.launch, transaction.kernel

    def party(self, step: int, thread: int | None, action: str = "", threads: int = 1) -> Party:
        site = self.transaction.site(step)
        party = Party(action or site.action or "poll", site.stack, opcode=site.opcode, threads=threads)
        if thread is None:
            return party
        within, block = (
            coordinates(thread & 1023, self.launch.block),
            coordinates(thread >> 10, self.launch.grid),
        )
        return party._replace(thread=within, block=block, warp=(thread & 1023) // 32)

    def finding(
        self, cause: Cause, parties: tuple[Party, ...], memory: Memory | None, facts: Facts, count: int
    ) -> Finding:
        seed, frame = self.transaction.run.seed, self.kernel.program.frame
        return Finding(cause, self.kernel.entry.name, parties, memory, facts, count, (), seed, frame)

    def _freed(self, address: int) -> Region | None:
        freed = (*self.transaction.memory.freed, *self.transaction.services.freed)
        return next((region for region in freed if 0 <= address - region.address < region.size), None)

    def _global(self, address: int, size: int) -> Memory | None:
        def distance(region: Region) -> int:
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
            return Memory(region.space, address - region.address, size, region.size, region.name)
        start = max((start for start in inside if start <= address), default=min(inside))
        return Memory(
            region.space, address - start, size, region.address + region.size - start, None, pointers[start]
        )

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
        size = AccessOp(self.transaction.linked.address + self.transaction.site(step).ops[0]).size
        if space == Space.LOCAL:
            return Memory("local", address, size, self.kernel.local_bytes)
        return self._shared(address, size) if space == Space.SHARED else self._global(address, size)

    def _single(self, evidence: Evidence) -> Finding:
        fault = Fault(evidence.fault)
        cause, memory = Cause[fault.name], None
        values = [evidence.facts[index] for index in range(3)]
        facts: Facts = tuple(zip(FACT_NAMES.get(fault, ()), values, strict=False))
        parties = [self.party(evidence.step, None if fault == Fault.EXIT_BEFORE_BARRIER else evidence.thread)]
        if fault in (Fault.UNINITIALISED, Fault.SHUFFLE_FROM_ABSENT_LANE):
            parties.append(
                self.party(evidence.other_step, evidence.other_thread, Use(evidence.use).name.lower())
            )
        elif fault not in (*ALONE, Fault.EXIT_BEFORE_BARRIER):
            parties.append(self.party(evidence.other_step, evidence.other_thread))
        if fault <= Fault.SAME_VALUE or fault in (*STRAYS, Fault.UNINITIALISED):
            step = evidence.other_step if fault <= Fault.SAME_VALUE else evidence.step
            memory = self.memory(evidence.space, evidence.location, step)
        if fault == Fault.DIFFERENT_COUNTS:
            facts = (("barrier", values[0]), ("counts", tuple(values[1:])))
        if fault in STRAYS:
            facts = (("address", evidence.location % 2**64),)
            if (
                fault == Fault.OUT_OF_BOUNDS
                and evidence.space == Space.GLOBAL
                and self._freed(evidence.location)
            ):
                cause = Cause.USE_AFTER_FREE
        return self.finding(cause, tuple(parties), memory, facts, evidence.count)

    def _waiters(self, cause: Cause, waiters: list[Evidence]) -> Finding:
        """An evidence's `other_step` is here the reason for waiting, and its first fact says if it polls."""
        waiters = sorted(waiters, key=lambda waiter: waiter.other_step != Reason.STALLED)
        parties = tuple(
            self.party(one.step, one.thread, "poll" if one.other_step == Reason.STALLED else "", one.count)
            for one in waiters
        )
        first, memory = waiters[0], None
        facts: Facts = (("blocks", prod(self.launch.grid)), ("capacity", self.transaction.capacity))
        polls = first.other_step == Reason.STALLED and first.facts[0]
        if polls:
            space = Space.SHARED if first.location < self.transaction.run.shared_bytes else Space.GLOBAL
            memory = self.memory(space, first.location, first.step)
        if cause == Cause.STUCK_AT_BARRIER:
            short = next((one for one in waiters if one.facts[2]), first)
            facts = tuple(
                zip(("barrier", "expected", "arrived"), (short.facts[at] for at in range(3)), strict=True)
            )
        elif cause == Cause.ENDLESS_WAIT:
            facts = (("value", first.facts[1]),) if polls else ()
        return self.finding(cause, parties, memory, facts, 1)

    def _progress(self, evidence: list[Evidence]) -> list[Finding]:
        stuck, endless, early = ([one for one in evidence if one.fault == fault] for fault in WAITS)
        findings = [self._waiters(Cause.STUCK_AT_BARRIER, stuck)] if stuck else []
        worker = self.transaction.crew.active[0]
        in_global = any(
            one.other_step == Reason.STALLED and one.facts[0] and one.location >> 32 for one in endless
        )
        if endless and (worker.next_block == prod(self.launch.grid) or not in_global):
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
        evidence = list(transaction.evidence())
        certain = {transaction.lines(one) for one in evidence if one.fault in RACES and one.confirmed}
        chosen = [
            one
            for one in evidence
            if one.count
            and one.fault not in WAITS
            and (one.confirmed or (one.fault in RACES and transaction.lines(one) in certain))
        ]
        exits = {one.step: one for one in chosen if one.fault == Fault.EXIT_BEFORE_BARRIER}
        others = [one for one in chosen if one.fault != Fault.EXIT_BEFORE_BARRIER]
        # The first of a fold is its example, and the cure depends on how far apart the threads can be.
        others.sort(key=lambda one: (not one.confirmed, -one.distance if one.fault in RACES else -3))
        findings = [self._single(one) for one in (*others, *(exits[step] for step in sorted(exits)))]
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
