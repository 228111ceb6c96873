"""The report as compute-sanitizer's log, with the lines that scripts and CTest read.

CTest counts a defect for each line in which a capitalised word follows `== `, so each error has one such.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from warpsan import __version__
from warpsan.model.effects.decoder import effect_of
from warpsan.model.phrases import counted, position
from warpsan.model.qualifiers import SPACE_NAMES, Space
from warpsan.report.data import Diagnostic, Label, ReportData
from warpsan.report.forms.style import Pen, printable
from warpsan.report.forms.text_form import diagnostic_lines, folded_notes, summary_lines

_PLAIN = Pen(False)


class Manner(NamedTuple):
    tool: str
    prefix: str
    limit: int  # of errors printed; zero for all
    is_quiet: bool
    shows_notes: bool
    needs_a_launch: bool
    logs_the_status: bool
    ignored: tuple[str, ...]  # options that ask for what warpsan does not do


def errors(report: ReportData, manner: Manner) -> list[Diagnostic | str]:
    """What was not checked counts, so that a script which looks for `0 errors` cannot pass it."""
    is_excused = report.nothing_ran and (report.program_status or not manner.needs_a_launch)
    gaps = [f"Not checked: {gap}" for gap in report.gaps if not is_excused]
    of_kernels = [failure for failure in report.failures if failure.startswith("kernel ")]
    return [*report.findings, *(f"Kernel failed: {failure}" for failure in of_kernels), *gaps]


def render(report: ReportData, manner: Manner) -> str:
    return "".join(f"{manner.prefix} {line}".rstrip() + "\n" for line in _lines(report, manner))


def _lines(report: ReportData, manner: Manner) -> Iterator[str]:
    found = errors(report, manner)
    if not manner.is_quiet:
        yield f"COMPUTE-SANITIZER (warpsan {__version__})"
    for error in found[: manner.limit or None]:
        if isinstance(error, str):
            yield printable(error)
        else:
            yield printable(_headline(error))
            yield from _indented(diagnostic_lines(error, "error", "", _PLAIN))
        yield ""
    for note in folded_notes(report.notes) if manner.shows_notes else ():
        yield from (*_indented(diagnostic_lines(note, "note", "", _PLAIN)), "")
    if report.program_status and manner.logs_the_status:
        yield "Target application returned an error"
    if manner.is_quiet and not found:
        return
    if manner.ignored:
        yield from _indented([f"note: warpsan ignores {', '.join(manner.ignored)}"])
    if 0 < manner.limit < len(found):
        yield from _indented(
            [f"note: {counted(len(found) - manner.limit, 'more error')}; use --print-limit 0"]
        )
    yield from _indented(summary_lines(report, _PLAIN))
    total = _plainly(len(found), "error")
    if manner.tool == "racecheck":
        shown = _plainly(min(len(found), manner.limit or len(found)), "hazard")
        yield f"RACECHECK SUMMARY: {shown} displayed ({total}, 0 warnings)"
    else:
        yield f"ERROR SUMMARY: {total}"


def _plainly(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _indented(lines: Iterable[str]) -> Iterator[str]:
    """A no-break space keeps source text such as `mode == Fast` from counting as a defect."""
    for line in "\n".join(lines).splitlines():
        yield "    " + re.sub(r"== (?=[A-Z][a-z])", "==\N{NO-BREAK SPACE}", line)


def _headline(finding: Diagnostic) -> str:
    first, *others = (label for label in finding.labels if label.action != "near-miss")
    space = effect_of(first.opcode).space
    memory = "device" if space in (Space.GENERIC, Space.PARAMETER) else f"__{SPACE_NAMES[space]}__"
    if finding.kind == "data-race":
        accesses = (f"{label.action.capitalize()} access{_place(label)}" for label in (first, *others[:1]))
        return f"Error: Race reported between {' and '.join(accesses)}"
    if finding.kind == "out-of-bounds":
        return f"Invalid {memory} {first.action}{_size(first)}"
    if finding.kind == "uninitialised-read":
        return f"Uninitialized {memory} memory read{_size(first)}"
    if finding.kind in ("barrier-divergence", "warp-mask"):
        return f"Barrier error detected{_place(first)}"
    return f"Error: {finding.kind} detected{_place(first)}"


def _place(label: Label) -> str:
    return "".join(f" at {position(frame)}" for frame in label.user_frames[:1])


def _size(label: Label) -> str:
    effect = effect_of(label.opcode)
    return f" of size {effect.vector * effect.bits // 8}" if effect.bits else ""
