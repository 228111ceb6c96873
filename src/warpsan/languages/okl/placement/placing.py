"""Chooses the barriers of a translation."""

from collections.abc import Sequence
from typing import NamedTuple

from warpsan.device.profile import WARP_SIZE, profile_of
from warpsan.errors import Unsupported
from warpsan.languages.okl.placement.survey import Survey, require_applicable
from warpsan.languages.okl.syntax.ast import BarrierSite
from warpsan.languages.okl.syntax.kernels import OklKernel
from warpsan.languages.okl.syntax.program import OklProgram
from warpsan.languages.okl.syntax.sites import Placement, as_written, cautious
from warpsan.languages.okl.writers.writer import ALL_SPACES, WrittenBarrier, written
from warpsan.markers import Strength
from warpsan.options import Options
from warpsan.repair.placement.cover import Spot
from warpsan.repair.placement.search import Solution, fewest_barriers

_SHARED = frozenset(["shared"])
_QUERIES = 2  # a kernel's search may take as long as this many questions to the solver
_LOOP_COST = 100  # a barrier in a serial loop is met many times


class PlacementRequest(NamedTuple):
    options: Options  # whose `barriers` is set
    width: int | None  # of a warp or a sub-group; None if nothing may count on one
    names_fences: bool = False  # whether the target's barriers say which memory they order

    @property
    def rule(self) -> str | None:
        return self.options.barriers


class Choice(NamedTuple):
    barriers: dict[BarrierSite, WrittenBarrier]
    proved: bool = False  # free of races
    obstacle: str | None = None  # why barriers stayed that a proof might have removed

    @property
    def placement(self) -> Placement:
        return {site: barrier.strength for site, barrier in self.barriers.items()}


def sought(program: OklProgram, options: Options) -> Placement:
    require_applicable(program, options)
    survey, request = Survey(program, options), PlacementRequest(options, profile_of(options).wave_size)
    choices = (choose(kernel, survey, request).placement for kernel in program.kernels)
    return {site: strength for choice in choices for site, strength in choice.items()}


def choose(kernel: OklKernel, survey: Survey, request: PlacementRequest) -> Choice:
    try:
        return _chosen(kernel, survey, request)
    except Unsupported as reason:
        return without_proof(kernel, request, str(reason))


def without_proof(kernel: OklKernel, request: PlacementRequest, obstacle: str) -> Choice:
    barriers = written(_unproved(kernel, request))
    return Choice(barriers, obstacle=obstacle if request.options.seeks_barriers and barriers else None)


def cost(site: BarrierSite) -> int:
    """Of as many barriers, those are best that run least often, and then the author's and OCCA's."""
    return _LOOP_COST * site.depth + (0 if site.written else 1 if site.automatic else 3 if site.spare else 2)


def by_site(kernel: OklKernel, strengths: Sequence[Strength]) -> Placement:
    return {site: strength for site, strength in zip(kernel.sites, strengths, strict=True) if strength}


def _chosen(kernel: OklKernel, survey: Survey, request: PlacementRequest) -> Choice:
    if request.options.seeks_barriers:
        live = survey.live_sites(kernel)
        spots = [_spot(site, request, site in live) for site in kernel.sites]
        solution = _solve(kernel, survey, request, spots)
        if solution.gave_up:
            return without_proof(kernel, request, solution.gave_up)
        placement = by_site(kernel, solution.strengths)
        if not (request.names_fences and request.rule == "auto" and any(site.written for site in placement)):
            return Choice(_fenced(kernel, placement, solution, request), solution.proved)
    else:
        placement = _unproved(kernel, request)
    # Barriers that are kept whatever they order learn their fences from those of them that would suffice.
    strengths = [placement.get(site, Strength.NONE) for site in kernel.sites]
    spots = [
        Spot(strength, warp=strength is Strength.WARP) if request.names_fences else Spot(strength, strength)
        for strength in strengths
    ]
    solution = _solve(kernel, survey, request, spots)
    return Choice(_fenced(kernel, placement, solution, request), solution.proved)


def _unproved(kernel: OklKernel, request: PlacementRequest) -> Placement:
    if not request.options.seeks_barriers:
        placement = as_written(kernel.sites, automatic=request.rule == "occa")
    else:
        placement = cautious(
            kernel, {one for one in kernel.sites if request.rule == "minimal" or not one.forbidden_by}
        )
    return {site: _written(site, request) if one is site.written else one for site, one in placement.items()}


def _written(site: BarrierSite, request: PlacementRequest) -> Strength:
    """`@barrier("warp")` stands for 32 threads, so a narrower sub-group cannot serve."""
    is_trusted = (request.width or 0) >= WARP_SIZE and (request.rule != "minimal" or site.may_part)
    return site.written if is_trusted or not site.written else Strength.BLOCK


def _spot(site: BarrierSite, request: PlacementRequest, is_live: bool) -> Spot:
    may_narrow, own = request.width is not None, _written(site, request)
    if request.rule == "auto" and (site.written or site.forbidden_by):
        return Spot(own, own, may_narrow, cost(site))
    present = Strength.NONE if not is_live else own if site.may_part else Strength.BLOCK
    return Spot(present, Strength.NONE, may_narrow, cost(site))


def _solve(kernel: OklKernel, survey: Survey, request: PlacementRequest, spots: list[Spot]) -> Solution:
    path, questions, width = survey.program.path, [survey.question(kernel)], request.width or WARP_SIZE
    seconds, spaces = _QUERIES * request.options.query_seconds, request.names_fences
    return fewest_barriers(path, questions, spots, warp_width=width, seconds=seconds, spaces=spaces)


def _fenced(
    kernel: OklKernel, placement: Placement, solution: Solution, request: PlacementRequest
) -> dict[BarrierSite, WrittenBarrier]:
    barriers = {}
    for site, spaces in zip(kernel.sites, solution.spaces, strict=True):
        if site in placement:
            asked = frozenset(["global"] if site.fences_global and request.rule != "minimal" else [])
            barriers[site] = WrittenBarrier(
                placement[site], ALL_SPACES if solution.gave_up else spaces | asked or _SHARED
            )
    return barriers
