"""Carries out a command, given the values that `grammar` found for it."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from warpsan import api, include_dir
from warpsan.cli.output import deliver, reporting, require_writable
from warpsan.errors import BadInput

Values = dict[str, Any]


def _fix(values: Values) -> int:
    from warpsan.repair.patch import encoded

    file, form, path = values.pop("file"), values.pop("format"), values.pop("output")
    require_writable(path, [file, values["through"] or file])
    repair = api.fix(file, **values)
    if path != "-" or form == "text":  # a document on standard output holds the patch itself
        with suppress(BrokenPipeError):
            sys.stdout.buffer.write(encoded(repair.diff))
            sys.stdout.flush()
    deliver(repair.report, form, path)
    return repair.report.exit_status


def _translate(values: Values) -> int:
    file, form, path = values.pop("file"), values.pop("format"), values.pop("output")
    if path == "-":
        raise BadInput("--output - would mix the report with the translation; name a file")
    require_writable(path, [file])
    code, report = api.translate(file, **values)
    with suppress(BrokenPipeError):
        print(code, end="", flush=True)
    deliver(report, form, path)
    return report.exit_status


def _explanation(values: Values) -> str:
    from warpsan.report.explanations import explanation

    return explanation(values["kind"])


def _completion(values: Values) -> str:
    from warpsan.cli.grammar import completion_script

    return completion_script(values["shell"]) + "\n"


# Each gives the exit status.
CHECKING: dict[str, Callable[[Values], int]] = {
    "check": lambda values: reporting(api.check, values.pop("files"), values),
    "run": lambda values: reporting(api.run, values.pop("command"), values),
    "prove": lambda values: reporting(api.prove, values.pop("files"), values),
    "bisect": lambda values: reporting(api.bisect, [values.pop("file")], values),
    "fix": _fix,
    "translate": _translate,
}
# Each gives a text to print, and needs no cache.
PRINTING: dict[str, Callable[[Values], str]] = {
    "explain": _explanation,
    "include-dir": lambda _: f"{include_dir()}\n",
    "completion": _completion,
}
