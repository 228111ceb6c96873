"""Mends the line information in Triton's PTX."""

import os
import re

from warpsan.source.quoting import escaped, unescaped

_INLINE_ASSEMBLY = re.compile(r"// begin inline asm.*?// end inline asm", re.DOTALL)
_LOCATION = re.compile(r"\.loc[ \t]+(\d+).*")
_FILE = re.compile(r'(\.file[ \t]+(\d+)[ \t]+)"([^"\n]*)"')


def located(ptx: str, source: str | None) -> str:
    """`source` is the file that defines the kernel."""
    # Triton counts each further line of one instruction's assembly as a further line of Python.
    ptx = _INLINE_ASSEMBLY.sub(lambda block: _LOCATION.sub("", block[0]), ptx)
    first = _LOCATION.search(ptx)
    if not (first and source):
        return ptx
    # Triton's cache goes by a kernel's text, so the PTX may name a copy of the file that lay elsewhere.
    source = os.path.abspath(source)
    paths = {number: unescaped(path) for _, number, path in _FILE.findall(ptx)}

    def moved(directive: re.Match[str]) -> str:
        path = paths[directive[2]]
        beside = os.path.normpath(os.path.join(source, os.path.relpath(path, paths[first[1]])))
        return f'{directive[1]}"{escaped(beside if os.path.isfile(beside) else path)}"'

    return _FILE.sub(moved, ptx)
