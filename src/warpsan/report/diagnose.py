"""One finding, put into words by its cause, in the terms of its language."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from warpsan.languages.words import words_of
from warpsan.model.causes.scene import Scene
from warpsan.model.findings import Circumstance, Finding
from warpsan.model.phrases import counted, kernel_name, position
from warpsan.model.words import Words
from warpsan.report.data import Diagnostic, Label, Suggestion
from warpsan.report.insertion import barrier_between
from warpsan.report.places import place

if TYPE_CHECKING:  # few findings have these
    from warpsan.model.origins import Blame, Origin

_PROGRAMS_NAMED = 3
_CONFIGURATIONS_LISTED = 8
_BARRIERS_SHOWN = 6
_STUCK_GRID_BARRIER = (
    "start the grid barrier as zeros, and have every block make the same calls on it, in one order"
)


def diagnose(finding: Finding) -> Diagnostic:
    cause, origin, words = finding.cause, finding.origin, words_of(finding)
    scene = Scene(words, finding.parties, finding.memory, place(finding, words), finding.near_misses)
    wording = cause.wording(scene)
    if advice := finding.advice:
        wording = wording._replace(why=advice.why, cures=(advice.cure,))
    labels = [
        Label(text, party.stack, party.action, party.opcode, party.thread, party.block)
        for party, text in zip(finding.parties, wording.labels, strict=True)
    ][:: -1 if cause.blames_last else 1]
    for miss, text in zip(finding.near_misses, wording.near_misses, strict=False):
        labels.append(Label(text, miss.stack, "near-miss", miss.opcode))
    suggestion = Suggestion(*wording.new_line) if wording.new_line else None
    if wording.barrier and words.suggests_lines:
        suggestion = barrier_between(finding.parties[0], finding.parties[1], wording.barrier)
    kernel, comma = kernel_name(finding.kernel), "" if wording.headline.endswith(")") else ","
    diagnostic = Diagnostic(
        kind=cause.kind,
        cause=cause.slug,
        message=f"{wording.headline}{comma} in kernel `{kernel}`" if kernel else wording.headline,
        kernel=kernel,
        labels=tuple(labels),
        why=wording.why,
        cures=_cures(finding, words, wording.cures),
        details=(*wording.details, *_sightings(finding), *(_provenance(origin) if origin else ())),
        suggestion=suggestion,
        variable=scene.place.name,
        occurrences=finding.occurrences,
        seed=finding.seed,
        compiler=origin.compiler if origin else None,
        configurations=origin.configurations if origin else (),
        programs=finding.programs,
        terms=(words.thread, words.numbered_block),
    )
    return _blamed(diagnostic, finding.blame) if finding.blame else diagnostic


def _cures(finding: Finding, words: Words, cures: tuple[str, ...]) -> tuple[str, ...]:
    """The cause's own, unless the memory is a compiler's or a barrier across the grid is at stake."""
    if Circumstance.IN_GRID_BARRIER in finding.circumstances:
        first = _STUCK_GRID_BARRIER if finding.cause.kind == "deadlock" else words.resident_launch
        cures = (first or cures[0], *cures[1:])
    if words.shared_memory_cure and finding.memory and finding.memory.space == "shared":
        cures = (words.shared_memory_cure,)
    if finding.grid_wait and words.grid_barrier:
        wait = f"the wait at {position(finding.grid_wait)}"
        cures += (f"if {wait} is a barrier across the grid, replace it with {words.grid_barrier}",)
    return cures


def _sightings(finding: Finding) -> Iterator[str]:
    if finding.occurrences > 1:
        yield f"this happened {counted(finding.occurrences - 1, 'more time')} on the same lines"
    if finding.seed:
        yield f"another schedule showed this; `--seed {finding.seed}` repeats it"
    if finding.programs:
        named, rest = finding.programs[:_PROGRAMS_NAMED], finding.programs[_PROGRAMS_NAMED:]
        more = f" and {len(rest):,} more" if rest else ""
        yield f"seen in {', '.join(f'`{program}`' for program in named)}{more}"


def _provenance(origin: "Origin") -> Iterator[str]:
    launched = f" and launched at {position(origin.call)}" if origin.call else ""
    yield f"compiled by {origin.compiler}{launched}"
    yield from (f"with {configuration}" for configuration in origin.configurations[:_CONFIGURATIONS_LISTED])
    if rest := origin.configurations[_CONFIGURATIONS_LISTED:]:
        yield f"and with {len(rest)} more (JSON lists all)"


def _blamed(diagnostic: Diagnostic, blame: "Blame") -> Diagnostic:
    """The hazard that `bisect` found, with the pass that brought it."""
    name, unit, before, after, lapses = blame
    labels = [one._replace(text=f"after {name}: {one.text}") for one in diagnostic.labels]
    marked = {frame[:2] for frame in diagnostic.locations}
    for moment, frames in (("after", after), ("before", before)):
        labels += [
            Label(f"{moment} {name}: barrier {number} of {len(frames)}", (frame,), "barrier")
            for number, frame in enumerate(frames[:_BARRIERS_SHOWN], 1)
            if frame[:2] not in marked
        ]
    counts = f"the kernel had {counted(len(before), 'barrier call')} before it, and has {len(after)} after"
    at_fault = (
        f"the input marks its barriers, so the fault is in {name} or in a pass that dropped a mark, "
        "unless the kernel relies on something undefined"
    )
    return diagnostic._replace(
        message=f"{name} breaks the kernel: {diagnostic.message}",
        labels=tuple(labels),
        details=(f"{name} ran on {unit}; {counts}", *diagnostic.details),
        cures=tuple(f"add `convergent` at {position(lapse)}" for lapse in lapses) or (at_fault,),
        suggestion=None,
    )
