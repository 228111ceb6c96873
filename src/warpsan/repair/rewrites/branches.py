"""Takes branches apart, so that all threads meet between the pieces."""

import re
from collections.abc import Sequence

from tree_sitter import Node

from warpsan.repair.editing import EditableSyntax
from warpsan.source.edits import Edit, applied
from warpsan.source.syntax.expressions import Declarator, declared_in, name_of, unwrapped
from warpsan.source.syntax.statements import LOOPS, ProgramPoint, Suite
from warpsan.source.syntax.trees import field, parts, walk

_MOVED_WHOLE = r"\b(static|extern|constexpr|__shared__|(__)?local(?![^;]*\*))\b"
_TYPE_NAMES = ("alias_declaration", "type_definition", "using_declaration")


class _Arm:
    """One arm of a branch, in pieces. What a later piece needs is declared before the branch."""

    def __init__(self, syntax: EditableSyntax, body: Suite, cuts: list[int], hoist: bool) -> None:
        self.syntax, self.body = syntax, body
        self.barriers = [_with_comments(syntax, body.point(at)) for at in cuts] if hoist else []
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
                if statement.type.startswith("preproc") or statement.type in _TYPE_NAMES:
                    return False
                if any(self._is_needed(one, later) for one in declared_in(statement)):
                    shared.append(statement)
        for name in (name_of(one.declarator) for statement in shared for one in declared_in(statement)):
            self._keep_apart(name)
        if not all(map(self._share, shared)):
            return False
        spans = [range(*one.byte_range) for one in shared]
        self.edits += (edit for edit in self.renames if not any(edit.start in span for span in spans))
        return True

    def _is_needed(self, one: Declarator, later: set[str]) -> bool:
        """By name, through a pointer to it, or because its destructor does something."""
        name, text = self.syntax[name_of(one.declarator)], self.syntax.text[self.body.start : self.body.end]
        is_array = any(node.type == "array_declarator" for node in walk(one.declarator))
        is_addressed = re.search(rf"(?<![&\w)\]] )(?<!&)&{re.escape(name)}\b", text) is not None
        return name in later or is_array or is_addressed or _is_constructed(one)

    def _keep_apart(self, name: Node) -> None:
        """Outside the arm, the name might hide another variable or clash with it."""
        syntax = self.syntax
        uses = syntax.uses(name, syntax.function_of(self.body.owner))
        own = [one for one in uses if name.start_byte <= one.start_byte < self.body.end]
        if own != uses:
            fresh = syntax.fresh(syntax[name])
            self.renames += (syntax.replaced(one, fresh) for one in own)

    def _spelt(self, node: Node) -> str:
        return _part(self.syntax, node.start_byte, node.end_byte, self.renames)

    def _share(self, statement: Node) -> bool:
        syntax, declared = self.syntax, declared_in(statement)
        heading = syntax.specifiers(declared[0])
        if any(map(_is_constructed, declared)):
            return False
        if _is_moved_whole(syntax, statement) or not any(one.value for one in declared):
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
                kind = syntax.type_of(one.value) or f"__typeof__({self._spelt(one.value)})"
                self.declarations.append(f"{kind} {name};")
            elif "*" in shape:
                self.declarations.append(heading + re.sub(r"\bconst\b\s*(?=[^*]*$)", "", shape) + ";")
            else:
                self.declarations.append(re.sub(r"\bconst\b\s*", "", heading).rstrip("* ") + f" {shape};")
            assignments += [f"{name} = {self._spelt(one.value)};"] if one.value else []
        between = syntax.separator(syntax.point_before(statement))
        self.edits.append(syntax.replaced(statement, between.join(assignments)))
        return True

    def text(self, piece: int) -> str:
        """With the space that leads up to it. Empty if the piece has no statement."""
        if not (statements := self.statements(piece)):
            return ""
        first, last = self.pieces[piece]
        start = self.syntax.offset(self.body.point(first)) if first else self.body.start
        end = self.syntax.offset(self.body.point(last))
        if last == len(self.body.statements):  # comments may follow
            end = max(end, len(self.syntax.text[: self.body.end].rstrip()))
        text = _part(self.syntax, start, end, self.edits)
        is_empty = all(statement in self.moved for statement in statements) and not text.strip()
        return "" if is_empty else text.lstrip(";") if self.syntax.is_python else text


def _with_comments(syntax: EditableSyntax, point: ProgramPoint) -> list[str]:
    """The lines of the statement that follows."""
    start, end = syntax.offset(point), syntax.offset(point.body.point(point.before + 1))
    return [line.strip() for line in syntax.text[start:end].strip().split("\n")]


