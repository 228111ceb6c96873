"""`.okl` files. Their loops give their launches, and their barriers may be left to warpsan."""

from warpsan.languages.okl.check import check_file
from warpsan.languages.okl.compilation import compile_ptx
from warpsan.model.findings import Progress
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.source_file import Editable, Language, Mended


def _check(path: str, options: Options, results: Results, progress: Progress | None) -> None:
    if options.seeks_barriers:
        from warpsan.languages.okl.placement.proving import check_okl

        check_okl(path, options, results, progress)
    else:
        check_file(path, options, results, progress)


def _prove(path: str, options: Options, results: Results, _progress: Progress | None) -> None:
    from warpsan.languages.okl.placement.proving import prove_okl

    prove_okl(path, options, results)


def _mend(draft: Editable, trim: bool) -> Mended:
    from warpsan.languages.okl.placement.fixing import mend

    return mend(draft, trim=trim)


LANGUAGE = Language(
    "OKL",
    words="warpsan.languages.okl.words:OKL",
    compile_ptx=compile_ptx,
    check=_check,
    prove=_prove,
    mend=_mend,
)
