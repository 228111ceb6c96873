"""`.py` files, whose Numba kernels `fix` can change."""

from warpsan.source_file import Language

LANGUAGE = Language("Python", words="warpsan.languages.python.words:numba", is_editable=True, is_script=True)
