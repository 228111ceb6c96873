"""Lifts attributes and pragmas out of preprocessed OKL. What is left is C, at the same offsets."""

import re
from bisect import bisect_left
from typing import NamedTuple

from warpsan.languages.okl.syntax.preprocess import Preprocessed, error
from warpsan.source.frames import Frame
from warpsan.source.text import closing, spaces

# The fewest and the most arguments of each.
_ARITY = {
    "kernel": (0, 0), "outer": (0, 1), "inner": (0, 1), "tile": (1, 4), "shared": (0, 0), "exclusive": (0, 0),
    "dim": (1, 16), "dimOrder": (1, 16), "atomic": (0, 0), "restrict": (0, 0), "max_inner_dims": (1, 3),
    "nobarrier": (0, 0), "barrier": (0, 1), "simd_length": (1, 1), "global": (0, 0), "globalPtr": (0, 0),
    "implicitArg": (0, 0), "directive": (1, 1),
}  # fmt: skip
LITERAL = r""""(?:\\.|[^"\\\n])*"|(?<!\w)'(?:\\.|[^'\\\n])*'"""
_TOKEN = re.compile(rf"{LITERAL}|^#|@", re.M)
_FOURTH_CLAUSE = re.compile(r"(\bfor\s*\([^;{}]*;[^;{}]*;[^;{}]*);(?=\s*\))")  # where attributes stood
_BUILT_IN_TYPE = r"u?(?:char|short|int|long|float|double|half)\d*|bool|void|unsigned|signed|const|auto|\w+_t"


class Attribute(NamedTuple):
    name: str  # `pragma` for a pragma, whose one argument is its text
    arguments: tuple[str, ...]
    start: int
    end: int
    frame: Frame


class Lifted:
    def __init__(self, source: Preprocessed) -> None:
        self.source = source
        self._waiting: list[Attribute] = []
        self.text = _plain_casts(self._lift(source.text))

    def take(self, start: int, end: int) -> list[Attribute]:
        """Those between two offsets that nothing has taken yet."""
        first, last = (bisect_left(self._waiting, at, key=lambda one: one.start) for at in (start, end))
        taken = self._waiting[first:last]
        del self._waiting[first:last]
        return taken

    def for_parser(self) -> str:
        """The text with OKL's few pieces of C++ disguised as C."""
        text = re.sub(rf"\b((?:{_types(self.text)})\s*)&(?=\s*\w)", r"\1*", self.text)
        return re.sub(r"\bauto\b", "Auto", text).replace("::", "__")

    def _lift(self, text: str) -> str:
        pieces, copied, at = [], 0, 0
        while found := _TOKEN.search(text, at):
            start, at = found.span()
            if found[0][0] in "#@":
                self._waiting.append(attribute := attribute_at(text, start, self.source.frame(start)))
                pieces += [text[copied:start], spaces(text[start : attribute.end])]
                copied = at = attribute.end
        return _FOURTH_CLAUSE.sub(r"\1 ", "".join([*pieces, text[copied:]]))


def attribute_at(text: str, start: int, frame: Frame) -> Attribute:
    if text[start] == "#":
        end = text.index("\n", start)
        return Attribute("pragma", (text[start:end],), start, end, frame)
    found = re.compile(r"@\s*(\w*)(\s*\()?").match(text, start)
    if not found or found[1] not in _ARITY:
        raise error(frame, f"`{found[0].rstrip('( ') if found else text}` is not an attribute of OKL")
    name, end = found[1], found.end(1)
    fewest, most = _ARITY[name]
    arguments: tuple[str, ...] = ()
    if found[2]:
        last = closing(text, found.end() - 1)
        if last == len(text):
            raise error(frame, f"the parenthesis after `@{name}` is never closed")
        if most or not text[found.end() : last].strip():  # `@atomic (*p)++` has no argument
            arguments, end = _split(text[found.end() : last]), last + 1
    if not fewest <= len(arguments) <= most:
        count = f"{fewest} to {most} arguments" if fewest < most else "one argument"
        raise error(frame, f"`@{name}` takes {'at most one argument' if (fewest, most) == (0, 1) else count}")
    if name == "directive":
        if not re.fullmatch(r'"#\s*pragma\b.*"', arguments[0]):
            raise error(frame, "only a #pragma can be written with `@directive`")
        name, arguments = "pragma", (arguments[0][1:-1],)
    return Attribute(name, arguments, start, end, frame)


def _split(text: str) -> tuple[str, ...]:
    """Unlike a list of C++ parameters, this may have empty items, and `<` is no bracket in it."""
    items, depth, start = [], 0, 0
    for found in re.finditer(rf"{LITERAL}|[(\[,\])]", text):
        depth += (found[0] in "([") - (found[0] in ")]")
        if found[0] == "," and not depth:
            items.append(text[start : found.start()].strip())
            start = found.end()
    return (*items, text[start:].strip()) if text.strip() else ()


def _types(text: str) -> str:
    """A pattern for every word that can end the name of a type."""
    declared = r"\b(?:struct|union|enum)\s+(\w+)|\btypedef\b[^;{]*(?:\{[^}]*\}[^;]*?)?\b(\w+)[\s\d\[\]]*;"
    return "|".join([_BUILT_IN_TYPE, *(tag or name for tag, name in re.findall(declared, text))])


def _plain_casts(text: str) -> str:
    """Makes `static_cast` a cast of C, and keeps `(n) - 1` from being read as one."""

    def cast(found: re.Match[str]) -> str:
        return found[0] if found[1] is None else f"({found[1]})".rjust(len(found[0]))

    def bare(found: re.Match[str]) -> str:
        return found[0] if found[2] is None else f"{found[1]} {found[2]} "

    text = re.sub(rf"{LITERAL}|\b(?:static|reinterpret|const)_cast *<([^<>\n]*)>", cast, text)
    name = rf"(?!\s*(?:{_types(text)})\b)( *[A-Za-z_]\w* *)"
    return re.sub(rf"{LITERAL}|(?<=[^\w\s)\]])(\s*)\({name}\)(?=\s*[-+*&])", bare, text)
