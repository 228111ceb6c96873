"""Runs compilers and their like. Imported only on a cache miss."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakSet

from warpsan.errors import BadInput

Command = list[str]

_compilers: WeakSet[subprocess.Popen[bytes]] = WeakSet()


class Printed(NamedTuple):
    output: str
    errors: str


class CompilerFailed(BadInput):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status  # negative for a signal


def run(command: Command, environment: Mapping[str, str] | None = None, text: str = "") -> Printed:
    return run_together([command], environment, text)[0]


def run_together(
    commands: Sequence[Command], environment: Mapping[str, str] | None = None, text: str = ""
) -> list[Printed]:
    """Each is given `text` to read. The first one that fails raises `CompilerFailed` with its message."""
    running: list[subprocess.Popen[bytes]] = []
    try:
        for command in commands:
            running.append(_start(command, environment, reads=bool(text)))
            _compilers.add(running[-1])
        return [_finish(process, text) for process in running]
    finally:
        unfinished = [process for process in running if process.returncode is None]
        stop_compilers(unfinished)
        for process in unfinished:
            process.communicate()


def stop_compilers(processes: Iterable[subprocess.Popen[bytes]] = _compilers) -> None:
    """By default those of other threads too, which Ctrl-C does not reach."""
    for process in list(processes):
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def _start(
    command: Command, environment: Mapping[str, str] | None, *, reads: bool
) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE if reads else subprocess.DEVNULL,
            stdout=subprocess.PIPE, stderr=subprocess.PIPE, process_group=0,
        )  # fmt: skip
    except OSError as error:
        raise BadInput(f"cannot run {command[0]}: {error.strerror}") from None


def _finish(process: subprocess.Popen[bytes], text: str) -> Printed:
    output, errors = process.communicate(os.fsencode(text))
    status, message = process.returncode, errors.decode(errors="replace")
    if status == 0:
        return Printed(os.fsdecode(output), message)
    silence = f"the compiler ended with status {status} and no message"
    if status < 0:
        silence = f"the compiler ended with signal {-status}, "
        silence += f"as it may if memory or {tempfile.gettempdir()} is full"
    raise CompilerFailed(message.strip() or silence, status)
