"""A place in the source, and the calls that lead to it."""

from typing import NamedTuple


class Frame(NamedTuple):
    file: str
    line: int
    column: int = 0


Stack = tuple[Frame, ...]  # innermost first; the last frame lies in the kernel itself


def lines_of(stack: Stack) -> tuple[tuple[str, int], ...]:
    """Without the columns, as findings are folded."""
    return tuple(frame[:2] for frame in stack)
