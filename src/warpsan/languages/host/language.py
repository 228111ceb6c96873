"""C and C++ files, which are compiled only as parts of a program."""

from warpsan.compilers.toolchain import compile_unit
from warpsan.source_file import Language

LANGUAGE = Language("host code", compile_unit=compile_unit, has_kernels=False)
