"""Finds the compilers, and gives each source file's PTX and object code from the cache."""

import os
import sys
from collections.abc import Sequence
from typing import NamedTuple

from warpsan import cache
from warpsan.compilers.compile_commands import project_flags
from warpsan.compilers.freshness import Inputs, kept
from warpsan.errors import BadInput
from warpsan.languages.hip.detection import is_hip
from warpsan.options import Options

INCLUDE_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")
# The variables through which nvcc and gcc take more flags or headers.
_ENVIRONMENT = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", *INCLUDE_VARIABLES)


class TranslationUnit(NamedTuple):
    """One compiled source file."""

    folder: str
    ptx: str | None  # a path; None for host code
    object: str | None  # a path; None if only the PTX was wanted
    has_main: bool = False
    link_flags: tuple[str, ...] = ()
    is_relocatable: bool = False  # compiled with -rdc
    needs_other_units: bool = False  # its device code uses something that it does not define


def compile_ptx(path: str, options: Options, extra_source: str = "", flags: Sequence[str] = ()) -> str:
    """The PTX of a CUDA file, with `extra_source` compiled as if it followed the file's last line."""
    ptx = compile_unit(path, options, extra_source=extra_source, flags=flags).ptx
    if ptx is None:
        raise BadInput(f"{path} is host code, so it has no kernels")
    with open(ptx, encoding="utf-8", errors="replace") as file:
        return file.read()


def compile_unit(
    path: str, options: Options, *, alone: bool = True, extra_source: str = "", flags: Sequence[str] = ()
) -> TranslationUnit:
    """A file that is `alone` and never mentions main() can be no program, so gets no object code.

    `flags` are nvcc's, and follow the project's own. A file is CUDA unless its suffix is one of C or C++.
    """
    if not os.path.isfile(path):
        raise BadInput(f"{path} is not a file" if os.path.exists(path) else f"{path} does not exist")
    nvcc, host_compiler = find_nvcc(options), find_host_compiler()
    flags = (*project_flags(path, options), *flags)
    places = [(place, os.path.abspath(place)) for place in (path, *options.includes)]
    hip = is_hip(path, options)
    cicc = os.path.join(os.path.dirname(nvcc), "..", "nvvm", "bin", "cicc")  # upgraded apart from nvcc
    compilers = [cache.stamp(one) for one in (nvcc, cicc, host_compiler)]
    key = cache.key(
        __name__,
        repr((places, options.defines, options.arch, options.device_debug, alone, extra_source, flags)),
        repr((nvcc, hip, compilers, [os.environ.get(name) for name in _ENVIRONMENT])),
    )

    def make(folder: str) -> tuple[TranslationUnit, Inputs]:
        from warpsan.compilers.nvcc import NvccRun
        from warpsan.languages.hip.compilation import HipCompilation

        compilation = HipCompilation if hip else NvccRun
        return compilation(nvcc, path, options, extra_source, flags).run(folder, alone=alone)

    return kept(key, make)


def refuse_utf16(path: str, compiler: str) -> None:
    with open(path, "rb") as source:
        if source.read(2) in (b"\xff\xfe", b"\xfe\xff"):
            raise BadInput(f"{path} is in UTF-16, which {compiler} cannot read; save it as UTF-8")


def find_nvcc(options: Options) -> str:
    if options.nvcc is None:
        found = find_program("nvcc", [os.path.join(folder, "nvidia", "cu13", "bin") for folder in sys.path])
        if found is None:
            raise BadInput("nvcc is missing; run `pip install nvidia-cuda-nvcc`, or name yours with --nvcc")
    elif (found := find_program(options.nvcc)) is None:
        raise BadInput(f"--nvcc {options.nvcc}: there is no such program")
    return found


def find_host_compiler() -> str:
    if found := find_program("g++"):
        return found
    raise BadInput("g++ is not on PATH; install it (on Debian or Ubuntu: apt install g++)")


def find_program(name: str, folders: list[str] | None = None) -> str | None:
    """Like `shutil.which`, whose import would be a noticeable part of a warm run."""
    for folder in [""] if os.sep in name else folders or os.get_exec_path():
        path = os.path.join(folder, name)
        if os.path.isfile(path) and os.access(path, os.X_OK):
            return os.path.abspath(path)
    return None
