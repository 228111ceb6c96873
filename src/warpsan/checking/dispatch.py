"""Decides from the files whether to run a program or to launch bare kernels."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from warpsan.checking.build import program_of
from warpsan.checking.jobs import Job, by_schedule
from warpsan.checking.spreading import spread
from warpsan.compilers.programs import find_program
from warpsan.errors import BadInput, NoKernels, UndefinedSymbols
from warpsan.model.findings import Progress
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.source_file import SourceFile

_PYTHON_COMMANDS = ("python", "python3", "pytest")


def check_files(
    files: Sequence[SourceFile], args: Sequence[str], options: Options, results: Results,
    progress: Progress | None,
) -> None:  # fmt: skip
    if not files:
        raise BadInput("name a file to check")
    if options.each:
        alone = options._replace(each=False)
        jobs = [Job(_check_alone, (file, args), file.path, alone) for file in files]
        spread(jobs, options, results, progress)
        return
    executable = program_of(files, options)
    if executable and (others := [file for file in files if not file.language.compile_unit]):
        suffix = os.path.splitext(others[0].path)[1]
        raise BadInput(f"a {suffix} file cannot be part of a program; check it on its own, or pass --each")
    if args and not executable:
        raise BadInput("arguments after -- are for a main(); give a bare kernel's with --arg NAME=VALUE")
    if executable:
        for file in files:
            file.examine(options, results)
        if options.scheduler:
            results.remarks.append("a program is one job, so it ran here and not on the cluster")
        run_command([executable, *args], options, results, progress)
    else:
        _check_kernels(files, options, results, progress)


def _check_alone(
    job: tuple[SourceFile, Sequence[str]], options: Options, results: Results, progress: Progress | None
) -> None:
    file, args = job
    try:
        try:
            check_files([file], args, options, results, progress)
        except UndefinedSymbols:
            results.remarks.append(f"{file.path} needs other files to link, so its main() was not run")
            with suppress(NoKernels):
                _check_kernels([file], options, results, progress)
            return
        if not any((results.launches, results.unchecked, results.analysed, results.findings, results.gaps)):
            results.gap(f"{file.path} launched no kernel")
    except NoKernels as reason:
        results.remarks.append(str(reason))


def _check_kernels(
    files: Sequence[SourceFile], options: Options, results: Results, progress: Progress | None
) -> None:
    options = options._replace(launch_skip=0, launch_count=None)  # they count a program's launches
    jobs = [Job(language.check, path, path, options) for path, language in files if language.check]
    if bare := [file for file in files if not file.language.check]:
        from warpsan.bare.check import check_subjects
        from warpsan.bare.subjects import subjects
        from warpsan.device.selection import is_chosen

        bare = [file for file in bare if file.language.has_kernels]
        for file in bare:
            file.examine(options, results)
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
