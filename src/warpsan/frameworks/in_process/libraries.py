"""Libraries that stand in for NVIDIA's in this process, and hand every call to one Python function."""

import atexit
import ctypes
import os
from collections.abc import Callable, Iterable

from warpsan.driver.standin import build as standin
from warpsan.driver.standin import protocol

_SONAMES = (standin.RUNTIMES[0], standin.DRIVER)
_Handler = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_void_p)


class Libraries:
    """Once they are loaded, the loader gives them to whoever asks for libcudart or libcuda by name."""

    def __init__(self, serve: Callable[[bytes], int], served: Iterable[str]) -> None:
        folder = standin.library_folder(served, in_process=True)
        self.runtime, self.driver = (ctypes.CDLL(os.path.join(folder, name)) for name in _SONAMES)
        self._handler = _Handler(lambda request: serve(ctypes.string_at(request, protocol.REQUEST_BYTES)))
        for library in (self.runtime, self.driver):
            slot = ctypes.c_void_p.in_dll(library, protocol.HANDLER)
            slot.value = ctypes.cast(self._handler, ctypes.c_void_p).value
            atexit.register(setattr, slot, "value", None)  # destructors still call once Python has gone

    def address(self, function: str) -> int:
        """Zero if there is no such function."""
        library = self.driver if protocol.is_driver_function(function) else self.runtime
        try:
            return ctypes.cast(library[function], ctypes.c_void_p).value or 0
        except AttributeError:
            return 0
