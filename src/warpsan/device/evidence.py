"""The evidence of a run, as one worker would have gathered it."""

from collections.abc import Iterator
from typing import TypeVar

from warpsan.engine.core.records import Evidence, SavedPage
from warpsan.engine.core.state import Worker
from warpsan.model import causes

EXAMPLE = ("distance", "thread", "other_thread", "space", "location")
Chained = TypeVar("Chained", Evidence, SavedPage)


def cause_of(evidence: Evidence) -> "type[causes.Cause]":
    return causes.by_code()[evidence.cause]


def chain(record: Chained) -> Iterator[Chained]:
    while record:
        yield record
        record = record.next


def merged_evidence(workers: list[Worker]) -> list[Evidence]:
    """Side by side, workers find only what lies within a block, and each takes its blocks in order."""
    found = [evidence for worker in workers for evidence in reversed([*chain(worker.last_evidence)])]
    if len(workers) == 1:
        return found
    firsts: dict[tuple[int, int, int], Evidence] = {}
    for one in sorted(found, key=lambda one: one.first_block):
        first = firsts.setdefault((one.cause, one.step, one.other_step), one)
        if first is not one and cause_of(one).parties[0].has_thread:
            first.count += one.count
            if (one.distance, -(one.thread >> 10)) > (first.distance, -(first.thread >> 10)):
                for field in EXAMPLE:
                    setattr(first, field, getattr(one, field))
    return list(firsts.values())
