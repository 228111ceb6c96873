"""`.cu` and `.cuh` files."""

from warpsan.compilers.toolchain import compile_unit
from warpsan.source_file import Language

LANGUAGE = Language(
    "CUDA", words="warpsan.languages.cuda.words:CUDA", compile_unit=compile_unit, is_editable=True
)
