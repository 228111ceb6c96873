"""Keeps what a compiler made for as long as the files that it read stay the same, judged by stat."""

import os
import time
from collections.abc import Callable, Iterable
from itertools import filterfalse
from typing import Any, NamedTuple, TypeVar

from warpsan import cache
from warpsan.cache import Stamp, stamp
from warpsan.source.text import in_library

T = TypeVar("T")

_found_fresh: set[str] = set()  # records, by their folders


class Inputs(NamedTuple):
    files: Iterable[str]
    search_folders: Iterable[str]  # where a new header could hide one of `files`


class _Record(NamedTuple):
    folder: str
    stamps: dict[str, Stamp]
    names: frozenset[str]  # every component of the files' paths
    present: dict[str, frozenset[str]]  # which of `names` each search folder holds

    def is_fresh(self) -> bool:
        """A process looks at installed headers once, as it does at the modules that it imports."""
        paths = filterfalse(in_library, self.stamps) if self.folder in _found_fresh else self.stamps
        if any(stamp(path) != self.stamps[path] for path in paths):
            return False
        _found_fresh.add(self.folder)
        return all(_listing(folder) & self.names == old for folder, old in self.present.items())


def kept(key: str, make: Callable[[str], tuple[T, Inputs]]) -> T:
    """What `make` returned for `key`. It is given a folder for its files, and runs again after an edit."""
    index = os.path.join(cache.folder(), "build", key)
    if (entry := _fresh(index)) is None:
        with cache.making(index):
            entry = _fresh(index) or _remade(index, make)
    result: T = entry[1]
    return result


def _fresh(index: str) -> tuple[Any, ...] | None:
    entry = cache.load(index)
    return entry if entry and entry[0].is_fresh() else None


def _remade(index: str, make: Callable[[str], tuple[T, Inputs]]) -> tuple[_Record, T]:
    import shutil

    from warpsan.cache.eviction import trim_if_due

    trim_if_due()
    earlier = cache.load(index)
    folder = f"{index}-{os.urandom(6).hex()}"
    os.makedirs(folder)
    started = time.time_ns()
    try:
        result, inputs = make(folder)
        cache.store(index, entry := (_record(folder, inputs, started), result))
    except BaseException:
        shutil.rmtree(folder)
        raise
    if earlier:
        shutil.rmtree(earlier[0].folder, ignore_errors=True)
    return entry


def _record(folder: str, inputs: Inputs, started: int) -> _Record:
    stamps = {path: stamp(path) for path in inputs.files}
    # A file saved during the build may have been read before that, so it must not look fresh next time.
    stamps = {path: now if now and now[-1] < started else (0, 0, 0, 0) for path, now in stamps.items()}
    stamps |= {entry.path: stamp(entry.path) for entry in os.scandir(folder)}
    names = frozenset(name for path in stamps for name in path.split(os.sep) if not path.startswith(folder))
    return _Record(folder, stamps, names, {path: _listing(path) & names for path in inputs.search_folders})


def _listing(folder: str) -> frozenset[str]:
    try:
        return frozenset(os.listdir(folder))
    except OSError:
        return frozenset()
