"""What can be told of expressions and declarations, with no compiler to ask."""

import re
from typing import NamedTuple

from tree_sitter import Node

from warpsan.source.syntax.trees import Tree, field, holds, layers, parts, walk

ASSIGNMENTS = ("assignment_expression", "assignment", "augmented_assignment")
CALLS = ("call_expression", "call")
_ELEMENTS = ("subscript_expression", "subscript")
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


def declared(syntax: Tree, use: Node) -> Declarator | None:
    """The declaration that an identifier refers to."""
    scope = use.parent
    while scope:
        nodes = parts(scope)
        if scope.type in ("function_definition", "lambda_expression"):
            nodes = [one for heading in scope.children_by_field_name("declarator") for one in walk(heading)]
        nodes += (one for node in list(nodes) if node.type.startswith("preproc_if") for one in walk(node))
        for node in sorted(nodes, key=lambda node: -node.start_byte):
            for one in declared_in(node) if node.start_byte < use.start_byte else ():
                if syntax[name_of(one.declarator)] == syntax[use]:
                    return one
        scope = scope.parent
    return None


def specifiers(syntax: Tree, one: Declarator) -> str:
    first = field(one.declaration, "declarator")
    return syntax.text[one.declaration.start_byte : first.start_byte]


def unwrapped(node: Node) -> Node:
    while node.type in ("parenthesized_expression", "condition_clause") and len(parts(node)) == 1:
        node = parts(node)[0]
    return node


def operator(syntax: Tree, node: Node) -> str:
    symbol = node.child_by_field_name("operator")
    return syntax[symbol] if symbol else "="


def expression_in(statement: Node, *types: str) -> Node | None:
    """The expression of one of these types that is all there is to the statement."""
    inside = parts(statement) if statement.type == "expression_statement" else []
    return inside[0] if len(inside) == 1 and inside[0].type in types else None


def assignment_in(statement: Node) -> Node | None:
    found = expression_in(statement, *ASSIGNMENTS)
    return found if found and found.child_by_field_name("right") else None


def arguments(call: Node) -> list[Node]:
    return parts(field(call, "arguments"))


def callee(syntax: Tree, node: Node) -> str:
    return syntax[field(node, "function")] if node.type in CALLS else ""


def names(syntax: Tree, *nodes: Node) -> set[str]:
    return {syntax[one] for node in nodes for one in walk(node) if one.type == "identifier"}


def base_of(node: Node) -> Node:
    """The `a` of `a[i].x` or of `*(a + 1)`."""
    while node.type != "identifier" and parts(node):
        node = node.child_by_field_name("argument") or node.child_by_field_name("value") or parts(node)[0]
    return node


def is_in_memory(syntax: Tree, node: Node) -> bool:
    """Whether this may be something that other threads can reach."""
    if node.type in _ELEMENTS:
        return not syntax[parts(node)[0]].endswith(".shape")
    if node.type in ("pointer_expression", "field_expression"):
        symbol = operator(syntax, node)
        return symbol in ("*", "->") or (symbol == "." and is_in_memory(syntax, field(node, "argument")))
    one = declared(syntax, node) if node.type == "identifier" else None
    if one is None:
        return False
    kinds = {layer.type for layer in layers(one.declarator)}
    is_global = re.search(rf"{_SHARED}|__device__|__managed__", specifiers(syntax, one))
    return "reference_declarator" in kinds or bool(is_global and kinds <= {"identifier", "init_declarator"})


def is_shared(syntax: Tree, place: Node) -> bool:
    one = declared(syntax, base_of(place))
    return bool(one and re.search(_SHARED, specifiers(syntax, one)))


def is_pure(syntax: Tree, node: Node) -> bool:
    """Whether evaluating it a second time changes nothing."""
    return not any(
        one.type in (*ASSIGNMENTS, "update_expression", "named_expression")
        or (one.type in CALLS and not re.fullmatch(_PURE_CALLS, callee(syntax, one)))
        for one in walk(node)
    )


def is_steady(syntax: Tree, node: Node, across: list[Node]) -> bool:
    """Whether it has the same value after these statements, and a barrier."""
    if not is_pure(syntax, node) or any(is_in_memory(syntax, one) for one in walk(node)):
        return False
    return not names(syntax, node) & set_names(syntax, across)


def set_names(syntax: Tree, statements: list[Node]) -> set[str]:
    """The variables that they may give a value."""
    nodes = (node for statement in statements for node in walk(statement))
    return {syntax[node] for node in nodes if node.type == "identifier" and _may_change(syntax, node)}


def _may_change(syntax: Tree, name: Node) -> bool:
    node = name
    while (parent := node.parent) and parent.type in (
        "field_expression", "parenthesized_expression", "pattern_list", "tuple_pattern",
    ):  # fmt: skip
        node = parent
    if parent is None:
        return False
    if parent.type == "argument_list" and parent.parent and not syntax.is_python:
        one = declared(syntax, name)  # it may be passed by reference
        is_library = re.fullmatch(rf"{_PURE_CALLS}|__\w+|atomic\w+", callee(syntax, parent.parent))
        return bool(one and not is_library and "const" not in specifiers(syntax, one))
    if parent.type == "init_declarator":
        return field(parent, "declarator").type == "reference_declarator" or node == field(
            parent, "declarator"
        )
    left = parent.child_by_field_name("left")
    is_target = parent.type in (*ASSIGNMENTS, "for_statement") and left is not None and holds(left, node)
    takes_address = parent.type == "pointer_expression" and operator(syntax, parent) == "&"
    return is_target or takes_address or parent.type in ("update_expression", "gnu_asm_output_operand")


def type_of(syntax: Tree, place: Node, depth: int = 0) -> str | None:
    """Of a variable or an element, or of what lies `depth` pointers behind it, without qualifiers."""
    node = unwrapped(place)
    while node.type in ("subscript_expression", "pointer_expression", "binary_expression"):
        if node.type != "binary_expression":
            depth += -1 if operator(syntax, node) == "&" else 1
            if depth < 0:
                return None
        elif depth <= 0 or operator(syntax, node) not in ("+", "-"):
            return None
        node = unwrapped(parts(node)[0])
    one = declared(syntax, node) if node.type == "identifier" else None
    if one is None:
        return None
    rank = sum(layer.type in ("pointer_declarator", "array_declarator") for layer in layers(one.declarator))
    spelt = syntax[field(one.declaration, "type")]
    return spelt if rank == depth and spelt != "auto" else None
