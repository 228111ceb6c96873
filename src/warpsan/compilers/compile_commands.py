"""The flags with which a project's own build compiles a file, from its compile_commands.json."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from warpsan import cache
from warpsan.compilers.freshness import Inputs, kept
from warpsan.errors import BadInput
from warpsan.options import Options

_NAME = "compile_commands.json"
_BUILD_FOLDERS = ("", "build")
HEADER_SUFFIXES = (".cuh", ".h", ".hpp")
# Those that change what the code means. The rest concern warnings, output files and speed.
_KEPT = (
    "std", "default-stream", "use_fast_math", "ftz", "prec-div", "prec-sqrt", "fmad", "restrict", "noeh",
    "ftemplate-depth", "static-global-template-stub", "device-entity-has-hidden-visibility", "rdc",
    "allow-unsupported-compiler",
)  # fmt: skip
_KEPT_FOR_THE_HOST = (
    "-fopenmp", "-fno-exceptions", "-fno-rtti", "-fpermissive", "-fno-strict-aliasing", "-funsigned-char",
    "-fsigned-char", "-fwrapv", "-pthread", "-march", "-mavx", "-msse", "-mfma", "-mf16c", "-mbmi", "-D",
)  # fmt: skip


class _Entry(NamedTuple):
    file: str  # with no links in it
    folder: str
    command: str | list[str]


def project_flags(path: str, options: Options) -> tuple[str, ...]:
    """As nvcc takes them. A header borrows those of the nearest CUDA file, as does any file if the user
    named the database."""
    path = os.path.realpath(options.draft_of or path)
    for database in _databases(path, options.compile_commands):
        borrows = options.compile_commands is not None or path.endswith(HEADER_SUFFIXES)
        if (flags := _kept_flags(database, path, borrows)) is not None:
            return flags
    return ()


def _databases(path: str, named: str | None) -> Iterator[str]:
    if named is not None:
        yield os.path.abspath(os.path.join(named, _NAME) if os.path.isdir(named) else named)
        return
    while path != (path := os.path.dirname(path)):
        yield from filter(os.path.isfile, (os.path.join(path, build, _NAME) for build in _BUILD_FOLDERS))


def _kept_flags(database: str, path: str, borrows: bool) -> tuple[str, ...] | None:
    def make(_: str) -> tuple[tuple[str, ...] | None, Inputs]:
        entries, read = _entries(database), [database]
        entry = next((entry for entry in entries if entry.file == path), None)
        if entry is None and borrows:
            cuda = (entry for entry in entries if entry.file.endswith(".cu"))
            entry = max(cuda, key=lambda entry: _nearness(entry.file, path), default=None)
        return entry and tuple(_flags(database, entry, read)), Inputs(read, [])

    return kept(cache.key(__name__, database, path, str(borrows)), make)


def _nearness(one: str, other: str) -> tuple[bool, int]:
    stems = {os.path.splitext(os.path.basename(path))[0] for path in (one, other)}
    return len(stems) == 1, len(os.path.commonpath([one, other]))


def _entries(database: str) -> list[_Entry]:
    import json

    try:
        with open(database, encoding="utf-8-sig", errors="surrogateescape") as file:
            rows = json.load(file)
        entries = []
        for row in rows:
            folder = os.path.join(os.path.dirname(database), row["directory"])
            source = os.path.realpath(os.path.join(folder, row["file"]))
            entries.append(_Entry(source, folder, row.get("arguments") or row["command"]))
    except OSError as error:
        raise BadInput(f"{database}: {error.strerror}") from None
    except ValueError as error:
        raise BadInput(f"{database} is not JSON in UTF-8: {error}") from None
    except (KeyError, TypeError):
        raise BadInput(f"{database}: each entry needs a directory, a file, and a command") from None
    return entries


def _flags(database: str, entry: _Entry, read: list[str]) -> Iterator[str]:
    import shlex

    from warpsan.compilers import nvcc_flags

    try:
        command = entry.command
        words = shlex.split(command) if isinstance(command, str) else list(map(str, command))
    except (ValueError, TypeError) as error:
        raise BadInput(f"{database}: the command for {entry.file} cannot be read: {error}") from None
    is_nvcc = any(os.path.basename(word).endswith("nvcc") for word in words[:2])  # it may follow ccache
    for flag in nvcc_flags.expanded(words[1:], entry.folder, read):
        name, value = flag.name, flag.value
        if name in nvcc_flags.PREPROCESSING:
            # nvcc reads a list, in which a comma that is quoted or escaped is no separator.
            items = re.findall(r'(?:\\.|"[^"]*"|[^,])+', value) if is_nvcc else [value]
            for item in items:
                item = item.replace("\\,", ",") if is_nvcc else item
                placed = os.path.join(entry.folder, item)
                is_path = name in nvcc_flags.SEARCHED or (name == "include" and os.path.exists(placed))
                yield from (f"-{name}", placed if is_path else item)
        elif name == "std":
            yield from [f"-std=c++{level}" for level in re.findall(r"\+\+(03|11|14|17|20|23)$", value)]
        elif name in _KEPT:
            yield f"-{name}={value}" if value else f"-{name}"
        elif name == "dc" or (name, value) == ("x", "cu"):
            yield "-rdc=true" if name == "dc" else "-x=cu"
        elif name in ("arch", "gencode"):
            yield from (f"-arch=compute_{number}" for number in nvcc_flags.architectures(flag))
        else:
            given = re.split("[, ]", value) if name == "Xcompiler" else [f"-{name}={value}".rstrip("=")]
            yield from (f"-Xcompiler={word}" for word in given if word.startswith(_KEPT_FOR_THE_HOST))
