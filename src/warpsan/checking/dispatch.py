"""Decides from the files whether to run a program or to launch bare kernels."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from warpsan.checking.jobs import Job, by_schedule
from warpsan.checking.spreading import spread
from warpsan.compilers.build import build
from warpsan.compilers.toolchain import find_program
from warpsan.errors import BadInput, NoKernels, UndefinedSymbols
from warpsan.languages.routes import KERNEL_SUFFIXES, examine, has_kernels
from warpsan.model.findings import Progress
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.source.text import ASSEMBLY_SUFFIXES, CUDA_SUFFIXES, HOST_SUFFIXES

_LARGEST_FILE_MIB = 512
_PYTHON_COMMANDS = ("python", "python3", "pytest")
_PROGRAM_SUFFIXES = (*CUDA_SUFFIXES, ".hip", *HOST_SUFFIXES)
SOURCE_SUFFIXES = (*KERNEL_SUFFIXES, *ASSEMBLY_SUFFIXES, *HOST_SUFFIXES)


def check_files(
    paths: Sequence[str], args: Sequence[str], options: Options, results: Results, progress: Progress | None
) -> None:
    if not paths:
        raise BadInput("name a file to check")
    for path in paths:
        require_source(path)
    if options.each:
        alone = options._replace(each=False)
        spread([Job(_check_alone, (path, args), path, alone) for path in paths], options, results, progress)
        return
    sources = [path for path in paths if path.endswith(_PROGRAM_SUFFIXES)]
    executable = build(sources, options).executable if sources and options.kernel is None else None
    if executable and (others := [path for path in paths if path not in sources]):
        suffix = os.path.splitext(others[0])[1]
        raise BadInput(f"a {suffix} file cannot be part of a program; check it on its own, or pass --each")
    if args and not executable:
        raise BadInput("arguments after -- are for a main(); give a bare kernel's with --arg NAME=VALUE")
    if executable:
        for path in paths:
            examine(path, options, results)
        if options.scheduler:
            results.remarks.append("a program is one job, so it ran here and not on the cluster")
        run_command([executable, *args], options, results, progress)
    else:
        _check_kernels(paths, options, results, progress)


def _check_alone(
    file: tuple[str, Sequence[str]], options: Options, results: Results, progress: Progress | None
) -> None:
    path, args = file
    try:
        try:
            check_files([path], args, options, results, progress)
        except UndefinedSymbols:
            results.remarks.append(f"{path} needs other files to link, so its main() was not run")
            with suppress(NoKernels):
                _check_kernels([path], options, results, progress)
            return
        if not (
            results.launches or results.unchecked or results.analysed or results.findings or results.gaps
        ):
            results.gap(f"{path} launched no kernel")
    except NoKernels as reason:
        results.remarks.append(str(reason))


def _check_kernels(
    paths: Sequence[str], options: Options, results: Results, progress: Progress | None
) -> None:
    options = options._replace(launch_skip=0, launch_count=None)  # they count a program's launches
    own_ways = [path for path in paths if path.endswith((".okl", *ASSEMBLY_SUFFIXES))]
    jobs = [Job(_check_its_own_way, path, path, options) for path in own_ways]
    if bare := [path for path in paths if path not in own_ways]:
        from warpsan.bare.check import check_subjects
        from warpsan.bare.subjects import subjects
        from warpsan.device.selection import is_chosen

        bare = [path for path in bare if has_kernels(path, options)]
        for path in bare:
            examine(path, options, results)
        chosen = []
        for subject in subjects(bare, options, results):
            if options.kernel or is_chosen(subject.entry.name, options):
                chosen.append(subject)
            else:
                results.unchecked.setdefault(subject.entry.name, 0)
        # Each --arg must name a parameter of some kernel, which only one job for all can tell.
        for group in [chosen] if options.arguments and chosen else [[subject] for subject in chosen]:
            jobs += by_schedule(Job(check_subjects, group, group[0].path, options.checking_every_launch()))
    spread(jobs, options, results, progress)


def _check_its_own_way(path: str, options: Options, results: Results, progress: Progress | None) -> None:
    if path.endswith(".okl"):
        from warpsan.languages.okl.check import check_file

        check_file(path, options, results, progress)
    else:
        from warpsan.languages.amdgpu.check import check_file as check_assembly

        check_assembly(path, options, results)


def run_command(
    command: Sequence[str], options: Options, results: Results, progress: Progress | None
) -> None:
    launch = (options.kernel, options.grid, options.block, options.cluster, options.shared_bytes)
    if options.arguments or options.cooperative or any(setting is not None for setting in launch):
        raise BadInput(
            "a program makes its own launches; to launch one of its kernels alone, "
            "use `warpsan check FILE.cu --kernel NAME`"
        )
    from warpsan.checking.program import run_program
    from warpsan.frameworks.journal import collecting

    with collecting(options, results) as variables:
        run_program(_with_interpreter(command), options, results, progress, variables)


def _with_interpreter(command: Sequence[str]) -> Sequence[str]:
    """A script, and a Python command that is not on PATH, run in the Python that warpsan is installed in."""
    name = command[0]
    if name.endswith(".py") and os.path.isfile(name):
        return [sys.executable, *command]
    beside = os.path.join(os.path.dirname(sys.executable), name)
    if name in _PYTHON_COMMANDS and not find_program(name) and os.path.isfile(beside):
        return [beside, *command[1:]]
    return command


def require_source(path: str) -> None:
    if os.path.isdir(path):
        raise BadInput(f"{path} is a directory; name the files in it")
    if not os.path.isfile(path):
        raise BadInput(f"{path} is not a regular file" if os.path.exists(path) else f"{path} does not exist")
    if not path.endswith(SOURCE_SUFFIXES):
        advice = "; for an executable, use `warpsan run`" if os.access(path, os.X_OK) else ""
        advice = "; for a Python script, use `warpsan run`" if path.endswith(".py") else advice
        raise BadInput(f"{path}: warpsan reads files that end in {', '.join(SOURCE_SUFFIXES)}{advice}")
    require_modest(path)


def require_modest(path: str) -> None:
    if os.path.isfile(path) and os.path.getsize(path) > _LARGEST_FILE_MIB << 20:
        raise BadInput(f"{path} is larger than the limit of {_LARGEST_FILE_MIB} MiB")
