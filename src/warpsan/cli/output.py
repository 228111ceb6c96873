"""Where a command's report goes, and in what form."""

import io
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from importlib import import_module
from typing import Any, TextIO

from warpsan import api
from warpsan.errors import BadInput
from warpsan.languages.table import SOURCE_SUFFIXES

INTERRUPTED = 130
FORMS = {"text": "forms.text_form", "json": "forms.json_form", "sarif": "forms.sarif_form", "html": "page"}


def reporting(work: Callable[..., api.Report], inputs: Sequence[str], values: dict[str, Any]) -> int:
    """Does the work, delivers its report, and gives the exit status."""
    form, path = values.pop("format", "text"), values.pop("output", None)
    require_writable(path, inputs)
    values["timelines"] = form == "html"
    with ExitStack() as cleanup:
        if os.isatty(2):
            from warpsan.cli.progress import ProgressBar

            values["progress"] = cleanup.enter_context(closing(ProgressBar())).update
        try:
            report = work(*inputs, **values)
            status = report.exit_status
        except api.Interrupted as interrupted:
            report = interrupted.report
            status = report.exit_status if report.findings else INTERRUPTED
    deliver(report, form, path)
    return status


def require_writable(path: str | None, inputs: Sequence[str]) -> None:
    """Finds out before a long run. An earlier report is emptied, so that it cannot pass for this one."""
    if path is None or path == "-":
        return
    if path.endswith(SOURCE_SUFFIXES) or os.path.realpath(path) in map(os.path.realpath, inputs):
        raise BadInput(f"--output {path} would overwrite an input")
    if os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)):
        return  # opening and closing a pipe would end it for its reader
    is_new = not os.path.lexists(path)
    try:
        open(path, "w").close()
    except OSError as error:
        raise BadInput(f"--output {path}: {error.strerror}") from None
    if is_new:
        os.unlink(path)


def deliver(report: api.Report, form: str, path: str | None) -> None:
    """To standard error if there is no path, and to standard output if it is `-`."""
    if path is None or path == "-":
        with suppress(BrokenPipeError):  # the reader has seen enough, and the verdict stands
            _write(report, form, (sys.stdout if path else sys.stderr) or io.StringIO())
    else:
        try:
            with open(path, "w", encoding="utf-8") as output:
                _write(report, form, output)
        except OSError as error:
            raise BadInput(f"--output {path}: {error.strerror}") from None


def is_coloured(output: TextIO) -> bool:
    return output.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def _write(report: api.Report, form: str, output: TextIO) -> None:
    render = import_module(f"warpsan.report.{FORMS[form]}").render
    output.write(render(report, is_coloured(output)) if form == "text" else render(report))
    output.flush()
