"""Finds nvcc, and gives each source file's PTX and object code from the cache."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from warpsan.compilers.compile_commands import project_flags
from warpsan.compilers.freshness import Inputs
from warpsan.compilers.programs import compiled, find_host_compiler, find_program, named_program
from warpsan.errors import BadInput
from warpsan.options import Options
from warpsan.source_file import TranslationUnit

if TYPE_CHECKING:
    from warpsan.compilers.nvcc import NvccRun


def compile_ptx(path: str, options: Options, extra_source: str = "") -> str:
    """The PTX of a CUDA file, with `extra_source` compiled as if it followed the file's last line."""
    return compile_unit(path, options, extra_source=extra_source).read_ptx(path)


def compile_unit(
    path: str, options: Options, *, alone: bool = True, extra_source: str = "", flags: Sequence[str] = (),
    nvcc_run: str = "warpsan.compilers.nvcc:NvccRun",
) -> TranslationUnit:  # fmt: skip
    """A file that is `alone` and never mentions main() can be no program, so gets no object code.

    `flags` are nvcc's, and follow the project's own. A file is CUDA unless its suffix is one of C or C++.
    `nvcc_run` names the class that compiles it, which is imported only on a cache miss.
    """
    if not os.path.isfile(path):
        raise BadInput(f"{path} is not a file" if os.path.exists(path) else f"{path} does not exist")
    nvcc, flags = find_nvcc(options), (*project_flags(path, options), *flags)
    cicc = os.path.join(os.path.dirname(nvcc), "..", "nvvm", "bin", "cicc")  # upgraded apart from nvcc
    module, name = nvcc_run.split(":")

    def make(folder: str) -> tuple[TranslationUnit, Inputs]:
        compilation: NvccRun = getattr(import_module(module), name)(nvcc, path, options, extra_source, flags)
        return compilation.run(folder, alone=alone)

    settings = (options.arch, options.device_debug, alone, extra_source, flags)
    return compiled(module, (nvcc, cicc, find_host_compiler()), path, options, settings, make)


def find_nvcc(options: Options) -> str:
    if options.nvcc is not None:
        return named_program("--nvcc", options.nvcc)
    if found := find_program("nvcc", [os.path.join(folder, "nvidia", "cu13", "bin") for folder in sys.path]):
        return found
    raise BadInput("nvcc is missing; run `pip install nvidia-cuda-nvcc`, or name yours with --nvcc")
