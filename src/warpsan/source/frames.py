"""A place in the source, and the calls that lead to it."""

from typing import NamedTuple


class Frame(NamedTuple):
    file: str
    line: int
    column: int = 0


Stack = tuple[Frame, ...]  # innermost first; the last frame lies in the kernel itself
