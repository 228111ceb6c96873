"""Runs LLVM in a process of its own, because it aborts on much that it cannot handle."""

import atexit
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress

from warpsan import cache


def python_command(module: str, function: str) -> tuple[str, ...]:
    """Calls a function of this package with the command's arguments, importing what this process would."""
    folders = [*map(str, sys.path), os.path.dirname(cache.PACKAGE)]
    start = f"import sys; sys.path[:] = {folders!a}; from {__package__}.{module} import {function}"
    return sys.executable, "-I", "-S", "-c", f"{start}; {function}(*sys.argv[1:])"


class Refused(Exception):
    """LLVM rejected the module, or died of it. The message is what it said."""


class _Worker:
    def __init__(self) -> None:
        self.errors = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        command = python_command("backend", "serve")
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.errors, process_group=0
        )

    def ask(self, request: tuple[object, ...]) -> tuple[bool, str]:
        assert self.process.stdin and self.process.stdout
        self.errors.truncate(0)
        pickle.dump(request, self.process.stdin)
        self.process.stdin.flush()
        answer: tuple[bool, str] = pickle.load(self.process.stdout)
        return answer

    def said(self) -> str:
        self.errors.seek(0)
        return self.errors.read().decode(errors="replace").strip()

    def close(self) -> None:
        self.process.kill()
        with suppress(BrokenPipeError), self.errors, self.process:
            pass


_lock = threading.Lock()
_idle: dict[int, _Worker] = {}  # by owner, since a forked process must not share its parent's


def call(function: str, *arguments: object) -> str:
    """The result of that function of `backend`."""
    with _lock:
        worker = _idle.pop(os.getpid(), None) or _Worker()
        try:
            succeeded, answer = worker.ask((function, *arguments))
        except BaseException as error:
            said = worker.said()
            worker.close()
            if isinstance(error, EOFError | BrokenPipeError | pickle.UnpicklingError):
                raise Refused(said or "LLVM crashed") from None
            raise
        _idle[os.getpid()] = worker
    if not succeeded:
        raise Refused(answer)
    return answer


@atexit.register
def _close() -> None:
    if worker := _idle.pop(os.getpid(), None):
        worker.close()
