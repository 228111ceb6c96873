"""Source lines with labelled underlines."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from warpsan.model.phrases import position
from warpsan.report.data import Diagnostic, Label
from warpsan.report.forms.style import BLUE, Pen, printable
from warpsan.source import text
from warpsan.source.frames import Frame

_WIDEST = 160
_INNER_FRAMES = 2
_ASSIGNMENT = r"\s*(\.\w+\s*)?(\+\+|--|([-+*/%&|^]|<<|>>)=|(?P<plain>=(?!=)))"
# What a use can be: with no assignment, with a compound one, and with a plain one.
_ACTIONS = {None: ("read", "atomic", "poll"), False: ("read", "write"), True: ("write",)}
_NOUNS = {"read": "the read", "write": "the write", "atomic": "the atomic", "barrier": "the barrier"}


class Mark(NamedTuple):
    frame: Frame
    text: str
    start: int
    end: int
    main: bool


def marks(diagnostic: Diagnostic, *, brief: bool) -> list[Mark]:
    """A mark on the user's innermost line of each label, and on the nearest and outermost calls to it."""
    found: list[Mark] = []
    for label in diagnostic.labels:
        frames = label.user_frames
        shown = frames[: 1 if brief else _INNER_FRAMES]
        through = f"{_NOUNS.get(label.action, 'that')} is reached through this call"
        for depth, frame in enumerate(shown):
            span = _span(frame, label, None if depth else diagnostic.variable)
            found.append(Mark(frame, through if depth else label.text, *span, main=not found))
        if outer := frames[len(shown) :]:
            between = f" and {len(outer) - 1} more (JSON lists all)" if outer[1:] else ""
            found.append(Mark(outer[-1], through + between, *_span(outer[-1], label, None), main=False))
    return found


def _span(frame: Frame, label: Label, variable: str | None) -> tuple[int, int]:
    """The use of the variable that fits the label, or else the statement. nvcc's columns are too rough."""
    code = text.code_line(frame)
    body = re.match(r"\s*(?:__(?:global|device)__[^{]*\{\s*)?(.*?)[\s;{}]*$", code)
    start, stop = body.span(1) if body else (0, 0)
    uses = []
    for name in re.finditer(rf"(?<![\w.]){re.escape(variable)}\b", code) if variable else ():
        end = name.end()
        while code[end : end + 1] == "[":
            end = text.closing(code, end) + 1
        assignment = re.match(_ASSIGNMENT, code[end:])
        if name.start() >= start and label.action in _ACTIONS[assignment and bool(assignment["plain"])]:
            uses.append((name.start(), min(end, len(code))))
    return uses[0] if len(uses) == 1 else (start, stop)


def lines(found: list[Mark], gutter: int, colour: str, pen: Pen) -> Iterator[str]:
    margin = pen(BLUE, " " * gutter + " |")
    for order, file in enumerate(dict.fromkeys(mark.frame.file for mark in found)):
        here = [mark for mark in found if mark.frame.file == file]
        first = here[0]
        column = f":{first.start + 1}" if text.line(first.frame) else ""
        arrow = pen(BLUE, " " * gutter + (":::" if order else "-->"))
        yield f"{arrow} {printable(position(first.frame))}{column}"
        yield margin
        previous = 0
        for mark in sorted(dict.fromkeys(here), key=lambda mark: mark.frame.line):
            line = text.line(mark.frame)
            if previous and mark.frame.line > previous + 1:
                yield pen(BLUE, "...")
            if mark.frame.line != previous:
                shown = printable(line[:_WIDEST].rstrip()) + ("..." if line[_WIDEST:].strip() else "")
                yield f"{pen(BLUE, f'{mark.frame.line:>{gutter}} |')} {shown or '(source not found)'}"
            previous = mark.frame.line
            start, end = (len(printable(line[: min(at, _WIDEST)])) for at in (mark.start, mark.end))
            underline = ("^" if mark.main else "-") * max(end - start, 1)
            yield f"{margin} {' ' * start}{pen(colour if mark.main else BLUE, f'{underline} {mark.text}')}"
        yield margin
