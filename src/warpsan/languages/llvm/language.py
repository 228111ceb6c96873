"""`.ll` and `.bc` files."""

import os
import sys

from warpsan import cache
from warpsan.compilers import clang
from warpsan.compilers.toolchain import find_program
from warpsan.errors import BadInput
from warpsan.languages.llvm.builtins import libclc
from warpsan.model.findings import Finding
from warpsan.model.results import Results
from warpsan.options import Options


def compile_ptx(path: str, options: Options, extra_source: str = "") -> str:
    shown, text = listing(path)

    def make() -> str:
        from warpsan.languages.llvm.lowering import to_ptx

        return to_ptx(text, shown, options, own_lines=True)

    return cache.value(f"llvm/{cache.key(__name__, lowering_key(options), shown, text)}", make)


def lowering_key(options: Options) -> str:
    """All that the PTX depends on, but for the IR itself."""
    llvmlites = (os.path.join(folder, "llvmlite", "__init__.py") for folder in sys.path)
    compiler = find_program(options.clang) if options.clang else clang.installed()
    tools = (next(filter(os.path.exists, llvmlites), None), compiler, libclc.find())
    settings = (options.arch, options.device_debug, options.arguments, options.kernel, options.clang)
    return repr(([tool and cache.stamp(tool) for tool in tools], settings))


def examine(path: str, options: Options, results: Results) -> None:
    shown, text = listing(path)

    def make() -> list[Finding]:
        from warpsan.bare.subjects import subjects
        from warpsan.languages.llvm.convergence import findings

        if options.kernel is None:
            return findings(text, shown)
        try:
            return findings(text, shown, [one.entry.name for one in subjects([path], options, Results())])
        except BadInput:  # it may be in another file
            return []

    for finding in cache.value(
        f"llvm/{cache.key(__name__, shown, text, repr(options.kernel))}.convergence", make
    ):
        results.add(finding)
    if shown != path:
        results.remarks.append(f"lines are those of {shown}, a listing of {path}")


def listing(path: str) -> tuple[str, str]:
    """The file whose lines are reported, and its text. Bitcode has no lines, so it is listed in the cache."""
    if path.endswith(".bc"):
        with open(path, "rb") as file:
            bitcode = file.read()
        name = f"llvm/{cache.key(__name__, bitcode)}/{os.path.basename(path)}.ll"
        path = cache.file(name, lambda draft: _disassemble(bitcode, path, draft))
    with open(path, encoding="utf-8-sig", errors="replace") as listed:
        return path, listed.read()


def _disassemble(bitcode: bytes, path: str, output: str) -> None:
    from warpsan.languages.llvm import worker

    try:
        text = worker.call("disassembled", bitcode)
    except worker.Refused as refusal:
        raise BadInput(
            f"{path} is not LLVM bitcode that warpsan can read: {' '.join(str(refusal).split()[:40])}"
        ) from None
    with open(output, "w", encoding="utf-8") as file:
        file.write(text)
