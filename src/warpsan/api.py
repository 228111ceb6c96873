"""The Python interface. It mirrors the commands, and returns the report as data."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, NamedTuple, Unpack

from warpsan.checking.dispatch import check_files, run_command
from warpsan.checking.jobs import Job
from warpsan.checking.spreading import spread
from warpsan.errors import BadInput, within_limits
from warpsan.languages.table import source_file
from warpsan.model.findings import Progress
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.report.assemble import assemble
from warpsan.report.report import Report
from warpsan.settings import Settings, validated

if TYPE_CHECKING:
    from warpsan.report.repairs import Repair

__all__ = [
    "BadInput",
    "Checked",
    "Interrupted",
    "Report",
    "Translation",
    "bisect",
    "check",
    "checking",
    "fix",
    "launch",
    "prove",
    "run",
    "translate",
]

Path = str | os.PathLike[str]


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with what had been found by then."""

    def __init__(self, report: Report) -> None:
        super().__init__()
        self.report = report


def check(
    *files: Path, args: Sequence[str] = (), progress: Progress | None = None, **settings: Unpack[Settings]
) -> Report:
    """Builds and runs a program with `args`, or launches the kernels of files that have no main()."""
    options, paths = validated(settings), [os.fspath(file) for file in files]

    def work(results: Results) -> None:
        check_files([source_file(path, options) for path in paths], args, options, results, progress)

    return _reported(work, options, paths)


def run(program: Path, *args: str, progress: Progress | None = None, **settings: Unpack[Settings]) -> Report:
    """Runs a program that is already built, and checks the kernels that it or its children launch."""
    options, command = _as_one_job("run", settings), [os.fspath(program), *args]
    return _reported(lambda results: run_command(command, options, results, progress), options)


def prove(*files: Path, progress: Progress | None = None, **settings: Unpack[Settings]) -> Report:
    """Shows that the files' kernels have no race or divergent barrier, whatever is not given may be."""
    from warpsan.prove.command import prove_file

    options, paths = validated(settings).checking_every_launch(), [os.fspath(file) for file in files]
    jobs = [Job(prove_file, source_file(path, options), path, options) for path in paths]
    return _reported(lambda results: spread(jobs, options, results, progress), options, paths)


@within_limits()
def fix(
    file: Path,
    *,
    args: Sequence[str] = (),
    trim: bool = False,
    write: bool = False,
    through: Path | None = None,
    **settings: Unpack[Settings],
) -> "Repair":
    """Finds the smallest patch that removes the file's hazards. `trim` also drops and narrows barriers."""
    from warpsan.fixing import fix_file

    options, path = _as_one_job("fix", settings), os.fspath(file)
    _refuse_to_write_baseline("fix", options)
    return fix_file(
        path, options, trim=trim, write=write, args=args, through=os.fspath(through) if through else None
    )


class Translation(NamedTuple):
    code: str
    report: Report  # on that code


@within_limits()
def translate(file: Path, *, to: str, **settings: Unpack[Settings]) -> Translation:
    """Turns OKL into `cuda`, `hip`, `opencl` or `sycl`."""
    from warpsan.languages.okl.translation import translate_file

    options, results = _as_one_job("translate", settings).checking_every_launch(), Results()
    _refuse_to_write_baseline("translate", options)
    code = translate_file(source_file(os.fspath(file), options), to, options, results)
    return Translation(code, assemble(results, options))


def bisect(
    file: Path,
    *,
    passes: str,
    opt: Path | None = None,
    progress: Progress | None = None,
    **settings: Unpack[Settings],
) -> Report:
    """Names the first pass of an LLVM pipeline after which a clean kernel has a hazard."""
    from warpsan.languages.llvm.bisection import bisect_file

    options = _as_one_job("bisect", settings).checking_every_launch()
    path, program = os.fspath(file), os.fspath(opt) if opt else None
    source = source_file(path, options)
    return _reported(
        lambda results: bisect_file(source, passes, program, options, results, progress), options, [path]
    )


def launch(source: Path, *args: object, **settings: Unpack[Settings]) -> Report:
    """Launches a kernel from a file, or from CUDA or PTX text. Arrays and tensors are changed in place."""
    from warpsan.frameworks import direct
    from warpsan.frameworks.session import LaunchError, session

    options = validated(settings)

    def work(results: Results) -> None:
        with session.lock, session.diverted(options, results), suppress(LaunchError):
            direct.launch(source_file(direct.path_of(source), options), args, options)

    return _reported(work, options, inputs=None)


class Checked:
    """What `checking` has found so far."""

    def __init__(self, results: Results, options: Options) -> None:
        self._results, self._options = results, options

    @property
    def report(self) -> Report:
        return assemble(self._results, self._options)


@contextmanager
def checking(**settings: Unpack[Settings]) -> Iterator[Checked]:
    """Checks the launches that Triton, Numba, CuPy and TVM make inside it."""
    from warpsan.frameworks import hooks
    from warpsan.frameworks.session import session

    options, results = validated(settings), Results()
    with session.diverted(options, results):
        for reason in hooks.activate(options, session.sink).standing_gaps:
            results.gap(reason)
        yield Checked(results, options)


def _as_one_job(command: str, settings: Settings) -> Options:
    options = validated(settings)
    if options.scheduler:
        raise BadInput(f"`{command}` is one job, so only `check` and `prove` take --cluster ADDRESS")
    return options


def _refuse_to_write_baseline(command: str, options: Options) -> None:
    if options.write_baseline:
        raise BadInput(f"`{command}` reads a baseline but writes none; use `warpsan check --write-baseline`")


def _reported(work: Callable[[Results], None], options: Options, inputs: Sequence[str] | None = ()) -> Report:
    results = Results()
    if options.baseline:
        from warpsan.report import baseline

        baseline.require_usable(options.baseline, to_write=options.write_baseline)
    try:
        with results.recording_gaps(), within_limits():
            work(results)
    except KeyboardInterrupt:
        results.gap("the check was interrupted")
        raise Interrupted(assemble(results, options)) from None
    if options.baseline and options.write_baseline:
        baseline.write(options.baseline, assemble(results, options, inputs))
    return assemble(results, options._replace(write_baseline=False), inputs)
