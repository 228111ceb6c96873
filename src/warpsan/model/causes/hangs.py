"""Deadlocks, and launches that end only if their blocks are resident together."""

from warpsan.model.causes.near_misses import with_near_misses
from warpsan.model.causes.record import Cause, Role, Wording
from warpsan.model.causes.scene import Scene
from warpsan.model.phrases import counted


class Hang(Cause):
    parties = (Role("{waiting}: {who}"),)  # one for each place where threads wait
    blames_last = False

    def names(self, scene: Scene) -> dict[str, object]:
        return {"polling": f", polling {scene.place}" if scene.memory else ""}

    def wording(self, scene: Scene) -> Wording:
        return with_near_misses(self.say(scene), scene)


class StuckAtBarrier(Hang, slug="stuck-at-barrier"):
    kind = "deadlock"
    summary = "a barrier needs more threads than can arrive"
    barrier: int
    expected: int
    arrived: int
    headline = "barrier {self.barrier} never completes"
    why = "it needs {expected}; {self.arrived:,} arrived, and no other can come"
    cure = "make the count match the {thread}s that come, and let none of them wait elsewhere first"

    def names(self, scene: Scene) -> dict[str, object]:
        return {"expected": counted(self.expected, scene.words.thread)}


class EndlessWait(Hang, slug="endless-wait"):
    kind = "deadlock"
    summary = "a loop polls memory that will not change"
    value: int | None = None  # that the poll keeps seeing
    headline = "a wait never ends{polling}"
    why = "the poll {seen}, and every {thread} that could change that has ended or is waiting too"
    cure = "check the value that the loop waits for, and that its writer cannot be held up by the waiter"

    def names(self, scene: Scene) -> dict[str, object]:
        seen = "sees no change" if self.value is None else f"keeps seeing {self.value}"
        return super().names(scene) | {"seen": seen}


class Residency(Hang):
    kind = "residency"
    blocks: int
    capacity: int  # of the device, in blocks

    def names(self, scene: Scene) -> dict[str, object]:
        return super().names(scene) | {"blocks": counted(self.blocks, scene.words.block)}


class WaitsForLaterBlock(Residency, slug="waits-for-later-block"):
    summary = "the grid fits on this device, but the launch is not cooperative"
    headline = "a {block} waits for one that may not have started{polling}"
    why = (
        "{ordinary_launch} does not promise that its {blocks} run together; "
        "this device holds {self.capacity:,}, and a busy one fewer"
    )
    cure = "launch with `{cooperative_launch}`, or split the kernel in two at the wait"


class GridDoesNotFit(Residency, slug="grid-does-not-fit"):
    summary = "the waiting blocks fill the device, so the rest never start"
    headline = "{block}s that cannot all be resident wait for each other{polling}"
    why = (
        "the {grid} has {blocks} and the device holds {self.capacity:,}; "
        "the rest cannot start until the waiting ones end"
    )
    cure = "size the grid with `{occupancy}`, and launch with `{cooperative_launch}`"
