"""`.okl` files. Their loops give their launches, and their barriers may be left to warpsan."""

from warpsan.languages.okl import compilation
from warpsan.languages.okl.check import check_kernels
from warpsan.model.findings import Progress
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.source_file import Editable, Language, Mended


def _placed(path: str, options: Options, results: Results) -> compilation.PlacedProgram:
    program = compilation.load(path, options)
    results.remarks += compilation.remarks_on(program)
    if not options.seeks_barriers:
        return compilation.placed(program, compilation.occa_placement(program, options), options)
    from warpsan.languages.okl.placement.placing import sought

    return compilation.placed(program, sought(program, options), options)


def _check(path: str, options: Options, results: Results, progress: Progress | None) -> None:
    check_kernels(_placed(path, options, results), options, results, progress)


def _prove(path: str, options: Options, results: Results, _progress: Progress | None) -> None:
    from warpsan.languages.okl.placement.proving import prove_kernels
    from warpsan.languages.okl.placement.survey import require_applicable

    compiled = _placed(path, options, results)
    require_applicable(compiled.program, options)
    prove_kernels(compiled, options, results)


def _mend(draft: Editable, trim: bool) -> Mended:
    from warpsan.languages.okl.placement.fixing import mend

    return mend(draft, trim=trim)


LANGUAGE = Language(
    "OKL",
    words="warpsan.languages.okl.words:OKL",
    compile_ptx=compilation.compile_ptx,
    check=_check,
    prove=_prove,
    mend=_mend,
)
