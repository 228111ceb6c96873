"""Bounds the cache, by removing what was read least recently. It runs only when something is being added."""

import os
import shutil
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from warpsan import cache
from warpsan.errors import BadInput

LIMIT_VARIABLE = "WARPSAN_CACHE_MIB"
_USUAL_MIB = 2048
_AREAS = (
    "alu", "bisect", "build", "engine", "hip", "journals", "llvm", "modules", "okl", "sources", "standin",
    "syntax", "usage",
)  # fmt: skip
_SECONDS_BETWEEN_LOOKS = 3600
# Linux notes a read only once a day, so anything younger may be in use.
_SECONDS_IN_USE = 25 * 3600


def trim_if_due() -> None:
    limit = os.environ.get(LIMIT_VARIABLE) or str(_USUAL_MIB)
    if not limit.isdecimal():
        raise BadInput(f"{LIMIT_VARIABLE} is {limit}, and must be a whole number")
    marker = Path(cache.folder(), "trimmed")
    with suppress(FileNotFoundError):
        if time.time() - marker.stat().st_mtime < _SECONDS_BETWEEN_LOOKS:
            return
    marker.touch()
    trim(marker.parent, int(limit) << 20)


def trim(folder: Path, limit: int) -> None:
    entries: defaultdict[tuple[str, str], list[Path]] = defaultdict(list)
    for area in _AREAS:
        for path in folder.glob(f"{area}/*"):
            entries[area, path.name.partition("-")[0]].append(path)  # a build is an index and its folder
    measured = sorted((*_last_use_and_size(paths), paths) for paths in entries.values())
    total = sum(size for _, size, _ in measured)
    for last_use, size, paths in measured:
        if total <= limit or time.time() - last_use < _SECONDS_IN_USE:
            return
        total -= size
        for path in sorted(paths):
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)
            else:
                path.unlink(missing_ok=True)


def _last_use_and_size(paths: list[Path]) -> tuple[float, int]:
    last_use, size = 0.0, 0
    for top in paths:
        for path in (top, *top.rglob("*")):
            with suppress(FileNotFoundError):  # another process may be replacing it
                stat = path.lstat()
                last_use = max(last_use, stat.st_mtime, 0 if path.is_dir() else stat.st_atime)
                size += 512 * stat.st_blocks
    return last_use, size
