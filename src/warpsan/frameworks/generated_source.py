"""CUDA source that exists only as a string. It is kept as a file, so that reports can show its lines."""

import os
import re
import sys
from collections import Counter
from functools import lru_cache
from pathlib import Path

from warpsan import cache
from warpsan.source import text
from warpsan.source.quoting import escaped

_FOLDER = "generated"
_TELLING_LENGTH = 12  # a shorter line could come from anywhere
_POSITION = r"(\.loc\s+|\binlined_at\s+)({})\s+(\d+)\s+(\d+)"


def saved(source: str, name: str) -> str:
    """The path of a file that holds `source`."""
    entry = f"{_FOLDER}/{cache.digest(source)[:12]}/{name}"
    return cache.file(entry, lambda path: Path(path).write_text(source, "utf-8", "replace"))


def with_own_lines(source: str, name: str) -> str:
    """The source, made to refer to its saved copy wherever it is compiled."""
    return as_if_in(saved(source, name), source)


def as_if_in(path: str, source: str) -> str:
    quoted = re.sub(r'["\\]', r"\\\g<0>", path)
    return f'#line 1 "{quoted}"\n{source}'


def is_generated(path: str) -> bool:
    return path.startswith(os.path.join(cache.folder(), _FOLDER))


def relocated(ptx: str) -> str:
    """The PTX with each generated line that the user wrote in a Python string pointing to that string."""
    files = {int(number): path for number, path in re.findall(r'^\s*\.file\s+(\d+)\s+"(.*?)"', ptx, re.M)}
    spare = max(files, default=0)
    for number, quoted in files.items():
        path = os.path.join(cache.folder(), _FOLDER, quoted.rpartition(f"/{_FOLDER}/")[2])
        if f"/{_FOLDER}/" in quoted and (found := _home(text.read(path))):
            spare += 1
            home, lines = found

            def moved(position: re.Match[str], file: int = spare, lines: dict[int, int] = lines) -> str:
                line = lines.get(int(position[3]))
                return f"{position[1]}{file} {line} {position[4]}" if line else position[0]

            ptx = re.sub(_POSITION.format(number), moved, ptx) + f'\n.file {spare} "{escaped(home)}"\n'
    return ptx


def _home(source: str) -> tuple[str, dict[int, int]] | None:
    """The user's file that has the most of `source`, and its line for each line that came from there."""
    wanted = _bare_lines(source)
    telling = {line for line in wanted if len(line) >= _TELLING_LENGTH}
    # An operation as short as `h[k] += 1` tells too, but only in quotes, since it is also Python.
    quotable = telling | {line for line in wanted if "[" in line and "=" in line}
    written = {path: text.read(path) for path in _user_files()}
    scores = {
        path: sum(map(len, telling & {*_bare_lines(code)} | quotable & {*_quoted_lines(code)}))
        for path, code in written.items()
    }
    if not any(scores.values()):
        return None
    home = max(scores, key=scores.__getitem__)
    quoted = _quoted_lines(written[home])
    lines = {
        number: quoted[line] for number, line in enumerate(wanted, 1) if line in quotable and line in quoted
    }
    return home, lines | _aligned(wanted, _bare_lines(written[home]))


def _aligned(wanted: list[str], written: list[str]) -> dict[int, int]:
    from difflib import SequenceMatcher

    # Lines that a template filled in differ, but keep their distance from those that do not.
    runs = [
        (start, start + size, there - start)
        for start, there, size in SequenceMatcher(None, wanted, written, False).get_matching_blocks()
        if any(len(line) >= _TELLING_LENGTH for line in wanted[start : start + size])
    ]
    lines = {index: index + shift for start, end, shift in runs for index in range(start, end)}
    for start, end, shift in runs:
        for indices in (range(end, len(wanted)), range(start - 1, -1, -1)):
            for index in indices:
                there = index + shift
                if index in lines or not 0 <= there < len(written):
                    break
                if SequenceMatcher(None, wanted[index], written[there]).ratio() < 0.5:
                    break
                lines[index] = there
    return {index + 1: there + 1 for index, there in lines.items()}


@lru_cache(maxsize=1024)
def _bare_lines(source: str) -> list[str]:
    """Without what Python's quoting and formatting add around them."""
    unquoted = re.sub(r"""^.*("{3}|'{3})(?=.*\w)|("{3}|'{3})[^\w\n]*$""", "", source, flags=re.M)
    return [line.strip().rstrip(";") for line in unquoted.replace("{{", "{").replace("}}", "}").split("\n")]


@lru_cache(maxsize=1024)
def _quoted_lines(source: str) -> dict[str, int]:
    """The lines inside short strings, with where each is written. One that is written twice is left out."""
    found = [
        (part.strip().rstrip(";"), number)
        for number, line in enumerate(source.split("\n"), 1)
        for _, inside in re.findall(r"""(["'])((?:\\.|[^\\])*?)\1""", line)
        for part in inside.replace('\\"', '"').split("\\n")
    ]
    counts = Counter(line for line, _ in found)
    return {line: number for line, number in found if counts[line] == 1}


def _user_files() -> list[str]:
    own = (os.path.dirname(os.__file__), cache.PACKAGE)
    modules = (module for module in list(sys.modules.values()) if isinstance(module, type(sys)))
    paths = {str(object.__getattribute__(module, "__dict__").get("__file__")) for module in modules}
    return sorted(
        os.path.abspath(path)
        for path in paths
        if path.endswith(".py") and "-packages/" not in path and not path.startswith(own)
    )
