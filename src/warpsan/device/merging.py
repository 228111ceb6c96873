"""The evidence of a run, as one worker would have gathered it."""

from warpsan.engine.core.codes import Fault
from warpsan.engine.core.records import Evidence
from warpsan.engine.core.state import Worker

# These name no thread and count once.
ANONYMOUS = (Fault.EXIT_BEFORE_BARRIER, Fault.REMOTE_DEFAULT_SCOPE)
EXAMPLE = ("distance", "thread", "other_thread", "space", "location")


def _evidence_of(worker: Worker) -> list[Evidence]:
    found, evidence = [], worker.last_evidence
    while evidence:
        found.append(evidence)
        evidence = evidence.next
    return found[::-1]


def merged_evidence(workers: list[Worker]) -> list[Evidence]:
    """Side by side, workers find only what lies within a block, and each takes its blocks in order."""
    found = [evidence for worker in workers for evidence in _evidence_of(worker)]
    if len(workers) == 1:
        return found
    firsts: dict[tuple[int, int, int], Evidence] = {}
    for one in sorted(found, key=lambda one: one.first_block):
        first = firsts.setdefault((one.fault, one.step, one.other_step), one)
        if first is not one and one.fault not in ANONYMOUS:
            first.count += one.count
            if (one.distance, -(one.thread >> 10)) > (first.distance, -(first.thread >> 10)):
                for field in EXAMPLE:
                    setattr(first, field, getattr(one, field))
    return list(firsts.values())
