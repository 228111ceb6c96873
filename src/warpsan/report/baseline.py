"""The findings that a project has accepted for now. docs/ci.md describes the file."""

import fcntl
import json
import os
from collections import Counter
from typing import NamedTuple

from warpsan.errors import BadInput
from warpsan.files import replace_file
from warpsan.report.data import Diagnostic, ReportData
from warpsan.source import text

FORMAT_VERSION = 1


class Identity(NamedTuple):
    """What identifies a finding from one commit to the next, when its lines may have moved."""

    kind: str
    kernel: str
    places: tuple[tuple[str, str], ...]  # a file and the code on its line, for each of the user's frames


def identity(diagnostic: Diagnostic, root: str) -> Identity:
    """Spacing and comments are left out, so reformatting a line changes nothing."""
    places = {
        (os.path.relpath(os.path.realpath(frame.file), root), "".join(text.code_line(frame).split()))
        for stack in diagnostic.stacks
        for frame in stack
    }
    return Identity(diagnostic.kind, diagnostic.kernel, tuple(sorted(places)))


class Baseline:
    """The entries of a file that no finding has matched yet."""

    def __init__(self, path: str) -> None:
        self._path, self._left = path, read(path)

    def take(self, diagnostic: Diagnostic) -> bool:
        entry = identity(diagnostic, _root_of(self._path))
        self._left[entry] -= 1
        return self._left[entry] >= 0

    def unused(self, report: ReportData) -> list[Identity]:
        return [entry for entry in self._left.elements() if _is_settled(entry, self._path, report)]


def _root_of(path: str) -> str:
    return os.path.realpath(os.path.dirname(os.path.abspath(path)))


def read(path: str) -> Counter[Identity]:
    try:
        with open(path, encoding="utf-8-sig") as file:
            document = json.load(file)
        if (version := document["warpsan_baseline"]) != FORMAT_VERSION:
            raise BadInput(f"{path} has format version {version!r}, and this warpsan reads {FORMAT_VERSION}")
        return Counter(
            Identity(
                entry["kind"],
                entry["kernel"],
                tuple(sorted((place["file"], place["code"]) for place in entry["places"])),
            )
            for entry in document["findings"]
        )
    except FileNotFoundError:
        raise BadInput(f"the baseline {path} does not exist; make it with --write-baseline") from None
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise BadInput(f"{path} is not a warpsan baseline: {reason}") from None


def require_usable(path: str, *, to_write: bool) -> None:
    """Finds out before a long run. Only a baseline is ever overwritten."""
    if not to_write or _has_content(path):
        read(path)
    if to_write and not os.access(_root_of(path), os.W_OK):
        raise BadInput(f"cannot write the baseline in {_root_of(path)}")


def _is_settled(entry: Identity, path: str, report: ReportData) -> bool:
    """Whether the report would hold this finding if it still stood. Commands may share a baseline."""
    was_checked = entry.kernel in (*report.launches, *report.analysed, *report.proved)
    places = [(os.path.normpath(os.path.join(_root_of(path), file)), code) for file, code in entry.places]
    is_namesake = places and not any(file in report.files for file, _ in places)
    is_partial = report.gaps or report.failures or entry.kernel in report.unchecked
    if was_checked and not (is_namesake or is_partial):
        return True
    return any(code not in "".join(text.code(file).split()) for file, code in places)


def write(path: str, report: ReportData) -> None:
    """Tests that run side by side take turns, so that each keeps the others' entries."""
    folder = os.open(_root_of(path), os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        _merge(path, report)
    finally:
        os.close(folder)


def _merge(path: str, report: ReportData) -> None:
    found = Counter(identity(finding, _root_of(path)) for finding in report.findings)
    earlier = read(path).elements() if _has_content(path) else ()
    kept = Counter(entry for entry in earlier if not _is_settled(entry, path, report))
    entries = [
        {"kind": kind, "kernel": kernel, "places": [{"file": file, "code": code} for file, code in places]}
        for kind, kernel, places in sorted((found | kept).elements())
    ]
    document = json.dumps({"warpsan_baseline": FORMAT_VERSION, "findings": entries}, indent=2)
    replace_file(path, f"{document}\n".encode())


def _has_content(path: str) -> bool:
    return os.path.exists(path) and os.path.getsize(path) > 0
