"""Where a barrier could go between two racing lines. It errs towards suggesting nothing."""

from typing import TYPE_CHECKING

from warpsan.model.parties import Party
from warpsan.report.data import Suggestion
from warpsan.source import text
from warpsan.source.frames import Frame

if TYPE_CHECKING:
    from warpsan.source.syntax.statements import ProgramPoint, Syntax

_BARRIER = r"__syncthreads\w*|__syncwarp|(.*\W)?(sync|(\w+_group_)?barrier)"
_BRANCHES = ("if_statement", "switch_statement")
_WITHOUT_STATEMENTS = (text.Grammar.PTX, text.Grammar.LLVM_IR, text.Grammar.ASSEMBLY)


def barrier_between(first: Party, second: Party, call: str) -> Suggestion | None:
    frames = _where_paths_part(first, second)
    if frames is None or text.grammar_of(frames[0].file) in _WITHOUT_STATEMENTS:
        return None
    upper, lower = frames
    found = _new_line(text.source_of(upper.file), upper.line, lower.line, call == "__syncwarp();")
    return found and Suggestion(Frame(upper.file, found[0]), found[1].expandtabs(4) + call)


def _where_paths_part(first: Party, second: Party) -> tuple[Frame, Frame] | None:
    """The two lines, upper first, of the innermost function that holds both accesses."""
    for one, other in zip(reversed(first.stack), reversed(second.stack), strict=False):
        if one.file != other.file or text.in_library(one.file) or not (one.line and other.line):
            return None
        if one.line != other.line:
            return min(one, other), max(one, other)
    return None


@text.remembered
def _new_line(source: text.SourceText, upper: int, lower: int, is_for_warp: bool) -> tuple[int, str] | None:
    """Its number and its indentation."""
    from warpsan.source.syntax.excerpts import function_at

    if (function := function_at(source, upper)) is None:
        return None
    syntax, above = function
    point = _point_between(syntax, upper - above, lower - above, is_for_warp)
    if point is None or point.body.needs_braces or not (syntax.is_open(point) and syntax.ends_line(point)):
        return None
    # It goes below any comments, but above a pragma or a directive, which belongs to what follows.
    opens, following = syntax.offset(point), point.body.statements[point.before :]
    line = syntax.position(opens)[0] + 1
    if above + line <= lower and "#" not in syntax.text[opens : following[0].start_byte]:
        line = syntax.position(following[0].start_byte)[0]
    return above + line, syntax.indent_in(point.body)


def _point_between(syntax: "Syntax", upper: int, lower: int, is_for_warp: bool) -> "ProgramPoint | None":
    from warpsan.source.syntax.statements import LOOPS

    above, below = (syntax.statements_at(Frame("", line)) for line in (upper, lower))
    spans = (syntax.points_between(one, other) for one in reversed(above) for other in below[:1])
    span = next(filter(None, spans), None)
    if span is None or not span[0].before:
        return None
    (body, first), (_, last) = span
    if not is_for_warp and any(owner.type in _BRANCHES for owner in syntax.owners(body)):
        return None
    if not any(syntax.calls_in(one, _BARRIER) for one in body.statements[first - 1 : last + 1]):
        return body.point(last)
    # The way down is already guarded, so the race goes round the loop.
    return body.point(last + 1) if body.owner.type in LOOPS else None
