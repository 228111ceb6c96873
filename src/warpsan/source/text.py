"""Source files as text: their lines, comments, includes and brackets, which take no parser to find."""

import os
import re
from collections.abc import Callable
from enum import Enum, auto
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Concatenate, NamedTuple, ParamSpec, TypeVar, cast

from warpsan import cache
from warpsan.source.frames import Frame, Stack

Answer = TypeVar("Answer")
Question = ParamSpec("Question")

CUDA_SUFFIXES = (".cu", ".cuh")
CPP_SUFFIXES = (".cpp", ".cc", ".cxx")
HOST_SUFFIXES = (*CPP_SUFFIXES, ".c")
ASSEMBLY_SUFFIXES = (".s", ".S", ".asm", ".amdgcn", ".isa", ".dis", ".lst")
_COMMENT_OR_LITERAL = r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|(?<!\w)'(?:\\.|[^'\\\n])*'"""
_LIBRARY = (
    r"/nvidia/\w+/include/|/cuda[-\d.]*/(targets/[^/]+/)?include/|^/usr/(lib|include)/"
    rf"|^{re.escape(cache.PACKAGE)}/(include|gridsync)/"
)
_PYTHON_LIBRARY = r"-packages/(triton|numba|numba_cuda|cupy|tvm)/"
_PYTHON_COMMENT = r"(?<!\S)#(?![a-z])[^\n]*|(?<=[;{}]) *//[^\n]*"  # or that of CUDA C++ in a string
_ASSEMBLY_COMMENT = r'''(;|//)[^\n]*|/\*.*?\*/|"[^"\n]*"'''  # or LLVM IR's


class Grammar(Enum):
    CXX = auto()  # with what CUDA and HIP add
    C = auto()  # what OKL's parser makes of a file
    OPENCL_C = auto()
    PYTHON = auto()  # whose strings may hold CUDA C++
    LLVM_IR = auto()
    PTX = auto()
    ASSEMBLY = auto()


# A frame may name any file. Those with other suffixes, headers among them, are read as C++.
_GRAMMARS = {
    ".cl": Grammar.OPENCL_C,
    ".py": Grammar.PYTHON,
    ".ll": Grammar.LLVM_IR,
    ".ptx": Grammar.PTX,
    **dict.fromkeys(ASSEMBLY_SUFFIXES, Grammar.ASSEMBLY),
}
_COMMENTS = {
    Grammar.PYTHON: _PYTHON_COMMENT,
    Grammar.LLVM_IR: _ASSEMBLY_COMMENT,
    Grammar.ASSEMBLY: _ASSEMBLY_COMMENT,
}


class SourceText(NamedTuple):
    text: str
    grammar: Grammar

    @property
    def code(self) -> str:
        """With comments and literals blanked, and every other character left in its place."""
        return blanked(self.text, _COMMENTS.get(self.grammar, _COMMENT_OR_LITERAL))


def grammar_of(path: str) -> Grammar:
    return _GRAMMARS.get(path[path.rfind(".") :], Grammar.CXX)


def source_of(path: str) -> SourceText:
    return SourceText(read(path), grammar_of(path))


def remembered(
    find: Callable[Concatenate[SourceText, Question], Answer],
) -> Callable[Concatenate[SourceText, Question], Answer]:
    """Keeps the answers by the file's content, so that only the first to ask loads a parser."""

    @lru_cache(maxsize=1024)
    def answer(source: SourceText, /, *args: Question.args, **named: Question.kwargs) -> Answer:
        asked = repr((find.__name__, source.grammar, args, named))
        key = cache.key(find.__module__, _digest(source.text), asked)
        return cache.value(f"syntax/{key}", lambda: find(source, *args, **named))

    return cast("Callable[Concatenate[SourceText, Question], Answer]", answer)


_digest = lru_cache(maxsize=64)(cache.digest)


