"""Reads an nvcc command line."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from warpsan.errors import BadInput

# Each option's long name, and its short one.
_WITH_VALUE = {
    "archive-options": "Xarchive", "archiver-binary": "arbin", "compiler-bindir": "ccbin",
    "compiler-options": "Xcompiler", "cudadevrt": "cudadevrt", "cudart": "cudart",
    "default-stream": "default-stream", "define-macro": "D", "dependency-output": "MF",
    "dependency-target-name": "MT", "fmad": "fmad", "ftemplate-depth": "ftemplate-depth", "ftz": "ftz",
    "generate-code": "gencode", "gpu-architecture": "arch", "gpu-code": "code", "include-path": "I",
    "keep-dir": "keep-dir", "library": "l", "library-path": "L", "linker-options": "Xlinker",
    "nvlink-options": "Xnvlink", "options-file": "optf", "output-directory": "odir", "output-file": "o",
    "pre-include": "include", "prec-div": "prec-div", "prec-sqrt": "prec-sqrt", "ptxas-options": "Xptxas",
    "relocatable-device-code": "rdc", "run-args": "run-args", "std": "std", "system-include": "isystem",
    "undefine-macro": "U", "x": "x", "Xcicc": "Xcicc", "Xcudafe": "Xcudafe", "Xfatbin": "Xfatbin",
    "iquote": "iquote", "idirafter": "idirafter",
}  # fmt: skip
_WITHOUT_VALUE = {
    "debug": "g", "device-c": "dc", "device-debug": "G", "dlink-time-opt": "dlto", "verbose": "v",
    "generate-line-info": "lineinfo", "no-exceptions": "noeh", "lib": "lib", "link": "link", "lto": "lto",
    "ltoir": "ltoir",
}  # fmt: skip
_SHORT = _WITH_VALUE | _WITHOUT_VALUE
_JOINED = re.compile(r"-([DUILl]|isystem|iquote|idirafter)(.+)", re.DOTALL)
_DEEPEST_OPTIONS_FILE = 16

SEARCHED = ("I", "isystem", "iquote", "idirafter")
PREPROCESSING = (*SEARCHED, "D", "U", "include")


class Flag(NamedTuple):
    name: str  # the short one, with no dash; empty for an input file
    value: str
    words: tuple[str, ...]  # as it was written


def parse(words: Sequence[str]) -> Iterator[Flag]:
    """An option that is not known here is taken to have no value, so its value passes for an input."""
    rest = iter(words)
    for word in rest:
        spelt, equals, value = word.lstrip("-").partition("=")
        name = _SHORT.get(spelt, spelt)
        if not word.startswith("-"):
            yield Flag("", word, (word,))
        elif name in _WITH_VALUE.values() and not equals:
            following = next(rest, None)
            yield Flag(name, following or "", (word,) if following is None else (word, following))
        elif name not in _SHORT.values() and (joined := _JOINED.fullmatch(word)):
            yield Flag(joined[1], joined[2], (word,))
        else:
            yield Flag(name, value, (word,))


def expanded(words: Sequence[str], folder: str, read: list[str], depth: int = 0) -> Iterator[Flag]:
    """With the flags of each options file in its place. The paths of those files are added to `read`."""
    for flag in parse(words):
        if flag.name != "optf" and (flag.name or not flag.value.startswith("@")):
            yield flag
            continue
        for name in flag.value.split(",") if flag.name else [flag.value[1:]]:
            read.append(os.path.join(folder, name))
            if depth == _DEEPEST_OPTIONS_FILE:
                raise BadInput(f"the options file {name} includes itself")
            yield from expanded(_words_of_file(read[-1]), folder, read, depth + 1)


def _words_of_file(path: str) -> list[str]:
    import shlex

    try:
        with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
            return shlex.split(file.read())
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise BadInput(f"cannot read the options file {path}: {reason}") from None


def architectures(flag: Flag) -> list[str]:
    """The virtual architectures that it asks to compile for, such as `90a`."""
    pattern = {"arch": r"^\W*[a-z]+_(\d+[af]?)", "gencode": r"arch=\W*compute_(\d+[af]?)"}.get(flag.name)
    return re.findall(pattern, flag.value) if pattern else []


def capability(architecture: str) -> int:
    return int("".join(filter(str.isdigit, architecture)) or 0)
