"""Takes a loop out of a branch, so that every thread goes round it and only its work is guarded."""

import re

from tree_sitter import Node

from warpsan.repair.editing import EditableSyntax
from warpsan.repair.rewrites.branches import condition_of, cut_branch, outcome_of, spelt_branch
from warpsan.source.edits import Edit, applied
from warpsan.source.syntax.expressions import CALLS, identifiers
from warpsan.source.syntax.statements import LOOPS, Suite
from warpsan.source.syntax.trees import walk

_DIVISIONS = ("/", "//", "%", "/=", "//=", "%=")
_NEVER_ZERO = r"\d+u?|[A-Z_]+|.*(blockDim|gridDim|warpSize).*"


def loop_out_of_branch(syntax: EditableSyntax, loop: Node) -> str | None:
    """The new text. Whether the threads then agree on the number of trips is for the search to say."""
    number = _loops(syntax).index(loop)
    for step in (_bounds_before_branch, _branch_of_its_own, _branch_inside):
        loop = _loops(syntax)[number]
        arm, bodies = syntax.body_around(loop), syntax.bodies_of(loop)
        is_plain = loop.type in ("for_statement", "while_statement") and len(bodies) == 1
        if not is_plain or arm.owner.type != "if_statement" or not condition_of(arm.owner):
            return None
        if (edits := step(syntax, arm, loop)) is None:
            return None
        syntax = EditableSyntax(applied(syntax.text, edits), syntax.language)
    return syntax.text


def _loops(syntax: EditableSyntax) -> list[Node]:
    return [node for node in walk(syntax.root) if node.type in LOOPS]


def _only_counts(syntax: EditableSyntax, nodes: list[Node]) -> bool:
    """Whether a thread that has no part in the work may run this too."""
    for node in nodes:
        divisor = node.child_by_field_name("right") if syntax.operator(node) in _DIVISIONS else None
        may_fail = divisor and not re.fullmatch(_NEVER_ZERO, syntax[divisor])
        calls = node.type in CALLS and not re.match(r"(range|len|min|max|get_\w+)\(", syntax[node])
        if may_fail or calls or syntax.is_in_memory(node):
            return False
    return True


def _counting(syntax: EditableSyntax, loop: Node, statements: list[Node]) -> list[Node] | None:
    """Those of the statements that the loop's trips depend on; None if they do more than count."""
    heading = list(syntax.own_nodes(loop))[1:]
    heading = [node for node in heading if not node.type.endswith(("block", "compound_statement"))]
    needed = {syntax[node] for node in heading if node.type == "identifier"}
    found: list[Node] = []
    while more := [one for one in statements if one not in found and syntax.set_names([one]) & needed]:
        found += more
        needed |= syntax.names(*more)
    if any(map(syntax.bodies_of, found)) or not _only_counts(syntax, [*heading, *walk(*found)]):
        return None
    return sorted(found, key=lambda node: node.start_byte)


def _bounds_before_branch(syntax: EditableSyntax, arm: Suite, loop: Node) -> list[Edit] | None:
    earlier = arm.statements[: syntax.point_before(loop).before]
    counting = _counting(syntax, loop, [*earlier, *syntax.bodies_of(loop)[0].statements])
    if counting is None:
        return None
    moved, counters = [one for one in counting if one in earlier], syntax.set_names(counting)
    # They will be set for every thread, and sooner.
    staying = set(walk(*(one for one in arm.statements if one in moved or one not in earlier)))
    others = (name for name in identifiers(syntax.function_of(loop)) if name not in staying)
    if any(syntax[name] in counters for name in others):
        return None
    inserted = (
        edit for one in moved for edit in syntax.inserted(syntax.point_before(arm.owner), syntax[one])
    )
    return [*inserted, *map(syntax.removed, moved)]


def _branch_of_its_own(syntax: EditableSyntax, arm: Suite, loop: Node) -> list[Edit] | None:
    index = syntax.point_before(loop).before
    first = index > 0 or len(syntax.bodies_of(arm.owner)) > 1  # any other arm stays with the first piece
    sides = [arm.point(index)] * first + [arm.point(index + 1)] * (index + 1 < len(arm.statements))
    return (cut_branch(syntax, arm.owner, sides, hoist=False) or None) if sides else []


def _branch_inside(syntax: EditableSyntax, arm: Suite, loop: Node) -> list[Edit] | None:
    branch, [body], is_python = arm.owner, syntax.bodies_of(loop), syntax.is_python
    condition, counting = condition_of(branch), _counting(syntax, loop, body.statements) or []
    work = len(body.statements) - len(counting)
    jumps = r"\b(break|return|continue)\b" if counting else r"\b(break|return)\b"
    if not condition or body.statements[work:] != counting or re.search(jumps, syntax[loop]):
        return None
    point = syntax.point_before(branch)
    outer = syntax.newline + syntax.indent_in(point.body)
    lines = [syntax.text[arm.start : loop.start_byte].strip()]  # comments and pragmas
    test = syntax[condition]
    if not syntax.is_steady(condition, [loop]):
        test, declaration = outcome_of(syntax, test)
        lines.insert(0, declaration)
    middle, end = syntax.offset(body.point(work)), syntax.offset(body.last_point)
    inner = outer + syntax.step
    text = syntax.text[loop.start_byte : body.start] + " {" * body.needs_braces + inner
    text += spelt_branch(syntax, inner.lstrip("\r\n"), test, syntax.text[body.start : middle])
    text += syntax.text[middle:end].replace(f"\n{syntax.step}", "\n") + ("" if is_python else outer + "}")
    last = max(branch.end_byte, syntax.offset(arm.point(1)))
    edit = Edit(branch.start_byte, last, outer.join(filter(None, [*lines, text])), 1)
    return [edit, *syntax.braces(point.body)]
