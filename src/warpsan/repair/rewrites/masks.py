"""Cures for the member mask of a warp's collective call, and for a barrier's count or flags."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tree_sitter import Node

from warpsan.model import causes
from warpsan.model.findings import Finding
from warpsan.repair.drafts import Draft
from warpsan.repair.editing import EditableSyntax, negated
from warpsan.repair.placement.views import SPACE_FLAGS
from warpsan.source.edits import Edit
from warpsan.source.frames import Stack
from warpsan.source.syntax.expressions import CALLS, arguments, callee, declared, is_pure, unwrapped
from warpsan.source.syntax.statements import LOOPS, Gap
from warpsan.source.syntax.trees import field, holds, parts, walk

_COLLECTIVE = r"(__|.*\.)((shfl\w*|ballot|any|all|uni|eq|match_\w+|reduce_\w+)_sync|syncwarp)"
_COUNT = r"\bbar(?:rier)?(?:\.cta)?\.(?:sync|arrive)(?:\.aligned)?\s+[%\w]+\s*,\s*(%?\d+)"
_DEEPEST_BRANCH = 3


class _Use(NamedTuple):
    statement: Node
    call: Node
    mask: Node | None  # `__syncwarp()` has none


def mask_cures(draft: Draft, findings: Sequence[Finding]) -> Iterator[list[Edit]]:
    """Sets of edits for the first such finding, the likeliest first."""
    syntax = draft.syntax
    for finding in findings:
        if isinstance(finding.cause, causes.DifferentCounts):
            yield from _counts(draft, finding, (finding.cause.count, finding.cause.other_count))
        elif isinstance(finding.cause, causes.StuckAtBarrier):
            yield from _counts(draft, finding, (finding.cause.arrived,))
        elif isinstance(finding.cause, causes.DifferentFlags):
            yield list(_flags(draft, finding, finding.cause.flags | finding.cause.other_flags))
        elif _has_wrong_mask(finding) and syntax.language.ballot:
            parties = finding.parties[: 2 if isinstance(finding.cause, causes.MasksDisagree) else 1]
            uses = [use for party in parties if (use := _use(draft, party.stack))]
            whole = [[edit for use in uses for edit in _whole_warp(syntax, use)]]
            ballots = (
                _balloted(syntax, use, depth) for depth in range(1, _DEEPEST_BRANCH + 1) for use in uses[:1]
            )
            if isinstance(finding.cause, causes.LaneNeverArrives):
                yield from ballots
            else:
                yield from whole if isinstance(finding.cause, causes.ShuffleFromAbsentLane) else ()
                yield from ballots
                yield from whole
            return


def _use(draft: Draft, stack: Stack) -> _Use | None:
    """Where the mask is chosen: at the call, or in a caller that passes it down."""
    syntax, use = draft.syntax, None
    pattern, position = _COLLECTIVE, 0
    for statement in draft.statements(stack):
        for call in syntax.own_nodes(statement):
            if re.fullmatch(pattern, callee(syntax, call)):
                use = _Use(statement, call, next(iter(arguments(call)[position:]), None))
                function = syntax.function_of(statement)
                heading = function.child_by_field_name("declarator") or function
                listed, name = (
                    heading.child_by_field_name("parameters"),
                    heading.child_by_field_name("declarator"),
                )
                parameters = (
                    [re.findall(r"\w+", syntax[one].partition("=")[0])[-1:] for one in parts(listed)]
                    if listed
                    else []
                )
                if not use.mask or [syntax[use.mask]] not in parameters:
                    return use
                position = parameters.index([syntax[use.mask]])
                pattern = rf"(.*[.:])?{re.escape(syntax[name or field(function, 'name')])}(<.*>)?"
                break
    return use


def _given(syntax: EditableSyntax, use: _Use, mask: str) -> Edit:
    if use.mask:
        return syntax.replaced(use.mask, mask)
    return Edit(use.call.end_byte - 1, use.call.end_byte - 1, mask)


def _whole_warp(syntax: EditableSyntax, use: _Use) -> list[Edit]:
    one = declared(syntax, use.mask) if use.mask and use.mask.type == "identifier" else None
    if one and one.value and holds(syntax.function_of(use.statement), one.value):
        return [syntax.replaced(one.value, syntax.language.full_mask)]
    return [_given(syntax, like, syntax.language.full_mask) for like in _alike(syntax, use)]


def _alike(syntax: EditableSyntax, use: _Use) -> list[_Use]:
    """The calls beside this one that are given the same mask. A run stops at the first that is wrong."""
    body = syntax.gap_before(use.statement).body
    spelt = syntax[use.mask] if use.mask else None
    found = [use]
    for statement in body.statements:
        for call in syntax.own_nodes(statement):
            mask = next(iter(arguments(call)), None) if call.type in CALLS else None
            if re.fullmatch(_COLLECTIVE, callee(syntax, call)) and (syntax[mask] if mask else None) == spelt:
                found.append(_Use(statement, call, mask))
    return found


def _balloted(syntax: EditableSyntax, use: _Use, depth: int) -> list[Edit]:
    """The lanes vote on each of the innermost `depth` conditions that lead to the call."""
    syntax.forget_fresh_names()
    language = syntax.language
    gaps = [gap for gap in syntax.enclosing(use.statement) if _decides(syntax, gap)][:depth]
    if len(gaps) < depth:
        return []
    edits, mask = [], syntax.language.full_mask
    for body, _ in reversed(gaps):
        condition, name = unwrapped(field(body.owner, "condition")), syntax.fresh("members")
        test = syntax[condition] if body is syntax.bodies_of(body.owner)[0] else negated(syntax, condition)
        value = f"{language.ballot}({mask}, {test})"
        if body.owner.type in LOOPS:
            edits.append(syntax.replaced(condition, f"{name} = {language.ballot}({name}, {test}), {test}"))
            value = mask
        declaration = f"{name} = {value}" if syntax.is_python else f"{language.mask_type} {name} = {value};"
        edits += syntax.inserted(syntax.gap_before(body.owner), declaration)
        mask = name
    alike = _alike(syntax, use)
    return [*edits, *(_given(syntax, like, mask) for like in alike), *_unused(syntax, alike)]


def _decides(syntax: EditableSyntax, gap: Gap) -> bool:
    """Whether a condition that may differ between lanes leads into this body."""
    owner = gap.body.owner
    condition = owner.child_by_field_name("condition")
    if condition is None or not is_pure(syntax, condition):
        return False
    if owner.type == "if_statement":
        return not any(child.type in ("elif_clause", "constexpr") for child in owner.children)
    start = owner.child_by_field_name("initializer")
    is_counted = start is not None and re.search(r"=\s*(\d+|warpSize\s*/\s*2)\s*;", syntax[start])
    return owner.type in ("for_statement", "while_statement") and not (is_counted or syntax.is_python)


def _unused(syntax: EditableSyntax, uses: list[_Use]) -> list[Edit]:
    """Removes the variable that held the old mask, if nothing else reads it."""
    mask, function = uses[0].mask, syntax.function_of(uses[0].statement)
    one = declared(syntax, mask) if mask and mask.type == "identifier" else None
    if not (mask and one and one.value and holds(function, one.declaration)):
        return []
    mentions = sum(node.type == "identifier" and syntax[node] == syntax[mask] for node in walk(function))
    is_alone = (
        len(one.declaration.children_by_field_name("declarator")) == 1 and "ballot" not in syntax[one.value]
    )
    return [syntax.removed(one.declaration)] if is_alone and mentions == len(set(uses)) + 1 else []


def _has_wrong_mask(finding: Finding) -> bool:
    return isinstance(finding.cause, causes.WrongMask) and not isinstance(finding.cause, causes.ShuffleWidth)


def _counts(draft: Draft, finding: Finding, counts: tuple[int, ...]) -> Iterator[list[Edit]]:
    syntax = draft.syntax
    statements = [statement for party in finding.parties for statement in draft.statements(party.stack)]
    for count in counts:
        edits = []
        for statement in statements:
            nodes = list(syntax.own_nodes(statement))
            operands = [
                field(one, "value") for one in nodes if re.fullmatch("gnu_asm_(in|out)put_operand", one.type)
            ]
            if found := re.compile(_COUNT).search(syntax.text, statement.start_byte, statement.end_byte):
                is_operand = found[1].startswith("%")
                span = operands[int(found[1][1:])].byte_range if is_operand else found.span(1)
                edits.append(Edit(span[0], span[1], str(count)))
            calls = (one for one in nodes if callee(syntax, one) == "__barrier_sync_count")
            edits += (syntax.replaced(arguments(call)[1], str(count)) for call in calls)
        yield edits


def _flags(draft: Draft, finding: Finding, given: int) -> Iterator[Edit]:
    """Every work-item gives the flags that any of them gave."""
    syntax = draft.syntax
    spaces = [space for space, flag in SPACE_FLAGS.items() if given & flag]
    for statement in draft.statements(finding.parties[0].stack):
        for call in syntax.own_nodes(statement):
            if callee(syntax, call).endswith("barrier") and arguments(call):
                yield syntax.replaced(
                    arguments(call)[0], " | ".join(syntax.language.fence_flags[one] for one in spaces)
                )
