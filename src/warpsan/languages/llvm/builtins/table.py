"""The rows that say how to write each built-in, and the little that must be read from a mangled name."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from warpsan.languages.llvm.builtins.body import IrValue

Writer = Callable[..., IrValue | None]  # is given a `Body`, and then the groups of its pattern
W = TypeVar("W", bound=Writer)
_ELEMENT = re.compile(
    r"(?:[PVKr]|U3AS\d|U7_Atomic|U\d+CL(?:global|local|generic|constant))*(?:Dv(\d+)_)?(Dh|.)"
)


class Builtin(NamedTuple):
    pattern: str
    write: Writer
    gathers: bool = False


class Rows(list[Builtin]):
    def add(self, pattern: str, *, gathers: bool = False) -> Callable[[W], W]:
        def added(write: W) -> W:
            self.append(Builtin(pattern, write, gathers))
            return write

        return added


def _split(name: str) -> tuple[str, str]:
    found = re.match(r"_Z(\d+)", name)
    if not found:
        return name, ""
    end = found.end() + int(found[1])
    return name[found.end() : end], name[end:]


def demangled(name: str) -> tuple[str, int]:
    """The letter and lanes of the first parameter's type, or of what it points to, which LLVM omits."""
    found = _ELEMENT.match(_split(name)[1])
    return (found[2], int(found[1] or 1)) if found else ("", 1)


def row_for(rows: Iterable[Builtin], name: str) -> tuple[Builtin, tuple[str, ...]] | None:
    identifier, parameters = _split(name)
    # Built-ins are overloaded, so a plain `min` or `barrier` is somebody else's function.
    if not (parameters or identifier == "printf" or identifier.startswith("__")):
        return None
    for row in rows:
        if found := re.fullmatch(row.pattern, identifier):
            return row, found.groups("")
    return None
