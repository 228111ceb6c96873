"""The command line's grammar. Only the parser of the command in use is built, to save start-up time."""

import argparse
from collections.abc import Sequence
from functools import partial
from typing import Any

from warpsan import __version__
from warpsan.options import Options

_DEFAULT = Options()
_FORMATTER = partial(argparse.HelpFormatter, width=100)  # asking for the terminal's width imports shutil
_EXIT_STATUSES = (
    "exit status: 0 clean, 1 hazards, 2 bad input or usage, 3 inconclusive, "
    "4 no hazard but the program failed, 130 interrupted"
)
_COMMANDS = {
    "check": "build and check CUDA source, bare kernels or PTX",
    "run": "check the kernels of a program that is already built",
    "explain": "describe a kind of finding and its cures",
}


def parse(words: Sequence[str]) -> tuple[str, dict[str, Any]]:
    """The command, and the values given for it."""
    command = words[0] if words and words[0] in _COMMANDS else _top_level(words)
    rest = list(words[1:])
    parser = argparse.ArgumentParser(
        f"warpsan {command}", description=_COMMANDS[command], allow_abbrev=False, formatter_class=_FORMATTER
    )
    if command == "explain":
        parser.add_argument("kind", metavar="KIND", nargs="?", help="such as data-race; omit it for the list")
        return command, vars(parser.parse_args(rest))
    parser.epilog = _EXIT_STATUSES
    if command == "run":
        parser.usage = "%(prog)s [OPTIONS] PROGRAM [ARGS]"
        parser.add_argument("command", metavar="PROGRAM [ARGS]", nargs=argparse.REMAINDER, help="what to run")
        _add_common(parser)
        values = vars(parser.parse_args(rest))
        values["command"] = values["command"][values["command"][:1] == ["--"] :]
        if not values["command"]:
            parser.error("name a program to run")
        return command, values
    parser.usage = "%(prog)s [OPTIONS] FILE... [-- ARGS]"
    parser.add_argument("files", metavar="FILE", nargs="+", help=".cu or .ptx; a main() is run with ARGS")
    _add_launch(parser)
    _add_compiler(parser)
    _add_common(parser)
    end = rest.index("--") if "--" in rest else len(rest)
    values = vars(parser.parse_intermixed_args(rest[:end]))
    return command, values | {"args": rest[end + 1 :], "arguments": dict(values["arguments"] or ())}


def _top_level(words: Sequence[str]) -> str:
    """Prints the help, the version or an error."""
    parser = argparse.ArgumentParser(
        "warpsan", description="Finds GPU synchronisation bugs with no GPU present.", epilog=_EXIT_STATUSES
    )
    parser.add_argument("--version", action="version", version=f"warpsan {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        commands.add_parser(name, help=summary)
    return str(parser.parse_args(words).command)


def _assignment(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not (name and value):
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, found {text!r}")
    return name, value


def _add_launch(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("bare kernels (whatever is not given is chosen)").add_argument
    add("--kernel", metavar="NAME", help="launch this kernel alone, such as 'scan<int,256>'")
    add("--grid", metavar="X[,Y,Z]", help="blocks in the grid")
    add("--block", metavar="X[,Y,Z]", help="threads in a block")
    add("--cluster", metavar="X[,Y,Z]", help="blocks in a cluster")
    add("--shared-bytes", metavar="N", type=int, help="dynamic shared memory")
    add("--cooperative", action="store_true", help="launch with all blocks resident together")
    add(
        "--arg",
        dest="arguments",
        metavar="NAME=VALUE",
        action="append",
        type=_assignment,
        help="a number; for a pointer, [ELEMENTS], FILE.npy or null",
    )


def _add_compiler(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("compiling").add_argument
    add("-D", dest="defines", metavar="NAME[=V]", action="append", help="define a macro")
    add("-I", dest="includes", metavar="DIR", action="append", help="search DIR for headers")
    add("-G", dest="device_debug", action="store_true", help="do not optimise device code")
    add("--nvcc", metavar="PATH", help="your own nvcc, in place of the one installed with warpsan")


def _add_common(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("checking").add_argument
    add("--arch", metavar="sm_NN", help=f"the device's architecture (default {_DEFAULT.arch})")
    add(
        "--multiprocessors", metavar="N", type=int, help=f"on the device (default {_DEFAULT.multiprocessors})"
    )
    add("--jobs", metavar="N", type=int, help="cores to use (default all); findings do not depend on it")
    add(
        "--schedules", metavar="N", type=int, help="orders to try where threads communicate (default up to 4)"
    )
    add("--seed", metavar="N", type=int, help="run this one schedule")
    add("--max-steps", metavar="N", type=int, help=f"the step limit (default {_DEFAULT.max_steps:,})")
    add = parser.add_argument_group("reporting").add_argument
    add("--strict", action="store_true", help="turn notes into findings")
    add("--allow", metavar="KIND", action="append", help="do not count this kind, or this cause")
    add("--format", choices=("text", "json"), default="text")
    add("--output", metavar="FILE", help="write the report here, not to standard error; - is standard output")
