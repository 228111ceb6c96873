"""The rows that say how to write each built-in."""

import re
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from warpsan.languages.llvm.body import IrValue

W = TypeVar("W", bound=Callable[..., IrValue | None])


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
