"""How Python processes report to `warpsan run`: each appends to a file, which outlasts a crash."""

import os
import pickle
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from warpsan import cache
from warpsan.model.results import Results
from warpsan.options import Options

FOLDER_VARIABLE = "WARPSAN_JOURNAL"
_OPTIONS = "options"
_STARTUP = os.path.join(os.path.dirname(__file__), "startup")


@contextmanager
def collecting(options: Options, results: Results) -> Iterator[dict[str, str]]:
    """Gives the variables that make Python processes join in. What they learned is added at the end."""
    folder = os.path.join(cache.folder(), "journals", os.urandom(12).hex())
    os.makedirs(folder)
    try:
        with open(os.path.join(folder, _OPTIONS), "wb") as file:
            pickle.dump(options, file)
        path = os.pathsep.join(filter(None, (_STARTUP, os.environ.get("PYTHONPATH"))))
        yield {FOLDER_VARIABLE: folder, "PYTHONPATH": path}
    finally:
        ended = f"{folder}.ended"
        os.rename(folder, ended)  # a process that outlives the command can start no new file
        for name in sorted(os.listdir(ended)):
            if name != _OPTIONS:
                _read(os.path.join(ended, name), results)
            os.unlink(os.path.join(ended, name))
        os.rmdir(ended)


def _read(path: str, results: Results) -> None:
    running = None
    with open(path, "rb") as file, suppress(EOFError, pickle.UnpicklingError):  # a record may be cut short
        while True:
            record = pickle.load(file)
            running = record if isinstance(record, str) else None
            if running is None:
                results.merge(record)
    if running:
        from warpsan.source.mangling import function_name

        results.gap(f"a process ended during a launch of `{function_name(running).plain}`")


class Journal:
    """This process's file. A record is the name of a kernel that has started, or new results."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._pid = self._descriptor = -1

    def write(self, record: str | Results) -> None:
        if self._pid != os.getpid():
            path = os.path.join(self._folder, f"{os.getpid():010}-{os.urandom(4).hex()}")
            self._descriptor, self._pid = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), os.getpid()
        os.write(self._descriptor, pickle.dumps(record))


def join() -> None:
    """Called as each Python process of the command starts."""
    from warpsan.frameworks import hooks

    folder = os.environ.get(FOLDER_VARIABLE)
    if folder and os.path.isdir(folder):
        with open(os.path.join(folder, _OPTIONS), "rb") as file:
            options = pickle.load(file)
        journal = Journal(folder)
        hooks.activate(options, journal.write).announce = journal.write
