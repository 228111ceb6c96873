"""`.ll` and `.bc` files."""

import os
import sys

from warpsan import cache
from warpsan.compilers import clang
from warpsan.compilers.programs import find_program
from warpsan.errors import BadInput
from warpsan.model.findings import Finding
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.source_file import Editable, Language, Mended, SourceFile


def _compile_ptx(path: str, options: Options) -> str:
    shown, text = listing(path)

    def make() -> str:
        from warpsan.languages.llvm.lowering import to_ptx

        return to_ptx(text, shown, options, own_lines=True)

    return cache.value(f"llvm/{cache.key(__name__, lowering_key(options), shown, text)}", make)


def lowering_key(options: Options) -> str:
    """All that the PTX depends on, but for the IR itself."""
    llvmlites = (os.path.join(folder, "llvmlite", "__init__.py") for folder in sys.path)
    compiler = find_program(options.clang) if options.clang else clang.installed()
    tools = (next(filter(os.path.exists, llvmlites), None), compiler, clang.find_libclc())
    settings = (options.arch, options.device_debug, options.arguments, options.kernel, options.clang)
    return repr(([tool and cache.stamp(tool) for tool in tools], settings))


def _examine(file: SourceFile, options: Options, results: Results) -> None:
    shown, text = listing(file.path)

    def make() -> list[Finding]:
        from warpsan.bare.subjects import subjects
        from warpsan.languages.llvm.convergence import findings

        if options.kernel is None:
            return findings(text, shown)
        try:
            return findings(text, shown, [one.entry.name for one in subjects([file], options, Results())])
        except BadInput:  # it may be in another file
            return []

    key = cache.key(__name__, shown, text, repr(options.kernel))
    for finding in cache.value(f"llvm/{key}.convergence", make):
        results.add(finding)
    if shown != file.path:
        results.remarks.append(f"lines are those of {shown}, a listing of {file.path}")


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
        said = " ".join(str(refusal).split()[:40])
        raise BadInput(f"{path} is not LLVM bitcode that warpsan can read: {said}") from None
    with open(output, "w", encoding="utf-8") as file:
        file.write(text)


def _mend(draft: Editable, _trim: bool) -> Mended:
    from warpsan.languages.llvm.convergence import with_convergent

    if "\0" in draft.text:
        raise BadInput(f"{draft.path} is not text, so no patch can change it; give `warpsan fix` a .ll file")
    return Mended(with_convergent(draft.text))


LANGUAGE = Language(
    "LLVM IR",
    words="warpsan.languages.llvm.words:for_target",
    compile_ptx=_compile_ptx,
    examine=_examine,
    mend=_mend,
    is_output=True,
)
