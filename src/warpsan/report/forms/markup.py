"""Builds HTML so that a plain string is always text, and only `tag` makes markup."""

import html
import re
from collections.abc import Iterable

from warpsan.report.forms.style import printable_lines

_VOID = ("meta", "link")


class Markup(str):
    __slots__ = ()


Content = str | None | Iterable["Content"]


def _joined(content: Content) -> str:
    if isinstance(content, Markup):
        return content
    if isinstance(content, str):
        return html.escape(printable_lines(content), quote=False)
    return "".join(map(_joined, content or ()))


def tag(element: str, /, *content: Content, **attributes: object) -> Markup:
    """`element` may be followed by classes, as in `div.card.wide`. A false attribute is left out."""
    name, *classes = element.split(".")
    given = {"class": " ".join(filter(None, classes)) or None} | attributes
    written = "".join(
        f' {key.replace("_", "-")}="{html.escape(printable_lines(str(value)))}"'
        for key, value in given.items()
        if value is not None and value is not False
    )
    return Markup(f"<{name}{written}>" + ("" if name in _VOID else f"{_joined(content)}</{name}>"))


def prose(sentence: str) -> list[str]:
    """What lies between backquotes is code."""
    parts = re.split(r"`([^`]+)`", sentence)
    return [tag("code", part) if index % 2 else part for index, part in enumerate(parts)]
