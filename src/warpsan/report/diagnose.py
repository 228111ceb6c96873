"""One finding, put into words."""

from collections.abc import Callable

from warpsan.model.findings import Cause, Finding
from warpsan.report import hangs, python
from warpsan.report.data import Diagnostic
from warpsan.report.phrases import Wording, counted, kernel_name
from warpsan.report.places import NamedMemory, place
from warpsan.report.vocabulary import spoken

_PROGRAMS_NAMED = 3
# These have words of their own, whatever their kind.
_ASYNCHRONOUS = (
    Cause.STILL_IN_FLIGHT,
    Cause.NO_PROXY_FENCE,
    Cause.NO_PROXY_FENCE_AFTER_READ,
    Cause.NO_TENSOR_MAP_FENCE,
    Cause.ONE_WARP_WAITED,
    Cause.ACCUMULATOR_IN_FLIGHT,
    Cause.NO_WGMMA_FENCE,
    Cause.EXIT_DURING_COPY,
    Cause.REMOTE_BLOCK_NOT_STARTED,
    Cause.REMOTE_BLOCK_EXITED,
    Cause.REMOTE_DEFAULT_SCOPE,
)
_OF_MBARRIERS = (
    Cause.MBARRIER_UNINITIALISED,
    Cause.MBARRIER_BAD_COUNT,
    Cause.PHASE_NOT_SEEN,
    Cause.REMOTE_WAIT,
    Cause.MBARRIER_IN_USE,
    Cause.STUCK_AT_MBARRIER,
)


def diagnose(finding: Finding) -> Diagnostic:
    where = place(finding)
    wording = _wording(finding, where)
    kernel = kernel_name(finding.kernel)
    comma = "" if wording.headline.endswith(")") else ","
    details = list(wording.details)
    if finding.occurrences > 1:
        details.append(f"this happened {counted(finding.occurrences - 1, 'more time')} on the same lines")
    if finding.seed:
        details.append(f"another schedule showed this; `--seed {finding.seed}` repeats it")
    if finding.programs:
        named, rest = finding.programs[:_PROGRAMS_NAMED], finding.programs[_PROGRAMS_NAMED:]
        more = f" and {len(rest):,} more" if rest else ""
        details.append(f"seen in {', '.join(f'`{program}`' for program in named)}{more}")
    diagnostic = Diagnostic(
        kind=finding.cause.kind,
        cause=finding.cause.slug,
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
        programs=finding.programs,
    )
    return _in_users_terms(spoken(diagnostic, finding), finding)


def _wording(finding: Finding, where: NamedMemory) -> Wording:
    """Each family's words are imported only when a finding needs them."""
    cause = finding.cause
    word: Callable[[Finding, NamedMemory], Wording]
    if cause in _ASYNCHRONOUS:
        from warpsan.report.asynchronous import word
    elif cause in _OF_MBARRIERS:
        from warpsan.report.mbarriers import word
    elif cause.kind == "data-race":
        from warpsan.report.races import word
    elif cause.kind in ("barrier-divergence", "warp-mask"):
        from warpsan.report.barriers import word
    elif cause.kind in ("out-of-bounds", "uninitialised-read"):
        from warpsan.report.accesses import word
    elif cause.kind == "missing-convergent":
        from warpsan.report.convergence import word
    elif cause.kind == "missing-wait":
        from warpsan.report.waits import word
    else:
        word = hangs.word
    return word(finding, where)


def _in_users_terms(diagnostic: Diagnostic, finding: Finding) -> Diagnostic:
    """Where a tool stands between the user and the kernel: an optimiser, OCCA or a Python framework."""
    if "pass" in dict(finding.facts):
        from warpsan.report.convergence import blame

        return blame(diagnostic, finding)
    if finding.origin and finding.origin.framework == "OCCA":
        from warpsan.report.okl import reword

        return reword(diagnostic, finding)
    if finding.origin:
        diagnostic = python.reword(diagnostic, finding, finding.origin)
    return diagnostic._replace(cures=(*diagnostic.cures, *hangs.grid_barrier_cures(finding)))
