"""The report as text, in the manner of rustc."""

from collections.abc import Collection, Iterable, Iterator
from itertools import groupby

from warpsan.model.phrases import counted
from warpsan.report.data import Diagnostic, ReportData
from warpsan.report.forms.style import BLUE, BOLD, CYAN, GREEN, RED, YELLOW, Pen, printable, printable_lines
from warpsan.source.text import shown_path

_KERNELS_NAMED = 4
_RUNS_LISTED = 20


def render(report: ReportData, coloured: bool = False) -> str:
    pen = Pen(coloured)
    paragraphs = [diagnostic_lines(finding, "error", RED, pen) for finding in report.findings]
    paragraphs += [diagnostic_lines(note, "note", YELLOW, pen) for note in folded_notes(report.notes)]
    paragraphs.append(summary_lines(report, pen))
    return "\n\n".join("\n".join(paragraph) for paragraph in paragraphs) + "\n"


def folded_notes(notes: tuple[Diagnostic, ...]) -> Iterator[Diagnostic]:
    """One note for each cause and innermost line, however many calls lead there."""
    alike: dict[object, list[Diagnostic]] = {}
    for note in notes:
        if not note.allowed:
            lines = tuple(frame[:2] for frame in note.labels[0].user_frames[:1])
            alike.setdefault((note.cause, lines), []).append(note)
    for first, *rest in alike.values():
        more = f"{counted(len(rest), 'more note')} like this on the same line; JSON lists all"
        yield first._replace(details=(*first.details, more)) if rest else first


def diagnostic_lines(diagnostic: Diagnostic, level: str, colour: str, pen: Pen) -> Iterator[str]:
    from warpsan.report.forms import snippet

    marks, suggestion = snippet.marks(diagnostic, brief=level == "note"), diagnostic.suggestion
    numbers = [mark.frame.line for mark in marks] + [suggestion.at.line if suggestion else 0]
    gutter = len(str(max(numbers)))
    yield pen(colour, f"{level}[{diagnostic.kind}]") + pen(BOLD, f": {diagnostic.message}")
    yield from snippet.lines(marks, gutter, colour, pen)
    asides = [("note", label.text) for label in diagnostic.labels if not label.user_frames]
    asides += [("why", diagnostic.why), *(("note", detail) for detail in diagnostic.details)]
    for heading, words in asides:
        yield f"{' ' * gutter} {pen(BLUE, '=')} {pen(BOLD, heading)}: {printable(words)}"
    if confirmed := diagnostic.confirmation:
        yield f"{' ' * gutter} {pen(BLUE, '=')} {pen(BOLD, 'replay')}: {printable(confirmed.summary)}"
        changes = [f"{value.element}: {value.before} -> {value.after}" for value in confirmed.values]
        yield from (f"{' ' * gutter}     {printable(line)}" for line in (*changes, *confirmed.details))
    for cure in diagnostic.cures:
        yield f"{pen(CYAN, 'help')}: {printable(cure)}"
    if suggestion:
        yield pen(BLUE, " " * gutter + " |")
        yield pen(BLUE, f"{suggestion.at.line:>{gutter}}") + pen(GREEN, f" + {suggestion.code}")


def summary_lines(report: ReportData, pen: Pen) -> Iterator[str]:
    for heading, colour, items in (
        ("note", BOLD, report.remarks),
        ("unused suppression", YELLOW, report.unused),
        ("failed", RED, report.failures),
        ("not checked", YELLOW, report.gaps),
    ):
        for item in items:
            yield f"{pen(colour, heading)}: {printable_lines(item)}"
    for kernel, assumed in report.proved.items():
        yield f"{pen(GREEN, 'proved')}: `{printable(kernel)}` has no race or divergent barrier, assuming that"
        yield from (f"  - {printable(assumption)}" for assumption in assumed)
    if ran := {kernel: count for kernel, count in report.unchecked.items() if count}:
        yield f"{pen(YELLOW, 'left out')}: {printable(_launches(ran))} ran unchecked"
    if unlaunched := [kernel for kernel in report.unchecked if kernel not in ran]:
        yield f"{pen(YELLOW, 'left out')}: {printable(_kernels(unlaunched))}"
    if not (report.findings or report.gaps or report.proved):
        yield from (f"{pen(BOLD, 'note')}: {printable(words)}" for words in unreached_words(report))
    verdict = pen({0: GREEN, 1: RED}.get(report.exit_status, YELLOW), verdict_words(report))
    allowed = sum(note.allowed for note in report.notes)
    notes = len(report.notes) - allowed
    extras = (f", {counted(notes, 'note')}" if notes else "") + (f", {allowed:,} allowed" if allowed else "")
    checked = printable(what_was_checked(report))
    yield f"warpsan: {verdict}{extras}{checked and f' ({checked})'}"


def verdict_words(report: ReportData) -> str:
    return {
        0: report.verdict,
        1: counted(len(report.findings), "hazard"),
        3: "inconclusive",
        4: "no hazard found, but the program failed",
    }[report.exit_status]


def what_was_checked(report: ReportData) -> str:
    if report.launches:
        return _launches(report.launches)
    return _kernels(report.proved or report.analysed)


def _launches(counts: dict[str, int]) -> str:
    return f"{counted(sum(counts.values()), 'launch', 'launches')} of {_kernels(counts)}"


def _kernels(names: Collection[str]) -> str:
    named = ", ".join(f"`{name}`" for name in names)
    return named if len(names) <= _KERNELS_NAMED else counted(len(names), "kernel")


def unreached_words(report: ReportData) -> Iterator[str]:
    for file, frames in groupby(report.unreached, key=lambda frame: frame.file):
        lines = (frame.line for frame in frames)
        spans = [f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs(lines)]
        more = f" and {len(spans) - _RUNS_LISTED} more (JSON lists all)" if spans[_RUNS_LISTED:] else ""
        yield f"no thread reached {shown_path(file)}:{', '.join(spans[:_RUNS_LISTED])}{more}"


def runs(numbers: Iterable[int]) -> Iterator[list[int]]:
    """Of consecutive numbers."""
    for _, run in groupby(enumerate(numbers), key=lambda item: item[1] - item[0]):
        yield [number for _, number in run]
