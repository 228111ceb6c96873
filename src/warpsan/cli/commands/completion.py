"""`warpsan completion`."""

import argparse
from typing import Any

from warpsan.cli import grammar
from warpsan.cli.arguments import module_of
from warpsan.model import causes

_PATHS = ("FILE", "FILE.ll", "FILE.okl", "PATH", "PROGRAM [ARGS]")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = 'for example, in ~/.bashrc: eval "$(warpsan completion bash)"'
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))


def obey(values: dict[str, Any]) -> int:
    import shtab

    whole, parsers = grammar.command_parsers()
    for name, parser in parsers.items():
        module_of(name).add_arguments(parser)
        for action in parser._actions:
            if action.metavar == "KIND":
                action.choices = sorted(causes.KINDS)
            elif action.metavar in (*_PATHS, "DIR"):
                vars(action)["complete"] = shtab.DIRECTORY if action.metavar == "DIR" else shtab.FILE
    print(shtab.complete(whole, values["shell"]))
    return 0
