"""Finds and runs the system's clang, for OpenCL C and HIP."""

import os
import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from warpsan.compilers import programs
from warpsan.compilers.freshness import Inputs
from warpsan.compilers.programs import find_program, named_program, refuse_utf16
from warpsan.errors import BadInput, Unsupported
from warpsan.options import Options

T = TypeVar("T")
# The one that CI uses comes first. The IR of a much newer one may be more than llvmlite can read.
_NAMES = ("clang-19", "clang", *(f"clang-{version}" for version in (20, 21, 22, 18, 17, 16, 15)))
_LIBCLC_FOLDERS = ("/usr/lib/clc", "/usr/lib64/clc", "/usr/share/clc", "/usr/local/share/clc")
INSTALL_LIBCLC = "install it (on Debian or Ubuntu: apt install libclc-19)"
_DEPENDENCY = re.compile(r"(?:\\[ #]|[^\s])+")


def installed() -> str | None:
    return next(filter(None, map(find_program, _NAMES)), None)


def find_clang(options: Options, purpose: str, packages: str = "clang-19") -> str:
    """`purpose` is what needs it, such as `OpenCL C`."""
    if options.clang is not None:
        return named_program("--clang", options.clang)
    if found := installed():
        return found
    raise BadInput(
        f"{purpose} needs clang, which is not on PATH; "
        f"install it (on Debian or Ubuntu: apt install {packages}), or name yours with --clang"
    )


def find_libclc(name: str = "nvptx64--nvidiacl.bc") -> str | None:
    return next(filter(os.path.isfile, (os.path.join(folder, name) for folder in _LIBCLC_FOLDERS)), None)


def linking(library: str) -> tuple[str, ...]:
    """The flags that take what a module needs from a library of bitcode."""
    return "-Xclang", "-mlink-builtin-bitcode", "-Xclang", library


def run(clang: str, arguments: Sequence[str], source: str = "") -> str:
    """What it wrote to standard output. If it refuses the input, its complaints are a `BadInput`."""
    from warpsan.compilers import running

    try:
        quiet = ("-fno-color-diagnostics", "-fno-crash-diagnostics", "-w")
        return running.run([clang, *quiet, *arguments], text=source).output
    except running.CompilerFailed as error:
        if error.status < 0 or "PLEASE submit a bug report" in str(error):
            raise Unsupported(f"{os.path.basename(clang)} crashed: {str(error).splitlines()[0]}") from None
        raise


class ClangRun:
    """One source file, with the user's macros and folders. It notes the files that clang reads."""

    def __init__(self, clang: str, path: str, options: Options, folder: str) -> None:
        self.clang, self.options, self.folder = clang, options, folder
        self.path = os.path.abspath(path)
        self.files = {self.path}

    def output(self, flags: Sequence[str]) -> str:
        """`flags` give the language, the target and the form of the output."""
        refuse_utf16(self.path, "clang")
        listing = os.path.join(self.folder, "dependencies")
        own = [f"-D{one}" for one in self.options.defines]
        own += [f"-I{os.path.abspath(one)}" for one in self.options.includes]
        text = run(self.clang, [*flags, *own, "-MD", "-MT", "unit", "-MF", listing, self.path, "-o", "-"])
        with open(listing, encoding="utf-8", errors="surrogateescape") as file:
            names = _DEPENDENCY.findall(file.read().replace("\\\n", " "))[1:]
        self.files.update(re.sub(r"\\([ #])|\$(\$)", r"\1\2", name) for name in names)
        return text


def compiled(clang: str, path: str, options: Options, key: object, make: Callable[[ClangRun], T]) -> T:
    """What `make` returns, kept until a file that it compiled changes. `key` is all else that matters."""
    folders = [os.path.abspath(one) for one in (os.path.dirname(path), *options.includes)]

    def compile_into(folder: str) -> tuple[T, Inputs]:
        compilation = ClangRun(clang, path, options, folder)
        return make(compilation), Inputs(compilation.files, folders)

    return programs.compiled(make.__module__, [clang], path, options, key, compile_into)
