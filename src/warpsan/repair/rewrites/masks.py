"""Cures for the member mask of a warp's collective call, and for a barrier's count or flags."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tree_sitter import Node

from warpsan.model import causes
from warpsan.model.findings import Finding
from warpsan.model.parties import Party
from warpsan.repair.drafts import Draft
from warpsan.repair.editing import EditableSyntax
from warpsan.repair.placement.views import SPACE_FLAGS
from warpsan.source.edits import Edit
from warpsan.source.syntax.expressions import arguments, declared_in, unwrapped
from warpsan.source.syntax.statements import LOOPS, ProgramPoint
from warpsan.source.syntax.trees import field, holds, parts

_COLLECTIVE = r"(__|.*\.)((shfl\w*|ballot|any|all|uni|eq|match_\w+|reduce_\w+)_sync|syncwarp)"
_COUNT = r"\bbar(?:rier)?(?:\.cta)?\.(?:sync|arrive)(?:\.aligned)?\s+[%\w]+\s*,\s*(%?\d+)"
_ASM_OPERANDS = ("gnu_asm_input_operand", "gnu_asm_output_operand")
_DEEPEST_BRANCH = 3


class _Use(NamedTuple):
    statement: Node
    call: Node
    mask: Node | None  # `__syncwarp()` has none


def mask_cures(draft: Draft, findings: Sequence[Finding]) -> Iterator[list[Edit]]:
    """Sets of edits for the first such finding, the likeliest first."""
    syntax = draft.syntax
    for finding in findings:
        cause = finding.cause
        if isinstance(cause, causes.DifferentCounts):
            yield from (_counted(draft, finding, count) for count in (cause.count, cause.other_count))
        elif isinstance(cause, causes.StuckAtBarrier):
            yield _counted(draft, finding, cause.arrived)
        elif isinstance(cause, causes.DifferentFlags):
            yield _flagged(draft, finding, cause.flags | cause.other_flags)
        elif isinstance(cause, causes.ShuffleWidth):
            continue
        elif isinstance(cause, causes.WrongMask) and syntax.language.ballot:
            parties = finding.parties[: 2 if isinstance(cause, causes.MasksDisagree) else 1]
            uses = [use for party in parties if (use := _use(draft, party))]
            whole = [edit for use in uses for edit in _whole_warp(syntax, use)]
            if isinstance(cause, causes.ShuffleFromAbsentLane):
                yield whole
            for depth in range(1, _DEEPEST_BRANCH + 1) if uses else ():
                yield _balloted(syntax, uses[0], depth)
            if not isinstance(cause, causes.LaneNeverArrives):
                yield whole
            return


def _use(draft: Draft, party: Party) -> _Use | None:
    """Where the mask is chosen: at the call, or in a caller that passes it down."""
    syntax, use = draft.syntax, None
    pattern, position = _COLLECTIVE, 0
    for statement in draft.statements(party):
        for use in _uses(syntax, statement, pattern, position)[:1]:
            function = syntax.function_of(statement)
            heading = function.child_by_field_name("declarator") or function
            listed = (one for node in heading.children_by_field_name("parameters") for one in parts(node))
            parameters = [re.findall(r"\w+", syntax[one].partition("=")[0])[-1:] for one in listed]
            if not use.mask or [syntax[use.mask]] not in parameters:
                return use
            name = heading.child_by_field_name("declarator") or field(function, "name")
            pattern = rf"(.*[.:])?{re.escape(syntax[name])}(<.*>)?"
            position = parameters.index([syntax[use.mask]])
    return use


def _uses(syntax: EditableSyntax, statement: Node, name: str, position: int) -> list[_Use]:
    calls = syntax.calls_in(statement, name)
    return [_Use(statement, call, next(iter(arguments(call)[position:]), None)) for call in calls]


def _given(syntax: EditableSyntax, use: _Use, mask: str) -> Edit:
    if use.mask:
        return syntax.replaced(use.mask, mask)
    return Edit(use.call.end_byte - 1, use.call.end_byte - 1, mask)


def _whole_warp(syntax: EditableSyntax, use: _Use) -> list[Edit]:
    one = use.mask and syntax.declared(use.mask)
    if one and one.value and holds(syntax.function_of(use.statement), one.value):
        return [syntax.replaced(one.value, syntax.language.full_mask)]
    return [_given(syntax, like, syntax.language.full_mask) for like in _alike(syntax, use)]


def _alike(syntax: EditableSyntax, use: _Use) -> list[_Use]:
    """The calls beside this one that are given the same mask. A run stops at the first that is wrong."""
    statements, mask = syntax.body_around(use.statement).statements, use.mask and syntax[use.mask]
    beside = (other for statement in statements for other in _uses(syntax, statement, _COLLECTIVE, 0))
    return [use, *(other for other in beside if (other.mask and syntax[other.mask]) == mask)]


def _balloted(syntax: EditableSyntax, use: _Use, depth: int) -> list[Edit]:
    """The lanes vote on each of the innermost `depth` conditions that lead to the call."""
    syntax.forget_fresh_names()
    language = syntax.language
    points = [point for point in syntax.enclosing(use.statement) if _decides(syntax, point)][:depth]
    if len(points) < depth:
        return []
    edits, mask = [], syntax.language.full_mask
    for body, _ in reversed(points):
        condition, name = unwrapped(field(body.owner, "condition")), syntax.fresh("members")
        test = syntax[condition] if body is syntax.bodies_of(body.owner)[0] else syntax.negated(condition)
        value = f"{language.ballot}({mask}, {test})"
        if body.owner.type in LOOPS:
            edits.append(syntax.replaced(condition, f"{name} = {language.ballot}({name}, {test}), {test}"))
            value = mask
        declaration = syntax.definition(language.mask_type, name, value)
        edits += syntax.inserted(syntax.point_before(body.owner), declaration)
        mask = name
    alike = _alike(syntax, use)
    return [*edits, *(_given(syntax, like, mask) for like in alike), *_unused(syntax, alike)]


def _decides(syntax: EditableSyntax, point: ProgramPoint) -> bool:
    """Whether a condition that may differ between lanes leads into this body."""
    owner = point.body.owner
    condition = owner.child_by_field_name("condition")
    if condition is None or not syntax.is_pure(condition):
        return False
    if owner.type == "if_statement":
        return not any(child.type in ("elif_clause", "constexpr") for child in owner.children)
    start = owner.child_by_field_name("initializer")
    is_counted = start is not None and re.search(r"=\s*(\d+|warpSize\s*/\s*2)\s*;", syntax[start])
    return owner.type in ("for_statement", "while_statement") and not (is_counted or syntax.is_python)


def _unused(syntax: EditableSyntax, uses: list[_Use]) -> list[Edit]:
    """Removes the variable that held the old mask, if nothing else reads it."""
    mask, function = uses[0].mask, syntax.function_of(uses[0].statement)
    one = mask and syntax.declared(mask)
    if not (mask and one and one.value and holds(function, one.declaration)):
        return []
    is_alone = len(declared_in(one.declaration)) == 1 and "ballot" not in syntax[one.value]
    is_unread = len(syntax.uses(mask, function)) == len(set(uses)) + 1
    return [syntax.removed(one.declaration)] if is_alone and is_unread else []


def _counted(draft: Draft, finding: Finding, count: int) -> list[Edit]:
    """Each of the barriers waits for this many threads."""
    syntax, edits = draft.syntax, []
    for statement in draft.statements(*finding.parties):
        if found := re.compile(_COUNT).search(syntax.text, *statement.byte_range):
            span = found.span(1)
            if found[1].startswith("%"):
                operands = [one for one in syntax.own_nodes(statement) if one.type in _ASM_OPERANDS]
                span = field(operands[int(found[1][1:])], "value").byte_range
            edits.append(Edit(*span, str(count)))
        calls = syntax.calls_in(statement, "__barrier_sync_count")
        edits += (syntax.replaced(arguments(call)[1], str(count)) for call in calls)
    return edits


def _flagged(draft: Draft, finding: Finding, given: int) -> list[Edit]:
    """Every work-item gives the flags that any of them gave."""
    syntax, statements = draft.syntax, draft.statements(finding.parties[0])
    flags = [flag for space, flag in syntax.language.fence_flags.items() if given & SPACE_FLAGS[space]]
    calls = [call for statement in statements for call in syntax.calls_in(statement, r"(?s).*barrier")]
    return [syntax.replaced(had, " | ".join(flags)) for call in calls for had in arguments(call)[:1]]
