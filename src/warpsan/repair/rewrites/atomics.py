"""A racing `+=`, or the like, made atomic."""

from collections.abc import Sequence

from tree_sitter import Node

from warpsan.model import causes
from warpsan.model.findings import Finding
from warpsan.repair.drafts import Draft
from warpsan.repair.editing import EditableSyntax
from warpsan.source.edits import Edit
from warpsan.source.syntax.expressions import assignment_in, base_of, expression_in, unwrapped
from warpsan.source.syntax.trees import field, parts

_BINARY = ("binary_expression", "binary_operator")
_OPERATIONS = {"+": "add", "-": "sub", "|": "or", "&": "and", "^": "xor"}


def made_atomic(draft: Draft, findings: Sequence[Finding]) -> list[Edit]:
    """For the races of one kernel: nothing, unless each is between such updates, or one and an atomic."""
    edits: list[Edit] = []
    for finding in (finding for finding in findings if isinstance(finding.cause, causes.Unordered)):
        for party in (party for party in finding.parties if party.action != "atomic"):
            updates = (_atomic(draft.syntax, statement) for statement in draft.statements(party))
            if (edit := next(filter(None, updates), None)) is None:
                return []
            edits.append(edit)
    return edits


def _update(syntax: EditableSyntax, statement: Node) -> tuple[Node, str, Node | None] | None:
    """The place, the operator, and the operand unless that is 1."""
    if update := expression_in(statement, "update_expression"):
        return unwrapped(field(update, "argument")), syntax.operator(update)[0], None
    if (assignment := assignment_in(statement)) is None:
        return None
    left, right = unwrapped(field(assignment, "left")), unwrapped(field(assignment, "right"))
    if symbol := syntax.operator(assignment)[:-1]:
        return left, symbol, right
    if right.type in _BINARY and syntax[field(right, "left")] == syntax[left]:
        return left, syntax.operator(right), field(right, "right")
    return None


def _atomic(syntax: EditableSyntax, statement: Node) -> Edit | None:
    if (update := _update(syntax, statement)) is None:
        return None
    place, symbol, amount = update
    address, language = syntax.address_of(place), syntax.language
    if symbol not in _OPERATIONS or not address or not syntax.is_in_memory(place):
        return None
    if amount and syntax[base_of(place)] in syntax.names(amount):
        return None  # it also reads what others update
    operation, value = _OPERATIONS[symbol], syntax[amount] if amount else "1"
    if operation == "sub" and not syntax.is_python and syntax.type_of(place) not in ("int", "unsigned"):
        operation, value = "add", f"-{syntax.operand(amount) if amount else 1}"  # few types have atomicSub
    operation += "_" * (syntax.is_python and operation in ("or", "and"))
    code = language.atomic.format(
        operation=operation, Operation=operation.title(), address=address, value=value
    )
    return syntax.replaced(parts(statement)[0], code)
