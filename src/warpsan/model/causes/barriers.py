"""Threads that do not agree on a barrier."""

from typing import ClassVar

from warpsan.model.causes.record import Cause, Role, Wording
from warpsan.model.causes.scene import Scene
from warpsan.model.effects.effect import Kind, Meeting
from warpsan.model.phrases import triple
from warpsan.options import Dim3

_REACHED = Role("reached by {who}")
_FLAG_BITS = ("CLK_LOCAL_MEM_FENCE", "CLK_GLOBAL_MEM_FENCE", "CLK_IMAGE_MEM_FENCE")
_OPENCL_RULE = (
    "if one {thread} of a {group} reaches a {what}, all must reach that same one; a device may hang"
)


class _Divergence(Cause):
    kind = "barrier-divergence"
    # The first thread at the barrier, then one that disagrees with it.
    parties: ClassVar[tuple[Role, ...]] = (_REACHED, _REACHED)

    def names(self, scene: Scene) -> dict[str, object]:
        effect = scene.parties[0].effect
        in_warp = effect.kind is Kind.BARRIER and effect.meets is Meeting.LANES
        group = scene.words.warp if in_warp else scene.words.block
        return {"group": group, "what": f"{group} function" if effect.has("implicit") else "barrier"}


class Disagreement(_Divergence):
    """On one of a block's numbered barriers."""

    barrier: int


def _has_opencl_rules(scene: Scene) -> bool:
    return any(party.effect.opencl for party in scene.parties)


class DifferentBarriers(_Divergence, slug="different-barriers"):
    summary = "threads wait at different barrier instructions"
    headline = "{thread}s of one {block} wait at different barriers"
    why = "all {thread}s must reach the same {a_barrier}; otherwise a GPU may hang or let some pass"
    cure = "move the {what} out of the branch, or make the condition the same for the whole {group}"

    def wording(self, scene: Scene) -> Wording:
        if not _has_opencl_rules(scene):
            return self.say(scene)
        return self.say(scene, _OPENCL_RULE, headline="{thread}s of one {group} wait at different {what}s")


class DifferentIterations(_Divergence, slug="different-iterations"):
    summary = "threads meet at one barrier on different trips of a loop"
    parties = (_REACHED, Role("reached on another trip by {who}"))
    headline = "{thread}s reach one {what} on different trips of a loop"
    why = "some {thread}s skipped the barrier, so it pairs up work from different iterations"
    cure = "let every {thread} of the {group} call the {what} on every trip"

    def wording(self, scene: Scene) -> Wording:
        return self.say(scene, _OPENCL_RULE if _has_opencl_rules(scene) else self.why)


class DifferentCounts(Disagreement, slug="different-counts"):
    summary = "threads give different counts for one named barrier"
    parties = (
        Role("reached with a count of {self.count} by {who}"),
        Role("reached with a count of {self.other_count} by {who}"),
    )
    count: int
    other_count: int
    headline = "threads give different counts for barrier {self.barrier}"
    why = "every thread that takes part in one round of a barrier must give the same count"
    cure = "pass the number of threads that arrive and wait, together, at every use"


class MixedReduction(Disagreement, slug="mixed-reduction"):
    summary = "bar.red shares a round with bar.sync or bar.arrive"
    headline = "barrier {self.barrier} is used both with and without a reduction"
    why = "`bar.red` cannot share a round with `bar.sync` or `bar.arrive`"
    cure = "let every {thread} call the same form, such as `__syncthreads_count`"


class ArrivedTwice(Disagreement, slug="arrived-twice"):
    summary = "a warp uses a barrier again before it has completed"
    parties = (Role("first arrival, by {who}"), Role("second arrival, by {who}"))
    headline = "a warp uses barrier {self.barrier} again before it has completed"
    why = "the second arrival may be counted in place of a warp that has not come yet"
    cure = "wait on a second barrier for the other side, before arriving again"


class InvalidBarrier(_Divergence, slug="invalid-barrier"):
    summary = "a barrier above 15, or a count that is not a multiple of 32"
    parties = (_REACHED,)
    barrier: int
    count: int
    headline = "invalid barrier {self.barrier} with count {self.count}"
    why = "a block has barriers 0 to 15, and a count must be a positive multiple of 32"
    cure = "use a barrier in that range, and count whole warps"


class ExitBeforeBarrier(_Divergence, slug="exit-before-barrier", is_note=True):
    summary = "threads return while others wait, which is legal since sm_70"
    parties = (Role("the rest of the {block} waits here", has_thread=False),)
    headline = "some {thread}s exit without reaching a barrier"
    why = "this is legal since sm_70, but the barrier does not publish what the exited {thread}s wrote"
    cure = "to be safe, guard the work rather than return early"


class DifferentWgmma(_Divergence, slug="different-wgmma"):
    summary = "the warps of a warpgroup issue different wgmma instructions or descriptors"
    headline = "the warps of a warpgroup disagree on a wgmma"
    why = "all four must issue the same wgmma instructions, with the same descriptors"
    cure = "make the branch and the descriptors the same for all 128 threads"


class EndedBeforeBarrier(_Divergence, slug="ended-before-barrier"):
    summary = "in OpenCL, work-items end while others wait at a barrier"
    parties = (
        Role(
            "reached by {self.arrived:,} of {self.expected:,} {thread}s, "
            "such as {who}; {thread} {ended} has ended"
        ),
    )
    ended: Dim3
    arrived: int
    expected: int
    headline = "some {thread}s end without reaching a {what}"
    why = _OPENCL_RULE
    cure = "let every {thread} reach the {what}: guard the work around it, and do not return early"

    def names(self, scene: Scene) -> dict[str, object]:
        return super().names(scene) | {"ended": triple(self.ended)}


class DifferentFlags(_Divergence, slug="different-flags"):
    summary = "in OpenCL, work-items give one barrier different flags"
    parties = (Role("reached with `{spelt[0]}` by {who}"), Role("reached with `{spelt[1]}` by {who}"))
    flags: int
    other_flags: int
    headline = "{thread}s give different flags to one barrier"
    why = "all {thread}s of a {group} must give a barrier the same flags"
    cure = "give it every flag that any {thread} needs"

    def names(self, scene: Scene) -> dict[str, object]:
        spelt = [
            " | ".join(name for bit, name in enumerate(_FLAG_BITS) if flags >> bit & 1) or "0"
            for flags in (self.flags, self.other_flags)
        ]
        return super().names(scene) | {"spelt": spelt}


class DifferentArguments(_Divergence, slug="different-arguments"):
    summary = "in OpenCL, work-items disagree on the arguments of a work-group function"
    parties = (Role("called by {who}"), Role("called with other arguments by {who}"))
    headline = "{thread}s give different arguments to one {what}"
    why = "the {group} makes this call as one, so the result is undefined unless all agree"
    cure = "compute the arguments without `get_local_id` or `get_global_id`"