def read(path: str) -> str:
    """The file's text, or nothing if it is gone: a program may be checked far from its source."""
    if not os.path.isfile(path):
        import linecache

        return "".join(linecache.getlines(path)) if path in linecache.cache else ""  # a notebook's cell
    try:
        status = os.stat(path)
        return _read_version(path, status.st_mtime_ns, status.st_size)
    except OSError:
        return ""


@lru_cache(maxsize=64)
def _read_version(path: str, _modified: int, _size: int) -> str:
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read()


@lru_cache(maxsize=64)
def _split(text: str) -> list[str]:
    return text.split("\n")


def line(frame: Frame) -> str:
    return "".join(_split(read(frame.file))[frame.line - 1 : frame.line])


def code_line(frame: Frame) -> str:
    return "".join(_split(code(frame.file))[frame.line - 1 : frame.line])


def code(path: str) -> str:
    return source_of(path).code


@lru_cache(maxsize=64)
def blanked(text: str, pattern: str = _COMMENT_OR_LITERAL) -> str:
    return re.sub(pattern, lambda found: spaces(found[0]), text, flags=re.S)


def spaces(text: str) -> str:
    """As many, with the same line breaks."""
    return "\n".join(" " * len(line) for line in text.split("\n"))


def includes(content: bytes) -> list[bytes]:
    """What a file includes under any condition. Every check asks, so nothing is decoded or compiled."""
    lines = content.removeprefix(b"\xef\xbb\xbf").splitlines()
    directives = (b"".join(line.split()) for line in lines if b"include" in line)
    named = (line[9:] for line in directives if line.startswith((b"#include<", b'#include"')))
    return [rest.replace(b">", b'"').partition(b'"')[0] for rest in named]


@lru_cache(maxsize=64)
def line_starts(text: str) -> list[int]:
    """And, last, where one more would start."""
    return [0, *accumulate(len(line) + 1 for line in _split(text))]


def line_offset(text: str, number: int) -> int:
    """Where line `number` starts in `text`."""
    starts = line_starts(text)
    return starts[min(max(number, 1), len(starts)) - 1]


@lru_cache(maxsize=1024)
def in_library(path: str) -> bool:
    """Whether this is a header of CUDA or of the system, which the user cannot mend."""
    return re.search(f"{_LIBRARY}|{_PYTHON_LIBRARY}", os.path.normpath(path)) is not None


def shown_path(path: str) -> str:
    """Relative where the file lies below the working directory."""
    return os.path.normpath(path).removeprefix(os.path.join(os.getcwd(), ""))


def user_frames(stack: Stack) -> Stack:
    """The frames in the user's own files, innermost first; the outermost alone if there are none."""
    located = tuple(frame for frame in stack if frame.line)
    return tuple(frame for frame in located if not in_library(frame.file)) or located[-1:]


def closing(text: str, start: int) -> int:
    """The index of the bracket that closes the one at `start`; the length of `text` if none does."""
    opener = text[start]
    closer = {"(": ")", "[": "]", "<": ">", "{": "}"}[opener]
    depth, at = 1, start
    while depth:
        if (end := text.find(closer, at + 1)) < 0:
            return len(text)
        depth, at = depth + text.count(opener, at + 1, end) - 1, end
    return at


def item_spans(text: str, start: int, end: int) -> list[tuple[int, int]]:
    """What lies between the commas that are outside all brackets."""
    commas, depth = [], 0
    for found in re.compile(r"<<|[(\[<{,}>\])]").finditer(text, start, end):
        if found[0] in "([<{":
            depth += 1
        elif found[0] in ")]>}":
            depth = max(depth - 1, 0)
        elif found[0] == "," and not depth:
            commas.append(found.start())
    return [(before + 1, after) for before, after in pairwise([start - 1, *commas, end])]


def split_list(text: str) -> list[str]:
    return [item for start, end in item_spans(text, 0, len(text)) if (item := text[start:end].strip())]
