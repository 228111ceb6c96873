"""Proves OKL's kernels for the launches that their host code can make."""

from warpsan.languages.okl.check import about_barriers, check_kernels, explained, subject_of
from warpsan.languages.okl.compilation import PlacedProgram
from warpsan.languages.okl.placement.survey import is_exact, launch_options
from warpsan.model import policy
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.prove.command import prove_subject

_UNREACHED = (
    "`{}` has a hazard with some arguments, and its host code may never pass them; "
    "state what it passes with --assume"
)


def prove_kernels(placed: PlacedProgram, options: Options, results: Results) -> None:
    for kernel in placed.program.kernels:
        found, launch = Results(), launch_options(kernel, options)
        prove_subject(subject_of(placed, kernel, launch), launch, found)
        if not found.proved and not (found.findings and is_exact(kernel)):
            # The witness may be a launch that the host never makes, so only the host's own can show a hazard.
            run = Results()
            if not options.assumptions:  # chosen arguments might break them
                check_kernels(placed.only(kernel), options, run)
            if any(policy.counts(one) for one in about_barriers(run).findings.values()):
                found = run
            elif witnessed := found.findings.values():
                found, reason = Results(), _UNREACHED.format(kernel.name)
                for finding in witnessed:
                    found.add(finding._replace(unmodelled=reason))
        results.merge(explained(found, kernel, placed.placement, options))
