"""Takes branches apart, so that all threads meet between the pieces."""

import re
from collections.abc import Sequence

from tree_sitter import Node

from warpsan.repair.editing import EditableSyntax, negated
from warpsan.source.edits import Edit, applied
from warpsan.source.syntax.expressions import (
    Declarator,
    declared_in,
    is_steady,
    name_of,
    specifiers,
    type_of,
    unwrapped,
)
from warpsan.source.syntax.statements import LOOPS, Gap, Suite
from warpsan.source.syntax.trees import field, parts, walk

_MOVED_WHOLE = r"\b(static|extern|constexpr|__shared__|(__)?local(?![^;]*\*))\b"
_TYPE_NAMES = ("alias_declaration", "type_definition", "using_declaration")


class _Arm:
    """One arm of a branch, in pieces. What a later piece needs is declared before the branch."""

    def __init__(self, syntax: EditableSyntax, body: Suite, cuts: list[int], hoist: bool) -> None:
        self.syntax, self.body = syntax, body
        self.barriers = [_with_comments(syntax, Gap(body, at)) for at in cuts] if hoist else []
        starts = [0, *(at + hoist for at in cuts)]
        self.pieces = list(zip(starts, [*cuts, len(body.statements)], strict=True))
        self.declarations: list[str] = []
        self.edits: list[Edit] = []
        self.moved: list[Node] = []
        self.renames: list[Edit] = []

    def statements(self, piece: int) -> list[Node]:
        first, last = self.pieces[piece] if piece < len(self.pieces) else (0, 0)
        return self.body.statements[first:last]

    def share_variables(self) -> bool:
        """Says whether it could."""
        syntax, shared = self.syntax, []
        for piece, (_, end) in enumerate(self.pieces[:-1]):
            later = set(re.findall(r"\w+", " ".join(syntax[one] for one in self.body.statements[end:])))
            for statement in self.statements(piece):
                declared = declared_in(statement)
                if statement.type.startswith("preproc") or statement.type in _TYPE_NAMES:
                    return False
                if any(
                    syntax[name_of(one.declarator)] in later or self._may_live_on(one) for one in declared
                ):
                    shared.append(statement)
        for name in (name_of(one.declarator) for statement in shared for one in declared_in(statement)):
            self._keep_apart(name)
        if not all(map(self._share, shared)):
            return False
        self.edits += (
            edit
            for edit in self.renames
            if not any(one.start_byte <= edit.start < one.end_byte for one in shared)
        )
        return True

    def _may_live_on(self, one: Declarator) -> bool:
        """Through a pointer to it, or because its destructor does something."""
        name, text = self.syntax[name_of(one.declarator)], self.syntax.text[self.body.start : self.body.end]
        is_array = any(node.type == "array_declarator" for node in walk(one.declarator))
        return (
            is_array or _is_constructed(one) or re.search(rf"(?<![&\w)\]] )(?<!&)&{name}\b", text) is not None
        )

    def _keep_apart(self, name: Node) -> None:
        """Outside the arm, the name might hide another variable or clash with it."""
        syntax = self.syntax
        function = syntax.function_of(self.body.owner)
        uses = [one for one in walk(function) if one.type == "identifier" and syntax[one] == syntax[name]]
        own = [one for one in uses if name.start_byte <= one.start_byte < self.body.end]
        if own != uses:
            fresh = syntax.fresh(syntax[name])
            self.renames += (syntax.replaced(one, fresh) for one in own)

    def _spelt(self, node: Node) -> str:
        return _part(self.syntax, node.start_byte, node.end_byte, self.renames)

    def _share(self, statement: Node) -> bool:
        syntax, declared = self.syntax, declared_in(statement)
        heading = specifiers(syntax, declared[0])
        if any(map(_is_constructed, declared)):
            return False
        if re.search(_MOVED_WHOLE, syntax[statement].partition("=")[0]) or not any(
            one.value for one in declared
        ):
            self.declarations.append(self._spelt(statement))
            self.edits.append(syntax.removed(statement))
            self.moved.append(statement)
            return True
        if not all(map(_can_be_assigned, declared)):
            return False
        assignments = []
        for one in declared:
            name = self._spelt(name_of(one.declarator))
            shape = self._spelt(field(one.declarator, "declarator") if one.value else one.declarator)
            if re.search(r"\bauto\b", heading) and one.value:
                kind = type_of(syntax, one.value) or f"__typeof__({self._spelt(one.value)})"
                self.declarations.append(f"{kind} {name};")
            elif "*" in shape:
                self.declarations.append(heading + re.sub(r"\bconst\b\s*(?=[^*]*$)", "", shape) + ";")
            else:
                self.declarations.append(re.sub(r"\bconst\b\s*", "", heading).rstrip("* ") + f" {shape};")
            assignments += [f"{name} = {self._spelt(one.value)};"] if one.value else []
        between = syntax.separator(syntax.gap_before(statement))
        self.edits.append(syntax.replaced(statement, between.join(assignments)))
        return True

    def text(self, piece: int) -> str:
        """With the space that leads up to it. Empty if the piece has no statement."""
        if not (statements := self.statements(piece)):
            return ""
        first, last = self.pieces[piece]
        start = self.syntax.offset(Gap(self.body, first)) if first else self.body.start
        end = self.syntax.offset(Gap(self.body, last))
        if last == len(self.body.statements):  # comments may follow
            end = max(end, len(self.syntax.text[: self.body.end].rstrip()))
        text = _part(self.syntax, start, end, self.edits)
        is_empty = all(statement in self.moved for statement in statements) and not text.strip()
        return "" if is_empty else text.lstrip(";") if self.syntax.is_python else text


