"""Wording for deadlocks, and for launches that end only if their blocks are resident together."""

from warpsan.findings import Cause, Finding, Party
from warpsan.report import near_misses
from warpsan.report.data import Label
from warpsan.report.phrases import Wording, counted, label, number, who
from warpsan.report.places import Place


def word(finding: Finding, place: Place) -> Wording:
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
    misses = [near_misses.explain(miss) for miss in finding.near_misses]
    labels = (*map(waiter, finding.parties), *(miss for miss, _ in misses))
    return Wording(headline, labels, why, (cure, *(mend for _, mend in misses)))


def waiter(party: Party) -> Label:
    waits = {"barrier": "waiting at this barrier", "poll": "polling here"}.get(party.action, "waiting here")
    return label(party, f"{waits}: {who(party)}")
