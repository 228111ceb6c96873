"""`warpsan prove` for OKL, and `warpsan check` where barriers are placed by proof."""

from warpsan.device.profile import profile_of
from warpsan.languages.okl.check import about_barriers, check_kernels, explained, subject_of
from warpsan.languages.okl.compilation import load, occa_placement, placed_ptx, remarks_on
from warpsan.languages.okl.placement.placing import Request, choose
from warpsan.languages.okl.placement.survey import Survey, is_exact, launch_options, require_applicable
from warpsan.languages.okl.syntax.program import OklProgram
from warpsan.languages.okl.syntax.sites import Placement
from warpsan.model import policy
from warpsan.model.findings import Progress
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.prove.command import prove_subject


def prove_okl(path: str, options: Options, results: Results) -> None:
    prove_kernels(*_placed(path, options, results), options, results)


def check_okl(path: str, options: Options, results: Results, progress: Progress | None) -> None:
    check_kernels(*_placed(path, options, results), options, results, progress)


def _placed(path: str, options: Options, results: Results) -> tuple[OklProgram, str, Placement]:
    program = load(path, options)
    require_applicable(program, options)
    results.remarks += remarks_on(program)
    if options.seeks_barriers:
        survey, aim = Survey(program, options), Request(options, profile_of(options).wave_size)
        choices = (choose(kernel, survey, aim).placement for kernel in program.kernels)
        placement: Placement = {site: strength for choice in choices for site, strength in choice.items()}
    else:
        placement = occa_placement(program, options)
    return program, placed_ptx(program, placement, options), placement


def prove_kernels(
    program: OklProgram, ptx: str, placement: Placement, options: Options, results: Results
) -> None:
    """`placement` says which barriers `ptx` has."""
    for kernel in program.kernels:
        found, launch = Results(), launch_options(kernel, options)
        prove_subject(subject_of(program, ptx, kernel, launch), launch, found)
        if not found.proved and not (found.findings and is_exact(kernel)):
            # The witness may be a launch that the host never makes, so only the host's own can show a hazard.
            run = Results()
            if not options.assumptions:  # chosen arguments might break them
                check_kernels(program._replace(kernels=[kernel]), ptx, placement, options, run)
            if any(policy.counts(one) for one in about_barriers(run).findings.values()):
                found = run
            elif found.findings:
                found = Results()
                found.gap(
                    f"`{kernel.name}` has a hazard with some arguments, and its host code may never "
                    "pass them; state what it passes with --assume"
                )
        results.merge(explained(found, kernel, placement, options))