def _is_moved_whole(syntax: EditableSyntax, statement: Node) -> bool:
    return bool(declared_in(statement) and re.search(_MOVED_WHOLE, syntax[statement].partition("=")[0]))


def _is_constructed(one: Declarator) -> bool:
    has_arguments = one.value is not None and one.value.type == "argument_list"
    return has_arguments or one.declarator.type == "function_declarator"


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
    return name, syntax.definition("const bool", name, f"bool({test})" if syntax.is_python else test)


def cut_branch(
    syntax: EditableSyntax, branch: Node, points: Sequence[ProgramPoint], *, hoist: bool
) -> list[Edit]:
    """Makes several branches of one. With `hoist`, the barrier after each point goes between them."""
    condition, is_python = condition_of(branch), syntax.is_python
    if condition is None or any(child.type == "elif_clause" for child in branch.children):
        return []
    arms = [
        _Arm(syntax, body, sorted({point.before for point in points if point.body is body}), hoist)
        for body in syntax.bodies_of(branch)
    ]
    if not (is_python or all(arm.share_variables() for arm in arms)):
        return []
    count = max(len(arm.pieces) for arm in arms)
    texts = [[arm.text(piece) for arm in arms] for piece in range(count)]
    lines = [line for arm in arms for line in arm.declarations]
    test, opposite = syntax[condition], syntax.negated(condition)
    earlier = [statement for arm in arms for piece in range(count - 1) for statement in arm.statements(piece)]
    if any(map(any, texts[1:])) and not syntax.is_steady(condition, earlier):
        name, declaration = outcome_of(syntax, test)
        lines.append(declaration)
        test, opposite = name, f"not {name}" if is_python else f"!{name}"
    point = syntax.point_before(branch)
    indent = syntax.indent_in(point.body)
    for piece, (then, *otherwise) in enumerate(texts):
        if piece and hoist:
            barriers = [arm.barriers[piece - 1] for arm in arms if len(arm.barriers) >= piece]
            lines += [line for other in barriers[1:] for line in other[:-1]] + barriers[0]
        if then:
            lines.append(spelt_branch(syntax, indent, test, then, *otherwise))
        elif any(otherwise):
            lines.append(spelt_branch(syntax, indent, opposite, *otherwise))
    end = max(branch.end_byte, syntax.offset(arms[-1].body.last_point))
    text = (syntax.newline + indent).join(lines)
    if not point.body.needs_braces or syntax.starts_line(branch):
        return [Edit(branch.start_byte, end, text, 1), *syntax.braces(point.body)]
    closing = syntax.newline + syntax.indent(point.body.start - 1)
    return [Edit(point.body.start, end, " {" + syntax.newline + indent + text + closing + "}", 1)]


def leaves(syntax: EditableSyntax, statement: Node) -> bool:
    """Whether this is `if (...) return;` in a function's own body, or `if (...) continue;` in a loop's."""
    bodies = syntax.bodies_of(statement)
    if statement.type != "if_statement" or len(bodies) != 1 or not bodies[0].statements:
        return False
    jump, owner = bodies[0].statements[-1], syntax.body_around(statement).owner
    if jump.type == "continue_statement":
        return owner.type in LOOPS
    return jump.type == "return_statement" and not parts(jump) and owner == syntax.function_of(statement)


def _indented(syntax: EditableSyntax, text: str) -> str:
    directive = "" if syntax.is_python else "#"
    return re.sub(rf"\n(?=[^\r\n{directive}])", lambda _: f"\n{syntax.step}", text)


def guard_instead_of_leaving(syntax: EditableSyntax, branch: Node) -> list[Edit]:
    if (condition := condition_of(branch)) is None:
        return []
    (body, index), [arm] = syntax.point_before(branch), syntax.bodies_of(branch)
    start, end = syntax.offset(body.point(index + 1)), syntax.offset(body.last_point)
    following = body.statements[index + 1 :]
    # OpenCL's local variables must stay in the kernel's own body.
    kept = [one for one in following if _is_moved_whole(syntax, one) and "=" not in syntax[one]]
    comment = syntax.text[branch.end_byte : start]
    rest = comment + _indented(syntax, _part(syntax, start, end, [syntax.removed(one) for one in kept]))
    jump = len(arm.statements) - 1
    before_leaving = syntax.text[arm.start : syntax.offset(arm.point(jump))] if jump else ""
    indent = syntax.indent_in(body)
    guarded = spelt_branch(syntax, indent, syntax.negated(condition), rest, before_leaving)
    lines = [*(syntax[one] for one in kept), guarded]
    return [Edit(branch.start_byte, end, (syntax.newline + indent).join(lines), 1)]
