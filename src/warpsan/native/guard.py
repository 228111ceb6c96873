"""Calls into compiled code so that a crash there, on any thread, becomes an exception in Python."""

import ctypes
import time
from typing import Any

from warpsan.errors import Unsupported

_LIBC = ctypes.CDLL(None)


class EngineCrash(Unsupported):
    """Memory can no longer be trusted, so every later call raises it too."""


def address_of_function(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


class Guarded(ctypes.CDLL):
    """A library that was linked with `native.guard_code`.

    Each call borrows the fatal signals. Inside a `with`, that is done once for all of them.
    """

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self._call = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 6)(("call_guarded", self))
        self._crashed = ctypes.c_int.in_dll(self, "crashed")
        self.start_guard()

    def __enter__(self) -> None:
        self.hold_signals()

    def __exit__(self, *_: object) -> None:
        self.release_signals()

    def call(self, function: int, a: int = 0, b: int = 0, c: int = 0, d: int = 0) -> int:
        result: int = self._call(function, a, b, c, d)
        self.raise_if_crashed()
        return result

    def raise_if_crashed(self) -> None:
        if self._crashed:
            from signal import Signals

            number, *texts = (ctypes.c_int64 * 3).in_dll(self, "guard")
            reason = Signals(number).name if number else b"".join(map(ctypes.string_at, texts)).decode()
            raise EngineCrash(f"warpsan's engine crashed ({reason}), which is a fault in warpsan itself")


class GuardedThread:
    """A native thread. Python's would queue for the interpreter, which a short launch would notice."""

    def __init__(self, library: Guarded, name: str, argument: int) -> None:
        self._thread = ctypes.c_void_p()
        self._call = (ctypes.c_int64 * 2)(address_of_function(library[name]), argument)
        if _LIBC.pthread_create(ctypes.byref(self._thread), None, library["start_guarded"], self._call):
            raise MemoryError("could not start another thread; lower --jobs")

    def join(self) -> None:
        """It comes back to Python each second, so that an interruption is seen."""
        while self._thread:
            deadline = (ctypes.c_int64 * 2)(int(time.time()) + 1, 0)
            # The result, which is null, replaces the handle, so no interruption can lead to a second join.
            _LIBC.pthread_timedjoin_np(self._thread, ctypes.byref(self._thread), deadline)
