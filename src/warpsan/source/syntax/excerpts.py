"""Cuts one declaration or function out of a file, for tree-sitter to read alone.

Nothing expands the macros of the text that is read. In a whole file, one such as `CUB_NAMESPACE_BEGIN` or a
brace under `#if` can spoil the tree far from where it stands, and a large header takes long to parse.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations

from warpsan.source.syntax.statements import Syntax
from warpsan.source.syntax.trees import Tree
from warpsan.source.text import Grammar, SourceText, closing, line_offset, spaces

_DIRECTIVE = re.compile(r"(?m)^[ \t]*#[ \t]*(?P<macro>define[ \t]+\w+(\([^)]*\))?)?(.*\\\n)*.*\n?")
_BRACE_OR_DIRECTIVE = re.compile(r"(?m)[{}]|^[ \t]*#[ \t]*(if|el|endif|define(?:.*\\\n)*.*)")
_WORD_OR_BRACKET = re.compile(r"(@\s*)?[^\W\d]\w*(?P<arguments>\s*\()?|[(\[]")
_MOST_SUSPECTS, _MOST_LEFT_OUT = 10, 4


@lru_cache(maxsize=8)
def without_directives(source: SourceText) -> str:
    """The code, with every character in its place. A macro's body stays, between two semicolons."""

    def blank(found: re.Match[str]) -> str:
        if not found["macro"]:
            return spaces(found[0])
        head, body = found.end("macro") - found.start(), found.string[found.end("macro") : found.end()]
        return ";".ljust(head) + re.sub(r"\n\Z", ";", body).replace("\\", " ")

    code = source.code
    if source.grammar is Grammar.PYTHON:  # a string's escapes, and a formatted one's fields
        code = re.sub(r"\{(\w+)\}", r" \1 ", re.sub(r"\\[nt]", "  ", code))
    return _DIRECTIVE.sub(blank, code)


def heading_start(code: str, at: int) -> int:
    """Just after the statement or brace before `at`, or the quote that opens a string of C++ in Python."""
    return max(code.rfind(mark, 0, at) for mark in ";{}\"'") + 1


def blocks_around(source: SourceText, at: int) -> Iterator[tuple[str, int]]:
    """The heading and the opening brace of each, outermost first. Each arm of an `#if` starts afresh."""
    opened: list[int] = []
    before_arms: list[list[int]] = []
    for found in _BRACE_OR_DIRECTIVE.finditer(source.code, 0, at):
        match found[1] or found[0]:
            case "{":
                opened.append(found.start())
            case "}":
                del opened[-1:]
            case "if":
                before_arms.append(opened.copy())
            case "el" if before_arms:
                opened = before_arms[-1].copy()
            case "endif":
                del before_arms[-1:]
    code = without_directives(source)
    return ((code[heading_start(code, brace) : brace], brace) for brace in opened)


def function_at(source: SourceText, line: int) -> tuple[Syntax, int] | None:
    """The body around this line, under a plain heading, and how many lines of the file lie above it."""
    for heading, brace in blocks_around(source, line_offset(source.text, line + 1) - 1):
        if ")" in heading and not re.search(r"\b(namespace|extern)\b[^)]*$", heading):
            body = source.text[brace : closing(source.code, brace) + 1]
            return Syntax(f"void f() {body}", _cxx(source)), source.text.count("\n", 0, brace)
    return None


def declaration(source: SourceText, text: str, before: str = "", after: str = "") -> Tree | None:
    """A word that keeps it from parsing is taken for a macro or an attribute, and is blanked."""
    if text.count("(") != text.count(")"):
        return None
    suspects = sorted(_outer_words(text), key=lambda span: not _is_like_a_macro(text[slice(*span)]))
    for count in range(_MOST_LEFT_OUT + 1):
        for left_out in combinations(suspects[:_MOST_SUSPECTS], count):
            kept = text
            for start, end in left_out:
                kept = kept[:start] + spaces(kept[start:end]) + kept[end:]
            if not (tree := Tree(before + kept + after, _cxx(source))).root.has_error:
                return tree
    return None


def _cxx(source: SourceText) -> Grammar:
    return Grammar.OPENCL_C if source.grammar is Grammar.OPENCL_C else Grammar.CXX


def _outer_words(text: str) -> Iterator[tuple[int, int]]:
    """Those outside brackets, each with any arguments."""
    end = 0
    while found := _WORD_OR_BRACKET.search(text, end):
        is_bracket = found[0] in "(["
        end = closing(text, found.end() - 1) + 1 if is_bracket or found["arguments"] else found.end()
        if not is_bracket:
            yield found.start(), end


def _is_like_a_macro(word: str) -> bool:
    return re.match(r"[@_]|[A-Z\d_]{2,}\b", word) is not None
