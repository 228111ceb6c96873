"""Serves this process's CUDA calls, one at a time, on the session's device."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import local
from traceback import walk_stack
from types import FrameType, ModuleType
from typing import NoReturn

from warpsan.driver.calls.dispatch import dispatch
from warpsan.driver.calls.exports import calling_library, exported_names, handler_of
from warpsan.driver.calls.table import Handler, succeed
from warpsan.driver.host.closed_libraries import library_of, refusal
from warpsan.driver.standin.protocol import plain_name
from warpsan.driver.state.allocations import MemoryKind
from warpsan.driver.state.thread import Thread
from warpsan.driver.status import CudaError, ErrorCode, Stop
from warpsan.errors import Unsupported
from warpsan.frameworks.generated_source import is_generated
from warpsan.frameworks.in_process.libraries import Libraries
from warpsan.frameworks.in_process.process import LocalLink, LocalProcess, LocalThread
from warpsan.frameworks.session import LaunchError, session
from warpsan.model.findings import Describe, Finding

# These load the real runtime, for its version or its messages.
_ASK_ONLY_FOR_TEXT = {"numba.cuda.debuginfo", "warpsan.driver.calls.errors"}


class Service:
    def __init__(self) -> None:
        self.describers: dict[str, Describe] = {}  # by the framework's package
        self._process = LocalProcess()
        self._local = local()
        self._released: list[int] = []
        self.libraries = Libraries(self._serve, exported_names())

    @contextmanager
    def describing(self, describe: Describe) -> Iterator[None]:
        """For a hook that knows more of this thread's launch than the driver is told."""
        self._local.describe = describe
        try:
            yield
        finally:
            del self._local.describe

    def expect_non_blocking_streams(self) -> None:
        """The default stream's accesses are then recorded, which can double the time of a launch."""
        self._process.streams.any_non_blocking = True

    def allocate(self, size: int) -> int:
        """Memory that, like a pool's, is given back with no wait for the device."""
        process = self._process
        with session.lock:
            while self._released:
                process.allocations.free(None, self._released.pop())
            return process.allocations.allocate(size, MemoryKind.DEVICE).address

    def release(self, address: int) -> None:
        """The collector may call this at any time, even during a launch. A graph keeps what it captured."""
        if not self._process.streams.captures:
            self._released.append(address)

    def _serve(self, request: bytes) -> int:
        """No exception can pass through the framework's native code, so each becomes an error code."""
        was_collecting = gc.isenabled()
        gc.disable()  # a destructor would make a call within this one
        try:
            with session.checking():
                return self._dispatch(request)
        except LaunchError:
            return ErrorCode.NOT_SUPPORTED
        except KeyboardInterrupt:
            session.gap("the check was interrupted")
            _interrupt(sys._getframe(2))
            return ErrorCode.LAUNCH_TIMEOUT
        finally:
            if was_collecting:
                gc.enable()

    def _dispatch(self, request: bytes) -> int:
        process = self._process
        process.options = session.options
        if not hasattr(self._local, "thread"):
            self._local.thread = LocalThread(process, LocalLink())
        thread: LocalThread = self._local.thread
        try:
            dispatch(thread, request, _handler)
        except Stop:
            return ErrorCode.LAUNCH_TIMEOUT
        finally:
            process.print_pending(thread.link)
            if session.has_news:
                news = session.take(getattr(self._local, "describe", self._describe))
                news.reached = {at: was for at, was in news.reached.items() if not is_generated(at.file)}
                session.sink(news)
        if process.fault_is_known:  # it is told once, so that later tests still have a device
            process.fault, process.fault_is_known = ErrorCode.SUCCESS, False
        return thread.link.result

    def _describe(self, finding: Finding) -> Finding:
        """By the framework that Python is inside, or else by the one that generated the source."""
        frames = walk_stack(sys._getframe())
        inside = [frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in frames]
        file = os.path.basename(finding.kernel_frame.file) if finding.kernel_frame else ""
        packages = (*inside, file.partition("_")[0], "cupy", "tvm")
        describe = next(filter(None, map(self.describers.get, packages)), None)
        return describe(finding) if describe else finding


@cache
def service() -> Service:
    return Service()


def install(_: ModuleType) -> None:
    """Loads the served libraries early in a framework's import, before it looks for NVIDIA's."""
    service()


def _interrupt(caller: FrameType) -> None:
    """Raises Ctrl-C in the frame that called the framework's native code, as soon as that has returned."""

    def trace(*_: object) -> NoReturn:
        raise KeyboardInterrupt

    caller.f_trace = trace
    sys.settrace(lambda *_: None)


def _handler(name: str) -> Handler | None:
    return _OWN_HANDLERS.get(plain_name(name)) or handler_of(name)


def cuGetProcAddress(
    thread: Thread, symbol: int, result: int, _version: int, _flags: int, found: int
) -> None:
    address = service().libraries.address(thread.link.read_string(symbol))
    thread.link.put(result, "<Q", address)
    if thread.function.endswith("_v2"):
        thread.link.put_optional(found, "<i", not address)


def cuGetExportTable(thread: Thread) -> None:
    """Only NVIDIA's own libraries call this, its static runtime among them."""
    file = calling_library(thread)
    callers = {frame.f_globals.get("__name__") for frame, _ in walk_stack(sys._getframe())}
    if callers & _ASK_ONLY_FOR_TEXT:
        raise CudaError(ErrorCode.NOT_SUPPORTED)
    raise Unsupported(refusal(library_of(file) or f"{file} (with its own copy of the CUDA runtime)"))


_OWN_HANDLERS: dict[str, Handler] = {
    "cuDevicePrimaryCtxReset": succeed,  # the device is the session's
    "cuGetExportTable": cuGetExportTable,
    "cuGetProcAddress": cuGetProcAddress,
}
