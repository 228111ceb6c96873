"""Wording for deadlocks, and for launches that end only if their blocks are resident together."""

from warpsan.model.findings import Cause, Finding
from warpsan.model.parties import Party
from warpsan.report import near_misses
from warpsan.report.data import Label
from warpsan.report.phrases import Wording, counted, label, listed, number, position, who
from warpsan.report.places import NamedMemory
from warpsan.source.frames import Frame

_OWN_BARRIERS = {"Triton": "`warpsan.gridsync.triton.sync`", "Numba": "`warpsan.gridsync.numba.sync`"}
_WITHOUT_BARRIER = (".cl", ".hip", ".okl", ".ll", ".bc")  # languages that cannot include the header


def word(finding: Finding, place: NamedMemory) -> Wording:
    polled = f", polling {place}" if finding.memory else ""
    match finding.cause:
        case Cause.STUCK_AT_BARRIER:
            headline = f"barrier {number(finding, 'barrier')} never completes"
            expected, arrived = number(finding, "expected"), number(finding, "arrived")
            why = f"it needs {counted(expected, 'thread')}; {arrived:,} arrived, and no other can come"
            cure = "make the count match the threads that come, and let none of them wait elsewhere first"
        case Cause.ENDLESS_WAIT:
            headline = f"a wait never ends{polled}"
            seen = f"keeps seeing {number(finding, 'value')}" if finding.facts else "sees no change"
            why = f"the poll {seen}, and every thread that could change that has ended or is waiting too"
            cure = (
                "check the value that the loop waits for, and that its writer cannot be held up by the waiter"
            )
        case Cause.WAITS_FOR_LATER_BLOCK:
            headline = f"a block waits for one that may not have started{polled}"
            why = (
                f"an ordinary launch does not promise that its {counted(number(finding, 'blocks'), 'block')} "
                f"run together; this device holds {number(finding, 'capacity'):,}, and a busy one fewer"
            )
            cure = "launch with `cudaLaunchCooperativeKernel`, or split the kernel in two at the wait"
        case _:
            headline = f"blocks that cannot all be resident wait for each other{polled}"
            why = (
                f"the grid has {counted(number(finding, 'blocks'), 'block')} and the device holds "
                f"{number(finding, 'capacity'):,}; the rest cannot start until the waiting ones end"
            )
            cure = (
                "size the grid with `cudaOccupancyMaxActiveBlocksPerMultiprocessor`, "
                "and launch with `cudaLaunchCooperativeKernel`"
            )
    if "shipped_barrier" in dict(finding.facts):
        cure = _shipped_barrier_cure(finding) or cure
    misses = [near_misses.explain(miss) for miss in finding.near_misses]
    labels = (*map(waiter, finding.parties), *(miss for miss, _ in misses))
    return Wording(headline, labels, why, (cure, *(mend for _, mend in misses)))


def _shipped_barrier_cure(finding: Finding) -> str | None:
    if finding.cause.kind == "deadlock":
        return "start the grid barrier as zeros, and have every block make the same calls on it, in one order"
    if _framework(finding) in _OWN_BARRIERS:
        return None
    return "launch with `warpsan::launch_resident`, which sizes the grid to fit and launches cooperatively"


def _framework(finding: Finding) -> str:
    return finding.origin.framework if finding.origin else ""


def grid_barrier_cures(finding: Finding) -> tuple[str, ...]:
    """Points a finding on a home-made grid barrier to the one that warpsan ships."""
    if "grid_wait" not in dict(finding.facts):
        return ()
    file, line = listed(finding, "grid_wait")
    if str(file).endswith(_WITHOUT_BARRIER):
        return ()
    ours = _OWN_BARRIERS.get(_framework(finding), "`warpsan::GridBarrier` from <warpsan/grid_barrier.cuh>")
    where = position(Frame(str(file), int(line)))
    return (f"if the wait at {where} is a barrier across the grid, replace it with {ours}",)


def waiter(party: Party) -> Label:
    waits = {"barrier": "waiting at this barrier", "poll": "polling here"}.get(party.action, "waiting here")
    return label(party, f"{waits}: {who(party)}")
