"""Wording for barriers that an optimiser may copy, and for the pass that broke a kernel."""

from warpsan.model.findings import Finding
from warpsan.report.data import Diagnostic, Label
from warpsan.report.phrases import Wording, counted, label, listed, position
from warpsan.report.places import NamedMemory
from warpsan.source.frames import Frame
from warpsan.source.mangling import function_name

_BARRIERS_SHOWN = 6


def word(finding: Finding, _: NamedMemory) -> Wording:
    form, symbol, attribute = map(str, listed(finding, "lapse"))
    name = f"`{function_name(symbol).plain}`"
    why = (
        "an optimiser may copy the call into both arms of a branch, as unswitching and jump threading "
        "do; threads then wait at different barriers"
    )
    cure = f"add `{attribute}` after the call's arguments"
    details = ["`warpsan bisect FILE --passes PIPELINE` tells whether a given pipeline does"]
    if form == "barrier":
        headline = f"the barrier {name} is not `{attribute}`"
        cure = f"add `{attribute}` to the declaration of `@{symbol}`"
        if symbol.startswith("llvm."):
            details.append(
                "a current LLVM adds the attribute when it reads this; the one that wrote it did not"
            )
    elif form == "wrapper":
        headline = f"{name} reaches a barrier but is not `{attribute}`"
        cure = f"add `{attribute}` to the definition of `@{symbol}`"
        details.insert(0, "the call may be copied before it is inlined, whatever the barrier inside says")
    elif form == "assembly":
        headline = f"inline assembly holds a barrier but is not `{attribute}`"
        details.insert(0, "`sideeffect` keeps the assembly from being removed, not from being copied")
    else:
        headline = f"an indirect call may reach a barrier but is not `{attribute}`"
    texts = {"call": "this call may be copied", "declaration": f"`{attribute}` is missing here"}
    labels = tuple(label(party, texts[party.action]) for party in finding.parties)
    return Wording(headline, labels, why, (cure,), tuple(details))


def blame(diagnostic: Diagnostic, finding: Finding) -> Diagnostic:
    """The hazard that `bisect` found, with the pass that brought it."""
    name, unit = listed(finding, "pass")
    before, after = _frames(finding, "before"), _frames(finding, "after")
    labels = [one._replace(text=f"after {name}: {one.text}") for one in diagnostic.labels]
    marked = {frame[:2] for frame in diagnostic.locations}
    for moment, frames in (("after", after), ("before", before)):
        labels += [
            Label(f"{moment} {name}: barrier {number} of {len(frames)}", (frame,), "barrier")
            for number, frame in enumerate(frames[:_BARRIERS_SHOWN], 1)
            if frame[:2] not in marked
        ]
    counts = f"the kernel had {counted(len(before), 'barrier call')} before it, and has {len(after)} after"
    path, *lapses = listed(finding, "lapses")
    cures = [f"add `convergent` at {position(Frame(str(path), int(line)))}" for line in lapses]
    if not cures:
        cures = [
            f"the input marks its barriers, so the fault is in {name} or in a pass that dropped a mark, "
            "unless the kernel relies on something undefined"
        ]
    return diagnostic._replace(
        message=f"{name} breaks the kernel: {diagnostic.message}",
        labels=tuple(labels),
        details=(f"{name} ran on {unit}; {counts}", *diagnostic.details),
        cures=tuple(cures),
        suggestion=None,
    )


def _frames(finding: Finding, fact: str) -> list[Frame]:
    path, *lines = listed(finding, fact)
    return [Frame(str(path), int(line)) for line in lines]
