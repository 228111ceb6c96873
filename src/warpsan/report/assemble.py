"""From what a check learned to its report."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence

from warpsan.model import causes, policy
from warpsan.model.findings import Finding
from warpsan.model.phrases import counted, kernel_name
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.report.data import Diagnostic
from warpsan.report.report import Report
from warpsan.report.suppression import Suppressions
from warpsan.source.frames import Frame
from warpsan.source.text import in_library


def assemble(results: Results, options: Options, inputs: Sequence[str] | None = None) -> Report:
    """Only the report of a whole command has `inputs`, if only none, and names unused suppressions."""
    suppressions = Suppressions(options)
    findings: list[Diagnostic] = []
    notes: list[Diagnostic] = []
    found = results.findings.values()
    unset = [finding for finding in found if isinstance(finding.cause, causes.Uninitialised)]
    for finding in policy.distinct(found, options):
        from warpsan.report.diagnose import diagnose  # a clean check has no need of the wording

        diagnostic = diagnose(finding)
        if finding.cause.kind == "data-race" and (options.confirm or options.timelines):
            from warpsan.report.replays import with_replays

            diagnostic = with_replays(diagnostic, finding, options)
        if any(policy.is_symptom(other, finding) for other in unset):
            detail = "where the read comes first, it sees an uninitialised value"
            diagnostic = diagnostic._replace(details=(detail, *diagnostic.details))
        counts = policy.counts(finding, options)
        if policy.is_allowed(finding.cause, options):
            diagnostic = diagnostic._replace(allowed=True, allowed_by="--allow")
        diagnostic = suppressions.applied(diagnostic, counts=counts)
        (findings if counts and not diagnostic.allowed else notes).append(diagnostic)
    sources = [*(inputs or ()), *dict.fromkeys(frame.file for frame in results.reached)]
    idle = _why_nothing_was_checked(results, options)
    report = Report(
        findings=tuple(findings),
        notes=tuple(notes),
        gaps=tuple(results.gaps) or idle,
        failures=tuple(dict.fromkeys(results.failures)),
        remarks=tuple(dict.fromkeys([*results.remarks, *_only_counted(found, options)])),
        launches=_by_name(results.launches),
        unreached=_unreached(results),
        unchecked=_by_name(results.unchecked),
        analysed=tuple(dict.fromkeys(map(kernel_name, results.analysed))),
        proved={kernel_name(kernel): assumed for kernel, assumed in results.proved.items()},
        files=tuple(dict.fromkeys(os.path.realpath(path) for path in sources if not in_library(path))),
        program_status=results.program_status,
        nothing_ran=not results.gaps and bool(idle),
    )
    if inputs is None:
        return report
    return report._replace(unused=tuple(suppressions.unused(report, inputs, results.reached)))


def _why_nothing_was_checked(results: Results, options: Options) -> tuple[str, ...]:
    if results.launches or results.analysed or results.proved or results.findings:
        return ()
    if options.each and not results.failures:
        return ()  # a commit may change only files that hold nothing to check, and each says so
    if results.unchecked:
        return ("every launch was left out",)
    if results.failures:
        return ("the program failed before it launched a kernel",)
    return ("no kernel was launched",)


def _by_name(counts: dict[str, int]) -> dict[str, int]:
    named: dict[str, int] = {}
    for mangled, count in counts.items():
        named[kernel_name(mangled)] = named.get(kernel_name(mangled), 0) + count
    return named


def _only_counted(found: Iterable[Finding], options: Options) -> list[str]:
    unlisted = Counter(kernel_name(one.kernel) for one in found if not policy.is_listed(one, options))
    return [
        f"--strict reports {counted(count, 'note')} on generated or library code in `{kernel}`"
        for kernel, count in unlisted.items()
    ]


def _unreached(results: Results) -> tuple[Frame, ...]:
    # The compiler copies lines, so one counts as reached if any of its copies was.
    reached = {frame[:2] for frame, was in results.reached.items() if was}
    missed = {frame[:2] for frame in results.reached} - reached
    return tuple(Frame(file, line) for file, line in sorted(missed) if line and not in_library(file))
