"""Races that involve asynchronous copies, wgmma, or another block's shared memory."""

from warpsan.model.causes.record import ACCESS, Cause, Role, Wording
from warpsan.model.causes.scene import Scene, is_group_copy, operation

_ISSUED = Role("issued by {who}")


class _OnStage(Cause):
    kind = "data-race"
    parties = (ACCESS, ACCESS)

    def wording(self, scene: Scene) -> Wording:
        return _with_stage(self.say(scene), scene)


def _with_stage(wording: Wording, scene: Scene) -> Wording:
    stage, name = scene.place.stage, scene.place.name
    return wording if stage is None else wording._replace(details=(f"this is stage {stage} of `{name}`",))


class StillInFlight(_OnStage, slug="still-in-flight"):
    summary = "data is used before the wait, or the barrier after the wait"
    is_racing_load = True
    ends_on_mbarrier: bool
    phase: int  # in which it does, counted from 0
    waited: bool  # whether its issuer had waited for it, so that only a barrier is missing

    def wording(self, scene: Scene) -> Wording:
        earlier = scene.parties[0]
        if is_group_copy(earlier):
            return self._of_group_copy(scene)
        what, doing = operation(earlier) or "copy", "reading" if earlier.action == "read" else "writing"
        wait = {"wgmma": "wgmma", "copy": "cp.async"}.get(what, "cp.async.bulk") + ".wait_group"
        if self.ends_on_mbarrier:
            why = (
                "it completes in phase {self.phase} of its mbarrier, "
                "and this thread has not seen that phase end"
            )
            cure = (
                f"wait on that mbarrier with parity {self.phase % 2} first; "
                "the parity flips with each use of a stage"
            )
        elif self.waited:
            why = f"its issuer has waited for it, but `{wait}` shows the result to that thread alone"
            cure = f"put a barrier after `{wait}`, before other threads use the data"
        elif "bulk" in wait and doing == "writing":
            why = f"no wait covers it yet: `{wait}.read` frees only the source, and N groups stay in flight"
            cure = f"commit it and call `{wait} 0`; other threads need a barrier after that"
        else:
            why = (
                f"no wait covers it yet: `{wait} N` leaves the newest N groups, "
                "and uncommitted work, in flight"
            )
            cure = (
                f"commit it and wait with a small enough N; other threads need a barrier after the `{wait}`"
            )
        headline = f"a {what} may still be {doing} {{place}}"
        return _with_stage(self.say(scene, why, cure, headline=headline), scene)

    def _of_group_copy(self, scene: Scene) -> Wording:
        why = (
            "a copy has ended only when `wait_group_events` returns for its event; "
            "a barrier does not wait for it"
        )
        cure = "call `wait_group_events` on the event of this copy before the access"
        if scene.parties[0].block != scene.parties[1].block:
            why = "the copy is another {block}'s, and nothing orders the two"
            cure = "give each {block} its own part of the buffer, or split the kernel in two"
        headline = "{place} is used while an asynchronous copy of it may be under way"
        return self.say(scene, why, cure, headline=headline)


class NoProxyFence(_OnStage, slug="no-proxy-fence"):
    summary = "no fence.proxy.async between ordinary writes and a bulk copy or wgmma"
    headline = "no proxy fence between a write and a {operation} of {place}"
    why = "a {operation} goes through the async proxy, and barriers do not order ordinary writes before it"
    cure = "let each writer call `fence.proxy.async` before the barrier that precedes the {operation}"


class NoProxyFenceAfterRead(_OnStage, slug="no-proxy-fence-after-read", is_note=True):
    summary = "a stage is refilled after reads, with no fence.proxy.async"
    headline = "no proxy fence before a {operation} of {place}"
    why = "PTX asks for one after reads and `cp.async` too, though NVIDIA's own libraries leave it out"
    cure = "call `fence.proxy.async` before the stage is handed over"


class NoTensorMapFence(_OnStage, slug="no-tensor-map-fence"):
    summary = "no fence.proxy.tensormap between a change to a tensor map and its use"
    headline = "a tensor map is used without both fences after a write to {place}"
    why = "tensor maps are read through a proxy of their own, which ordinary fences do not order"
    cure = (
        "put `fence.proxy.tensormap::generic.release` after the write, "
        "and its `.acquire` form in the thread that issues the copy"
    )


class OneWarpWaited(_OnStage, slug="one-warp-waited", is_note=True):
    summary = "a wgmma's operand is refilled after only one warp has signalled"
    headline = "only one warp waited for a wgmma before the refill of {place}"
    why = "`wgmma.wait_group` holds only its own warp, so the others may still be reading the operand"
    cure = "let every warp of the warpgroup wait and then signal"


class AccumulatorInFlight(Cause, slug="accumulator-in-flight"):
    kind = "data-race"
    summary = "a wgmma's registers are used before wgmma.wait_group"
    parties = (_ISSUED, Role("used by {who}", action="use"))
    headline = "the registers of a wgmma are used while it may be in flight"
    why = "they are undefined until a `wgmma.wait_group` covers it"
    cure = "call `wgmma.commit_group` and `wgmma.wait_group` first"


class NoWgmmaFence(Cause, slug="no-wgmma-fence"):
    kind = "data-race"
    summary = "no wgmma.fence before a warp's first wgmma, or after a write to its registers"
    parties = (_ISSUED,)
    headline = "no `wgmma.fence` before a wgmma"
    why = "without it, the wgmma is not ordered after other accesses to its accumulator and A registers"
    cure = "call `wgmma.fence` before the first wgmma, and again after any other use of those registers"


class ExitDuringCopy(Cause, slug="exit-during-copy"):
    kind = "data-race"
    summary = "a block exits without waiting for its bulk copy"
    headline = "a block exits while its bulk copy may be in flight"
    why = "the block's shared memory can pass to another block while the copy still uses it"
    cure = "wait before the kernel ends, with `cp.async.bulk.wait_group` or on the copy's mbarrier"

    def wording(self, scene: Scene) -> Wording:
        if not is_group_copy(scene.parties[0]):
            return self.say(scene)
        return self.say(
            scene,
            "the copy may be cut short, or go on in {shared} memory that another {block} has been given",
            "call `wait_group_events` on the event before the kernel ends",
            headline="the kernel ends without waiting for an asynchronous copy",
            labels=["nothing waits for the event of this copy"],
        )


class _RemoteBlock(Cause):
    kind = "data-race"
    rank: int

    def names(self, scene: Scene) -> dict[str, object]:
        return {"used": scene.place if scene.memory else "its shared memory"}


class RemoteBlockNotStarted(_RemoteBlock, slug="remote-block-not-started"):
    summary = "another block's shared memory is used before it is known to have started"
    headline = "the block of rank {self.rank} may not have started by this use of {used}"
    why = "a block's shared memory exists only while it runs, and nothing shows that it has begun"
    cure = "call `cluster.sync()` before the first access to another block"


class RemoteBlockExited(_RemoteBlock, slug="remote-block-exited"):
    summary = "another block's shared memory is used with nothing to keep that block from exiting"
    headline = "the block of rank {self.rank} may have exited before this use of {used}"
    why = "a block's shared memory exists only while it runs, and nothing keeps it from ending"
    cure = "call `cluster.sync()` after the last access to another block, before any block exits"
