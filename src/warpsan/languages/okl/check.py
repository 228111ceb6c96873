"""Launches OKL's kernels as their host code would."""

import re
from functools import partial

from warpsan.bare.check import check_subjects
from warpsan.bare.subjects import Subject, entries_of
from warpsan.device.profile import profile_of
from warpsan.errors import BadInput, Unsupported
from warpsan.languages.okl.compilation import PlacedProgram, compile_ptx
from warpsan.languages.okl.launches import Host, OklLaunch
from warpsan.languages.okl.syntax.kernels import OklKernel
from warpsan.languages.okl.syntax.omissions import omission
from warpsan.languages.okl.syntax.sites import Placement
from warpsan.model import causes
from warpsan.model.findings import Finding, Progress
from warpsan.model.results import Results
from warpsan.options import Options

_MOST_LAUNCHES = 16  # that differ, of one device kernel
_OF_BARRIERS = ("data-race", "barrier-divergence", "deadlock")


def check_kernels(
    placed: PlacedProgram, options: Options, results: Results, progress: Progress | None = None
) -> None:
    program, placement, _ = placed
    matched = not (options.grid or options.block)
    for function in dict.fromkeys(kernel.function for kernel in program.kernels):
        try:
            host = Host(program, function, dict(options.arguments), profile_of(options).wave_size)
            launches = host.launches()
        except Unsupported as reason:
            results.gap(str(reason))
            continue
        for kernel in host.kernels:
            own = [one for one in launches if one.kernel is kernel]
            if not own:
                results.gap(f"`{kernel.name}` is not launched with these arguments; give others with --arg")
            own = [
                one for one in own if options.grid in (None, one.grid) and options.block in (None, one.block)
            ]
            matched |= bool(own)
            found = Results()
            try:
                for launch in _sample(own, found):
                    _check_launch(placed, launch, options, found, progress)
                if host.sizing and options.arguments:
                    found.revise(partial(_sized_by_guess, host))
                if own and not (found.findings or found.gaps):
                    for launch in host.ragged(own[0]):
                        _check_ragged(placed, launch, options, found)
            finally:
                results.merge(explained(found, kernel, placement, options))
    if not matched:
        raise BadInput(
            "the loops of an OKL kernel give its launch, and not that one; leave out --grid and --block, "
            "or give the arguments that lead to them with --arg"
        )


def subject_of(placed: PlacedProgram, kernel: OklKernel, options: Options) -> Subject:
    path, ptx = placed.program.path, placed.ptx
    if profile_of(options).wave_size == 64:
        ptx = re.sub(r"\bbar\.warp\.sync\s+-1;", "bar.warp.sync.wave64 -1;", ptx)
    entry = entries_of(ptx, path, options)[kernel.name]
    return Subject(ptx, path, entry, kernel.name, partial(compile_ptx, path))


def explained(results: Results, kernel: OklKernel, placement: Placement, options: Options) -> Results:
    """Marks the findings as OKL's, and says of each race which barrier is missing."""

    def marked(finding: Finding) -> Finding:
        advice = omission(finding, kernel, placement, automatic=options.barriers != "none")
        return finding._replace(language="okl", advice=advice or finding.advice)

    results.revise(marked)
    return results


def about_barriers(results: Results) -> Results:
    """For a verdict on a placement of barriers, which has no bearing on other kinds."""
    results.narrow(_OF_BARRIERS)
    results.reached.clear()
    return results


def _sample(launches: list[OklLaunch], results: Results) -> list[OklLaunch]:
    if len(launches) <= _MOST_LAUNCHES:
        return launches
    name, half = launches[0].kernel.name, _MOST_LAUNCHES // 2
    results.remarks.append(
        f"`{name}` has {len(launches)} different launches; the first {half} and the last {half} were run"
    )
    return launches[:half] + launches[-half:]


def _check_launch(
    placed: PlacedProgram, launch: OklLaunch, options: Options, results: Results, progress: Progress | None
) -> None:
    kernel = launch.kernel
    names = {one.symbol.name for one in kernel.function.parameters}
    own = {name: value for name, value in options.arguments if name.partition("+")[0] in names}
    arguments = tuple((own | dict(launch.passed)).items())
    options = options._replace(grid=launch.grid, block=launch.block, arguments=arguments, device_debug=False)
    # The flags that repeat a launch give the @kernel's arguments, not what its host code passes on.
    restated = (*launch.given, *((one.symbol.name, "") for one in kernel.extra))
    subject = subject_of(placed, kernel, options)._replace(restated=restated)
    check_subjects([subject], options, results, progress)


def _sized_by_guess(host: Host, finding: Finding) -> Finding:
    """A buffer of stated size may be too small only for the launch that warpsan chose."""
    if not isinstance(finding.cause, causes.OutOfBounds) or finding.space != "global":
        return finding
    names = " and ".join(f"`{symbol.name}`" for symbol in host.sizing)
    reason = f"a buffer is too small for the launch that warpsan chose; give {names} with --arg too"
    return finding._replace(unmodelled=reason)


def _check_ragged(placed: PlacedProgram, launch: OklLaunch, options: Options, results: Results) -> None:
    """Rows that overlap in global memory show that the kernel was written for whole blocks after all."""
    found = Results()
    _check_launch(placed, launch, options, found, None)
    if not (found.gaps or found.failures or any(one.space == "global" for one in found.findings.values())):
        results.merge(found)
