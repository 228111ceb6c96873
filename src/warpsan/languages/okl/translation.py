"""`warpsan translate`: places the barriers, writes the code, and checks the result."""

import re
from collections.abc import Collection
from typing import NamedTuple

from warpsan.device.profile import WARP_SIZE, profile_of
from warpsan.errors import BadInput, Unsupported
from warpsan.languages.okl.check import about_barriers, check_kernels
from warpsan.languages.okl.compilation import load, remarks_on
from warpsan.languages.okl.language import LANGUAGE
from warpsan.languages.okl.placement.placing import Choice, PlacementRequest, choose, without_proof
from warpsan.languages.okl.placement.proving import prove_kernels
from warpsan.languages.okl.placement.survey import Survey, require_applicable
from warpsan.languages.okl.syntax.ast import BarrierSite
from warpsan.languages.okl.syntax.kernels import OklKernel
from warpsan.languages.okl.syntax.program import OklProgram
from warpsan.languages.okl.syntax.sites import Placement
from warpsan.languages.okl.writers.cuda import Cuda, Hip
from warpsan.languages.okl.writers.opencl import OpenCl
from warpsan.languages.okl.writers.sycl import Sycl
from warpsan.languages.okl.writers.writer import SourceWriter, WrittenBarrier, plain_text
from warpsan.markers import Strength
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.printing import silenced
from warpsan.source_file import SourceFile

_PREMISES = "pointer arguments do not overlap, and index arithmetic does not overflow"
_WIDE_TARGET = "gfx90a"  # any whose wavefronts have 64 lanes


class Backend(NamedTuple):
    writer: type[SourceWriter]
    mode: str  # OCCA's name for it
    has_warps: bool  # else it has sub-groups, and barriers that name the memory that they order


TARGETS = {
    "cuda": Backend(Cuda, "CUDA", has_warps=True),
    "hip": Backend(Hip, "HIP", has_warps=True),
    "opencl": Backend(OpenCl, "OPENCL", has_warps=False),
    "sycl": Backend(Sycl, "DPCPP", has_warps=False),
}


def translate_file(file: SourceFile, to: str, options: Options, results: Results) -> str:
    if to not in TARGETS:
        raise BadInput(f"--to is {to}, and must be one of {', '.join(TARGETS)}")
    if file.language is not LANGUAGE:
        raise BadInput(f"{file.path}: `warpsan translate` reads files that end in .okl")
    if to == "cuda" and (options.warp_size not in (None, WARP_SIZE) or options.is_amd):
        raise BadInput(f"CUDA runs on NVIDIA's GPUs, whose warps have {WARP_SIZE} threads")
    target, options = TARGETS[to], options._replace(barriers=options.barriers or "auto")
    program = load(file.path, options, target.mode)
    require_applicable(program, options)
    target.writer(program, {}).write()  # what the target cannot express is refused before any proof
    results.remarks += remarks_on(program)
    survey = _survey(program, to, options, results)
    barriers: dict[BarrierSite, WrittenBarrier] = {}
    for kernel in program.kernels:
        width = _width(kernel, target, options)
        request = PlacementRequest(options, width, names_fences=not target.has_warps)
        own = survey if survey and kernel in survey.program.kernels else None
        if own:
            choice = choose(kernel, own, request)
        else:
            choice = without_proof(kernel, request, "it does not compile")
        barriers |= choice.barriers
        if any(barrier.strength is Strength.WARP for barrier in choice.barriers.values()):
            kernel.sub_group_size = width
        results.remarks.append(_summary(kernel, choice, own is not None))
        if choice.proved and not any(site.may_part for site in choice.barriers):
            results.analysed.append(kernel.name)
        elif own:
            results.merge(_hazards(kernel, own, choice.placement, request))
    if survey and options.seeks_barriers:
        stated = [*options.assumptions, *(f"{name} == {value}" for name, value in options.arguments)]
        results.remarks.append(f"barriers are left out assuming that {', '.join([*stated, _PREMISES])}")
    return plain_text(target.writer(program, barriers).write())


def _width(kernel: OklKernel, target: Backend, options: Options) -> int | None:
    """What holds for 32 lanes holds for 64, so that serves any AMD device. A sub-group may have any size."""
    if not target.has_warps:
        return kernel.loop.simd_length or options.warp_size
    return options.warp_size or profile_of(options).wave_size


def _survey(program: OklProgram, to: str, options: Options, results: Results) -> Survey | None:
    """Of the kernels that compile. As in OCCA, they may call what only the target's compiler will know."""
    try:
        return Survey(program, options)
    except BadInput as error:
        undefined = dict.fromkeys(re.findall(r'identifier "(\w+)" is undefined', str(error)))
        called = [name for name in undefined if re.search(rf"\b{name}\s*\(", program.source.text)]
        if not called and (undefined or to == "cuda"):
            raise
        first = next(line for line in str(error).split("\n") if not called or f'"{called[0]}"' in line)
        results.gap(f"what does not compile was neither proved nor checked: {first}")
    rest = [kernel for kernel in program.kernels if not _mentions(kernel, undefined)]
    if not called or len(rest) in (0, len(program.kernels)):
        return None
    return _survey(program._replace(kernels=rest), to, options, results)


def _mentions(kernel: OklKernel, names: Collection[str]) -> bool:
    return any(one.kind == "identifier" and str(one) in names for one in kernel.loop.all_expressions())


def _hazards(kernel: OklKernel, survey: Survey, placement: Placement, request: PlacementRequest) -> Results:
    """Those that remain in a translation which was not proved."""
    placed, options, found, proof = survey.placed(kernel, placement), request.options, Results(), Results()
    if (request.width == 64) != (profile_of(options).wave_size == 64):
        options = options._replace(arch=_WIDE_TARGET if request.width == 64 else options.nvidia_arch)
    try:
        with silenced():
            if not options.assumptions:  # chosen arguments might break them
                check_kernels(placed, options, found)
            needs_proof = options.assumptions or _is_constrained(kernel, request)
            if not about_barriers(found).findings and needs_proof:
                prove_kernels(placed, options, proof)
    except (BadInput, Unsupported) as reason:
        found.gap(str(reason))
    if not (found.findings or found.gaps):
        found.remarks.clear()
    if proof.findings or not found.launches:  # after a clean run, no proof is asked for
        found.merge(proof)
    return found


def _is_constrained(kernel: OklKernel, request: PlacementRequest) -> bool:
    """Whether the user's choices may have left out a barrier that other inputs need."""
    if request.rule == "auto":
        return any(site.forbidden_by for site in kernel.sites)
    return request.rule != "minimal" and bool(kernel.sites)


def _summary(kernel: OklKernel, choice: Choice, compiled: bool) -> str:
    strengths = [barrier.strength for barrier in choice.barriers.values()]
    counts = f"{strengths.count(Strength.BLOCK)} block and {strengths.count(Strength.WARP)} warp barriers"
    theirs = sum(bool(site.automatic or site.written) for site in kernel.sites)
    kept = f"; one stays wherever memory may be exchanged, as {choice.obstacle}" if choice.obstacle else ""
    assurance = "; proved free of races" if choice.proved else "; checked, not proved" if compiled else ""
    return f"`{kernel.name}` has {counts}, where OCCA writes {theirs}{kept}{assurance}"
