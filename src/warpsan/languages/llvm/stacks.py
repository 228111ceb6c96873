"""Carries inlined frames into PTX. LLVM's back end writes only the innermost line of each."""

import os
import re
from collections.abc import Callable
from typing import NamedTuple

from warpsan.source.quoting import escaped

_LOCATION = re.compile(
    r"^!(\d+) = (distinct )?!DILocation\(line: (\d+)(?:, column: (\d+))?(, scope: .*)", re.M
)
_FILE = re.compile(r'^!(\d+) = !DIFile\(filename: "([^"]*)", directory: "([^"]*)"', re.M)
_SCOPE = re.compile(r"^!(\d+) = (?:distinct )?!DI(?:Subprogram|Lexical).*?\bfile: !(\d+)", re.M)
_FOR_DEBUGGERS = re.compile(
    r"^\t\.section\t\.debug_\w+\s*\{[^}]*\}\n?|^\$L__(?:tmp|func_\w+?)\d+:\n|^\t\.file\t.*\n?|, debug$", re.M
)
_NUMBERED = 1  # as a column; the start of a function, which is not numbered, has column 0


class DebugLocation(NamedTuple):
    file: str  # the number of its node
    line: str
    column: str
    caller: str | None


def with_inlined_frames(text: str, emit: Callable[[str], str]) -> str:
    """The PTX that `emit` makes of `text`, in which locations and files get numbers for lines and names."""
    files = {key: os.path.join(_unescaped(at), _unescaped(name)) for key, name, at in _FILE.findall(text)}
    scopes, places = dict(_SCOPE.findall(text)), {}

    def number(found: re.Match[str]) -> str:
        fields = dict(re.findall(r"(scope|inlinedAt): !(\d+)", found[5]))
        if file := scopes.get(fields["scope"]):
            places[found[1]] = DebugLocation(file, found[3], found[4] or "0", fields.get("inlinedAt"))
        return f"!{found[1]} = {found[2] or ''}!DILocation(line: {found[1]}, column: {_NUMBERED}{found[5]}"

    text = _FILE.sub(r'!\1 = !DIFile(filename: "\1", directory: ""', _LOCATION.sub(number, text))
    return _restored(emit(text), files, places)


def _restored(ptx: str, files: dict[str, str], places: dict[str, DebugLocation]) -> str:
    keys = dict(re.findall(r'^\t\.file\t(\d+) "(\d+)"', ptx, re.M))

    def directives(found: re.Match[str]) -> str:
        if int(found[3]) != _NUMBERED:
            return f"\t.loc {keys[found[1]]} {found[2]} 0" if found[1] in keys else ""
        stack: list[str] = []
        place = places.get(found[2])
        while place:
            stack.insert(0, " ".join(place[:3]))
            place = places.get(place.caller or "")
        callers = ["", *(f", function_name $inlined, inlined_at {outer}" for outer in stack)]
        return "\n".join(f"\t.loc {here}{caller}" for here, caller in zip(stack, callers, strict=False))

    ptx = re.sub(r"^\t\.loc\t(\d+) (\d+) (\d+).*", directives, _FOR_DEBUGGERS.sub("", ptx), flags=re.M)
    return ptx + "".join(f'\n\t.file {key} "{escaped(name)}"' for key, name in files.items()) + "\n"


def _unescaped(spelt: str) -> str:
    data = re.sub(
        rb"\\(\\|\w\w)", lambda code: bytes([92 if code[1] == b"\\" else int(code[1], 16)]), spelt.encode()
    )
    return os.fsdecode(data)
