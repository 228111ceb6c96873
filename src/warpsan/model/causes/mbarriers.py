"""Misused mbarriers. Phases are counted from 0."""

from warpsan.model.causes.hangs import Hang
from warpsan.model.causes.record import Cause, Role, Wording
from warpsan.model.causes.scene import Scene
from warpsan.model.phrases import counted


class MbarrierUninitialised(Cause, slug="mbarrier-uninitialised"):
    kind = "uninitialised-read"
    summary = "an mbarrier is used before mbarrier.init"
    headline = "use of an uninitialised mbarrier{at}"
    why = "no `mbarrier.init` had set it up, or it had been invalidated or overwritten since"
    cure = "let one thread initialise it, with a barrier before any other uses it"


class MbarrierInUse(Cause, slug="mbarrier-in-use"):
    kind = "data-race"
    summary = "an mbarrier is initialised again part of the way through a phase"
    phase: int
    headline = "the mbarrier{at} is initialised again while in use"
    why = "phase {self.phase} has begun, and no wait has seen it end"
    cure = "initialise it once and flip the parity; or wait, and call `mbarrier.inval` after a barrier"


class PhaseNotSeen(Cause, slug="phase-not-seen"):
    kind = "data-race"
    summary = "a thread arrives on an mbarrier before a wait has seen the last phase end"
    phase: int
    headline = "an arrival on {place} comes before any wait has seen its phase {self.phase} end"
    why = "a wait can name only the present phase or the one before, so it may pass early or never"
    cure = "wait for each phase before arriving in the next, or give each stage an mbarrier of its own"


class RemoteWait(Cause, slug="remote-wait"):
    kind = "data-race"
    summary = "a thread waits on another block's mbarrier"
    rank: int
    headline = "a wait on the mbarrier{at} of another block"
    why = "it belongs to the block of rank {self.rank}, and others may only arrive on it"
    cure = "give the waiting block an mbarrier of its own, and let the other block arrive there"


class RemoteDefaultScope(Cause, slug="remote-default-scope", is_note=True):
    kind = "data-race"
    summary = "an arrival or wait on an mbarrier that blocks share lacks .cluster"
    parties = (Role("{access}", has_thread=False),)
    headline = "this {what} has only block scope, on an mbarrier that another block shares"
    why = "PTX then orders nothing between the blocks, though NVIDIA's own libraries rely on it"
    cure = "arrive with `.release.cluster`, and wait with `.acquire.cluster`"

    def names(self, scene: Scene) -> dict[str, object]:
        return {"what": "wait" if scene.parties[0].action == "wait" else "arrival"}


class MbarrierBadCount(Cause, slug="mbarrier-bad-count"):
    kind = "deadlock"
    summary = "an mbarrier's count is out of range, or more arrive than it expects"
    phase: int
    pending: int
    expected: int
    count: int  # that the instruction brought
    headline = "a count of {self.count:,} does not fit the mbarrier{at}"
    why = "in phase {self.phase}, {self.pending:,} of its {expected} were still to come"
    cure = "initialise it with the number of arrivals in one phase, from 1 to 1,048,575"

    def names(self, scene: Scene) -> dict[str, object]:
        return {"expected": counted(self.expected, "arrival")}


class StuckAtMbarrier(Hang, slug="stuck-at-mbarrier"):
    kind = "deadlock"
    summary = "a phase lacks arrivals or bytes, or the wait has the wrong parity"
    phase: int
    parity: int  # that is waited for
    pending: int
    expected: int
    bytes: int  # still expected; negative if more came than were expected
    headline = "phase {self.phase} never completes on the mbarrier{at}"

    def wording(self, scene: Scene) -> Wording:
        lacks, cures = [], []
        if self.pending:
            lacks.append(f"lacks {self.pending:,} of its {counted(self.expected, 'arrival')}")
        if self.bytes:
            amount = counted(abs(self.bytes), "byte")
            lacks.append(
                f"still expects {amount}" if self.bytes > 0 else f"got {amount} more than it expects"
            )
            cures.append(
                "make `expect_tx` equal the bytes of the phase's copies; an overhanging box counts in full"
            )
        if self.pending == self.expected and not self.bytes and self.phase:
            parity = 1 - self.phase % 2
            cures.append(
                f"nothing has arrived in this phase; to wait for the one before, use parity {parity}"
            )
        elif self.pending or not cures:
            cures.append(
                "make its count equal the arrivals in one phase; a thread that exits does not arrive"
            )
        why = (
            f"the wait is for parity {self.parity}; "
            f"the phase {' and '.join(lacks)}, and nothing more can come"
        )
        return self.say(scene, why, *cures)
