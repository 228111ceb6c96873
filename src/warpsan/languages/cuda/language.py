"""`.cu` and `.cuh` files."""

from typing import TYPE_CHECKING

from warpsan.compilers.toolchain import compile_unit
from warpsan.source_file import Language

if TYPE_CHECKING:
    from warpsan.model.words import Words


def _words(_path: str) -> "Words":
    from warpsan.languages.cuda.words import CUDA

    return CUDA


LANGUAGE = Language("CUDA", words=_words, compile_unit=compile_unit, is_editable=True)
