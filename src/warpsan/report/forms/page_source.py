"""A finding's source in the HTML report: the marked lines, with some around them."""

from collections.abc import Iterator
from itertools import groupby

from warpsan.model.phrases import position
from warpsan.report.data import Diagnostic, Label
from warpsan.report.forms import snippet
from warpsan.report.forms.markup import Markup, prose, tag
from warpsan.report.forms.text_form import runs
from warpsan.source import text
from warpsan.source.frames import Frame

_CONTEXT = 2  # lines on each side of a marked one
_WIDEST = 400

Marks = list[tuple[snippet.Mark, str]]  # each with its colour


def _colour(diagnostic: Diagnostic, label: Label) -> str:
    """The timeline gives each thread the colour of its label."""
    if label.action == "near-miss":
        return "miss"
    return "later" if label is diagnostic.labels[0] else "earlier"


def source(diagnostic: Diagnostic) -> Iterator[Markup]:
    marks = [
        (mark, _colour(diagnostic, label))
        for label in diagnostic.labels
        for mark in snippet.marks(diagnostic._replace(labels=(label,)), brief=False)
    ]
    for file in dict.fromkeys(mark.frame.file for mark, _ in marks):
        here = [one for one in dict.fromkeys(marks) if one[0].frame.file == file]
        rows = tag("div.lines", _rows(diagnostic, file, here))
        yield tag("div.source", tag("div.file", position(here[0][0].frame)), rows)


def _rows(diagnostic: Diagnostic, file: str, marks: Marks) -> Iterator[Markup]:
    suggestion = diagnostic.suggestion
    added = suggestion.at.line if suggestion and suggestion.at.file == file else None
    marked = {mark.frame.line for mark, _ in marks} | ({added} if added else set())
    last = len(text.read(file).rstrip().split("\n")) if text.read(file) else 0
    near = {line + step for line in marked for step in range(-_CONTEXT, _CONTEXT + 1)}
    near |= {line + 1 for line in near if line + 2 in near}
    shown = sorted(marked | {line for line in near if 0 < line <= last})
    for order, run in enumerate(runs(shown)):
        if order:
            yield _row("gap", "⋮")
        for number in run:
            if suggestion and number == added:
                yield _row("added", "+", suggestion.code, tag("span.hint", "suggested"))
            line = text.line(Frame(file, number)).rstrip() if last else "(source not found)"
            yield from _line(number, line, [one for one in marks if one[0].frame.line == number])


def _row(kind: str, number: str, *content: str) -> Markup:
    return tag(f"div.row.{kind}", tag("span.number", number), tag("span.code", content))


def _line(number: int, line: str, marks: Marks) -> Iterator[Markup]:
    line = line[:_WIDEST] + "…" * (len(line) > _WIDEST)
    # Where two marks overlap, the narrower shows.
    narrowest = sorted(marks, key=lambda one: one[0].end - one[0].start)

    def colour(at: int) -> str:
        return next((name for mark, name in narrowest if mark.start <= at < mark.end), "")

    spans = [(name, "".join(line[at] for at in run)) for name, run in groupby(range(len(line)), colour)]
    pieces = (tag(f"mark.{name}", piece) if name else piece for name, piece in spans)
    yield _row("marked" if marks else "", str(number), *pieces)
    indent = line[: len(line) - len(line.lstrip())]
    for mark, name in reversed(marks):
        yield _row("marked", "", indent, tag(f"span.label.{name}", prose(mark.text)))
