"""compute-sanitizer's command line, as of release 2026.4."""

import argparse
import os
import re
from collections.abc import Sequence
from typing import Any

from warpsan import __version__
from warpsan.cli import grammar

# These tune how a GPU is watched, or switch on a check that warpsan always makes.
_NEEDLESS = """
    backtrace-short check-api-memory-access check-bulk-copy check-device-heap check-tensor-ops
    check-warpgroup-mma coredump-behavior coredump-name demangle destroy-on-device-error
    force-synchronization-limit initcheck-address-space initcheck-track-filtered-global-memory injection-path
    injection-path32 language launch-timeout max-connections missing-barrier-init-is-fatal num-callers-device
    num-callers-host num-cuda-barriers nvtx padding port racecheck-continue-on-deadlock
    racecheck-deadlock-timeout racecheck-detect-level racecheck-fence-proxy-async racecheck-memcpy-async
    racecheck-num-workers racecheck-report racecheck-trace-sync report-api-errors
    report-device-side-allocation-failure show-backtrace strip-paths track-stream-ordered-races
    unused-memory-threshold unused-shared-memory-report-limit
"""
_NEEDLESS_SWITCHES = """
    check-cache-control force-blocking-launches ignore-getprocaddress-notfound kill print-session-details
    save-session-details support-32bit
"""
# These ask for what warpsan does not do, so the log says that they were ignored.
_IGNORED = """
    leak-check nvtx-exclude nvtx-include preload-library racecheck-filter-cluster-id save suppressions
    target-processes target-processes-filter
"""
_IGNORED_SWITCHES = """
    check-optix check-optix-leaks detect-missing-module-unload dump-kernel-launches generate-coredump
    track-unused-memory xml
"""
_ASKS_FOR_NOTHING = ("no", "all")
_YES_OR_NO = ("yes", "no")


class _Ignore(argparse.Action):
    def __call__(
        self, parser: object, namespace: argparse.Namespace, values: Any, option_string: object = None
    ) -> None:
        if self.const and values not in _ASKS_FOR_NOTHING:
            namespace.ignored = (*namespace.ignored, option_string)


def parse(words: Sequence[str]) -> dict[str, Any]:
    parser = argparse.ArgumentParser(
        "warpsan-sanitizer",
        description="Takes compute-sanitizer's place with no GPU, and accepts its other options too.",
        allow_abbrev=False,
    )
    grammar.add_program(parser)
    add = parser.add_argument
    add("-v", "--version", action="version", version=f"warpsan-sanitizer {__version__}")
    tools = ("memcheck", "racecheck", "synccheck", "initcheck")
    add("--tool", choices=tools, default="memcheck", help="picks the summary line; every check runs")
    add(
        "--error-exitcode", metavar="N", type=_status, help="the status after an error; 0 keeps the program's"
    )
    add(
        "--log-file", metavar="FILE", type=expanded, help="in place of standard output; %%p is the process id"
    )
    for names, where, purpose in (
        (("--kernel-name", "--kernel-regex", "--filter"), "only_kernels", "check these kernels alone"),
        (("--kernel-name-exclude", "--kernel-regex-exclude", "--exclude"), "skip_kernels", "leave these out"),
    ):
        add(*names, dest=where, metavar="KEY=VALUE", type=_patterns, action="extend", help=purpose)
    add("-s", "--launch-skip", metavar="N", type=int, help="do not check the first N of their launches")
    add("-c", "--launch-count", metavar="N", type=int, help="then check N launches; 0 is all")
    add("--require-cuda-init", choices=_YES_OR_NO, help="no: a run that checks no launch passes")
    add("--check-exit-code", choices=_YES_OR_NO, help="no: do not log the program's own failure")
    add(
        "--print-limit", metavar="N", type=_count, default=100, help="errors to print (default 100); 0 is all"
    )
    add("--print-level", choices=("info", "auto", "warn", "error", "fatal"), help="info prints notes too")
    add("--prefix", default="=" * 9, help="what starts each line")
    add("-q", "--quiet", action="store_true", help="print nothing unless there is an error")
    add("--mode", choices=("launch-and-attach",), help=argparse.SUPPRESS)
    for listed, count, is_told in (
        (_NEEDLESS, None, False),
        (_NEEDLESS_SWITCHES, 0, False),
        (_IGNORED, None, True),
        (_IGNORED_SWITCHES, 0, True),
    ):
        flags = (f"--{name}" for name in listed.split())
        add(*flags, dest="ignored", action=_Ignore, nargs=count, const=is_told, help=argparse.SUPPRESS)
    parser.set_defaults(ignored=())
    grammar.add_checking(parser)
    grammar.add_reporting(parser)
    values = grammar.parse_with_program(parser, _without_answers(words, parser))
    if values["output"] is None and values["format"] != "text":
        parser.error(f"--format {values['format']} needs --output FILE")
    try:
        values["output"] = values["output"] and expanded(values["output"])
    except argparse.ArgumentTypeError as error:
        parser.error(str(error))
    return values


def _without_answers(words: Sequence[str], parser: argparse.ArgumentParser) -> list[str]:
    """Older releases took `yes` or `no` after a switch, which must not be taken for the program."""
    switches = [f"--{name}" for name in (_NEEDLESS_SWITCHES + _IGNORED_SWITCHES).split()]
    kept, rest = [], list(words)
    while rest and rest[0].startswith("-") and rest[0] != "--":
        flag, equals, answer = rest[0].partition("=")
        action = parser._option_string_actions.get(flag)
        answer = answer if equals else "".join(rest[1:2])
        is_answered = flag in switches and answer in _YES_OR_NO
        count = 2 if not equals and (is_answered or (action and action.nargs != 0)) else 1
        kept += [flag] * (answer == "yes") if is_answered else rest[:count]
        del rest[:count]
    return kept + rest


def expanded(name: str) -> str:
    def value(code: re.Match[str]) -> str:
        if code[1] is None:
            raise argparse.ArgumentTypeError(f"in {name}, % must be followed by p, q{{VARIABLE}} or %")
        return {"p": str(os.getpid()), "%": "%"}.get(code[1]) or os.environ.get(code[2], "")

    return re.sub(r"%(p|%|q\{([^}]*)\})?", value, name)


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number, found {text!r}")
    return int(text)


def _status(text: str) -> int:
    """The system keeps eight bits of it, and a failure must not wrap round to success."""
    return int(text) % 256 or int(bool(int(text)))


def _patterns(text: str) -> list[str]:
    key, _, value = text.partition("=")
    if key == "regex" and value:
        return [value]
    value, comma, rest = value.partition(",")
    if not value or key not in ("kernel_name", "kne", "kernel_substring", "kns"):
        raise argparse.ArgumentTypeError(f"expected kne=NAME, kns=PART or regex=PATTERN, found {text!r}")
    pattern = f"^{re.escape(value)}$" if key in ("kernel_name", "kne") else re.escape(value)
    return [pattern, *(_patterns(rest) if comma else ())]
