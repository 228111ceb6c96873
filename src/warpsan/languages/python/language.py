"""`.py` files, whose Numba kernels `fix` can change."""

from warpsan.source_file import Language

LANGUAGE = Language("Python", is_editable=True, is_script=True)
