"""Changes to a user's file that keep every other byte."""

import difflib
import os
import re
from collections.abc import Iterable

from warpsan.source.edits import Edit, ordered


def read(path: str) -> str:
    """With its line ends and byte order mark. Bytes that are not UTF-8 survive `encoded`."""
    with open(path, encoding="utf-8", errors="surrogateescape", newline="") as file:
        return file.read()


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def line_origins(text: str, edits: Iterable[Edit]) -> list[int]:
    """For each line of the edited text, the offset in `text` at which it starts."""
    origins, at = [0], 0
    for edit in [*ordered(edits), Edit(len(text), len(text), "")]:
        origins += (at + found.end() for found in re.finditer("\n", text[at : edit.start]))
        origins += [edit.end] * edit.text.count("\n")
        at = edit.end
    return origins


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def earlier_lines(before: str, after: str) -> list[int]:
    """For each line of `after`, the number of the line of `before` that it came from, or follows."""
    old, new = ([line.strip() for line in text.split("\n")] for text in (before, after))
    numbers: list[int] = []
    for _, first, last, start, end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        numbers += (max(min(first + at + 1, last), 1) for at in range(end - start))
    return numbers


def diff(path: str, before: str, after: str) -> str:
    """As `patch -p0` and `git apply -p0` take it."""
    name = os.path.normpath(path)
    name = f"{name}\t" if " " in name else name
    lines = difflib.unified_diff(_lines(before), _lines(after), name, name)
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )
