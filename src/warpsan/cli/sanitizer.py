"""`warpsan-sanitizer`: `warpsan run`, with compute-sanitizer's options, log and exit status."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from warpsan import api
from warpsan.cli.crashes import report_crashes
from warpsan.cli.main import exit_after, require_cache
from warpsan.cli.output import INTERRUPTED, deliver, require_writable
from warpsan.cli.sanitizer_grammar import parse
from warpsan.report.forms.sanitizer_form import Manner, errors, render


def main() -> NoReturn:
    exit_after(_obey)


def _obey(words: Sequence[str]) -> int:
    values = parse(words)
    take = values.pop
    manner = Manner(
        take("tool"), take("prefix"), take("print_limit"), take("quiet"),
        shows_notes=take("print_level") == "info",
        needs_a_launch=take("require_cuda_init") != "no",
        logs_the_status=take("check_exit_code") != "no",
        ignored=take("ignored"),
    )  # fmt: skip
    command, log, form, output = take("command"), take("log_file"), take("format"), take("output")
    error_status, _ = take("error_exitcode"), take("mode")
    values["launch_count"] = values["launch_count"] or None
    values["timelines"] = form == "html"
    require_cache()
    report_crashes()
    for path in (log, output):
        require_writable(path, command)
    try:
        report = api.run(*command, **values)
        status = _status(report, manner, error_status)
    except api.Interrupted as interrupted:
        report, status = interrupted.report, INTERRUPTED
    if log is None or log == "-":
        with suppress(BrokenPipeError):
            print(render(report, manner), end="", file=sys.stdout, flush=True)
    else:
        with open(log, "w", encoding="utf-8") as file:
            file.write(render(report, manner))
    if output is not None:
        deliver(report, form, output)
    return status


def _status(report: api.Report, manner: Manner, error_status: int | None) -> int:
    if error_status == 0 or not errors(report, manner):
        return report.program_status
    return error_status or report.exit_status
