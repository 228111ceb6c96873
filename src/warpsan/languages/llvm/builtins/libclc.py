"""Takes built-ins from libclc. clang reads only the few that are wanted, where llvmlite would read 10,000."""

import re
from collections.abc import Sequence

from warpsan.compilers import clang
from warpsan.errors import BadInput
from warpsan.languages.llvm.body import IrBody, Prototype
from warpsan.languages.llvm.targets import Triple
from warpsan.options import Options

_TRIPLE = "nvptx64-unknown-nvidiacl"
_POINTER = r"P(?:([VK]*)U3AS\d)?"


def _own_name(declared: Prototype) -> str:
    """libclc numbers address spaces as NVPTX does, and its private ones serve for generic pointers."""
    spaces = iter(re.sub(r"\D", "", kind) for kind in declared.parameters if kind.startswith("ptr"))

    def pointer(found: re.Match[str]) -> str:
        space = next(spaces, "")
        return f"P{f'U3AS{space}' if space else ''}{found[1] or ''}"

    return re.sub(_POINTER, pointer, declared.name)


def definitions(wanted: Sequence[Prototype], target: Triple, options: Options) -> str:
    """Of those that libclc has. With no libclc or clang there are none, and to call one is inconclusive."""
    wanted = [
        one for one in wanted if not re.search(r"[%{\[]|\.\.\.", " ".join((one.result, *one.parameters)))
    ]
    library = clang.find_libclc()
    if not (wanted and library and (options.clang or clang.installed())):
        return ""
    compiler = clang.find_clang(options, "libclc")
    callers = []
    externals: dict[str, str] = {}
    for declared in wanted:
        body = IrBody(declared._replace(name=f"wanted.{declared.name}"), target)
        callers.append(body.finished(body.call(declared.result, _own_name(declared), *body.arguments)))
        externals |= body.externals
    text = "\n".join([f'target triple = "{_TRIPLE}"', *externals.values(), *callers])
    flags = ("-target", _TRIPLE, "-S", "-emit-llvm", "-O0", "-Xclang", "-disable-llvm-passes", "-x", "ir")
    try:
        linked = clang.run(compiler, [*flags, *clang.linking(library), "-", "-o", "-"], text)
    except BadInput as error:
        raise BadInput(
            f"{compiler} cannot read {library}; install the libclc of the same version\n{error}"
        ) from None
    for declared in wanted:
        if re.search(rf"^declare .*@{re.escape(_own_name(declared))}\(", linked, re.MULTILINE):
            linked = re.sub(rf"(?ms)^define [^\n]*@wanted\.{re.escape(declared.name)}\(.*?^}}$", "", linked)
            linked = re.sub(rf"(?m)^declare .*@{re.escape(_own_name(declared))}\(.*", "", linked)
    return re.sub(r"@(_Z\w+)", r"@clc\1", linked).replace("@wanted.", "@")