def _with_comments(syntax: EditableSyntax, gap: Gap) -> list[str]:
    """The lines of the statement that follows."""
    start, end = syntax.offset(gap), syntax.offset(Gap(gap.body, gap.before + 1))
    return [line.strip() for line in syntax.text[start:end].strip().split("\n")]


def _is_constructed(one: Declarator) -> bool:
    return one.declarator.type == "function_declarator" or bool(
        one.value and one.value.type == "argument_list"
    )


def _can_be_assigned(one: Declarator) -> bool:
    shape = one.declarator.child_by_field_name("declarator") if one.value else None
    if shape is None or one.value is None:
        return True
    is_plain = not any(node.type in ("array_declarator", "reference_declarator") for node in walk(shape))
    return is_plain and one.value.type != "initializer_list"


def _part(syntax: EditableSyntax, start: int, end: int, edits: Sequence[Edit]) -> str:
    inside = (edit for edit in edits if start <= edit.start and edit.end <= end)
    moved = (edit._replace(start=edit.start - start, end=edit.end - start) for edit in inside)
    return applied(syntax.text[start:end], moved)


def spelt_branch(syntax: EditableSyntax, indent: str, condition: str, then: str, otherwise: str = "") -> str:
    if syntax.is_python:
        return f"if {condition}:{then}" + (f"{syntax.newline}{indent}else:{otherwise}" if otherwise else "")

    def braced(text: str) -> str:
        return "{" + text + (syntax.newline + indent if "\n" in text or "//" in text else " ") + "}"

    return f"if ({condition}) {braced(then)}" + (f" else {braced(otherwise)}" if otherwise else "")


def condition_of(branch: Node) -> Node | None:
    """None if the branch declares a variable, or is decided as it is compiled."""
    condition = unwrapped(field(branch, "condition"))
    is_plain = condition.type not in ("condition_clause", "declaration")
    return condition if is_plain and not any(child.type == "constexpr" for child in branch.children) else None


def outcome_of(syntax: EditableSyntax, test: str) -> tuple[str, str]:
    """A variable that holds it, for a test that might not give the same again, and its declaration."""
    name = syntax.fresh("taken")
    return name, f"{name} = bool({test})" if syntax.is_python else f"const bool {name} = {test};"


