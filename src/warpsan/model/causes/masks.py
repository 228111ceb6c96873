"""Warp collectives whose mask does not match the lanes that call them."""

from warpsan.model.causes.record import USE, Cause, Lane, LaneMask, Role, Wording
from warpsan.model.causes.scene import Scene

_CALLER = Role("called with mask {self.mask:#010x} by {who}")


class WrongMask(Cause):
    kind = "warp-mask"
    blames_last = False
    mask: LaneMask
    lane: Lane  # that is at fault, or is missed

    def names(self, scene: Scene) -> dict[str, object]:
        calls = {
            "syncwarp": "`__syncwarp`",
            "redux": f"{scene.words.warp} reduction",
            "matrix": "matrix instruction",
            "barrier": "warp-aligned cluster barrier",
        }
        return {"call": calls.get(scene.parties[0].action, scene.parties[0].action)}


class UnmatchedMask(WrongMask):
    cure = "compute the mask with `{ballot}` before the branch, or let the whole {warp} make the call"

    def wording(self, scene: Scene) -> Wording:
        return self.say(scene, self.why, scene.words.mask_cure or self.cure)


class CallerNotInMask(WrongMask, slug="caller-not-in-mask"):
    summary = "a lane calls with a mask that leaves it out"
    parties = (_CALLER,)
    headline = "{lane} {self.lane} calls a {call} whose mask leaves it out"
    why = "the result is undefined unless every caller is in its own mask"
    cure = "add the {lane} to the mask, or keep it from making the call"


class ShuffleWidth(WrongMask, slug="shuffle-width"):
    summary = "a shuffle's width is not a power of two"
    parties = (_CALLER,)
    width: int
    headline = "a shuffle has a width of {self.width}"
    why = "the result is undefined unless the width is a power of two, up to 32"
    cure = "round the width up to a power of two, and give the spare {lane}s a neutral value"


class LaneNeverArrives(UnmatchedMask, slug="lane-never-arrives"):
    summary = "the mask names a live lane that never makes the call"
    parties = (_CALLER, Role("{lane} {self.lane} is here instead"))
    headline = "the mask of a {call} names {lane} {self.lane}, which never makes the call"
    why = "every live {lane} in the mask must make the same call, so a GPU may hang here"


class MasksDisagree(UnmatchedMask, slug="masks-disagree"):
    summary = "lanes of one call give different masks"
    parties = (_CALLER, Role("{lane} {self.lane} gives mask {self.other_mask:#010x}"))
    other_mask: LaneMask
    headline = "{lane}s give different masks to one {call}"
    why = "every {lane} named in a mask must give that same mask"


class ShuffleFromAbsentLane(UnmatchedMask, slug="shuffle-from-absent-lane"):
    summary = "a value from a lane that takes no part is used"
    parties = (_CALLER, USE)
    is_bad_value = True
    headline = "a shuffle reads {lane} {self.lane}, which takes no part in it"
    why = "the value from a {lane} that {absent_lane} is undefined"
    cure = UnmatchedMask.cure + "; `{active_mask}` only tells which {lane}s happen to be together"
