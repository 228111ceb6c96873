"""Colour, and the escaping that keeps users' text from acting on a terminal."""

from typing import NamedTuple

RED, YELLOW, GREEN, BLUE, CYAN, BOLD = "1;31", "1;33", "1;32", "1;34", "1;36", "1"


def printable(text: str) -> str:
    """One line of plain text: control characters are shown as escapes."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text.expandtabs(4))


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


class Pen(NamedTuple):
    coloured: bool

    def __call__(self, colour: str, text: str) -> str:
        return f"\x1b[{colour}m{printable(text)}\x1b[0m" if self.coloured else printable(text)
