"""Barriers in LLVM IR that an optimiser may copy."""

from warpsan.model.causes.record import Cause, Role, Wording
from warpsan.model.causes.scene import Scene
from warpsan.source.mangling import function_name

# For each form of call: what it is, the cure, and what else to know.
_FORMS = {
    "barrier": ("the barrier `{function}` is not", "to the declaration of `@{self.callee}`", ""),
    "wrapper": (
        "`{function}` reaches a barrier but is not",
        "to the definition of `@{self.callee}`",
        "the call may be copied before it is inlined, whatever the barrier inside says",
    ),
    "assembly": (
        "inline assembly holds a barrier but is not",
        "after the call's arguments",
        "`sideeffect` keeps the assembly from being removed, not from being copied",
    ),
    "pointer": ("an indirect call may reach a barrier but is not", "after the call's arguments", ""),
}


class NotConvergent(Cause, slug="not-convergent"):
    kind = "missing-convergent"
    summary = "neither the call nor its callee is convergent or noduplicate"
    parties = (Role("this call may be copied"), Role("`{self.attribute}` is missing here"))
    blames_last = False
    form: str
    callee: str  # if the last party is its declaration
    attribute: str  # as the LLVM that wrote the file calls it
    why = (
        "an optimiser may copy the call into both arms of a branch, as unswitching and jump threading "
        "do; {thread}s then wait at different barriers"
    )

    def names(self, scene: Scene) -> dict[str, object]:
        return {"function": function_name(self.callee).plain}

    def wording(self, scene: Scene) -> Wording:
        what, where, detail = _FORMS[self.form]
        details = [detail, "`warpsan bisect FILE --passes PIPELINE` tells whether a given pipeline does"]
        if self.form == "barrier" and self.callee.startswith("llvm."):
            details.append(
                "a current LLVM adds the attribute when it reads this; the one that wrote it did not"
            )
        labels = [self.parties[party.action == "declaration"].label for party in scene.parties]
        cure, headline = f"add `{self.attribute}` {where}", f"{what} `{self.attribute}`"
        said = self.say(scene, self.why, cure, headline=headline, labels=labels)
        return said._replace(details=tuple(filter(None, details)))
