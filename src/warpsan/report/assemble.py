"""From what a check learned to its report."""

from warpsan.findings import Frame, Results
from warpsan.options import Options
from warpsan.report.data import Diagnostic, Report
from warpsan.report.phrases import kernel_name
from warpsan.source.text import in_library


def assemble(results: Results, options: Options) -> Report:
    findings: list[Diagnostic] = []
    notes: list[Diagnostic] = []
    for finding in results.findings.values():
        from warpsan.report.diagnose import diagnose  # a clean check has no need of the wording

        diagnostic = diagnose(finding)
        if diagnostic.kind in options.allow or diagnostic.cause in options.allow:
            notes.append(diagnostic._replace(allowed=True))
        else:
            (notes if finding.cause.is_note and not options.strict else findings).append(diagnostic)
    launches: dict[str, int] = {}
    for mangled, count in results.launches.items():
        launches[kernel_name(mangled)] = launches.get(kernel_name(mangled), 0) + count
    gaps = tuple(results.gaps)
    if not (launches or gaps):
        gaps = (
            "the program failed before it launched a kernel"
            if results.failures
            else "no kernel was launched",
        )
    failures, remarks = tuple(dict.fromkeys(results.failures)), tuple(dict.fromkeys(results.remarks))
    return Report(tuple(findings), tuple(notes), gaps, failures, remarks, launches, _unreached(results))


def _unreached(results: Results) -> tuple[Frame, ...]:
    # The compiler copies lines, so one counts as reached if any of its copies was.
    reached = {frame[:2] for frame, was in results.reached.items() if was}
    missed = {frame[:2] for frame in results.reached} - reached
    return tuple(Frame(file, line) for file, line in sorted(missed) if line and not in_library(file))
