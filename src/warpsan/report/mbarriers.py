"""Wording for misused mbarriers."""

from warpsan.model.findings import Cause, Finding
from warpsan.report.hangs import waiter
from warpsan.report.phrases import Wording, access_label, counted, number
from warpsan.report.places import NamedMemory


def word(finding: Finding, place: NamedMemory) -> Wording:
    match finding.cause:
        case Cause.STUCK_AT_MBARRIER:
            return _stuck(finding, place)
        case Cause.PHASE_NOT_SEEN:
            return _unseen_phase(finding, place)
        case _:
            return _misuse(finding, place)


def _misuse(finding: Finding, place: NamedMemory) -> Wording:
    if finding.cause is Cause.MBARRIER_UNINITIALISED:
        headline = f"use of an uninitialised mbarrier{_at(finding, place)}"
        why = "no `mbarrier.init` had set it up, or it had been invalidated or overwritten since"
        cure = "let one thread initialise it, with a barrier before any other uses it"
    elif finding.cause is Cause.REMOTE_WAIT:
        headline = f"a wait on the mbarrier{_at(finding, place)} of another block"
        why = f"it belongs to the block of rank {number(finding, 'rank')}, and others may only arrive on it"
        cure = "give the waiting block an mbarrier of its own, and let the other block arrive there"
    elif finding.cause is Cause.MBARRIER_IN_USE:
        headline = f"the mbarrier{_at(finding, place)} is initialised again while in use"
        why = f"phase {number(finding, 'phase')} has begun, and no wait has seen it end"
        cure = "initialise it once and flip the parity; or wait, and call `mbarrier.inval` after a barrier"
    else:
        headline = f"a count of {number(finding, 'count'):,} does not fit the mbarrier{_at(finding, place)}"
        why = (
            f"in phase {number(finding, 'phase')}, {number(finding, 'pending'):,} of its "
            f"{counted(number(finding, 'expected'), 'arrival')} were still to come"
        )
        cure = "initialise it with the number of arrivals in one phase, from 1 to 1,048,575"
    return Wording(headline, tuple(map(access_label, finding.parties)), why, (cure,))


def _unseen_phase(finding: Finding, place: NamedMemory) -> Wording:
    phase = number(finding, "phase")
    headline = f"an arrival on {place} comes before any wait has seen its phase {phase} end"
    why = "a wait can name only the present phase or the one before, so it may pass early or never"
    cure = "wait for each phase before arriving in the next, or give each stage an mbarrier of its own"
    return Wording(headline, (access_label(finding.parties[0]),), why, (cure,))


def _stuck(finding: Finding, place: NamedMemory) -> Wording:
    phase, parity, pending, expected, missing = (
        number(finding, name) for name in ("phase", "parity", "pending", "expected", "bytes")
    )
    lacks, cures = [], []
    if pending:
        lacks.append(f"lacks {pending:,} of its {counted(expected, 'arrival')}")
    if missing:
        amount = counted(abs(missing), "byte")
        lacks.append(f"still expects {amount}" if missing > 0 else f"got {amount} more than it expects")
        cures.append(
            "make `expect_tx` equal the bytes of the phase's copies; an overhanging box counts in full"
        )
    if pending == expected and not missing and phase:
        cures.append(
            f"nothing has arrived in this phase; to wait for the one before, use parity {1 - phase % 2}"
        )
    elif pending:
        cures.append("make its count equal the arrivals in one phase; a thread that exits does not arrive")
    return Wording(
        f"phase {phase} never completes on the mbarrier{_at(finding, place)}",
        tuple(map(waiter, finding.parties)),
        f"the wait is for parity {parity}; the phase {' and '.join(lacks)}, and nothing more can come",
        tuple(cures),
    )


def _at(finding: Finding, place: NamedMemory) -> str:
    return f" {place}" if finding.memory else ""
