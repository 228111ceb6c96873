"""Runs a command against the stand-in runtime, and checks every kernel that any of its processes launches."""

import _thread
import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fcntl import fcntl

from warpsan.compilers.programs import find_program
from warpsan.driver.calls.exports import exported_names, require_shared_runtime, unserved_import
from warpsan.driver.host.closed_libraries import library_of, refusal
from warpsan.driver.host.elf import Elf
from warpsan.driver.remote.server import Server, lifeline_settings
from warpsan.driver.standin import build as standin
from warpsan.driver.standin.protocol import SOCKET_VARIABLE, STOPPED_STATUS
from warpsan.errors import BadInput
from warpsan.model.findings import Progress
from warpsan.model.results import Results
from warpsan.options import Options

_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)
_NOT_LOADED = 127  # the status of a program whose libraries are missing


def run_program(
    command: Sequence[str], options: Options, results: Results, progress: Progress | None,
    variables: dict[str, str] | None = None,
) -> None:  # fmt: skip
    path = _locate(command[0])
    program = Elf(path)
    if obstacle := _obstacle(program, command[0]):
        results.gap(obstacle)
        return
    libraries = standin.library_folder(exported_names())
    server = Server(options, results, progress)
    try:
        environment = _environment(program, libraries, server.name) | (variables or {})
        status = _supervise(path, command, environment, server)
    finally:
        server.close()
    if server.bad_input and not results.launches:
        raise server.bad_input
    if not server.has_stopped_a_process or status != STOPPED_STATUS:
        results.program_status = status if status >= 0 else 128 - status
    closed = [library for needed in program.needed() if (library := library_of(needed))]
    if status == _NOT_LOADED and closed and not results.launches:
        results.gap(refusal(*dict.fromkeys(closed)))
    elif status and not server.has_stopped_a_process:
        results.failures.append(_describe_ending(status))


def _locate(name: str) -> str:
    if path := find_program(name) or find_program(name, [os.curdir]):
        return path
    if os.path.exists(name):
        raise BadInput(f"{name} is not an executable file")
    raise BadInput(f"{name}: there is no such program")


def _obstacle(program: Elf, name: str) -> str | None:
    """Why the program cannot be checked at all, if its libraries show that."""
    for needed in program.needed():
        if needed.startswith("libcudart.so.") and needed not in standin.RUNTIMES:
            return f"{name} needs {needed}; warpsan supports programs built with CUDA 12 or 13"
    require_shared_runtime(program, name)
    if standin.DRIVER in program.needed():
        return unserved_import(name, program.symbols(defined=False))
    return None


def _environment(program: Elf, libraries: str, socket_name: str) -> dict[str, str]:
    if ":" in libraries or ";" in libraries:
        raise BadInput(f"the loader cannot search {libraries}; set WARPSAN_CACHE to a path without : or ;")
    additions = {"LD_LIBRARY_PATH": libraries}
    if program.has_rpath():  # which the loader searches first
        preloaded = [name for name in program.needed() if name in (*standin.RUNTIMES, standin.DRIVER)]
        additions["LD_PRELOAD"] = ":".join(os.path.join(libraries, name) for name in preloaded)
    paths = {name: ":".join(filter(None, (ours, os.environ.get(name)))) for name, ours in additions.items()}
    wheels = os.path.dirname(standin.real_runtime())  # for their other libraries
    paths["LD_LIBRARY_PATH"] += f":{wheels}"
    return {**os.environ, **paths, SOCKET_VARIABLE: socket_name}


def _supervise(path: str, command: Sequence[str], environment: dict[str, str], server: Server) -> int:
    """The program's exit status, negative for a signal."""
    theirs, lifeline = os.pipe()
    ended, running = os.pipe()
    try:
        os.set_inheritable(theirs, True)
        try:
            pid = os.posix_spawn(path, list(command), environment, setsigdef=_IGNORED_BY_PYTHON)
        except OSError as error:
            os.close(running)
            raise BadInput(f"{command[0]} cannot be run: {error.strerror}") from None
        try:
            server.first_pid = pid
            for setting in lifeline_settings(pid):
                fcntl(theirs, *setting)
            _thread.start_new_thread(_close_on_exit, (pid, running))
            server.run(ended)
        except BaseException:
            os.kill(pid, signal.SIGKILL)
            _kill_descendants(f"{SOCKET_VARIABLE}={server.name}".encode())
            os.waitpid(pid, 0)
            raise
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    finally:
        for descriptor in (theirs, lifeline, ended):
            os.close(descriptor)


def _close_on_exit(pid: int, descriptor: int) -> None:
    with suppress(ChildProcessError):
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    os.close(descriptor)


def _kill_descendants(marker: bytes) -> None:
    """They share the terminal's process group with warpsan, so are told apart by this run's variable."""
    killed: set[int] = set()
    while found := set(_processes_with(marker)) - killed:
        for pid in found:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        killed |= found


def _processes_with(variable: bytes) -> Iterator[int]:
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{pid}/environ", "rb") as environment:
            if variable in environment.read().split(b"\0"):
                yield int(pid)


def _describe_ending(status: int) -> str:
    if status > 0:
        return f"the program exited with status {status}"
    return f"the program was ended by signal {-status} ({signal.strsignal(-status)})"
