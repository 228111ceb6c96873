"""What a file declares: a kernel's parameters, variables and their dimensions, and kernel templates."""

import operator
import re
from collections.abc import Callable, Iterator

from tree_sitter import Node

from warpsan.source.syntax.excerpts import blocks_around, declaration, heading_start, without_directives
from warpsan.source.syntax.expressions import Declarator, declared_in, name_of, unwrapped
from warpsan.source.syntax.trees import Tree, expression, field, layers, walk
from warpsan.source.text import Grammar, SourceText, closing, line_offset, split_list
from warpsan.source.types import SourceParameter, cxx_integer, cxx_type

_HEADING_CHARACTERS = 600  # how far a kernel's name may lie from the line that the compiler gives for it
_SPACE = r"__(shared|device|constant|managed)__|@\s*shared\b"
_OPENCL_SPACE = r"\b(__)?(local|constant)\b"
_CONST = r"\b(const|constexpr|(__)?constant)\b"
_DEEPEST_CONSTANT = 4
_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: b and a // b,
}


def parameters(source: SourceText, function: str, line: int) -> Iterator[SourceParameter]:
    code, start = without_directives(source), line_offset(source.text, line)
    heading = re.compile(rf"\b{re.escape(function)}\s*(<[^(){{}};]*>\s*)?\(")
    found = heading.search(code, start, start + _HEADING_CHARACTERS)
    listed = split_list(code[found.end() : closing(code, found.end() - 1)]) if found else []
    for item in [] if listed == ["void"] else listed:
        name, spelt = None, item.partition("=")[0]
        if tree := declaration(source, spelt, before := "void f(", ") {}"):
            declared = next(filter(None, map(declared_in, walk(tree.root))), [])
            if declared and (node := name_of(declared[0].declarator)).type == "identifier":
                name = tree[node]
                spelt = spelt[: node.start_byte - len(before)] + spelt[node.end_byte - len(before) :]
        yield SourceParameter(name, cxx_type(spelt, opencl=source.grammar is Grammar.OPENCL_C))


def _variables(source: SourceText, name: str, end: int, having: str) -> Iterator[tuple[Tree, Declarator]]:
    """The declarations of a name before `end` whose specifiers match `having`, the last first."""
    code = without_directives(source)
    for found in reversed(list(re.compile(rf"\b{re.escape(name)}\b").finditer(code, 0, end))):
        start = heading_start(code, found.start())
        rest = re.compile(r"[^;{}]*").match(code, found.end())
        if not (rest and re.search(having, code[start : found.start()])):
            continue
        has_braces = code.startswith("{", rest.end())
        if tree := declaration(source, code[start : rest.end()], after="{};" if has_braces else ";"):
            declared = (one for node in tree.root.children for one in declared_in(node))
            yield from ((tree, one) for one in declared if tree[name_of(one.declarator)] == name)


def array(source: SourceText, name: str, line: int) -> tuple[int | None, tuple[int, ...]] | None:
    """The element size and dimensions, 0 where unknown, of its last declaration in device memory so far."""
    end, opencl = line_offset(source.text, line + 1), source.grammar is Grammar.OPENCL_C
    for tree, one in _variables(source, name, end, _OPENCL_SPACE if opencl else _SPACE):
        size, dimensions = cxx_type(tree[field(one.declaration, "type")], opencl=opencl).element_size, []
        for layer in reversed(layers(one.declarator)):
            if layer.type == "pointer_declarator":
                size = 8
                break
            if layer.type == "array_declarator":
                written = layer.child_by_field_name("size")
                dimensions.append((written and _constant(source, end, tree, written)) or 0)
        return size, tuple(dimensions)
    return None


def _constant(source: SourceText, end: int, tree: Tree, node: Node, depth: int = 0) -> int | None:
    """The value of simple arithmetic on literals, and on the macros and constants defined before `end`."""
    node = unwrapped(node)
    if node.type == "binary_expression" and (apply := _OPERATORS.get(field(node, "operator").type)):
        left, right = (_constant(source, end, tree, field(node, side), depth) for side in ("left", "right"))
        return None if left is None or right is None else apply(left, right)
    if node.type != "identifier" or depth == _DEEPEST_CONSTANT:
        return cxx_integer(tree[node])
    if macro := re.compile(rf"#\s*define\s+{tree[node]}[ \t]+(.+)").search(source.code, 0, end):
        meaning = expression(macro[1])
    else:
        constants = _variables(source, tree[node], end, _CONST)
        meaning = next(((other, one.value) for other, one in constants if one.value), None)
    return _constant(source, end, *meaning, depth + 1) if meaning else None


def is_const(source: SourceText, name: str) -> bool:
    """Whether the file initialises a variable of this name, and only ever one that cannot change."""
    found = [(tree, one) for tree, one in _variables(source, name, len(source.text), r"\w") if one.value]
    return bool(found) and all(
        any(re.fullmatch(_CONST, tree[part]) for part in one.declaration.children)
        and all(layer.type != "pointer_declarator" for layer in layers(one.declarator))
        for tree, one in found
    )


def kernel_templates(source: SourceText) -> Iterator[tuple[str, list[str], str]]:
    """The name of each, with its namespaces; its template parameters as written; and its body, if any."""
    code = without_directives(source)
    for found in re.finditer(r"\btemplate\s*<", code):
        end = closing(code, found.end() - 1)
        heading, listed = re.compile(r"[^{;]*").match(code, end + 1), split_list(code[found.end() : end])
        if heading and listed and "__global__" in heading[0] and (name := _function(source, heading[0])):
            scopes = (re.search(r"\bnamespace\s+([\w:]+)\s*$", one) for one, _ in blocks_around(source, end))
            is_defined = code.startswith("{", heading.end())
            body = code[heading.end() : closing(code, heading.end())] if is_defined else ""
            yield "::".join([*(scope[1] for scope in scopes if scope), name]), listed, body


def _function(source: SourceText, heading: str) -> str | None:
    """The name that a heading declares. What lies in its brackets could only spoil the tree."""
    heading, count = heading.partition("__global__")[2], 1
    while count:
        heading, count = re.subn(r"\([^()]*\)", "\0", heading)
    for result in ("", "void "):  # the result's type may have stood before `__global__`
        if tree := declaration(source, heading.replace("\0", "()"), result, ";"):
            for node in (node for node in walk(tree.root) if node.type == "function_declarator"):
                return "".join(tree[field(node, "declarator")].split())
    return None
