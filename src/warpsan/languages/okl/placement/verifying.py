"""Looks for the hazards that remain in a translation which was not proved."""

from warpsan.device.profile import profile_of
from warpsan.errors import BadInput, Unsupported
from warpsan.languages.okl.check import about_barriers, check_kernels
from warpsan.languages.okl.placement.placing import Choice, Request
from warpsan.languages.okl.placement.proving import prove_kernels
from warpsan.languages.okl.placement.survey import Survey
from warpsan.languages.okl.syntax.kernels import OklKernel
from warpsan.languages.okl.syntax.sites import Placement
from warpsan.model.results import Results
from warpsan.repair.drafts import silenced

_WIDE_TARGET = "gfx90a"  # any whose wavefronts have 64 lanes


def verify(kernel: OklKernel, survey: Survey, choice: Choice, aim: Request, results: Results) -> None:
    if choice.proved and not any(site.may_part for site in choice.barriers):
        results.analysed.append(kernel.name)
    else:
        results.merge(_hazards(kernel, survey, choice.placement, aim))


def _hazards(kernel: OklKernel, survey: Survey, placement: Placement, aim: Request) -> Results:
    placed, options, found, proof = survey.placed(kernel, placement), aim.options, Results(), Results()
    if (aim.width == 64) != (profile_of(options).wave_size == 64):
        options = options._replace(arch=_WIDE_TARGET if aim.width == 64 else options.nvidia_arch)
    try:
        with silenced():
            if not options.assumptions:  # chosen arguments might break them
                check_kernels(placed, options, found)
            if not about_barriers(found).findings and (options.assumptions or _is_constrained(kernel, aim)):
                prove_kernels(placed, options, proof)
    except (BadInput, Unsupported) as reason:
        found.gap(str(reason))
    if not (found.findings or found.gaps):
        found.remarks.clear()
    if proof.findings or not found.launches:  # after a clean run, no proof is asked for
        found.merge(proof)
    return found


def _is_constrained(kernel: OklKernel, aim: Request) -> bool:
    """Whether the user's choices may have left out a barrier that other inputs need."""
    if aim.rule == "auto":
        return any(site.forbidden_by for site in kernel.sites)
    return aim.rule != "minimal" and bool(kernel.sites)
