"""Syntax trees from tree-sitter, and the ways through them."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module

from tree_sitter import Language, Node, Parser

from warpsan.source.text import Grammar

NAMES = ("identifier", "type_identifier", "field_identifier", "primitive_type")
_PACKAGES = {Grammar.C: "tree_sitter_c", Grammar.PYTHON: "tree_sitter_python"}
_OPENCL_WORDS = r"\b(__)?(kernel|global|local|constant|private|read_only|write_only|read_write)\b"
_STRAY_DIRECTIVE = r"(?m)^([ \t]*)#([ \t]*)(p(?=ragma\b)|u(?=ndef\b))|^([ \t]+)#d(?=efine\b)"


@cache
def _parser(grammar: Grammar) -> Parser:
    return Parser(Language(import_module(_PACKAGES.get(grammar, "tree_sitter_cuda")).language()))


class Tree:
    """A node's byte offsets are indices into `text`, and `tree[node]` is its spelling."""

    def __init__(self, text: str, grammar: Grammar = Grammar.CXX) -> None:
        self.text, self.grammar, self.is_python = text, grammar, grammar is Grammar.PYTHON
        self.root = _parser(grammar).parse(self._plain().encode()).root_node

    def _plain(self) -> str:
        """What the parser sees: one byte for each character, and nothing that it would stumble over."""
        plain = re.sub(r"[^\x00-\x7f]", "_", self.text.replace("\ufeff", "\f"))
        if self.grammar in _PACKAGES:
            return plain
        if self.grammar is Grammar.OPENCL_C:
            plain = re.sub(_OPENCL_WORDS, lambda found: "const".ljust(len(found[0])), plain)
        # The grammar takes a directive only where a statement could be.
        return re.sub(_STRAY_DIRECTIVE, r"\1\4//\2", plain)

    def __getitem__(self, node: Node) -> str:
        return self.text[node.start_byte : node.end_byte]


def expression(text: str, grammar: Grammar = Grammar.CXX) -> tuple[Tree, Node] | None:
    """None unless the text is one whole expression."""
    tree = Tree(f"int _ = ({text});", grammar)
    declarator = tree.root.children[0].child_by_field_name("declarator")
    value = declarator and declarator.child_by_field_name("value")
    is_whole = value and value.end_byte == tree.root.end_byte - 1 and not tree.root.has_error
    return (tree, value) if value and is_whole else None


def field(node: Node, name: str) -> Node:
    """A field that the grammar guarantees."""
    child = node.child_by_field_name(name)
    assert child is not None, (node.type, name)
    return child


def walk(*roots: Node) -> Iterator[Node]:
    pending = [*reversed(roots)]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.named_children)


def parts(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def holds(outer: Node, inner: Node) -> bool:
    return outer.start_byte <= inner.start_byte and inner.end_byte <= outer.end_byte


def layers(declarator: Node) -> list[Node]:
    """From the whole declarator in to its name, if it has one."""
    found = [node := declarator]
    while node.type not in NAMES:
        inside = parts(node)[:1] if node.type == "attributed_declarator" else parts(node)[-1:]
        inside = node.children_by_field_name("declarator") or ([] if "abstract" in node.type else inside)
        if not inside:
            break
        found.append(node := inside[0])
    return found
