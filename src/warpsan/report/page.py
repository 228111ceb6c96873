"""The report as one HTML page, which has no script and loads nothing."""

from collections.abc import Iterable, Iterator
from importlib.resources import files

from warpsan import __version__
from warpsan.model.phrases import counted, position
from warpsan.report.data import Confirmed, Diagnostic, ReportData
from warpsan.report.forms.markup import Content, Markup, prose, tag
from warpsan.report.forms.page_figures import elements, timeline
from warpsan.report.forms.page_source import source
from warpsan.report.forms.text_form import unreached_words, verdict_words, what_was_checked

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_OPEN_FINDINGS = 20  # the rest start folded, so that a long page stays quick
_OUTCOMES = {
    "changed": "It changes the result",
    "unchanged": "No change seen",
    "not-forced": "Could not be reversed",
}


def render(report: ReportData) -> str:
    verdict = verdict_words(report)
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"warpsan: {verdict}"),
        tag("style", Markup((files(__package__) / "page.css").read_text(encoding="utf-8"))),
    )
    header = tag(
        f"header.{report.verdict}",
        tag("div.name", f"warpsan {__version__}"),
        tag("h1", verdict[0].upper() + verdict[1:]),
        tag("p", prose(what_was_checked(report))),
    )
    body = tag("body", header, tag("main", _sections(report)))
    # Character references make the page right in whatever encoding it is sent to a terminal or a pipe.
    page = f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"
    return page.encode("ascii", "xmlcharrefreplace").decode()


def _sections(report: ReportData) -> Iterator[Content]:
    yield _listed("bad", "The program failed", report.failures)
    yield _listed("warn", "Not checked", report.gaps)
    if len(report.findings) > 1:
        yield tag("nav.card", tag("ol", map(_link, report.findings, range(1, len(report.findings) + 1))))
    for number, finding in enumerate(report.findings, 1):
        yield _card(finding, "bad", f"finding-{number}", is_open=number <= _OPEN_FINDINGS)
    for kernel, assumed in report.proved.items():
        heading = f"Proved: `{kernel}` has no race or divergent barrier"
        yield _section("good", prose(heading), tag("p", "It assumes that"), _items(assumed))
    if report.patch:
        yield _section("good", "Patch", tag("pre.patch", map(_patched, report.patch.splitlines())))
    for heading, colour, allowed in (("Notes", "warn", False), ("Suppressed", "quiet", True)):
        if notes := [note for note in report.notes if note.allowed == allowed]:
            yield tag("h2.group", f"{heading} ({len(notes):,})")
            yield (_card(note, colour, None, is_open=False) for note in notes)
    yield _listed("warn", "Unused suppressions", report.unused)
    yield _listed("quiet", "About this check", _about(report))


def _about(report: ReportData) -> Iterator[str]:
    for counts, words in ((report.launches, "checked"), (report.unchecked, "left out, and ran unchecked")):
        for kernel, count in counts.items():
            fate = f"{counted(count, 'launch', 'launches')} {words}" if count else "left out"
            yield f"`{kernel}`: {fate}"
    yield from (f"`{kernel}`: checked without a launch" for kernel in report.analysed)
    yield from report.remarks
    yield from unreached_words(report)


def _section(colour: str, heading: Content, *content: Content) -> Markup:
    return tag(f"section.card.{colour}", tag("h2", heading), content)


def _items(sentences: Iterable[str]) -> Markup | None:
    rows = [tag("li", prose(sentence)) for sentence in sentences]
    return tag("ul", rows) if rows else None


def _listed(colour: str, heading: str, sentences: Iterable[str]) -> Markup | None:
    rows = _items(sentences)
    return rows and _section(colour, heading, rows)


def _patched(line: str) -> Markup:
    return tag({"+": "ins", "-": "del"}.get(line[:1], "span"), line + "\n")


def _link(finding: Diagnostic, number: int) -> Markup:
    where = (tag("span.where", position(stack[0])) for stack in finding.stacks[:1])
    return tag("li", tag("a", prose(finding.message), href=f"#finding-{number}"), " ", where)


def _card(diagnostic: Diagnostic, colour: str, anchor: str | None, *, is_open: bool) -> Markup:
    summary = tag("summary", tag("span.kind", diagnostic.kind), tag("h2", prose(diagnostic.message)))
    notes = [label.text for label in diagnostic.labels if not label.user_frames]
    facts = (
        ("Allowed by", [diagnostic.allowed_by] if diagnostic.allowed_by else []),
        ("Why", [diagnostic.why]),
        ("Cure", diagnostic.cures),
        ("Also", [*notes, *diagnostic.details]),
    )
    rows = (
        (tag("dt", name), tag("dd", (tag("p", prose(one)) for one in said))) for name, said in facts if said
    )
    replay = diagnostic.confirmation and _replay(diagnostic.confirmation)
    story = tag("div.story", source(diagnostic), tag("dl", rows), replay)
    figures = [timeline(diagnostic)] if diagnostic.timeline else []
    figures += [elements(diagnostic.element_map)] if diagnostic.element_map else []
    columns = tag("div.columns", story, tag("div.figures", figures) if figures else None)
    return tag(f"details.card.finding.{colour}", summary, columns, id=anchor, open=is_open and "")


def _replay(confirmed: Confirmed) -> Markup:
    rows = [
        tag("tr", tag("td", prose(value.element)), tag("td", value.before), tag("td", value.after))
        for value in confirmed.values
    ]
    head = tag("tr", (tag("th", words) for words in ("Output", "This order", "The other order")))
    return tag(
        f"section.replay.{confirmed.outcome}",
        tag("h3", _OUTCOMES[confirmed.outcome]),
        tag("p", prose(confirmed.summary[0].upper() + confirmed.summary[1:] + ".")),
        tag("table", head, rows) if rows else None,
        (tag("p.where", prose(detail)) for detail in confirmed.details),
    )
