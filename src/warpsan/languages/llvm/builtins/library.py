"""Defines the built-ins that a module declares."""

from collections.abc import Iterable

from warpsan.errors import Unsupported
from warpsan.languages.llvm.body import IrBody, Prototype
from warpsan.languages.llvm.builtins import arithmetic, atomics, copies, groups, ordering, vectors, work_items
from warpsan.languages.llvm.builtins.libclc import definitions
from warpsan.languages.llvm.builtins.table import Rows, demangled, row_for
from warpsan.languages.llvm.targets import Triple
from warpsan.options import Options

_ROWS = Rows(
    row for one in (work_items, ordering, atomics, groups, copies, vectors, arithmetic) for row in one.ROWS
)


def library(declarations: Iterable[Prototype], target: Triple, options: Options) -> str:
    """A module that defines those it can. What the tables lack comes from libclc, if that is installed."""
    functions, others = [], []
    externals: dict[str, str] = {}
    for declared in declarations:
        if row := row_for(_ROWS, declared.name):
            body = IrBody(declared, target, *demangled(declared.name))
            try:
                functions.append(body.finished(row.write(body)))
            except (LookupError, ValueError):
                raise Unsupported(f"the built-in `{declared.name}` is declared with unusual types") from None
            externals |= body.externals
        elif declared.name.startswith("_Z"):
            others.append(declared)
    borrowed = definitions(others, options)
    lacking = (line for name, line in externals.items() if f"@{name}(" not in borrowed)
    return "\n".join([borrowed, *functions, *lacking, ""])


def is_barrier(name: str) -> bool:
    """Whether all the work-items of a group must make this call together."""
    found = row_for(_ROWS, name)
    return bool(found and found.gathers)
