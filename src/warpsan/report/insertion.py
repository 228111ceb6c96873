"""Where a barrier could go between two racing lines. It errs towards suggesting nothing."""

import re

from warpsan.model.parties import Party
from warpsan.report.data import Suggestion
from warpsan.source import text
from warpsan.source.frames import Frame

_BARRIER = r"__syncthreads|__syncwarp|\bsync\s*\(|(?:\b|_group_)barrier\s*\("
_LOOP = r"\s*(for|while|do)\b"


def barrier_between(first: Party, second: Party, call: str) -> Suggestion | None:
    frames = _where_paths_part(first, second)
    if frames is None:
        return None
    upper, lower = frames
    lines = ["", *text.code(upper.file).split("\n")]
    if lower.line >= len(lines) or upper.file.endswith((".ptx", ".ll")):
        return None
    _blank_conditionals(lines, upper.line, lower.line)
    statements = [at for at in range(upper.line, lower.line + 1) if _is_code(lines[at])]
    if not statements:
        return None
    depth = min(_indent(lines[at]) for at in statements)
    headings = _enclosing(lines, upper.line, depth)
    if call != "__syncwarp();" and any(re.match(r"[\s}]*(if|else|switch)\b", line) for line in headings):
        return None
    outermost = [at for at in statements if _indent(lines[at]) == depth]
    if any(re.search(_BARRIER, lines[at]) for at in outermost):
        # The way down is already guarded, so the race goes round the loop.
        in_loop = bool(headings) and re.match(_LOOP, headings[0]) is not None
        whole = outermost[-1] == lower.line and lines[lower.line].rstrip().endswith(";")
        line = lower.line + 1 if in_loop and whole else None
    else:
        line = outermost[-1] if _starts_statement(lines, outermost[-1], upper.line) else None
    return None if line is None else Suggestion(Frame(upper.file, line), " " * depth + call)


def _where_paths_part(first: Party, second: Party) -> tuple[Frame, Frame] | None:
    """The two lines, upper first, of the innermost function that holds both accesses."""
    for one, other in zip(reversed(first.stack), reversed(second.stack), strict=False):
        if one.file != other.file or text.in_library(one.file) or not (one.line and other.line):
            return None
        if one.line != other.line:
            return min(one, other), max(one, other)
    return None


def _blank_conditionals(lines: list[str], first: int, last: int) -> None:
    """What lies in an #if between two racing lines was most likely not compiled."""
    opened = []
    for at in range(first, last):
        if re.match(r"\s*#\s*if", lines[at]):
            opened.append(at)
        elif re.match(r"\s*#\s*endif", lines[at]) and opened:
            start = opened.pop()
            lines[start:at] = [""] * (at - start)


def _is_code(line: str) -> bool:
    return bool(line.strip()) and not line.lstrip().startswith("#")


def _indent(line: str) -> int:
    line = line.expandtabs(4)
    return len(line) - len(line.lstrip())


def _enclosing(lines: list[str], start: int, depth: int) -> list[str]:
    """The headings of the blocks around line `start`, innermost first, going by indentation."""
    headings = []
    for line in reversed(lines[:start]):
        if _is_code(line) and line.strip() != "{" and _indent(line) < depth:
            headings.append(line)
            depth = _indent(line)
    return headings


def _starts_statement(lines: list[str], at: int, after: int) -> bool:
    previous = [line for line in lines[after:at] if _is_code(line)]
    follows_statement = bool(previous) and previous[-1].rstrip().endswith((";", "}"))
    return follows_statement and not re.match(r"\s*([{}]|else\b)", lines[at])
