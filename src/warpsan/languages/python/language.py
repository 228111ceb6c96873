"""`.py` files, whose Numba kernels `fix` can change."""

from typing import TYPE_CHECKING

from warpsan.source.text import read
from warpsan.source_file import Language

if TYPE_CHECKING:
    from warpsan.model.words import Words


def _words(path: str) -> "Words":
    from warpsan.languages.python.words import numba

    return numba(read(path))


LANGUAGE = Language("Python", words=_words, is_editable=True, is_script=True)
