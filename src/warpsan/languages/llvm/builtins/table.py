"""The rows that say how to write each built-in, and the little that must be read from a mangled name."""

import re
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from warpsan.languages.llvm.body import IrValue

W = TypeVar("W", bound=Callable[..., IrValue | None])
_ELEMENT = re.compile(
    r"(?:[PVKr]|U3AS\d|U7_Atomic|U\d+CL(?:global|local|generic|constant))*(?:Dv(\d+)_)?(Dh|.)"
)


class Builtin(NamedTuple):
    pattern: str
    write: Callable[..., IrValue | None]  # is given an `IrBody`, and then the groups of the pattern
    gathers: bool = False


class Rows(list[Builtin]):
    def add(self, pattern: str, *, gathers: bool = False) -> Callable[[W], W]:
        def added(write: W) -> W:
            self.append(Builtin(pattern, write, gathers))
            return write

        return added

    def find(self, name: str) -> Builtin | None:
        """Its `write` needs only the body."""
        row = next((row for row in self if re.fullmatch(row.pattern, name)), None)
        found = row and re.fullmatch(row.pattern, name)
        return row and found and row._replace(write=lambda body: row.write(body, *found.groups("")))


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


def row_for(rows: Rows, name: str) -> Builtin | None:
    identifier, parameters = _split(name)
    # Built-ins are overloaded, so a plain `min` or `barrier` is somebody else's function.
    return (
        rows.find(identifier) if parameters or identifier == "printf" or identifier.startswith("__") else None
    )
