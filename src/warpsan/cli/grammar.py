"""The command line's grammar. Only the parser of the command in use is built, to save start-up time."""

import argparse
from collections.abc import Sequence
from functools import partial
from typing import Any

from warpsan import __version__
from warpsan.cli.output import FORMS
from warpsan.device.profile import H100
from warpsan.model import causes
from warpsan.options import BARRIER_RULES, Options

_DEFAULT = Options()
_FORMATTER = partial(argparse.HelpFormatter, width=100)  # asking for the terminal's width imports shutil
_EXIT_STATUSES = (
    "exit status: 0 clean or proved, 1 hazards, 2 bad input or usage, 3 inconclusive, "
    "4 no hazard but the program failed, 130 interrupted"
)
_PATHS = ("FILE", "FILE.ll", "FILE.okl", "PATH", "PROGRAM [ARGS]")


def parse(words: Sequence[str]) -> tuple[str, dict[str, Any]]:
    """The command, and the values given for it. Words after `--` are `args`, if there are any."""
    command = words[0] if words and words[0] in _COMMANDS else _top_level(words)
    rest, (summary, add_arguments) = list(words[1:]), _COMMANDS[command]
    parser = argparse.ArgumentParser(
        f"warpsan {command}", description=summary, allow_abbrev=False, formatter_class=_FORMATTER
    )
    add_arguments(parser)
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


def _command_parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """The top-level parser, and an empty one for each command."""
    parser = argparse.ArgumentParser(
        "warpsan", description="Finds GPU synchronisation bugs with no GPU present.", epilog=_EXIT_STATUSES
    )
    parser.add_argument("--version", action="version", version=f"warpsan {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    return parser, {name: commands.add_parser(name, help=summary) for name, (summary, _) in _COMMANDS.items()}


def _top_level(words: Sequence[str]) -> str:
    """Prints the help, the version or an error."""
    return str(_command_parsers()[0].parse_args(words).command)


def completion_script(shell: str) -> str:
    import shtab

    whole, parsers = _command_parsers()
    for name, (_, add_arguments) in _COMMANDS.items():
        add_arguments(parsers[name])
        for action in parsers[name]._actions:
            if action.metavar == "KIND":
                action.choices = sorted(causes.KINDS)
            elif action.metavar in (*_PATHS, "DIR"):
                vars(action)["complete"] = shtab.DIRECTORY if action.metavar == "DIR" else shtab.FILE
    return str(shtab.complete(whole, shell))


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


def _add_launch(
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


def _add_compiler(parser: argparse.ArgumentParser) -> None:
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


def _add_proving(parser: argparse.ArgumentParser) -> None:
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


def _add_selection(parser: argparse.ArgumentParser) -> None:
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


def _check(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTIONS] FILE... [-- ARGS]"
    add = parser.add_argument
    add(
        "files",
        metavar="FILE",
        nargs="+",
        help=".cu .ptx .hip .cl .ll .bc .s .okl; a main() is run with ARGS",
    )
    add("--each", action="store_true", help="check each file alone, not as one program")
    _add_launch(parser)
    _add_compiler(parser)
    add_checking(parser)
    _add_selection(parser)
    add("--explain", action="store_true", help="say why each AMDGPU wait is or is not needed")
    add_reporting(parser)


def _run(parser: argparse.ArgumentParser) -> None:
    add_program(parser)
    add_checking(parser)
    _add_selection(parser)
    add_reporting(parser)


def _prove(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTIONS] FILE..."
    parser.add_argument("files", metavar="FILE", nargs="+", help=".cu .ptx .hip .cl .ll .bc .okl")
    _add_proving(parser)
    _add_launch(parser, "the launch (whatever is not given may be anything)")
    _add_compiler(parser)
    add_checking(parser)
    add_reporting(parser)


def _fix(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--write] [--trim] [OPTIONS] FILE [-- ARGS]"
    add = parser.add_argument
    add("file", metavar="FILE", help=".cu .hip .cl .py .okl .ll .s; a program is run with ARGS")
    add("--write", action="store_true", help="change the file, as well as print the patch")
    add("--trim", action="store_true", help="also drop and narrow barriers, where that is proved safe")
    add("--through", metavar="SOURCE", help="compile or run SOURCE, which includes or imports FILE")
    _add_proving(parser)
    _add_launch(parser)
    _add_compiler(parser)
    add_checking(parser)
    add_reporting(parser)


def _translate(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s --to LANGUAGE [OPTIONS] FILE.okl"
    parser.add_argument("file", metavar="FILE.okl", help="its translation goes to standard output")
    add = parser.add_argument_group("translating").add_argument
    add("--to", required=True, choices=("cuda", "hip", "opencl", "sycl"))
    add("--warp-size", metavar="N", type=int, help="the threads in the target's warps or sub-groups")
    add("--kernel", metavar="NAME", help="translate this kernel alone")
    _add_compiler(parser)
    _add_proving(parser)
    add_checking(parser)
    add_reporting(parser)


def _bisect(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE --passes PIPELINE [--opt PATH] [OPTIONS]"
    add = parser.add_argument
    add("file", metavar="FILE", help="LLVM IR, in a .ll or .bc file")
    add("--passes", metavar="PIPELINE", required=True, help="as opt takes it, such as 'default<O3>'")
    add("--opt", metavar="PATH", help="the opt to run, or llvmlite (default: the one on PATH, if any)")
    _add_launch(parser, "the launch (whatever is not given is chosen)")
    add_checking(parser)
    add_reporting(parser)


def _explain(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", metavar="KIND", nargs="?", help="such as data-race; omit it for the list")


def _include_dir(parser: argparse.ArgumentParser) -> None:
    parser.epilog = 'for example: nvcc -I"$(warpsan include-dir)" app.cu'


def _completion(parser: argparse.ArgumentParser) -> None:
    parser.epilog = 'for example, in ~/.bashrc: eval "$(warpsan completion bash)"'
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))


# The summary of each, and what adds its arguments.
_COMMANDS = {
    "check": ("build and check a program, or kernels by themselves", _check),
    "run": ("check the kernels of a program that is already built", _run),
    "prove": ("show that kernels are free of races for all inputs", _prove),
    "fix": ("repair a file's hazards, and print the patch", _fix),
    "translate": ("turn OKL into CUDA, HIP, OpenCL or SYCL", _translate),
    "bisect": ("name the optimiser pass that breaks a kernel", _bisect),
    "explain": ("describe a kind of finding and its cures", _explain),
    "include-dir": ("print the folder of warpsan's CUDA headers", _include_dir),
    "completion": ("print a script that lets a shell complete warpsan's options", _completion),
}
