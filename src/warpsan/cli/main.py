"""The `warpsan` command."""

import io
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any, NoReturn, TextIO

from warpsan import api, cache
from warpsan.cli.arguments import parse
from warpsan.errors import BadInput
from warpsan.report.style import printable_lines

_BAD_INPUT, _INCONCLUSIVE, _INTERRUPTED = 2, 3, 130


def main() -> NoReturn:
    for stop in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(stop) is signal.SIG_DFL:
            signal.signal(stop, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = _obey(sys.argv[1:])
    except BadInput as error:
        status = _complain(str(error))
    except OSError as error:
        status = _complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except Exception:  # Python's own status for this is 1, which would pass for a hazard
        import traceback

        traceback.print_exc()
        print("warpsan: inconclusive: this is a fault in warpsan itself", file=sys.stderr)
        status = _INCONCLUSIVE
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError):
            stream.flush()
    os._exit(status)  # the interpreter's tidying up would be a tenth of a small check


def _obey(words: Sequence[str]) -> int:
    command, values = parse(words)
    if command == "explain":
        from warpsan.cli.explain import explanation

        print(explanation(values["kind"]), end="", flush=True)
        return 0
    form, path = values.pop("format", "text"), values.pop("output", None)
    _require_writable(path, values.get("files") or values["command"])
    _require_cache()
    try:
        report = _checked(command, values)
        status = report.exit_status
    except api.Interrupted as interrupted:
        report = interrupted.report
        status = report.exit_status if report.findings else _INTERRUPTED
    if path in (None, "-"):
        with suppress(BrokenPipeError):  # the reader has seen enough, and the verdict stands
            _write(report, form, (sys.stdout if path else sys.stderr) or io.StringIO())
    else:
        with open(path, "w", encoding="utf-8") as output:
            _write(report, form, output)
    return status


def _checked(command: str, values: dict[str, Any]) -> api.Report:
    with ExitStack() as cleanup:
        if os.isatty(2):
            from warpsan.cli.progress import ProgressBar

            bar = ProgressBar()
            cleanup.callback(bar.close)
            values["progress"] = bar.update
        if command == "check":
            return api.check(*values.pop("files"), **values)
        return api.run(*values.pop("command"), **values)


def _require_writable(path: str | None, inputs: Sequence[str]) -> None:
    """Finds out before a long run. An earlier report is emptied, so that it cannot pass for this one."""
    if path is None or path == "-":
        return
    if path.endswith((".cu", ".cuh", ".ptx")) or os.path.realpath(path) in map(os.path.realpath, inputs):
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


def _require_cache() -> None:
    try:
        folder = cache.folder()
    except OSError as error:
        folder = error.filename
    if not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
        raise BadInput(
            f"cannot write the cache in {folder}; set WARPSAN_CACHE to a folder that you can write"
        )


def _write(report: api.Report, form: str, output: TextIO) -> None:
    if form == "json":
        from warpsan.report import json_form

        text = json_form.render(report)
    else:
        from warpsan.report import text_form

        coloured = output.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        text = text_form.render(report, coloured)
    output.write(text)
    output.flush()


def _complain(message: str) -> int:
    with suppress(OSError):
        print(f"warpsan: error: {printable_lines(message)}", file=sys.stderr)
    return _BAD_INPUT
