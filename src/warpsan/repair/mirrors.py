"""A user's folders as they would be with one file changed, for the files that include or import it."""

import os
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from warpsan import cache

_FOLDER = "drafts"
_KEPT_SECONDS = 24 * 60 * 60


class Mirror:
    """Holds these files, and links to everything beside and above them, up to the folder that has all."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        contents = {os.path.abspath(path): content for path, content in files.items()}
        self._top = os.path.commonpath([os.path.dirname(path) for path in contents])
        self._name = os.path.join(_folder_for(*contents, *contents.values()), "mirror")
        for path, content in contents.items():
            _saved(self._entry(path), content)
        for path in contents:
            while path != self._top:
                self._link_what_is_in(path := os.path.dirname(path))

    def _entry(self, path: str) -> str:
        return os.path.normpath(os.path.join(self._name, os.path.relpath(path, self._top)))

    def _link_what_is_in(self, folder: str) -> None:
        for entry in os.scandir(folder):
            if entry.name != "__pycache__":  # Python would write the changed file's code there
                with suppress(FileExistsError):
                    os.symlink(entry.path, self.path_of(entry.path))

    def path_of(self, path: str) -> str:
        """The same path, if it lies outside."""
        path = os.path.abspath(path)
        is_inside = os.path.commonpath([path, self._top]) == self._top
        return os.path.join(cache.folder(), self._entry(path)) if is_inside else path


def _folder_for(*parts: str | bytes) -> str:
    name = os.path.join(_FOLDER, cache.digest(*parts))
    with suppress(FileNotFoundError):
        os.utime(os.path.join(cache.folder(), name))  # so that no other process prunes it now
    return name


def prune() -> None:
    """Deletes the drafts that have not been used for a day."""
    with suppress(FileNotFoundError):
        for entry in os.scandir(os.path.join(cache.folder(), _FOLDER)):
            if entry.stat().st_mtime < time.time() - _KEPT_SECONDS:
                shutil.rmtree(entry.path, ignore_errors=True)


def _saved(name: str, content: bytes) -> str:
    return cache.file(name, lambda path: Path(path).write_bytes(content))


def copy_of(path: str, content: bytes) -> str:
    """A file of the same name in the cache, with nothing beside it."""
    return _saved(os.path.join(_folder_for(os.path.abspath(path), content), os.path.basename(path)), content)
