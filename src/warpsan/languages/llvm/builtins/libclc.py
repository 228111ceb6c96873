"""Takes built-ins from libclc. clang reads only the few that are wanted, where llvmlite would read 10,000."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from warpsan.compilers import clang
from warpsan.errors import BadInput
from warpsan.options import Options

if TYPE_CHECKING:  # a warm run asks only where libclc is
    from warpsan.languages.llvm.body import Prototype

INSTALL = "on Debian or Ubuntu: apt install libclc-19"
_FOLDERS = ("/usr/lib/clc", "/usr/lib64/clc", "/usr/share/clc", "/usr/local/share/clc")
_TRIPLE = "nvptx64-unknown-nvidiacl"
_POINTER = r"P(?:([VK]*)U3AS\d)?"


def find(name: str = "nvptx64--nvidiacl.bc") -> str | None:
    paths = (os.path.join(folder, name) for folder in _FOLDERS)
    return next(filter(os.path.isfile, paths), None)


def _own_name(declared: Prototype) -> str:
    """libclc numbers address spaces as NVPTX does, and its private ones serve for generic pointers."""
    spaces = iter(re.sub(r"\D", "", kind) for kind in declared.parameters if kind.startswith("ptr"))

    def pointer(found: re.Match[str]) -> str:
        space = next(spaces, "")
        return f"P{f'U3AS{space}' if space else ''}{found[1] or ''}"

    return re.sub(_POINTER, pointer, declared.name)


def _caller(declared: Prototype) -> str:
    listed = ", ".join(f"{kind} %a{at}" for at, kind in enumerate(declared.parameters))
    call = f"call {declared.result} @{_own_name(declared)}({listed})"
    body = f"{call}\nret void" if declared.result == "void" else f"%r = {call}\nret {declared.result} %r"
    return f"define {declared.result} @wanted.{declared.name}({listed}) alwaysinline {{\n{body}\n}}"


def definitions(wanted: Sequence[Prototype], options: Options) -> str:
    """Of those that libclc has. With no libclc or clang there are none, and to call one is inconclusive."""
    wanted = [
        one for one in wanted if not re.search(r"[%{\[]|\.\.\.", " ".join((one.result, *one.parameters)))
    ]
    library = find()
    if not (wanted and library and (options.clang or clang.installed())):
        return ""
    compiler = clang.find_clang(options, "libclc")
    externals = {
        _own_name(one): f"declare {one.result} @{_own_name(one)}({', '.join(one.parameters)})"
        for one in wanted
    }
    text = "\n".join([f'target triple = "{_TRIPLE}"', *externals.values(), *map(_caller, wanted)])
    flags = ("-target", _TRIPLE, "-S", "-emit-llvm", "-O0", "-Xclang", "-disable-llvm-passes", "-x", "ir")
    try:
        linked = clang.run(
            compiler, [*flags, "-Xclang", "-mlink-builtin-bitcode", "-Xclang", library, "-", "-o", "-"], text
        )
    except BadInput as error:
        raise BadInput(
            f"{compiler} cannot read {library}; install the libclc of the same version\n{error}"
        ) from None
    for declared in wanted:
        if re.search(rf"^declare .*@{re.escape(_own_name(declared))}\(", linked, re.MULTILINE):
            linked = re.sub(rf"(?ms)^define [^\n]*@wanted\.{re.escape(declared.name)}\(.*?^}}$", "", linked)
            linked = re.sub(rf"(?m)^declare .*@{re.escape(_own_name(declared))}\(.*", "", linked)
    return re.sub(r"@(_Z\w+)", r"@clc\1", linked).replace("@wanted.", "@")
