"""Runs a program on the engine and by the rules, and says where they disagree."""

import struct
from collections.abc import Iterator
from typing import NamedTuple
from unittest.mock import patch

from oracle_generator import generate
from oracle_interpreter import Judgement, judge
from oracle_language import Program, buffers_of, initial_bytes, sequences, statements
from oracle_ptx import HEADER, render

from warpsan import cache
from warpsan.device.device import Device
from warpsan.device.launch import Launch
from warpsan.model.results import Results
from warpsan.model.rules import Hazard
from warpsan.options import Options

SCHEDULES = 4000  # the most that the rules try, in search of those that the engine ran
SCHEDULES_TO_SHRINK = 12
FEW_OUTCOMES = 3  # if the final bytes can come out in more ways than this, they are not compared
PROGRAMS_PER_DEVICE = 50
# The rules have one name for a race, whichever of its accesses is asynchronous.
HAZARDS = {each.value: each for each in Hazard} | {"still-in-flight": Hazard.DATA_RACE}
NOTES = {Hazard.SAME_VALUE, Hazard.NO_PROXY_FENCE_AFTER_READ, Hazard.REMOTE_DEFAULT_SCOPE}
FATAL = {Hazard.MBARRIER_UNINITIALISED, Hazard.MBARRIER_BAD_COUNT}
# On one buffer, a later access may stand for an earlier one, and a hazard for those after it here.
CONFLICTS = [Hazard.DATA_RACE, Hazard.NO_PROXY_FENCE, Hazard.NO_PROXY_FENCE_AFTER_READ]
HANG, UNINITIALISED = "hang", "uninitialised"


class Claim(NamedTuple):
    what: Hazard | str  # or HANG, UNINITIALISED, or a cause or gap that no generated program deserves
    lines: frozenset[int] = frozenset()

    def __str__(self) -> str:
        return f"{getattr(self.what, 'value', self.what)} at {sorted(self.lines)}"


class Observed(NamedTuple):
    claims: set[Claim]
    memory: dict[str, bytes]


class Comparison(NamedTuple):
    seed: int
    is_asynchronous: bool
    hazards: set[Hazard]
    verdict: str  # of the rules: clean, notes, either, race, misuse or hang
    schedules: int
    disagreement: str | None


def _unless_module(name, make, kept=cache.value):
    """No program is run twice, so the cache on disk would only fill."""
    return make() if name.startswith("modules/") else kept(name, make)


@patch.object(cache, "value", _unless_module)
def observe(program: Program, device: Device) -> Observed:
    results = device.results = Results()
    kernel = device.load(HEADER + render(program, "generated"), "generated.ptx").kernel("generated")
    regions = {}
    for buffer in program.buffers("global"):
        regions[buffer.name] = region = device.memory.allocate(buffer.size, name=buffer.name)
        device.memory.write(region.address, initial_bytes(buffer))
    pointers = b"".join(struct.pack("<Q", region.address) for region in regions.values())
    grid, block, cluster = ((size, 1, 1) for size in (program.blocks, program.threads, program.cluster))
    device.launch(kernel, Launch(grid, block, pointers, cooperative=program.cooperative, cluster=cluster))
    memory = {name: bytes(device.memory.read(each.address, each.size)) for name, each in regions.items()}
    for region in regions.values():
        device.memory.free(region)
    claims = set(map(Claim, results.gaps + results.failures))
    for finding in results.findings.values():
        slug, lines = finding.cause.slug, [party.stack[-1].line for party in finding.parties if party.stack]
        if slug not in HAZARDS and finding.cause.kind == "deadlock":
            claims.add(Claim(HANG))
        elif slug != "exit-before-barrier":
            claims.add(
                Claim(HAZARDS.get(slug, slug), frozenset(lines[:1] if slug == UNINITIALISED else lines))
            )
    return Observed(claims, memory)


