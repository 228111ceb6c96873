"""Defines the built-ins that a module declares."""

import re
from collections.abc import Iterable

from warpsan.errors import Unsupported
from warpsan.languages.llvm.body import IrBody, Prototype
from warpsan.languages.llvm.builtins import arithmetic, atomics, copies, groups, ordering, vectors, work_items
from warpsan.languages.llvm.builtins.libclc import definitions
from warpsan.languages.llvm.builtins.table import Builtin, Rows
from warpsan.languages.llvm.targets import Triple
from warpsan.options import Options

_ELEMENT = re.compile(
    r"(?:[PVKr]|U3AS\d|U7_Atomic|U\d+CL(?:global|local|generic|constant))*(?:Dv(\d+)_)?(Dh|.)"
)
_ROWS = Rows(
    row for one in (work_items, ordering, atomics, groups, copies, vectors, arithmetic) for row in one.ROWS
)


def library(declarations: Iterable[Prototype], target: Triple, options: Options) -> str:
    """A module that defines those it can. What the tables lack comes from libclc, if that is installed."""
    functions, others = [], []
    externals: dict[str, str] = {}
    for declared in declarations:
        if row := _row_for(declared.name):
            body = IrBody(declared, target, *_first_parameter(declared.name))
            try:
                functions.append(body.finished(row.write(body)))
            except (LookupError, ValueError):
                raise Unsupported(f"the built-in `{declared.name}` is declared with unusual types") from None
            externals |= body.externals
        elif declared.name.startswith("_Z"):
            others.append(declared)
    borrowed = definitions(others, target, options)
    lacking = (line for name, line in externals.items() if f"@{name}(" not in borrowed)
    return "\n".join([borrowed, *functions, *lacking, ""])


def is_barrier(name: str) -> bool:
    """Whether all the work-items of a group must make this call together."""
    found = _row_for(name)
    return bool(found and found.gathers)


def _row_for(name: str) -> Builtin | None:
    identifier, parameters = _split(name)
    # Built-ins are overloaded, so a plain `min` or `barrier` is somebody else's function.
    is_ours = parameters or identifier == "printf" or identifier.startswith("__")
    return _ROWS.find(identifier) if is_ours else None


def _first_parameter(name: str) -> tuple[str, int]:
    """The letter and lanes of its type, or of what it points to, which LLVM omits."""
    found = _ELEMENT.match(_split(name)[1])
    return (found[2], int(found[1] or 1)) if found else ("", 1)


def _split(name: str) -> tuple[str, str]:
    """A mangled name's identifier, and its parameters."""
    found = re.match(r"_Z(\d+)", name)
    if not found:
        return name, ""
    end = found.end() + int(found[1])
    return name[found.end() : end], name[end:]
