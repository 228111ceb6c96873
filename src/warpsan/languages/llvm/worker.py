"""Runs LLVM in a process of its own, because it aborts on much that it cannot handle."""

import atexit
import os
import pickle
import sys
import tempfile
import threading
from contextlib import suppress

from warpsan import cache
from warpsan.child_process import ChildProcess


def python_command(module: str, function: str) -> tuple[str, ...]:
    """Calls a function of this package with the command's arguments, importing what this process would."""
    folders = [*map(str, sys.path), os.path.dirname(cache.PACKAGE)]
    start = f"import sys; sys.path[:] = {folders!a}; from {__package__}.{module} import {function}"
    return sys.executable, "-I", "-S", "-c", f"{start}; {function}(*sys.argv[1:])"


class Refused(Exception):
    """LLVM rejected the module, or died of it. The message is what it said."""


class _Worker(ChildProcess):
    def __init__(self) -> None:
        self.log = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        super().__init__(python_command("backend", "serve"), stderr=self.log, process_group=0)

    def close(self) -> str:
        """Returns what LLVM last wrote."""
        self.kill()
        with suppress(BrokenPipeError), self:
            pass
        with self.log:
            self.log.seek(0)
            return self.log.read().decode(errors="replace").strip()


_lock = threading.Lock()
_idle: dict[int, _Worker] = {}  # by owner, since a forked process must not share its parent's


def call(function: str, *arguments: object) -> str:
    """The result of that function of `backend`."""
    with _lock:
        worker = _idle.pop(os.getpid(), None) or _Worker()
        try:
            worker.log.truncate(0)
            reply = worker.answer(pickle.dumps((function, *arguments)))
        except BaseException:
            worker.close()
            raise
        if reply is None:
            raise Refused(worker.close() or "LLVM crashed")
        _idle[os.getpid()] = worker
    succeeded, answer = reply
    if not succeeded:
        raise Refused(answer)
    return str(answer)


@atexit.register
def _close() -> None:
    if worker := _idle.pop(os.getpid(), None):
        worker.close()
