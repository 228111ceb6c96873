"""The two figures of a race in the HTML report: its timeline, and the map of its elements."""

import os
import re
from collections.abc import Iterator

from warpsan.model.effects.decoder import effect_of
from warpsan.model.phrases import counted, position, triple
from warpsan.model.replays import TimelineEvent
from warpsan.report.data import Diagnostic, ElementMap, Label
from warpsan.report.forms.markup import Markup, prose, tag
from warpsan.source import text
from warpsan.source.frames import Frame

_SIDES = ("earlier", "later")
_TITLES = {
    "syncwarp": "warp barrier",
    "exit": "exits",
    "init": "initialises an mbarrier",
    "arrive": "arrives",
    "wait": "waits",
}
_BY_OPERATION = {"commit_group": "commits a group", "wait_group": "waits for groups", "fence": "fence"}
_ACCESSES = {"read": "reads", "write": "writes", "atomic": "updates"}
_CODE_SHOWN = 120
_PITCH, _CELL = 14, 12
_DIGIT = 5.6  # the width of a character in an axis
_HEAD = 14


def timeline(diagnostic: Diagnostic) -> Markup:
    events = diagnostic.timeline
    labels = (diagnostic.labels[1], diagnostic.labels[0])
    heads = (tag(f"div.thread.{side}", _thread(diagnostic, labels[at])) for at, side in enumerate(_SIDES))
    steps = [tag("li.step", _event(diagnostic, event)) for event in events]
    racing = [index for index, event in enumerate(events) if event.is_racing]
    between = steps[racing[0] : racing[-1] + 1]
    verdict = "nothing between them" if len(between) == 2 else "nothing between them orders the pair"
    if "read-only" in diagnostic.cause:
        verdict = "no order helps a read-only load"
    between.insert(-1, tag("li.unordered", tag("span", f"race: {verdict}")))
    return tag(
        "figure.timeline",
        tag("h3", "What the two threads did"),
        tag("div.threads", heads),
        tag("ol", steps[: racing[0]], tag("li.window", tag("ol", between)), steps[racing[-1] + 1 :]),
        tag("figcaption", "Time runs down. Other reads and writes are left out."),
    )


def _thread(diagnostic: Diagnostic, label: Label) -> Iterator[str]:
    thread, block = diagnostic.terms
    if label.thread and label.block:
        yield tag("b", f"{thread} {triple(label.thread)}")
        yield f" {block} {triple(label.block)}"


def _title(diagnostic: Diagnostic, event: TimelineEvent) -> str:
    times = f" \N{MULTIPLICATION SIGN}{event.times:,}" if event.times > 1 else ""
    if event.action not in _ACCESSES:
        usual = _TITLES.get(event.action, event.action)
        title = _BY_OPERATION.get(effect_of(event.opcode).operation, usual)
        return title + " on an mbarrier" * bool(event.flag and event.action != "init") + times
    if event.is_racing:
        name = f" `{diagnostic.variable}`" if diagnostic.variable else ""
        return _ACCESSES[event.action] + name + times
    words = {"read": "reads a flag, sees", "write": "sets a flag to", "atomic": "atomic, finds"}[event.action]
    return f"{words} {event.value}{times}"


def _code(event: TimelineEvent, frame: Frame) -> str:
    line = text.line(frame).strip()
    return line[:_CODE_SHOWN] if line and not re.search(r"\basm\b", line) else event.opcode


def _event(diagnostic: Diagnostic, event: TimelineEvent) -> Markup:
    if event.action == "omitted":
        return tag("div.omitted", "⋮ ", counted(event.times, "more event") if event.times else None)
    frames = text.user_frames(event.stack)[:1] if event.action != "exit" else ()
    lacks = [label.text for label in diagnostic.labels if label.action == "near-miss"]
    misses = [lack for number, lack in enumerate(lacks) if number in event.misses]
    side = "both" if len(event.sides) == 2 else _SIDES[event.sides[0]]
    kind = "racing" if event.is_racing else "near-miss" if misses else event.action
    files = {frame.file for stack in diagnostic.stacks for frame in stack[:1]}
    where = [
        f"line {one.line}" if files == {one.file} else f"{os.path.basename(one.file)}:{one.line}"
        for one in frames
    ]
    return tag(
        f"div.event.{side}.{kind}",
        tag("div.what", tag("b", prose(_title(diagnostic, event))), tag("span.where", where)),
        (tag("div.code", _code(event, frame)) for frame in frames),
        (tag("div.lack", prose(miss)) for miss in misses),
        title=" at ".join([event.opcode, *map(position, frames)]),
    )


def elements(drawn: ElementMap) -> Markup:
    left = int(_DIGIT * max(map(len, drawn.row_names))) + 8
    rows = len(drawn.row_names)
    every = 4 if max(map(len, drawn.column_names)) < 6 else 8
    shapes = [
        tag("text", name, x=left + column * _PITCH, y=_HEAD - 5)
        for column, name in enumerate(drawn.column_names)
        if not column % every
    ]
    shapes += [
        tag("text.down", name, x=left - 5, y=_HEAD + row * _PITCH + _CELL - 3)
        for row, name in enumerate(drawn.row_names)
        if rows <= 16 or not row % 4
    ]
    for index, (name, racing, total) in enumerate(drawn.cells):
        row, column = divmod(index, drawn.columns)
        kind = "safe" if not racing else "races" if racing == total else "partly"
        tip = f"{name}: {racing:,} of {total:,} race" if total > 1 else name + " races" * racing
        cell = f"rect.{kind}{'.example' * (index == drawn.example)}"
        x, y = left + column * _PITCH, _HEAD + row * _PITCH
        shapes.append(tag(cell, tag("title", tip), x=x, y=y, width=_CELL, height=_CELL))
    width, height = left + drawn.columns * _PITCH + 2, _HEAD + rows * _PITCH + 2
    wide = round(width * (1.5 if rows <= 8 else 1))
    keys = [("races", "races"), ("safe", "no race seen"), ("races.example", "the one named above")]
    if any(0 < racing < total for _, racing, total in drawn.cells):
        keys.insert(1, ("partly", "some race"))
    return tag(
        "figure.map",
        tag("h3", "Where it races"),
        tag("p", prose(drawn.caption + ".")),
        tag("svg", shapes, viewBox=f"0 0 {width} {height}", width=wide, role="img", aria_label=drawn.caption),
        tag("figcaption", (tag("span.key", tag(f"i.{kind}"), words) for kind, words in keys)),
    )
