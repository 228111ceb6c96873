"""The statements of a source file, in C and its dialects or in Python, and the points between them."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tree_sitter import Node

from warpsan.source.frames import Frame
from warpsan.source.syntax.expressions import ExpressionTree
from warpsan.source.syntax.trees import field, parts, walk
from warpsan.source.text import Grammar, line_starts

LOOPS = ("for_statement", "while_statement", "do_statement", "for_range_loop")
JUMPS = ("return_statement", "break_statement", "continue_statement", "goto_statement")
_FUNCTIONS = ("function_definition", "lambda_expression")
_CONDITIONAL_CODE = ("preproc_if", "preproc_ifdef", "preproc_elif", "preproc_elifdef", "preproc_else")
_WRAPPERS = ("else_clause", "elif_clause", "labeled_statement", "attributed_statement")


@dataclass(eq=False)
class Suite:
    """A run of statements. `start` and `end` lie just inside its braces, if it has any."""

    owner: Node  # the function, or the statement, that it is part of
    statements: list[Node]
    start: int
    end: int
    needs_braces: bool
    depth: int
    function: int  # its number in the file

    def point(self, before: int) -> "ProgramPoint":
        return ProgramPoint(self, before)

    @property
    def last_point(self) -> "ProgramPoint":
        return self.point(len(self.statements))


class ProgramPoint(NamedTuple):
    """Between two statements, or at either end of their run."""

    body: Suite
    before: int  # the index of the statement that follows it


class Syntax(ExpressionTree):
    def __init__(self, text: str, grammar: Grammar) -> None:
        super().__init__(text, grammar)
        self._line_starts = line_starts(text)
        self.functions: list[Node] = []
        self.bodies: list[Suite] = []
        self._points: dict[Node, ProgramPoint] = {}
        self._bodies_of: dict[Node, list[Suite]] = {}
        for node in walk(self.root):
            if node.type in _FUNCTIONS and (self.is_python or node not in self._points):
                self.functions.append(node)
                self._add(node)

    def _add(self, function: Node) -> None:
        pending = [(function, 0)]  # a chain of `else if` may be too deep to recurse on
        while pending:
            owner, depth = pending.pop()
            for statements, start, end, needs_braces in self._runs(owner):
                body = Suite(owner, statements, start, end, needs_braces, depth, len(self.functions) - 1)
                self.bodies.append(body)
                self._bodies_of.setdefault(owner, []).append(body)
                for index, statement in enumerate(statements):
                    self._points[statement] = body.point(index)
                    if not (self.is_python and statement.type == "function_definition"):
                        pending.append((statement, depth + 1))

    def _runs(self, node: Node) -> Iterator[tuple[list[Node], int, int, bool]]:
        if node.type == "compound_statement":
            yield parts(node), node.start_byte + 1, node.end_byte - 1, False
        elif node.type == "switch_statement":
            for case in parts(field(node, "body")):
                if colon := next((child for child in case.children if child.type == ":"), None):
                    following = [one for one in parts(case) if one.start_byte >= colon.end_byte]
                    yield following, colon.end_byte, case.end_byte, False
        elif node.type in _CONDITIONAL_CODE:
            start, alternative = self.line_end(node.start_byte), node.child_by_field_name("alternative")
            inside = [one for one in parts(node) if one.start_byte > start and one != alternative]
            yield inside, start, inside[-1].end_byte if inside else start, False
            yield from self._runs(alternative) if alternative else ()
        else:
            names = ("body", "consequence", "alternative")
            children = [child for name in names for child in node.children_by_field_name(name)]
            for child in children or (parts(node)[-1:] if node.type in _WRAPPERS else ()):
                if child.type in ("compound_statement", *_WRAPPERS[:2]) or node.type in _WRAPPERS[2:]:
                    yield from self._runs(child)
                elif child.type == "block" and (statements := parts(child)):
                    yield statements, _heading_end(child), statements[-1].end_byte, False
                elif child.type.endswith(("_statement", "_loop")) and _parses(node):
                    yield [child], _heading_end(child), child.end_byte, True

    def point_before(self, statement: Node) -> ProgramPoint:
        return self._points[statement]

    def point_after(self, statement: Node) -> ProgramPoint:
        body, index = self._points[statement]
        return body.point(index + 1)

    def body_around(self, statement: Node) -> Suite:
        return self._points[statement].body

    def bodies_of(self, statement: Node) -> list[Suite]:
        return self._bodies_of.get(statement, [])

    def enclosing(self, statement: Node) -> Iterator[ProgramPoint]:
        """The point before it, then that before each statement around it."""
        while point := self._points.get(statement):
            yield point
            statement = point.body.owner

    def owners(self, body: Suite) -> list[Node]:
        """The statements around it, innermost first, and then its function."""
        return [body.owner, *(point.body.owner for point in self.enclosing(body.owner))]

    def points_between(self, one: Node, other: Node) -> tuple[ProgramPoint, ProgramPoint] | None:
        """The first and the last point that lie between two statements."""
        one, other = sorted((one, other), key=lambda node: node.start_byte)
        outside = {point.body: point.before for point in self.enclosing(one)}
        for body, index in self.enclosing(other):
            if body.owner == one:  # the first is the heading of the other
                return body.point(0), body.point(index)
            if body in outside:
                return (body.point(outside[body] + 1), body.point(index)) if outside[body] < index else None
        return None

    def is_open(self, point: ProgramPoint) -> bool:
        """Whether a statement that is put here stands by itself, and runs."""
        body, index = point
        if self.is_python:
            is_before_docstring = not index and [one.type for one in parts(body.statements[0])] == ["string"]
            return not is_before_docstring and not (index and body.statements[index - 1].type in JUMPS)
        if not index:
            return bool(body.statements)
        before = body.statements[index - 1]
        # Anything else is the start of a statement, such as a macro that stands for a loop's heading.
        is_whole = self[before].endswith((";", "}")) or before.type.startswith("preproc")
        return is_whole and not before.is_error and before.type not in JUMPS

    def function_of(self, statement: Node) -> Node:
        return self.functions[self.body_around(statement).function]

    def own_nodes(self, statement: Node) -> Iterator[Node]:
        """All of it but the statements inside."""
        pending = [statement]
        while pending:
            yield (node := pending.pop())
            pending += (child for child in reversed(node.named_children) if child not in self._points)

    def calls_in(self, statement: Node, name: str) -> list[Node]:
        """Those among its own nodes whose callee matches the pattern."""
        return [node for node in self.own_nodes(statement) if self.calls(node, name)]

    def statements_at(self, frame: Frame) -> list[Node]:
        """Those that have code of their own on the line; with a column, the first such from there on."""
        if not 0 < frame.line < len(self._line_starts):
            return []
        start = self._line_starts[frame.line - 1] + max(frame.column - 1, 0)
        end = self.line_end(start)
        found: dict[Node, None] = {}
        pending: list[tuple[Node, Node | None]] = [(self.root, None)]
        while pending:
            node, statement = pending.pop()
            statement = node if node in self._points else statement
            if statement and not node.child_count and node.type not in ("comment", "{", "}", "else"):
                found[statement] = None
            inside = (one for one in reversed(node.children) if one.start_byte < end and one.end_byte > start)
            pending += ((child, statement) for child in inside)
        return list(found)[: 1 if frame.column else None]

    def position(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1

    def line_start(self, offset: int) -> int:
        return self._line_starts[self.position(offset)[0] - 1]

    def line_end(self, offset: int) -> int:
        found = re.compile(r"\r?\n").search(self.text, offset)
        return found.start() if found else len(self.text)

    def indent(self, offset: int) -> str:
        line = self.text[self.line_start(offset) : self.line_end(offset)]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def indent_in(self, body: Suite) -> str:
        for statement in body.statements:
            if not statement.type.startswith("preproc") and self.starts_line(statement):
                return self.indent(statement.start_byte)
        if body.owner.type in _CONDITIONAL_CODE:
            return self.indent_in(self.body_around(body.owner))
        return self.indent(body.owner.start_byte) + self.step

    @property
    def step(self) -> str:
        """One level of indentation."""
        found = re.search(r"(?m)^\S.*[{:][ \t]*\r?\n([ \t]+)\S", self.text)
        return found[1] if found else "    "

    def starts_line(self, node: Node) -> bool:
        return not self.text[self.line_start(node.start_byte) : node.start_byte].strip()

    def offset(self, point: ProgramPoint) -> int:
        """Where the point is: comments and pragmas on later lines go with the next statement."""
        body, index = point
        at = body.statements[index - 1].end_byte if index else body.start
        at = len(self.text[:at].rstrip()) if self.text[at - 1].isspace() else at
        comment = r"[ \t]*(#[^\r\n]*)?" if self.is_python else r"([ \t]*/\*[^\n]*?\*/)*[ \t]*(//[^\r\n]*)?"
        rest = re.compile(rf"{comment}(?=\r?\n|\Z)").match(self.text, at)
        return rest.end() if rest and not self._is_inline(body) else at

    def _is_inline(self, body: Suite) -> bool:
        """Whether it has no braces and shares the line of its heading."""
        has_none = body.needs_braces or self.is_python
        return has_none and "\n" not in self.text[body.start : body.statements[0].start_byte]

    def ends_line(self, point: ProgramPoint) -> bool:
        at = self.offset(point)
        return self.line_end(at) == at and not self._is_inline(point.body)


def _heading_end(body: Node) -> int:
    before = body.prev_sibling
    while before and before.type == "comment":
        before = before.prev_sibling
    return before.end_byte if before else body.start_byte


def _parses(node: Node) -> bool:
    """Whether it is certain where its body starts and ends."""
    last = node
    while last.has_error and last.children:
        last = last.children[-1]
    return not last.is_missing and not any(child.is_error for child in node.children)
