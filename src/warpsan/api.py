"""The Python interface. It mirrors the commands, and returns the report as data."""

import os
from collections.abc import Callable, Sequence
from typing import Unpack

from warpsan.errors import BadInput, Unsupported
from warpsan.findings import Results
from warpsan.frontends.dispatch import Progress, check_files, run_command
from warpsan.options import Options
from warpsan.report.assemble import assemble
from warpsan.report.data import Report
from warpsan.settings import Settings, validated

__all__ = ["BadInput", "Interrupted", "Report", "check", "run"]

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
    return _reported(lambda results: check_files(paths, args, options, results, progress), options)


def run(program: Path, *args: str, progress: Progress | None = None, **settings: Unpack[Settings]) -> Report:
    """Runs a program that is already built, and checks the kernels that it or its children launch."""
    options, command = validated(settings), [os.fspath(program), *args]
    return _reported(lambda results: run_command(command, options, results, progress), options)


def _reported(work: Callable[[Results], None], options: Options) -> Report:
    results = Results()
    try:
        work(results)
    except Unsupported as reason:
        results.gap(str(reason))
    except MemoryError:
        results.gap("warpsan ran out of memory")
    except KeyboardInterrupt:
        results.gap("the check was interrupted")
        raise Interrupted(assemble(results, options)) from None
    return assemble(results, options)
