"""Rewrites that open a place for a barrier where there was none. None changes what a thread computes."""

from collections.abc import Sequence
from itertools import zip_longest

from tree_sitter import Node

from warpsan.markers import Strength
from warpsan.model.findings import Finding
from warpsan.repair.drafts import Draft
from warpsan.repair.editing import EditableSyntax
from warpsan.repair.placement.search import Solution
from warpsan.repair.places import BarrierSlot
from warpsan.repair.rewrites.branches import cut_branch, guard_instead_of_leaving, leaves
from warpsan.repair.rewrites.loops import loop_out_of_branch
from warpsan.source.edits import Edit, applied
from warpsan.source.syntax.expressions import assignment_in
from warpsan.source.syntax.statements import LOOPS, ProgramPoint
from warpsan.source.syntax.trees import field, walk


def opened(draft: Draft, places: Sequence[BarrierSlot], solution: Solution) -> str:
    """One step towards a place for each barrier that has none. The search says whether more are needed."""
    syntax, stuck = draft.syntax, solution.stuck
    reach = {place.point: widest for place, widest in zip(places, solution.reach, strict=True)}
    misplaced = [places[at].point for at in sorted(solution.misplaced)]
    pairs = [pair for finding in stuck if (pair := _statements(draft, finding))]
    later = [syntax.point_before(max(pair, key=lambda node: node.start_byte)) for pair in pairs]
    # The outermost obstacle goes first, as the inner ones may then turn out to be none.
    across_warps = solution.misplaced or any(one.parties[0].warp != one.parties[-1].warp for one in stuck)
    wanted = Strength.BLOCK if across_warps or not syntax.language.places_warp_barriers else Strength.WARP
    if text := _without_detours(syntax, misplaced + later, reach, wanted):
        return text
    edits = _cuts(syntax, misplaced, hoist=True)
    edits = edits or [edit for pair in pairs if syntax.is_python for edit in _unfolded(syntax, pair)]
    edits = edits or [edit for one, other in pairs if one == other for edit in _split(syntax, one)]
    spans = [span for one, other in pairs if one != other and (span := syntax.points_between(one, other))]
    points: list[ProgramPoint] = []  # as few as lie in every span
    for first, last in sorted(spans, key=lambda span: span[1].before):
        if not any(point.body is first.body and first.before <= point.before for point in points):
            points.append(last)
    return applied(syntax.text, edits or _cuts(syntax, points, hoist=False))


def _without_detours(
    syntax: EditableSyntax, points: list[ProgramPoint], reach: dict[ProgramPoint, Strength], wanted: Strength
) -> str | None:
    """Without an early exit, or a branch around a loop, that keeps some threads from these points."""
    if edits := [edit for point in points for edit in _past_early_exit(syntax, point, reach, wanted)]:
        return applied(syntax.text, edits)
    for point in points:
        for around in reversed(list(syntax.enclosing(point.body.owner))):
            loop, widest = around.body.statements[around.before], reach.get(around, Strength.BLOCK)
            if loop.type in LOOPS and widest < wanted and (text := loop_out_of_branch(syntax, loop)):
                return text
    return None


def _cuts(syntax: EditableSyntax, points: list[ProgramPoint], *, hoist: bool) -> list[Edit]:
    """With `hoist`, each point has a barrier after it, which goes between the pieces."""
    owners = dict.fromkeys(point.body.owner for point in points if point.body.owner.type == "if_statement")
    return [edit for owner in owners for edit in cut_branch(syntax, owner, points, hoist=hoist)]


def _statements(draft: Draft, finding: Finding) -> tuple[Node, Node] | None:
    """Those of the two accesses, in the innermost function that holds both."""
    one, other = finding.parties
    is_two_stores = one.stack == other.stack and one.action == other.action
    if one.block != other.block or is_two_stores:
        return None
    pair = None
    for frames in zip_longest(draft.own(one.stack)[::-1], draft.own(other.stack)[::-1]):
        found = [draft.syntax.statements_at(frame) for frame in frames if frame]
        if len(found) < 2 or not all(found):
            break
        pair = found[0][-1], found[1][-1]
        if pair[0] != pair[1]:
            break
    return pair


def _unfolded(syntax: EditableSyntax, statements: Sequence[Node]) -> list[Edit]:
    bodies = dict.fromkeys(syntax.body_around(statement) for statement in statements)
    return [edit for body in bodies if len(body.statements) > 1 for edit in syntax.unfolded(body)]


def _split(syntax: EditableSyntax, statement: Node) -> list[Edit]:
    """`a[t] += a[t + 1]` becomes all its reads, into a variable, and then its write."""
    if (assignment := assignment_in(statement)) is None:
        return []
    left, right = field(assignment, "left"), field(assignment, "right")
    if not (syntax.is_pure(left) and any(syntax.is_in_memory(node) for node in walk(right))):
        return []
    if syntax.is_python and left.type == "pattern_list":
        name, value = syntax.fresh("values"), syntax[right]
    else:
        name, symbol = syntax.fresh("value"), syntax.operator(assignment)[:-1]
        value = f"{syntax[left]} {symbol} {syntax.operand(right)}" if symbol else syntax[right]
    point = syntax.point_before(statement)
    between = syntax.separator(point)
    edits = syntax.braces(point.body)
    if syntax.is_python and between == " ":  # Numba tells statements apart by their lines alone
        between, edits = syntax.newline + syntax.indent_in(point.body), syntax.unfolded(point.body)
    reads = syntax.definition(syntax.type_like(left), name, value)
    code = f"{reads}{between}{syntax[left]} = {name}"
    if point.body.owner.type == "switch_statement":  # no jump to a later case may pass the variable
        return [syntax.replaced(statement, f"{{ {code}; }}")]
    return [syntax.replaced(assignment, code), *edits]


def _past_early_exit(
    syntax: EditableSyntax, point: ProgramPoint, reach: dict[ProgramPoint, Strength], wanted: Strength
) -> list[Edit]:
    """If it is a `return` or `continue` that keeps some threads from the point, they stay instead."""
    for body, index in (point, *syntax.enclosing(point.body.owner)):
        for at, statement in enumerate(body.statements[:index]):
            before, after = (reach.get(body.point(at + step), Strength.NONE) for step in (0, 1))
            if after < min(before, wanted) and leaves(syntax, statement):
                return guard_instead_of_leaving(syntax, statement)
    return []
