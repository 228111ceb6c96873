"""Finds the source files that a module of warpsan can run. It searches their text, since parsing is slow."""

import os
import re
from collections.abc import Iterator
from functools import cache

_NEVER_RUN = re.compile(r"\nif TYPE_CHECKING:(\n+ .*)+")
_FROM_IMPORT = re.compile(r"from warpsan([\w.]*) import (\([^)]*\)|.*)")
_NAMED = re.compile(r"""warpsan(?:(?<=import warpsan)|(?<=["']warpsan))(\.\w[\w.]*)(\{?)""")


def reachable(package: str, module: str) -> Iterator[str]:
    """Files, at any depth of imports, and the folders in which a new file would count.

    Each path is yielded before it is read, so that the caller can stamp it first.
    """
    seen, pending = set(), [*_files_of(package, module.removeprefix("warpsan"))]
    stem = os.path.join(os.path.dirname(package), *module.split("."))
    if not {f"{stem}.py", f"{stem}/__init__.py"} & {*pending}:
        raise LookupError(f"warpsan has no module {module}")
    while pending:
        if (path := pending.pop()) not in seen:
            seen.add(path)
            yield path
            pending += _imported(package, path)


@cache
def _imported(package: str, path: str) -> list[str]:
    """Code that computes a module's name is taken to import the whole folder that it looks in."""
    if os.path.isdir(path):
        inside = (entry.path for entry in os.scandir(path))
        return [one for one in inside if one.endswith(".py") or os.path.exists(f"{one}/__init__.py")]
    with open(path, encoding="utf-8") as file:
        text = _NEVER_RUN.sub("", file.read())
    found = [os.path.dirname(path)] if re.search("__pa(ckage|th)__", text) else []
    for module, names in _FROM_IMPORT.findall(text):
        is_package = os.path.isdir(package + module.replace(".", os.sep))
        for name in re.findall(r"\w+", names) if is_package else [""]:
            found += _files_of(package, f"{module}.{name}")
    for module, is_computed in _NAMED.findall(text):
        found += _files_of(package, module)
        if is_computed:
            found.append(os.path.dirname(package + module.replace(".", os.sep)))
    return found


@cache
def _files_of(package: str, dotted: str) -> list[str]:
    """Importing `.a.b` also runs each package above it."""
    stem = package + dotted.replace(".", os.sep).rstrip(os.sep)
    above = _files_of(package, dotted.rpartition(".")[0]) if dotted else []
    return [*above, *filter(os.path.isfile, (f"{stem}.py", f"{stem}/__init__.py"))]
