"""Runs the C preprocessor as OCCA would, and remembers where each line came from."""

import codecs
import os
import re
from bisect import bisect_right
from collections.abc import Sequence

from warpsan import cache
from warpsan.compilers.programs import find_host_compiler
from warpsan.compilers.running import run
from warpsan.errors import BadInput
from warpsan.options import Options
from warpsan.source.frames import Frame

_OCCA_MACROS = (
    "__OKL__=1", "__OCCA__=1", "OCCA_USING_GPU=1", "OCCA_MAJOR_VERSION=2", "OCCA_MINOR_VERSION=0",
    "OCCA_PATCH_VERSION=0", "OCCA_VERSION=20000", "OKL_VERSION=20000", 'OKL_KERNEL_HASH="unknown"',
    "and=&&", "and_eq=&=", "bitand=&", "bitor=|", "compl=~", "not=!", "not_eq=!=", "or=||", "or_eq=|=",
    "xor=^", "xor_eq=^=",
)  # fmt: skip
_C_HEADERS = ("assert", "complex", "float", "inttypes", "limits", "math", "stdbool", "stddef", "stdint",
              "stdio", "stdlib", "string")  # fmt: skip
# OCCA leaves these for the target's compiler.
_STANDARD_HEADERS = (
    *(f"{name}.h" for name in _C_HEADERS),
    *(f"c{name}" for name in _C_HEADERS),
    *("algorithm", "limits", "type_traits", "utility"),
)
_HEADER_PRAGMA = "#pragma standard_header "
_LINE_MARKER = re.compile(r'# (\d+) "((?:[^"\\]|\\.)*)"')


class Preprocessed:
    """Preprocessed text. It is ASCII, so that offsets in bytes and in characters agree."""

    def __init__(self, lines: Sequence[str], frames: Sequence[Frame], headers: Sequence[str]) -> None:
        self.text = "\n".join(lines) + "\n"
        self.headers = tuple(dict.fromkeys(headers))
        self._frames = frames
        self._starts = [0, *(found.end() for found in re.finditer("\n", self.text))][: len(frames)]

    def frame(self, offset: int) -> Frame:
        return self._frames[bisect_right(self._starts, offset) - 1]


def error(frame: Frame, message: str) -> BadInput:
    return BadInput(f"{frame.file}:{frame.line}: {message}")


def preprocess(path: str, options: Options, mode: str) -> Preprocessed:
    """`mode` is OCCA's name for the target."""
    try:
        with open(path, "rb") as file:
            start = file.read(2)
    except OSError as reason:
        raise BadInput(f"cannot read {path}: {reason.strerror}") from None
    if start in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        raise BadInput(f"{path} is in UTF-16; save it as UTF-8")
    command = [find_host_compiler(), "-E", "-x", "c++", "-undef", "-nostdinc", "-w", "-fno-operator-names"]
    flags = [f"-D{macro}" for macro in (*_OCCA_MACROS, f'OKL_MODE="{mode}"', *options.defines)]
    flags += [f"-I{folder}" for folder in (*options.includes, _stand_in_headers())]
    spelt = os.path.join(".", path) if path.startswith(("-", "@")) else path
    lines = run([*command, "-dD", *flags, spelt]).output.split("\n")
    _expand_pragmas(lines, command)
    return _located(lines, path)


def _stand_in_headers() -> str:
    for name in _STANDARD_HEADERS:

        def write(draft: str, name: str = name) -> None:
            with open(draft, "w", encoding="ascii") as file:
                file.write(f"{_HEADER_PRAGMA}{name}\n")

        path = cache.file(os.path.join("okl", "include", name), write)
    return os.path.dirname(path)


def _expand_pragmas(lines: list[str], command: list[str]) -> None:
    """OCCA expands macros in a pragma, as in `#pragma unroll p_Nq`. C's preprocessor does not."""
    pragmas = [
        at
        for at, line in enumerate(lines)
        if re.match(r"#pragma (?!standard_header)\w+.*[\W][A-Za-z_]", line)
    ]
    if not pragmas:
        return
    wanted = set(pragmas)
    script = [
        f"@{line[1:].removeprefix('pragma')}" if at in wanted else line
        for at, line in enumerate(lines)
        if at in wanted or line.startswith(("#define", "#undef"))
    ]
    expanded = re.findall(r"^@ *(.*)", run([*command, "-P", "-"], text="\n".join(script)).output, re.M)
    for at, text in zip(pragmas, expanded, strict=False):
        lines[at] = f"#pragma {text}"


def _located(output: list[str], path: str) -> Preprocessed:
    lines, frames, headers = [""], [Frame(path, 1)], []
    file, number = path, 1
    for line in output:
        if marker := _LINE_MARKER.match(line):
            file, number = re.sub(r"\\(.)", r"\1", marker[2]), int(marker[1])
            continue
        if line.startswith(_HEADER_PRAGMA):
            headers.append(line.removeprefix(_HEADER_PRAGMA))
        elif not (file.startswith("<") or line.startswith(("#define", "#undef"))):
            line = re.sub(r"^#pragma occa attributes\b", "", line)
            lines.append(re.sub(r"[^\0-\x7f]", _escaped, line))
            frames.append(Frame(file, number))
        number += 1
    return Preprocessed(lines, frames, headers)


def _escaped(character: re.Match[str]) -> str:
    """Only a string can hold one: the preprocessor has spelt out those in names."""
    return "".join(f"\\{byte:03o}" for byte in os.fsencode(character[0]))
