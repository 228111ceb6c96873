"""What can be told of expressions and declarations, with no compiler to ask."""

import re
from typing import NamedTuple

from tree_sitter import Node

from warpsan.source.syntax.trees import Tree, field, holds, layers, parts, walk

ASSIGNMENTS = ("assignment_expression", "assignment", "augmented_assignment")
CALLS = ("call_expression", "call")
_ELEMENTS = ("subscript_expression", "subscript")
_PARTS_OF_A_TARGET = ("field_expression", "parenthesized_expression", "pattern_list", "tuple_pattern")
_INDIRECTIONS = ("pointer_declarator", "array_declarator")
_WRITERS = ("update_expression", "gnu_asm_output_operand")
_PURE_CALLS = r"get_\w+|(\w+\.)*(min|max|abs|len|grid|thread_rank|size)|(f|u)?(min|max|abs)f?|\w+_cast<.*>"
_SHARED = r"\b(__shared__|(__)?local)\b"


class Declarator(NamedTuple):
    declaration: Node
    declarator: Node  # with any initialiser

    @property
    def value(self) -> Node | None:
        return self.declarator.child_by_field_name("value")


def name_of(declarator: Node) -> Node:
    return layers(declarator)[-1]


def declared_in(statement: Node) -> list[Declarator]:
    is_declaration = statement.type == "declaration" or statement.type.endswith("parameter_declaration")
    declarators = statement.children_by_field_name("declarator") if is_declaration else []
    return [Declarator(statement, declarator) for declarator in declarators]


def unwrapped(node: Node) -> Node:
    while node.type in ("parenthesized_expression", "condition_clause") and len(parts(node)) == 1:
        node = parts(node)[0]
    return node


def expression_in(statement: Node, *types: str) -> Node | None:
    """The expression of one of these types that is all there is to the statement."""
    inside = parts(statement) if statement.type == "expression_statement" else []
    return inside[0] if len(inside) == 1 and inside[0].type in types else None


def assignment_in(statement: Node) -> Node | None:
    found = expression_in(statement, *ASSIGNMENTS)
    return found if found and found.child_by_field_name("right") else None


def arguments(call: Node) -> list[Node]:
    return parts(field(call, "arguments"))


def identifiers(*nodes: Node) -> list[Node]:
    return [one for one in walk(*nodes) if one.type == "identifier"]


def base_of(node: Node) -> Node:
    """The `a` of `a[i].x` or of `*(a + 1)`."""
    while node.type != "identifier" and parts(node):
        node = node.child_by_field_name("argument") or node.child_by_field_name("value") or parts(node)[0]
    return node


class ExpressionTree(Tree):
    """The questions that need a tree's text as well as its nodes."""

    def declared(self, use: Node) -> Declarator | None:
        """The declaration that it refers to, if it is an identifier."""
        scope = use.parent if use.type == "identifier" else None
        while scope:
            nodes = parts(scope)
            if scope.type in ("function_definition", "lambda_expression"):
                nodes = list(walk(*scope.children_by_field_name("declarator")))
            nodes += walk(*(node for node in nodes if node.type.startswith("preproc_if")))
            for node in sorted(nodes, key=lambda node: -node.start_byte):
                for one in declared_in(node) if node.start_byte < use.start_byte else ():
                    if self[name_of(one.declarator)] == self[use]:
                        return one
            scope = scope.parent
        return None

    def specifiers(self, one: Declarator) -> str:
        first = field(one.declaration, "declarator")
        return self.text[one.declaration.start_byte : first.start_byte]

    def operator(self, node: Node) -> str:
        symbol = node.child_by_field_name("operator")
        return self[symbol] if symbol else "="

    def takes_address(self, node: Node | None) -> bool:
        return node is not None and node.type == "pointer_expression" and self.operator(node) == "&"

    def calls(self, node: Node, name: str) -> bool:
        """Whether it is a call of something that matches the pattern."""
        return node.type in CALLS and re.fullmatch(name, self[field(node, "function")]) is not None

    def uses(self, name: Node, within: Node) -> list[Node]:
        return [one for one in identifiers(within) if self[one] == self[name]]

    def names(self, *nodes: Node) -> set[str]:
        return {self[one] for one in identifiers(*nodes)}

    def is_in_memory(self, node: Node) -> bool:
        """Whether this may be something that other threads can reach."""
        if node.type in _ELEMENTS:
            return not self[parts(node)[0]].endswith(".shape")
        if node.type in ("pointer_expression", "field_expression"):
            symbol = self.operator(node)
            return symbol in ("*", "->") or (symbol == "." and self.is_in_memory(field(node, "argument")))
        if (one := self.declared(node)) is None:
            return False
        kinds = {layer.type for layer in layers(one.declarator)}
        is_common = re.search(rf"{_SHARED}|__device__|__managed__", self.specifiers(one)) is not None
        return "reference_declarator" in kinds or (is_common and kinds <= {"identifier", "init_declarator"})

    def is_shared(self, place: Node) -> bool:
        one = self.declared(base_of(place))
        return bool(one and re.search(_SHARED, self.specifiers(one)))

    def is_pure(self, node: Node) -> bool:
        """Whether evaluating it a second time changes nothing."""
        return not any(
            one.type in (*ASSIGNMENTS, "update_expression", "named_expression")
            or (one.type in CALLS and not self.calls(one, _PURE_CALLS))
            for one in walk(node)
        )

    def is_steady(self, node: Node, across: list[Node]) -> bool:
        """Whether it has the same value after these statements, and a barrier."""
        if not self.is_pure(node) or any(self.is_in_memory(one) for one in walk(node)):
            return False
        return not self.names(node) & self.set_names(across)

    def set_names(self, statements: list[Node]) -> set[str]:
        """The variables that they may give a value."""
        return {self[name] for name in identifiers(*statements) if self._may_change(name)}

    def _may_change(self, name: Node) -> bool:
        node = name
        while (parent := node.parent) and parent.type in _PARTS_OF_A_TARGET:
            node = parent
        if parent is None:
            return False
        if parent.type == "argument_list" and parent.parent and not self.is_python:
            one = self.declared(name)  # it may be passed by reference
            is_library = self.calls(parent.parent, rf"{_PURE_CALLS}|__\w+|atomic\w+")
            return bool(one and not is_library and "const" not in self.specifiers(one))
        if parent.type == "init_declarator":
            declarator = field(parent, "declarator")
            return declarator.type == "reference_declarator" or node == declarator
        left = parent.child_by_field_name("left")
        is_target = parent.type in (*ASSIGNMENTS, "for_statement") and left is not None and holds(left, node)
        return is_target or self.takes_address(parent) or parent.type in _WRITERS

    def type_of(self, place: Node, depth: int = 0) -> str | None:
        """Of a variable or an element, or of what lies `depth` pointers behind it, without qualifiers."""
        node = unwrapped(place)
        while node.type in ("subscript_expression", "pointer_expression", "binary_expression"):
            if node.type != "binary_expression":
                depth += -1 if self.operator(node) == "&" else 1
                if depth < 0:
                    return None
            elif depth <= 0 or self.operator(node) not in ("+", "-"):
                return None
            node = unwrapped(parts(node)[0])
        if (one := self.declared(node)) is None:
            return None
        rank = sum(layer.type in _INDIRECTIONS for layer in layers(one.declarator))
        spelt = self[field(one.declaration, "type")]
        return spelt if rank == depth and spelt != "auto" else None
