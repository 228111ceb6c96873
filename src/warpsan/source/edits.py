"""Replacements of spans of a text, all made at once."""

from collections.abc import Iterable
from typing import NamedTuple


class Edit(NamedTuple):
    start: int
    end: int
    text: str
    rank: int = 0  # orders insertions at one offset


def ordered(edits: Iterable[Edit]) -> list[Edit]:
    """An edit that is asked for twice is made once. One that overlaps an earlier one is left out."""
    kept: list[Edit] = []
    for edit in sorted(dict.fromkeys(edits), key=lambda edit: (edit.start, edit.end, edit.rank)):
        if not kept or edit.start >= kept[-1].end:
            kept.append(edit)
    return kept


def applied(text: str, edits: Iterable[Edit]) -> str:
    pieces, at = [], 0
    for edit in ordered(edits):
        pieces += [text[at : edit.start], edit.text]
        at = edit.end
    return "".join(pieces) + text[at:]
