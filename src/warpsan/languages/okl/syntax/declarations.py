"""Declarations of variables, parameters and types, with the attributes that they carry."""

import re
from collections.abc import Collection, Iterable, Sequence

from tree_sitter import Node

from warpsan.languages.okl.syntax import ast
from warpsan.languages.okl.syntax.ast import BindingKind, Level
from warpsan.languages.okl.syntax.attributes import Attribute
from warpsan.languages.okl.syntax.expressions import Reader
from warpsan.languages.okl.syntax.preprocess import error
from warpsan.source.syntax.trees import NAMES, field, layers

_OF_VARIABLES = ("shared", "exclusive", "restrict", "dim", "dimOrder", "global", "globalPtr", "implicitArg")


def require_only(attributes: Sequence[Attribute], allowed: Collection[str], subject: str) -> None:
    for attribute in attributes:
        if attribute.name not in allowed:
            spelt = "a pragma" if attribute.name == "pragma" else f"`@{attribute.name}`"
            raise error(attribute.frame, f"{spelt} cannot be applied to {subject}")


def declare(
    reader: Reader, node: Node, leading: Sequence[Attribute], kind: BindingKind, end: int = 0
) -> list[ast.Declaration]:
    """One for each name that `node` declares. Attributes as far as `end` belong to the last."""
    declarators = node.children_by_field_name("declarator")
    base = define_type(reader, field(node, "type"))
    if not declarators:
        return []
    common = [*leading, *reader.lifted.take(node.start_byte, declarators[0].start_byte)]
    words = [part for part in node.named_children if part.end_byte <= declarators[0].start_byte]
    specifiers = _spaced(map(reader.expression, words))
    ends = [*(later.start_byte for later in declarators[1:]), max(node.end_byte, end)]
    declared = []
    for declarator, last in zip(declarators, ends, strict=True):
        attributes = [*common, *reader.lifted.take(declarator.start_byte, last)]
        require_only(attributes, _OF_VARIABLES, "a declaration")
        one = _declaration(reader, declarator, specifiers, base, kind, attributes)
        one.span = ast.Span(node.start_byte, node.end_byte)
        declared.append(one)
    return declared


def define_type(reader: Reader, node: Node) -> str:
    """Records the members or the constants that a type specifier defines, and returns the type's name."""
    body, tag = node.child_by_field_name("body"), node.child_by_field_name("name")
    if node.type == "enum_specifier":
        value = ast.number(0)
        for constant in body.named_children if body else ():
            given = constant.child_by_field_name("value")
            value = reader.expression(given) if given else value
            name, frame = reader.spelling(field(constant, "name")), reader.frame(constant)
            symbol = ast.Binding(
                name, BindingKind.VARIABLE, Level.FILE, frame, "int", is_const=True, value=value
            )
            reader.names[name], value = symbol, ast.binary(ast.named(symbol), "+", ast.number(1))
        return "int"
    if body is None:
        return reader.resolved(reader.spelling(node))
    name = reader.spelling(tag) if tag else f"struct at {node.start_byte}"
    with reader.scope():
        fields = [
            one for part in body.named_children for one in declare(reader, part, (), BindingKind.VARIABLE)
        ]
    reader.members[name] = {one.symbol.name: one.symbol for one in fields}
    return name


def _spaced(words: Iterable[ast.Expression]) -> ast.Expression:
    parts: list[str | ast.Expression] = [part for word in words for part in (" ", word)]
    return ast.text(*parts[1:])


def _declaration(
    reader: Reader,
    node: Node,
    specifiers: ast.Expression,
    base: str,
    kind: BindingKind,
    attributes: Sequence[Attribute],
) -> ast.Declaration:
    value = node.child_by_field_name("value") if node.type == "init_declarator" else None
    nest = layers(field(node, "declarator") if value else node)
    name = reader.spelling(nest[-1]) if nest[-1].type in NAMES else ""
    marks = [reader.spelling(layer)[0] for layer in nest if layer.type.endswith("pointer_declarator")]
    arrays = [layer for layer in nest if layer.type.endswith("array_declarator")]
    rank = marks.count("*") + len(arrays)
    symbol = ast.Binding(name, kind, reader.level, reader.frame(nest[-1]), base, rank)
    symbol.points = "*" in marks or (kind is BindingKind.PARAMETER and bool(arrays))
    symbol.reference = "&" in marks
    for alias in specifiers.operands:
        if alias.symbol and alias.symbol.kind is BindingKind.TYPE:
            specifiers = _inherit(symbol, alias.symbol, specifiers)
    symbol.is_const = "const" in str(specifiers).partition("*")[0].split()
    sizes = [layer.child_by_field_name("size") for layer in reversed(arrays)]
    extents = tuple(reader.expression(size) if size else ast.text() for size in sizes)
    _apply(reader, symbol, attributes)
    reader.names[name] = symbol
    declarator = reader.expression(nest[0])
    if any(attribute.name == "restrict" for attribute in attributes):
        declarator = _restricted(declarator, symbol, is_array=not marks and bool(arrays))
    if value:
        symbol.value = reader.expression(value)
    elif kind is BindingKind.TYPE and marks and not arrays:
        symbol.value = ast.text(specifiers, " " + "*" * len(marks))
    return ast.Declaration(symbol.frame, symbol, specifiers, declarator, extents)


def _inherit(symbol: ast.Binding, alias: ast.Binding, specifiers: ast.Expression) -> ast.Expression:
    """A typedef of a pointer is written out, as OpenCL has to qualify what it points to."""
    symbol.rank += alias.rank
    symbol.points |= alias.points or (symbol.kind is BindingKind.PARAMETER and bool(alias.rank))
    symbol.dimensions, symbol.order = alias.dimensions, alias.order
    if alias.value is None:
        return specifiers
    return _spaced([alias.value, *(word for word in specifiers.operands if word.symbol is not alias)])


def _apply(reader: Reader, symbol: ast.Binding, attributes: Sequence[Attribute]) -> None:
    for attribute in sorted(attributes, key=lambda one: one.name == "dimOrder"):
        symbol.shared |= attribute.name == "shared"
        symbol.exclusive |= attribute.name == "exclusive"
        if attribute.name == "dim":
            symbol.dimensions = tuple(reader.argument(attribute, spelt) for spelt in attribute.arguments)
        elif attribute.name == "dimOrder":
            symbol.order = reader.constants(attribute)
            if sorted(symbol.order) != list(range(len(symbol.dimensions))):
                raise error(attribute.frame, "`@dimOrder` must name each dimension of a `@dim` once, from 0")


def _restricted(declarator: ast.Expression, symbol: ast.Binding, *, is_array: bool) -> ast.Expression:
    if not symbol.points:
        raise error(symbol.frame, f"`@restrict` needs a pointer, and `{symbol.name}` is none")
    is_restricted = re.search(r"\b(__)?restrict", str(declarator).removesuffix(symbol.name))
    if is_array or is_restricted or not symbol.name:
        return declarator
    name = next(one for one in declarator.walk() if one.symbol is symbol)
    name.kind, name.parts, name.symbol = "text", [ast.Expression("restrict", []), ast.named(symbol)], None
    return declarator
