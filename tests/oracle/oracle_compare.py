"""Compares warpsan with the oracle: `python tests/oracle/oracle_compare.py COUNT [--first SEED]`."""

import argparse
import struct
import sys
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from oracle_generator import generate
from oracle_interpreter import Judgement, judge
from oracle_language import Program, initial_bytes, sequences
from oracle_model import Verdict
from oracle_ptx import HEADER, render

from warpsan.device.device import Device
from warpsan.device.launch import Launch
from warpsan.model import causes
from warpsan.model.results import Results
from warpsan.options import Options

SCHEDULES = 40  # the most that the oracle tries, in search of those that warpsan ran
FEW_OUTCOMES = 3  # if the final bytes can come out in more ways than this, they are not compared
PROGRAMS_PER_DEVICE = 50


class Observed(NamedTuple):
    races: set[frozenset[int]]
    notes: set[frozenset[int]]
    hangs: bool
    others: list[str]  # findings and gaps that no generated program deserves
    memory: dict[str, bytes]


class Comparison(NamedTuple):
    seed: int
    verdict: str  # the oracle's: clean, notes, race, hang, or either
    schedules: int
    disagreement: str | None


def observe(program: Program, device: Device) -> Observed:
    results = device.results = Results()
    kernel = device.load(HEADER + render(program, "generated"), "generated.ptx").kernel("generated")
    regions = {}
    for buffer in program.buffers("global"):
        regions[buffer.name] = region = device.memory.allocate(buffer.size, name=buffer.name)
        device.memory.write(region.address, initial_bytes(buffer))
    pointers = b"".join(struct.pack("<Q", region.address) for region in regions.values())
    shape = (program.blocks, 1, 1), (program.threads, 1, 1)
    device.launch(kernel, Launch(*shape, pointers, cooperative=program.cooperative))
    memory = {name: bytes(device.memory.read(each.address, each.size)) for name, each in regions.items()}
    for region in regions.values():
        device.memory.free(region)
    hangs = any(finding.cause.kind == "deadlock" for finding in results.findings.values())
    seen = Observed(set(), set(), hangs, results.gaps + results.failures, memory)
    for finding in results.findings.values():
        lines = frozenset(party.stack[-1].line for party in finding.parties if party.stack)
        if isinstance(finding.cause, causes.Unordered):
            seen.races.add(lines)
        elif isinstance(finding.cause, causes.SameValue):
            seen.notes.add(lines)
        elif not finding.cause.is_note and finding.cause.kind != "deadlock":
            seen.others.append(f"{finding.cause.slug} at {sorted(lines)}")
    return seen


def compare(program: Program, device: Device, seed: int = 0) -> Comparison:
    """Each pair reported must race in some schedule, and one schedule must explain the rest."""
    seen = observe(program, device)
    false_races, false_notes, omissions = set(seen.races), set(seen.notes), []
    memories = set()
    communicates = any(access.semantics != "weak" for access in program.accesses())
    for schedule in range(SCHEDULES if communicates else 2):
        truth = judge(program, schedule)
        false_races -= {lines for lines, verdict in truth.races.items() if verdict > Verdict.NOTE}
        false_notes -= truth.races.keys()
        memories.add(tuple(truth.memory.values()))
        omissions.append(_omission(program, seen, truth, bytes_are_fixed=len(memories) <= FEW_OUTCOMES))
        if seen.others or (None in omissions and not false_races and not false_notes):
            break
    complaints = [
        *seen.others,
        *(f"false race at {sorted(lines)}" for lines in false_races),
        *(f"false note at {sorted(lines)}" for lines in false_notes),
        *(() if None in omissions else omissions[:1]),
    ]
    return Comparison(seed, _verdict(truth), len(omissions), "; ".join(complaints) or None)


def _omission(program: Program, seen: Observed, truth: Judgement, *, bytes_are_fixed: bool) -> str | None:
    """A later access may stand for an earlier one, so what is demanded is a report for each racy buffer."""
    if seen.hangs != truth.hangs:
        return "false hang" if seen.hangs else "missed hang"
    if truth.hangs:
        return None
    buffer_of = {access.line: access.buffer for access in program.accesses()}
    reported = {buffer_of.get(min(lines)) for lines in seen.races}
    if any(buffer and "flags" in buffer.name for buffer in reported):
        return None  # the races on the data that a racing flag should guard are that one's consequences
    for lines, verdict in truth.races.items():
        if verdict is Verdict.RACE and buffer_of[min(lines)] not in reported:
            return f"missed race at {sorted(lines)}"
    is_defined = bytes_are_fixed and _verdict(truth) in ("clean", "notes") and not seen.races
    if is_defined and seen.memory != truth.memory:
        return f"wrong bytes in {[name for name in truth.memory if truth.memory[name] != seen.memory[name]]}"
    return None


def _verdict(truth: Judgement) -> str:
    if truth.hangs:
        return "hang"
    return ("clean", "notes", "either", "race")[max(truth.races.values(), default=0)]


def compare_seeds(seeds: range) -> Iterator[Comparison]:
    for number, seed in enumerate(seeds):
        if number % PROGRAMS_PER_DEVICE == 0:
            device = Device(Options(), Results())
        yield compare(generate(seed), device, seed)


def shrink(program: Program) -> str | None:
    """Deletes statements for as long as the same kind of disagreement remains, and returns what that is."""

    def disagreement() -> str | None:
        return compare(program, Device(Options(), Results())).disagreement

    best = disagreement()
    for sequence in sequences(program.body) if best else ():
        for at in reversed(range(len(sequence))):
            statement = sequence.pop(at)
            now = disagreement()
            if now and now.split()[:2] == best.split()[:2] and ";" not in now:
                best = now
            else:
                sequence.insert(at, statement)
    return best


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--shrink", action="store_true", help="print each disagreement as a small PTX file")
    arguments = parser.parse_args()
    tally: Counter[str] = Counter()
    for result in compare_seeds(range(arguments.first, arguments.first + arguments.count)):
        tally.update([result.verdict, *["needed another schedule"] * (result.schedules > 1)])
        if result.disagreement:
            tally["disagreements"] += 1
            print(f"// seed {result.seed}: {result.disagreement}", flush=True)
            if arguments.shrink:
                program = generate(result.seed)
                print(f"// shrunk: {shrink(program)}")
                print(
                    f"// --grid {program.blocks} --block {program.threads}",
                    "--cooperative" * program.cooperative,
                )
                print(HEADER + render(program, "generated"))
    print(f"// {arguments.count} programs:", ", ".join(f"{n} {name}" for name, n in tally.most_common()))
    return bool(tally["disagreements"])


if __name__ == "__main__":
    sys.exit(main())
