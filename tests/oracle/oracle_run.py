"""Compares the engine with the rules on many generated programs, in batches that each have a process."""

import argparse
import gc
import json
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from oracle_compare import compare_seeds, shrink
from oracle_generator import generate
from oracle_ptx import HEADER, render

BATCH = 2000  # seeds
VERDICTS = ("clean", "notes", "either", "race", "misuse", "hang")


def run_batch(seeds: range) -> dict:
    gc.set_threshold(50_000, 20, 20)  # what a program allocates is garbage only after it
    counts, disagreements = Counter(), {}
    for result in compare_seeds(seeds):
        kind = "asynchronous" if result.is_asynchronous else "other"
        counts.update([kind, f"{kind} {result.verdict}", *(f"with {each.value}" for each in result.hazards)])
        counts["needed another schedule"] += result.schedules > 1
        if result.disagreement:
            disagreements[result.seed] = result.disagreement
    counts["seconds"] = time.process_time()
    return {"seeds": [seeds.start, seeds.stop], "counts": counts, "disagreements": disagreements}


def batches(seeds: range, jobs: int, log: Path | None) -> list[dict]:
    """Those in the log are not run again."""
    logged = map(json.loads, log.read_text().splitlines()) if log and log.exists() else ()
    done = {range(*batch["seeds"]): batch for batch in logged}

    def result(seeds: range) -> dict:
        if seeds in done:
            return done[seeds]
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            batch = process.submit(run_batch, seeds).result()
        print(f"seeds {seeds[0]} to {seeds[-1]}: {batch['disagreements'] or 'no disagreement'}", flush=True)
        if log:
            with log.open("a") as lines:
                lines.write(json.dumps(batch) + "\n")
        return batch

    with ThreadPoolExecutor(jobs) as threads:
        return list(threads.map(result, (seeds[at : at + BATCH] for at in range(0, len(seeds), BATCH))))


def summarise(counts: Counter, disagreements: dict) -> None:
    total = counts["asynchronous"] + counts["other"]
    print(f"{total} programs, {counts['asynchronous']} asynchronous, {len(disagreements)} disagreements")
    for kind in ("asynchronous", "other"):
        print(f"{kind}:", ", ".join(f"{counts[f'{kind} {verdict}']} {verdict}" for verdict in VERDICTS))
    print(", ".join(f"{count} {name}" for name, count in counts.most_common() if name.startswith("with ")))
    print(f"{counts['needed another schedule']} needed another schedule")
    print(f"{1000 * counts['seconds'] / total:.1f} ms of processor time a program")
    for seed, disagreement in disagreements.items():
        print(f"seed {seed}: {disagreement}")


def print_shrunk(seed: int) -> None:
    program = generate(seed)
    print(f"// seed {seed}, shrunk: {shrink(program)}")
    shape = f"--grid {program.blocks} --block {program.threads} --cluster {program.cluster}"
    print(f"// {shape}{' --cooperative' * program.cooperative}\n{HEADER}{render(program, 'generated')}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=1, help="how many batches run at once")
    parser.add_argument("--log", type=Path, help="keeps each finished batch, so that the command can resume")
    parser.add_argument("--shrink", action="store_true", help="print each disagreement as a small PTX file")
    arguments = parser.parse_args()
    counts, disagreements = Counter(), {}
    for batch in batches(
        range(arguments.first, arguments.first + arguments.count), arguments.jobs, arguments.log
    ):
        counts.update(batch["counts"])
        disagreements |= batch["disagreements"]
    summarise(counts, disagreements)
    for seed in disagreements if arguments.shrink else ():
        print_shrunk(int(seed))
    return bool(disagreements)


if __name__ == "__main__":
    sys.exit(main())
