"""Edits to the statements of a source file that follow its layout, and the spelling of what they add."""

import re

from tree_sitter import Node

from warpsan.model.words import Words
from warpsan.source.edits import Edit
from warpsan.source.syntax.expressions import unwrapped
from warpsan.source.syntax.statements import ProgramPoint, Suite, Syntax
from warpsan.source.syntax.trees import field, walk
from warpsan.source.text import Grammar

_INTEGERS = r"\b(u?int(\d+_t)?|unsigned|size_t|long|threadIdx|blockIdx|get_\w+_id)\b|\.(size|shape)\b|\blen\("
_OPPOSITES = {"==": "!=", "!=": "=="}
_OPPOSITES_FOR_INTEGERS = {"<": ">=", ">=": "<", ">": "<=", "<=": ">"}


class EditableSyntax(Syntax):
    def __init__(self, text: str, language: Words) -> None:
        super().__init__(text, language.grammar)
        self.language = language
        self.newline = "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"
        self._fresh: set[str] = set()

    def fresh(self, stem: str) -> str:
        """A name that the file does not use, and that has not been given out."""
        self._fresh = self._fresh or {
            word
            for node in walk(self.root)
            if not node.named_child_count and node.type not in ("comment", "string_content")
            for word in re.findall(r"\w+", self[node])
        }
        names = (f"{stem}{number if number > 1 else ''}" for number in range(1, len(self._fresh) + 2))
        name = next(name for name in names if name not in self._fresh)
        self._fresh.add(name)
        return name

    def forget_fresh_names(self) -> None:
        self._fresh = set()

    def separator(self, point: ProgramPoint) -> str:
        """What goes before a statement that is put in this point."""
        return self.newline + self.indent_in(point.body) if self.ends_line(point) else " "

    def inserted(self, point: ProgramPoint, code: str, *, apart: bool = False) -> list[Edit]:
        """`apart` gives C code lines of its own, however that looks."""
        body, at = point.body, self.offset(point)
        if apart and not self.is_python:
            text = f"\n{code}\n"
        elif self.is_python and not self.ends_line(point):
            text = f"; {code}" if point.before else f" {code};"
            at = body.statements[point.before - 1].end_byte if point.before else at
        else:
            text = self.separator(point) + code
        return [Edit(at, at, text, -2 * body.depth), *self.braces(body)]

    def braces(self, body: Suite) -> list[Edit]:
        if not body.needs_braces:
            return []
        end = self.offset(after := body.point(1))
        closing = self.newline + self.indent(body.start - 1) if self.ends_line(after) else " "
        opening = Edit(body.start, body.start, " {", -2 * body.depth - 1)
        return [opening, Edit(end, end, closing + "}", 1 - 2 * body.depth)]

    def unfolded(self, body: Suite) -> list[Edit]:
        """Gives each statement of a Python body a line of its own."""
        ends = [body.start, *(statement.end_byte for statement in body.statements)]
        return [
            Edit(end, statement.start_byte, self.newline + self.indent_in(body))
            for end, statement in zip(ends, body.statements, strict=False)
            if not self.starts_line(statement)
        ]

    def replaced(self, node: Node, code: str) -> Edit:
        return Edit(node.start_byte, node.end_byte, code, 1)

    def removed(self, statement: Node, *, is_last: bool = False) -> Edit:
        """`is_last` says that no other statement of its body stays."""
        body, (start, end) = self.body_around(statement), statement.byte_range
        if body.needs_braces or (is_last and self.is_python):
            return self.replaced(statement, "{}" if body.needs_braces else "pass")
        rest = self.text[end : self.line_end(end)]
        if self.starts_line(statement) and not rest.strip():
            previous_end = self.line_start(start) - 1
            return Edit(previous_end - (self.text[previous_end - 1] == "\r"), self.line_end(end), "", 1)
        if rest.strip():
            return Edit(start, end + len(rest) - len(rest.lstrip(" \t;" if self.is_python else " \t")), "", 1)
        return Edit(len(self.text[:start].rstrip(" \t")), end, "", 1)

    def definition(self, kind: str, name: str, value: str) -> str:
        """The statement that makes a new variable."""
        return f"{name} = {value}" if self.is_python else f"{kind} {name} = {value};"

    def type_like(self, place: Node) -> str:
        # The plus drops an address space, which OpenCL would refuse for a private variable.
        plus = "+" * (self.grammar is Grammar.OPENCL_C)
        return self.type_of(place) or f"__typeof__({plus}{self[place]})"

    def address_of(self, place: Node) -> str | None:
        """As an atomic function takes it."""
        if self.is_python:
            if place.type != "subscript":
                return None
            indices = [self[index] for index in place.children_by_field_name("subscript")]
            index = indices[0] if len(indices) == 1 else f"({', '.join(indices)})"
            return f"{self[field(place, 'value')]}, {index}"
        return self[field(place, "argument")] if place.type == "pointer_expression" else f"&{self[place]}"

    def operand(self, node: Node) -> str:
        """In brackets, unless it binds more tightly than any binary operator."""
        loose = re.search(r"binary|conditional|comma|assignment|operator|lambda", node.type)
        return f"({self[node]})" if loose else self[node]

    def negated(self, condition: Node) -> str:
        node = unwrapped(condition)
        if node.type == "not_operator" or (node.type == "unary_expression" and self.operator(node) == "!"):
            return self[unwrapped(field(node, "argument"))]
        if node.type in ("binary_expression", "comparison_operator") and len(node.children) == 3:
            left, symbol, right = node.children
            # NaN is neither less than a number nor at least as much.
            spelt = " ".join(self.type_of(side) or self[side] for side in (left, right))
            is_whole = re.search(_INTEGERS, spelt) and not re.search(r"float|double|\d\.", spelt)
            if opposite := (_OPPOSITES | (_OPPOSITES_FOR_INTEGERS if is_whole else {})).get(self[symbol]):
                return f"{self[left]} {opposite} {self[right]}"
        return f"not ({self[node]})" if self.is_python else f"!{self.operand(node)}"
