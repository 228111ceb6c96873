"""`.cl` files. clang compiles them, unoptimised, to SPIR, which is then lowered as any other."""

import re
from typing import NamedTuple

from warpsan.compilers import clang
from warpsan.errors import BadInput
from warpsan.languages.llvm.language import lowering_key
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.source import text
from warpsan.source_file import Language, SourceFile

_PACKAGES = "clang-19 libclc-19"
_TO_SPIR = ("-target", "spir64", "-S", "-emit-llvm", "-O0", "-Xclang", "-disable-O0-optnone")
# By C99's rule an `inline` function has no definition unless it is inlined, as every OpenCL compiler does.
_LANGUAGE = ("-x", "cl", "-Dinline=", "-D__inline=", "-D__inline__=")
_LINES = ("-gline-tables-only", "-fdebug-compilation-dir=/")
_SCOPE_LINE = r"(!DISubprogram\(.*? line: (\d+),.*? scopeLine: )\d+"


class _Compiled(NamedTuple):
    ptx: str
    uses_sub_groups: bool
    lacks_libclc: bool


def _recognises(path: str) -> bool:
    """SPIR, whose rules and words are OpenCL's, or a header that defines a kernel."""
    if path.endswith(".ll"):
        return bool(re.search(r'(?m)^target triple = "spir', text.read(path)))
    return bool(re.search(r"\b(?:__)?kernel\s+(?:void|__attribute__)\b", text.code(path)))


def compile_ptx(path: str, options: Options) -> str:
    return _compiled(path, options).ptx


def _examine(file: SourceFile, options: Options, results: Results) -> None:
    if _compiled(file.path, options).lacks_libclc:
        results.remarks.append(f"the rarer built-in functions need libclc; {clang.INSTALL_LIBCLC}")
    if options.is_amd:
        _check_waits(file.path, options, results)


def _check_waits(path: str, options: Options, results: Results) -> None:
    from warpsan.device.profile import WARP_SIZE
    from warpsan.languages.amdgpu.check import check_compiled
    from warpsan.languages.amdgpu.targets import parse_arch
    from warpsan.languages.opencl import amd

    target = parse_arch(options.arch)
    if _compiled(path, options).uses_sub_groups and target.wave_size != WARP_SIZE:
        results.gap(
            f"sub-groups ran with {WARP_SIZE} work-items, and on {options.arch} have {target.wave_size}"
        )

    def make(compilation: clang.ClangRun) -> str:
        return _output(compilation, *amd.flags(target, compilation.folder))

    check_compiled(clang.compiled(_clang(options), path, options, options.arch, make), path, options, results)


def _clang(options: Options) -> str:
    return clang.find_clang(options, "OpenCL C", _PACKAGES)


def _compiled(path: str, options: Options) -> _Compiled:
    library = clang.find_libclc()

    def make(compilation: clang.ClangRun) -> _Compiled:
        from warpsan.languages.llvm.lowering import to_ptx
        from warpsan.languages.opencl import exposure

        spir = exposure.exposed(_output(compilation, *_TO_SPIR, *exposure.FLAGS))
        # A kernel's place is the line of its name, where its parameters are looked for, not of its brace.
        ptx = to_ptx(re.sub(_SCOPE_LINE, r"\1\2", spir), path, options, own_lines=False)
        lacks_libclc = not library and bool(re.search(r"(?m)^\.extern \.func.*\b_Z", ptx))
        return _Compiled(ptx, bool(re.search(r"(?m)^declare .*@_Z\w*sub_group", spir)), lacks_libclc)

    return clang.compiled(_clang(options), path, options, lowering_key(options), make)


def _output(compilation: clang.ClangRun, *flags: str) -> str:
    """As OpenCL C 1.2, which is what a host program gets by default, or else as 3.0 with every feature."""

    def in_version(major: int, minor: int) -> str:
        version = (f"-cl-std=CL{major}.{minor}", f"-D__OPENCL_VERSION__={major}{minor}0")
        return compilation.output([*_LANGUAGE, *version, *_LINES, *flags])

    try:
        return in_version(1, 2)
    except BadInput:
        return in_version(3, 0)


LANGUAGE = Language(
    "OpenCL",
    words="warpsan.languages.opencl.words:OPENCL",
    recognises=_recognises,
    compile_ptx=compile_ptx,
    examine=_examine,
    is_editable=True,
)