def cut_branch(syntax: EditableSyntax, branch: Node, gaps: Sequence[Gap], *, hoist: bool) -> list[Edit]:
    """Makes several branches of one. With `hoist`, the barrier after each gap goes between them."""
    condition, is_python = condition_of(branch), syntax.is_python
    if condition is None or any(child.type == "elif_clause" for child in branch.children):
        return []
    arms = [
        _Arm(syntax, body, sorted({gap.before for gap in gaps if gap.body is body}), hoist)
        for body in syntax.bodies_of(branch)
    ]
    if not (is_python or all(arm.share_variables() for arm in arms)):
        return []
    count = max(len(arm.pieces) for arm in arms)
    texts = [[arm.text(piece) for arm in arms] for piece in range(count)]
    lines = [line for arm in arms for line in arm.declarations]
    test, opposite = syntax[condition], negated(syntax, condition)
    earlier = [statement for arm in arms for piece in range(count - 1) for statement in arm.statements(piece)]
    if any(map(any, texts[1:])) and not is_steady(syntax, condition, earlier):
        name, declaration = outcome_of(syntax, test)
        lines.append(declaration)
        test, opposite = name, f"not {name}" if is_python else f"!{name}"
    gap = syntax.gap_before(branch)
    indent = syntax.indent_in(gap.body)
    for piece, (then, *otherwise) in enumerate(texts):
        if piece and hoist:
            barriers = [arm.barriers[piece - 1] for arm in arms if len(arm.barriers) >= piece]
            lines += [line for other in barriers[1:] for line in other[:-1]] + barriers[0]
        if then or any(otherwise):
            lines.append(
                spelt_branch(syntax, indent, *((test, then, *otherwise) if then else (opposite, *otherwise)))
            )
    end = max(branch.end_byte, syntax.offset(Gap(arms[-1].body, len(arms[-1].body.statements))))
    text = (syntax.newline + indent).join(lines)
    if not gap.body.needs_braces or syntax.starts_line(branch):
        return [Edit(branch.start_byte, end, text, 1), *syntax.braces(gap.body)]
    closing = syntax.newline + syntax.indent(gap.body.start - 1)
    return [Edit(gap.body.start, end, " {" + syntax.newline + indent + text + closing + "}", 1)]


def leaves(syntax: EditableSyntax, statement: Node) -> bool:
    """Whether this is `if (...) return;` in a function's own body, or `if (...) continue;` in a loop's."""
    bodies = syntax.bodies_of(statement)
    if statement.type != "if_statement" or len(bodies) != 1 or not bodies[0].statements:
        return False
    jump, owner = bodies[0].statements[-1], syntax.gap_before(statement).body.owner
    if jump.type == "continue_statement":
        return owner.type in LOOPS
    return jump.type == "return_statement" and not parts(jump) and owner == syntax.function_of(statement)


def _indented(syntax: EditableSyntax, text: str) -> str:
    directive = "" if syntax.is_python else "#"
    return re.sub(rf"\n(?=[^\r\n{directive}])", lambda _: f"\n{syntax.step}", text)


def guard_instead_of_leaving(syntax: EditableSyntax, branch: Node) -> list[Edit]:
    if (condition := condition_of(branch)) is None:
        return []
    (body, index), [arm] = syntax.gap_before(branch), syntax.bodies_of(branch)
    start, end = (syntax.offset(Gap(body, at)) for at in (index + 1, len(body.statements)))
    # OpenCL's local variables must stay in the kernel's own body.
    kept = [
        one
        for one in body.statements[index + 1 :]
        if declared_in(one)
        and re.search(_MOVED_WHOLE, syntax[one].partition("=")[0])
        and "=" not in syntax[one]
    ]
    comment = syntax.text[branch.end_byte : start]
    rest = comment + _indented(syntax, _part(syntax, start, end, [syntax.removed(one) for one in kept]))
    before_leaving = syntax.text[arm.start : syntax.offset(Gap(arm, len(arm.statements) - 1))]
    indent = syntax.indent_in(body)
    text = spelt_branch(
        syntax, indent, negated(syntax, condition), rest, before_leaving if len(arm.statements) > 1 else ""
    )
    return [
        Edit(
            branch.start_byte, end, (syntax.newline + indent).join([*(syntax[one] for one in kept), text]), 1
        )
    ]
