"""Syntax trees from tree-sitter."""

from functools import cache
from importlib import import_module

from tree_sitter import Language, Node, Parser


@cache
def parser(grammar: str) -> Parser:
    return Parser(Language(import_module(f"tree_sitter_{grammar}").language()))


def field(node: Node, name: str) -> Node:
    """A field that the grammar guarantees."""
    child = node.child_by_field_name(name)
    assert child is not None, (node.type, name)
    return child
