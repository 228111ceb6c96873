"""Reads PTX text a token at a time."""

import re
from collections.abc import Callable, Iterator
from typing import TypeVar

T = TypeVar("T")

IDENTIFIER = r"[A-Za-z_$%][\w$]*"
COMMENT = r"//[^\n]*|/\*.*?\*/"
STRING = r'"[^"\n]*"'

_TOKEN = re.compile(
    rf"""(?:\s+|{COMMENT})*+
    ( {IDENTIFIER}(?:\.\w+)? | \.[A-Za-z_]\w*(?:::\w+)*
    | (?:\d+\.?\d*|\.\d+)[eE][-+]?\d+ | \d*\.\d+ | \d+\. | \d\w* | {STRING}
    | << | >> | <= | >= | == | != | && | \|\| | . | \Z )""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_BRACE = re.compile(rf"\{{|\}}|{COMMENT}|{STRING}", re.DOTALL)
PLAIN_NAME = re.compile(IDENTIFIER, re.ASCII)
NAME = re.compile(rf"(?!WARP_SZ\b){IDENTIFIER}")  # in an operand, where WARP_SZ is a number


class Malformed(Exception):
    """A fault in PTX text. Whoever knows the file and line turns it into BadInput."""


class Tokens:
    def __init__(self, text: str) -> None:
        self.text = text
        self.next = ""  # empty at the end of the text
        self.start = 0  # of `next`
        self.previous_end = 0
        self._end = 0
        self.take()

    def take(self) -> str:
        taken = self.next
        match = _TOKEN.match(self.text, self._end)
        assert match
        self.previous_end = self._end
        self.next = match[1]
        self.start, self._end = match.span(1)
        return taken

    def skip_to(self, position: int) -> None:
        self._end = position
        self.take()

    def accept(self, token: str) -> bool:
        if self.next != token:
            return False
        self.take()
        return True

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected(f"'{token}'")

    def identifier(self) -> str:
        if not PLAIN_NAME.fullmatch(self.next):
            raise self.unexpected("a name")
        return self.take()

    def string(self) -> str:
        if len(self.next) < 2 or self.next[0] != '"':
            raise self.unexpected("a string")
        return self.take()[1:-1]

    def after_commas(self, read: Callable[[], T]) -> Iterator[T]:
        """The rest of a list."""
        while self.accept(","):
            yield read()

    def listed(self, read: Callable[[], T]) -> tuple[T, ...]:
        return read(), *self.after_commas(read)

    def skip_braces(self) -> tuple[int, int]:
        """Passes over `{ ... }` without reading it, and returns the span between the braces."""
        if self.next != "{":
            raise self.unexpected("'{'")
        start, depth = self.start, 0
        for match in _BRACE.finditer(self.text, start):
            if match[0] == "{":
                depth += 1
            elif match[0] == "}":
                depth -= 1
                if not depth:
                    self.skip_to(match.end())
                    return start + 1, match.start()
        raise Malformed("this '{' is never closed; is the file cut short?")

    def unexpected(self, wanted: str) -> Malformed:
        return Malformed(
            f"expected {wanted}, but found {ascii(self.next[:40]) if self.next else 'nothing more'}"
        )
