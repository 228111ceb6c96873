"""The runtime's view of a program, where that program is this very process."""

import ctypes
import os
import sys
from collections.abc import Iterable
from functools import cached_property
from types import SimpleNamespace
from typing import Any

from warpsan.device.device import Device
from warpsan.device.module import LoadedModule
from warpsan.driver.host.link import Link, not_null
from warpsan.driver.ordering.history import Accessor
from warpsan.driver.remote.callback_thread import CallbackThread
from warpsan.driver.standin.protocol import LIBC_FUNCTIONS
from warpsan.driver.state.process import Process, Thread
from warpsan.driver.state.registry import Loader, Registry, linked
from warpsan.frameworks.generated_source import relocated
from warpsan.frameworks.session import origin, session
from warpsan.model.parties import Party

PACKAGES = ("numba", "numba_cuda", "cupy", "cupyx", "tvm", "tvm_ffi", "cuda", "contextlib", "weakref")
_Function = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_uint64] * 6)


class LocalLink(Link):
    def __init__(self) -> None:
        self.result = 0

    def flush(self) -> None:
        """Nothing is held back."""

    def finish(self, value: int) -> None:
        self.result = value

    def read(self, address: int, size: int) -> bytes:
        return ctypes.string_at(not_null(address), size)

    def write(self, address: int, data: bytes) -> None:
        ctypes.memmove(not_null(address), data, len(data))

    def read_rows(self, address: int, pitch: int, rows: list[memoryview]) -> None:
        for index, row in enumerate(rows):
            ctypes.memmove(_start(row), address + index * pitch, len(row))

    def write_rows(self, address: int, pitch: int, rows: list[memoryview]) -> None:
        for index, row in enumerate(rows):
            ctypes.memmove(address + index * pitch, _start(row), len(row))

    def read_through(self, pointers: int, sizes: Iterable[int]) -> bytes:
        sizes = list(sizes)
        addresses = self.get(pointers, f"<{len(sizes)}Q") if sizes else ()
        return b"".join(map(ctypes.string_at, addresses, sizes))

    def call(self, function: int, *arguments: int) -> int:
        return int(_Function(function)(*arguments, *(0,) * (6 - len(arguments))))

    def call_quietly(self, function: int, *arguments: int) -> None:
        self.call(function, *arguments)

    def hand_over(self, descriptor: int) -> int:
        return descriptor


def _start(row: memoryview) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(row))


class _Worker(CallbackThread):
    """Runs a host function at once, on the thread that queued it."""

    def start(self, caller: Thread, function: int, *arguments: int) -> None:
        caller.link.call(function, *arguments)


class _Loader(Loader):
    def load_texts(self, thread: Thread, texts: list[str]) -> LoadedModule:
        return thread.process.device.load(relocated(linked(texts)), "module.ptx")


class LocalProcess(Process):
    def __init__(self) -> None:
        server: Any = SimpleNamespace(options=session.options, results=session.news, progress=None)
        super().__init__(server, os.getpid(), Registry())
        self.worker = _Worker(server)
        self.loader = _Loader(self.registry)

    @cached_property
    def device(self) -> Device:
        return session.device

    @cached_property
    def _imports(self) -> set[str]:
        """Python may call anything, so work is recorded from when the program first makes a stream."""
        return set()


class LocalThread(Thread):
    def __init__(self, process: Process) -> None:
        libc = ctypes.CDLL(None)
        addresses = {name: ctypes.cast(libc[name], ctypes.c_void_p).value or 0 for name in LIBC_FUNCTIONS}
        self.local_link = LocalLink()
        super().__init__(process, self.local_link, addresses)

    def announce(self, kernel: str) -> None:
        session.announce(kernel)

    def site(self, *, writes: bool) -> Accessor:
        call = origin("", *PACKAGES).call
        return Accessor(Party(self.function, (call,) if call else ()), writes)

    def print_pending(self) -> None:
        unprinted, self.process.unprinted = self.process.unprinted, []
        for file, text in unprinted:
            print(text.decode(errors="replace"), end="", file=getattr(sys, file), flush=True)
