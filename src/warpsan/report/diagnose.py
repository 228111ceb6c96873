"""One finding, put into words."""

from collections.abc import Callable

from warpsan.findings import Finding
from warpsan.report import accesses, barriers, hangs, races
from warpsan.report.data import Diagnostic
from warpsan.report.phrases import Wording, counted, kernel_name
from warpsan.report.places import Place, place

_BY_KIND: dict[str, Callable[[Finding, Place], Wording]] = {
    "data-race": races.word,
    "barrier-divergence": barriers.word_barrier,
    "warp-mask": barriers.word_mask,
    "deadlock": hangs.word,
    "residency": hangs.word,
    "out-of-bounds": accesses.word_bounds,
    "uninitialised-read": accesses.word_uninitialised,
}


def diagnose(finding: Finding) -> Diagnostic:
    where = place(finding)
    wording = _BY_KIND[finding.cause.kind](finding, where)
    kernel = kernel_name(finding.kernel)
    comma = "" if wording.headline.endswith(")") else ","
    details = list(wording.details)
    if finding.occurrences > 1:
        details.append(f"this happened {counted(finding.occurrences - 1, 'more time')} on the same lines")
    if finding.seed:
        details.append(f"another schedule showed this; `--seed {finding.seed}` repeats it")
    return Diagnostic(
        kind=finding.cause.kind,
        cause=finding.cause.value[2],
        message=f"{wording.headline}{comma} in kernel `{kernel}`" if kernel else wording.headline,
        kernel=kernel,
        labels=wording.labels,
        why=wording.why,
        cures=wording.cures,
        details=tuple(details),
        suggestion=wording.suggestion,
        variable=where.name,
        occurrences=finding.occurrences,
        seed=finding.seed,
    )
