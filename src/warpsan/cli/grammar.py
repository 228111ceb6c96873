"""The command line's grammar. Only the parser of the command in use is built, to save start-up time."""

import argparse
from collections.abc import Sequence
from functools import partial
from typing import Any

from warpsan import __version__
from warpsan.cli.arguments import module_of
from warpsan.cli.output import FORMS
from warpsan.device.profile import H100
from warpsan.options import BARRIER_RULES, Options

_DEFAULT = Options()
_FORMATTER = partial(argparse.HelpFormatter, width=100)  # asking for the terminal's width imports shutil
_EXIT_STATUSES = (
    "exit status: 0 clean or proved, 1 hazards, 2 bad input or usage, 3 inconclusive, "
    "4 no hazard but the program failed, 130 interrupted"
)
COMMANDS = {
    "check": "build and check a program, or kernels by themselves",
    "run": "check the kernels of a program that is already built",
    "prove": "show that kernels are free of races for all inputs",
    "fix": "repair a file's hazards, and print the patch",
    "translate": "turn OKL into CUDA, HIP, OpenCL or SYCL",
    "bisect": "name the optimiser pass that breaks a kernel",
    "explain": "describe a kind of finding and its cures",
    "include-dir": "print the folder of warpsan's CUDA headers",
    "completion": "print a script that lets a shell complete warpsan's options",
}


def parse(words: Sequence[str]) -> tuple[str, dict[str, Any]]:
    """The command, and the values given for it. Words after `--` are `args`, if there are any."""
    command = words[0] if words and words[0] in COMMANDS else _top_level(words)
    rest = list(words[1:])
    parser = argparse.ArgumentParser(
        f"warpsan {command}", description=COMMANDS[command], allow_abbrev=False, formatter_class=_FORMATTER
    )
    module_of(command).add_arguments(parser)
    if command == "run":
        return command, parse_with_program(parser, rest)
    end = rest.index("--") if "--" in rest and command in ("check", "fix") else len(rest)
    values = vars(parser.parse_intermixed_args(rest[:end]))
    if "arguments" in values:
        values["arguments"] = dict(values["arguments"] or ())
    return command, values | ({"args": rest[end + 1 :]} if rest[end + 1 :] else {})


def add_program(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTIONS] PROGRAM [ARGS]"
    parser.add_argument("command", metavar="PROGRAM [ARGS]", nargs=argparse.REMAINDER, help="what to run")


def parse_with_program(parser: argparse.ArgumentParser, words: Sequence[str]) -> dict[str, Any]:
    values = vars(parser.parse_args(words))
    values["command"] = values["command"][values["command"][:1] == ["--"] :]
    if not values["command"]:
        parser.error("name a program to run")
    return values


def command_parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """The top-level parser, and an empty one for each command."""
    parser = argparse.ArgumentParser(
        "warpsan", description="Finds GPU synchronisation bugs with no GPU present.", epilog=_EXIT_STATUSES
    )
    parser.add_argument("--version", action="version", version=f"warpsan {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    return parser, {name: commands.add_parser(name, help=summary) for name, summary in COMMANDS.items()}


def _top_level(words: Sequence[str]) -> str:
    """Prints the help, the version or an error."""
    return str(command_parsers()[0].parse_args(words).command)


def _assignment(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not (name and value):
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, found {text!r}")
    return name, value


class _Cluster(argparse.Action):
    """The word has two meanings, and only an address has a colon."""

    def __call__(
        self, parser: object, namespace: argparse.Namespace, values: Any, option_string: object = None
    ) -> None:
        setattr(namespace, "scheduler" if ":" in values else "cluster", values)


def add_launch(
    parser: argparse.ArgumentParser, title: str = "bare kernels (whatever is not given is chosen)"
) -> None:
    add = parser.add_argument_group(title).add_argument
    add("--kernel", metavar="NAME", help="launch this kernel alone, such as 'scan<int,256>'")
    add("--grid", metavar="X[,Y,Z]", help="blocks in the grid")
    add("--block", metavar="X[,Y,Z]", help="threads in a block")
    add(
        "--cluster",
        metavar="X[,Y,Z]|ADDRESS",
        action=_Cluster,
        help="blocks in a cluster; or a Dask scheduler to spread the check over, as HOST:PORT",
    )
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


def add_compiler(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("compiling").add_argument
    add("-D", dest="defines", metavar="NAME[=V]", action="append", help="define a macro")
    add("-I", dest="includes", metavar="DIR", action="append", help="search DIR for headers")
    add("-G", dest="device_debug", action="store_true", help="do not optimise device code")
    add("--nvcc", metavar="PATH", help="your own nvcc, in place of the one installed with warpsan")
    add("--clang", metavar="PATH", help="the clang for OpenCL C and HIP, in place of the one on PATH")
    add("--compile-commands", metavar="FILE", help="take each file's flags from this compile_commands.json")
    add(
        "--barriers",
        choices=BARRIER_RULES,
        help="where OKL gets barriers (default: auto to translate, else occa)",
    )


def add_proving(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("proving").add_argument
    add(
        "--assume",
        dest="assumptions",
        metavar="EXPRESSION",
        action="append",
        help="a C expression over the arguments, blockDim and gridDim",
    )
    add(
        "--query-seconds",
        metavar="S",
        type=float,
        help=f"the limit for each question to the solver (default {_DEFAULT.query_seconds:g})",
    )


def add_selection(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("choosing launches (the rest run unchecked)").add_argument
    add("--only", dest="only_kernels", metavar="REGEX", action="append", help="check these kernels alone")
    add("--skip", dest="skip_kernels", metavar="REGEX", action="append", help="do not check these kernels")
    add("--launch-skip", metavar="N", type=int, help="do not check the first N of their launches")
    add("--launch-count", metavar="N", type=int, help="then check N launches")


def add_checking(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("checking").add_argument
    add("--settings", metavar="FILE", help="in place of the nearest warpsan.toml or pyproject.toml")
    add("--arch", metavar="NAME", help=f"the device: sm_NN or gfxNNN (default {_DEFAULT.arch})")
    add("--multiprocessors", metavar="N", type=int, help=f"on the device (default {H100.multiprocessors})")
    add("--jobs", metavar="N", type=int, help="cores to use (default all); findings do not depend on it")
    add(
        "--schedules", metavar="N", type=int, help="orders to try where threads communicate (default up to 4)"
    )
    add("--seed", metavar="N", type=int, help="run this one schedule")
    add("--max-steps", metavar="N", type=int, help=f"the step limit (default {_DEFAULT.max_steps:,})")


def add_reporting(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXIT_STATUSES
    add = parser.add_argument_group("reporting").add_argument
    add("--strict", action=argparse.BooleanOptionalAction, help="turn notes into findings")
    add("--allow", metavar="KIND", action="append", help="do not count this kind, or this cause")
    add("--baseline", metavar="FILE", help="do not count the findings that this file holds")
    add("--write-baseline", action="store_true", help="accept every finding into the baseline")
    add("--confirm", action="store_true", help="replay each race in the other order, and show what changes")
    add("--format", choices=tuple(FORMS), default="text")
    add("--output", metavar="FILE", help="write the report here, not to standard error; - is standard output")
