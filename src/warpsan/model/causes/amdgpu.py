"""Waits and cache invalidations that AMDGPU code lacks."""

from warpsan.model.causes.record import Cause, Role, Wording
from warpsan.model.causes.scene import Scene
from warpsan.model.phrases import position
from warpsan.source import text
from warpsan.source.frames import Frame

_OF_COMPILED_CODE = (
    "if the barrier has its fences, the compiler is at fault; "
    'add `__asm__ volatile("{self.missing}" ::: "memory")` {side} it',
    'put `__builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup")` before a bare '
    "`__builtin_amdgcn_s_barrier()`, and the acquire fence after it",
)


class MissingWait(Cause):
    kind = "missing-wait"
    parties = (
        Role("no `{self.missing}` {side} this barrier"),
        Role("`{opcode}` {unfinished}"),
        Role("another wave may then {goes_on}"),
    )
    blames_last = False
    target: str
    space: str
    counter: str  # to wait on; none if it is an invalidation that is missing
    missing: str  # the instruction to insert
    is_compiled: bool  # whether the parties' lines are the source's, and not the assembly's
    source: Frame | None = None  # of the barrier
    cure = "add `{self.missing}` {side} `{barrier}`"

    def names(self, scene: Scene) -> dict[str, object]:
        barrier, earlier, later = (party.opcode for party in scene.parties)
        return {
            "barrier": barrier,
            "earlier": earlier,
            "later": later,
            "side": "before" if self.counter else "after",
            "unfinished": "may still be in flight" if self.counter else "writes here",
            "goes_on": "use it after this return" if later.startswith("s_setpc") else f"run `{later}`",
        }

    def wording(self, scene: Scene) -> Wording:
        if self.is_compiled:
            return self.say(scene, self.why, *_OF_COMPILED_CODE)
        said, at = self.say(scene), scene.parties[0].stack[0]
        if self.source:
            said = said._replace(details=(f"the barrier comes from {position(self.source)}",))
        indent = text.line(at)[: at.column - 1]
        if not isinstance(self, NotWaitedFor | NoInvalidate) or indent.strip():  # it would precede a label
            return said
        line = Frame(at.file, at.line + (not self.counter))
        return said._replace(new_line=(line, indent.expandtabs(4) + self.missing))


class NotWaitedFor(MissingWait, slug="not-waited-for"):
    summary = "on some path, no wait covers an access before the barrier"
    headline = "an access to {self.space} may still be in flight at a barrier"
    why = (
        "on {self.target} a barrier does not wait for memory, and on some path "
        "no wait on `{self.counter}` covers `{earlier}` before `{barrier}`"
    )


class NoInvalidate(MissingWait, slug="no-invalidate"):
    summary = "a load after the barrier may hit a stale line in its CU's cache"
    headline = "a load after a barrier may see stale global memory"
    why = (
        "on {self.target} the waves of a workgroup may run on CUs with separate caches, "
        "and on some path nothing invalidates this one's between the barrier and the load"
    )


class BeforeBarrierWait(MissingWait, slug="before-barrier-wait"):
    summary = "the accesses that a split barrier guards come before `s_barrier_wait`"
    parties = (
        Role("this only signals that the wave has come"),
        Role("`{opcode}` writes here"),
        Role("`{opcode}` runs before any `s_barrier_wait`"),
    )
    headline = "{self.space} is used between the two halves of a split barrier"
    why = "other waves may not have signalled yet, and no access follows the wait"
    cure = "put `s_barrier_wait -1` before `{later}`"


class InFlightInCuMode(MissingWait, slug="in-flight-in-cu-mode", is_note=True):
    summary = "a global store is in flight, which is safe within the workgroup"
    headline = "a global store may be in flight at a barrier"
    why = (
        "on {self.target} the workgroup's own waves see it in order; "
        "it matters only if one of them then releases it to other workgroups"
    )


class LdsOnlyBarrier(MissingWait, slug="lds-only-barrier", is_note=True):
    summary = "a barrier with no fence for global memory has such accesses on both sides"
    headline = "a barrier orders LDS, but not the global memory that is used on both sides of it"
    why = "on {self.target} that is right only if waves touch different bytes, which is not proved"
    cure = "if waves exchange global data here, " + MissingWait.cure


class PipelinedCopy(MissingWait, slug="pipelined-copy", is_note=True):
    summary = "a global-to-LDS load is left in flight for a later barrier"
    headline = "a global-to-LDS load stays in flight across a barrier"
    why = (
        "an earlier copy is complete, and this one has a later barrier, as in a pipeline; "
        "that is right only if they fill different parts of LDS, which is not proved"
    )
    cure = "if its data is read before the next barrier, " + MissingWait.cure