def compare(program: Program, device: Device, seed: int = 0, most_schedules: int = SCHEDULES) -> Comparison:
    """Each thing reported must happen in some schedule, and one schedule must explain the rest."""
    seen = observe(program, device)
    unproved, misfits, omissions, memories = set(seen.claims), [], [], set()
    is_weak = all(access.semantics == "weak" for access in program.accesses())
    for schedule in range(
        2 if is_weak and not program.is_asynchronous and program.cluster == 1 else most_schedules
    ):
        truth = judge(program, schedule)
        justified = _justified(truth)
        unproved -= justified
        misfits.append(len(seen.claims - justified))
        memories.add(tuple(truth.memory.values()))
        omissions.append(_omission(program, seen, truth, bytes_are_fixed=len(memories) <= FEW_OUTCOMES))
        if None in omissions and not unproved:
            break
    complaints = sorted(f"false {claim}" for claim in unproved)
    if None not in omissions:
        complaints.append(omissions[misfits.index(min(misfits))])  # of the schedule most like the engine's
    hazards, disagreement = {each.hazard for each in truth.violations}, "; ".join(complaints) or None
    return Comparison(seed, program.is_asynchronous, hazards, _verdict(truth), len(omissions), disagreement)


def _justified(truth: Judgement) -> set[Claim]:
    claims = {Claim(UNINITIALISED, frozenset([line])) for line in truth.uninitialised}
    claims |= {Claim(HANG)} if truth.ending == "hung" else set()
    # After a race values are undefined, so none can be called the same, or different.
    is_racy = any(each.hazard is Hazard.DATA_RACE for each in truth.violations)
    for hazard, lines, _ in truth.violations:
        claims.add(Claim(hazard, lines))
        if hazard in (Hazard.DATA_RACE, Hazard.DETERMINED) or (hazard is Hazard.SAME_VALUE and is_racy):
            claims |= {Claim(Hazard.DATA_RACE, lines), Claim(Hazard.SAME_VALUE, lines)}
    return claims


def _omission(program: Program, seen: Observed, truth: Judgement, *, bytes_are_fixed: bool) -> str | None:
    """What the engine should have reported, had it run this schedule."""
    kinds = {claim.what for claim in seen.claims}
    if truth.ending != "finished":
        endings = {HANG} if truth.ending == "hung" else FATAL & {each.hazard for each in truth.violations}
        return None if endings <= kinds else f"missed ending: {truth.ending}"
    buffers = {each.line: {one.name for one in buffers_of(each)} for each in statements(program.body)}
    reported = {
        (name, hazard)
        for what, lines in seen.claims
        if what in CONFLICTS
        for name in buffers[min(lines)] & buffers[max(lines)]
        for hazard in CONFLICTS[CONFLICTS.index(what) :]
    }
    if any("flags" in name for name, _ in reported):
        return None  # the races on the data that a racing flag should guard are that one's consequences
    for hazard, lines, memory in truth.violations:
        is_reported = (memory, hazard) in reported if hazard in CONFLICTS else hazard in kinds
        if not is_reported and hazard not in (Hazard.SAME_VALUE, Hazard.DETERMINED):
            return f"missed {Claim(hazard, lines)}"
    is_defined = bytes_are_fixed and _verdict(truth) in ("clean", "notes") and kinds <= NOTES
    if is_defined and seen.memory != truth.memory:
        return f"wrong bytes in {[name for name in truth.memory if truth.memory[name] != seen.memory[name]]}"
    return None


def _verdict(truth: Judgement) -> str:
    hazards = {each.hazard for each in truth.violations}
    if truth.ending == "hung":
        return "hang"
    if hazards & {Hazard.DATA_RACE, Hazard.NO_PROXY_FENCE}:
        return "race"
    if hazards - NOTES - {Hazard.DETERMINED}:
        return "misuse"
    return "either" if Hazard.DETERMINED in hazards else "notes" if hazards else "clean"


def compare_seeds(seeds: range) -> Iterator[Comparison]:
    for number, seed in enumerate(seeds):
        if number % PROGRAMS_PER_DEVICE == 0:
            device = Device(Options(), Results())
        yield compare(generate(seed), device, seed)


def shrink(program: Program) -> str | None:
    """Deletes statements for as long as the same kind of disagreement remains, and returns what that is."""
    device = Device(Options(), Results())
    best = compare(program, device).disagreement
    for sequence in sequences(program.body) if best else ():
        for at in reversed(range(len(sequence))):
            statement = sequence.pop(at)
            now = compare(program, device, most_schedules=SCHEDULES_TO_SHRINK).disagreement
            if now and now.split()[:2] == best.split()[:2] and now.count(";") <= best.count(";"):
                best = now
            else:
                sequence.insert(at, statement)
    return best
