"""The runtime's view of a program, where that program is this very process."""

import ctypes
import os
from collections.abc import Sequence
from functools import cached_property

from warpsan.device.device import Device
from warpsan.device.module import LoadedModule
from warpsan.driver.host.link import Link
from warpsan.driver.ordering.history import Accessor
from warpsan.driver.standin.protocol import LIBC_FUNCTIONS
from warpsan.driver.state.process import Process
from warpsan.driver.state.registry import Registry, linked
from warpsan.driver.state.thread import Thread
from warpsan.driver.status import require
from warpsan.frameworks.generated_source import relocated
from warpsan.frameworks.session import origin, session
from warpsan.model.parties import Party
from warpsan.printing import relay

PACKAGES = ("numba", "numba_cuda", "cupy", "cupyx", "tvm", "tvm_ffi", "cuda", "contextlib", "weakref")
_Function = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_uint64] * 6)


class LocalLink(Link):
    def __init__(self) -> None:
        libc = ctypes.CDLL(None)
        super().__init__(
            {name: ctypes.cast(libc[name], ctypes.c_void_p).value or 0 for name in LIBC_FUNCTIONS}
        )
        self.result = 0

    def finish(self, value: int) -> None:
        self.result = value

    def read(self, address: int, size: int) -> bytes:
        return ctypes.string_at(require(address), size)

    def write(self, address: int, data: bytes) -> None:
        ctypes.memmove(require(address), data, len(data))

    def read_rows(self, address: int, pitch: int, rows: list[memoryview]) -> None:
        for index, row in enumerate(rows):
            ctypes.memmove(_start(row), address + index * pitch, len(row))

    def write_rows(self, address: int, pitch: int, rows: list[memoryview]) -> None:
        for index, row in enumerate(rows):
            ctypes.memmove(address + index * pitch, _start(row), len(row))

    def read_through(self, pointers: int, sizes: Sequence[int]) -> list[bytes]:
        addresses = self.get(pointers, f"<{len(sizes)}Q") if sizes else ()
        return list(map(ctypes.string_at, addresses, sizes))

    def call(self, function: int, *arguments: int, quietly: bool = False) -> int:
        return int(_Function(function)(*arguments, *(0,) * (6 - len(arguments))))

    def print(self, output: bytes, errors: bytes) -> None:
        relay(output, errors)

    def hand_over(self, descriptor: int) -> int:
        return descriptor


def _start(row: memoryview) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(row))


class LocalProcess(Process):
    def __init__(self) -> None:
        super().__init__(session.options, session.news, None, os.getpid(), Registry())

    def load(self, texts: list[str]) -> LoadedModule:
        return self.device.load(relocated(linked(texts)), "module.ptx")

    def announce(self, kernel: str) -> None:
        session.announce(kernel)

    @cached_property
    def device(self) -> Device:
        return session.device

    @cached_property
    def _imports(self) -> set[str]:
        """Python may call anything, so work is recorded from when the program first makes a stream."""
        return set()


class LocalThread(Thread):
    link: LocalLink

    def site(self) -> Accessor:
        call = origin("", *PACKAGES).call
        return Accessor(Party(self.function, (call,) if call else ()), writes=True)
