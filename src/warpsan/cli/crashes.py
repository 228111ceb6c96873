"""A last resort for a crash in the libraries that a command runs, such as LLVM and Z3."""

import os
from signal import SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV

INCONCLUSIVE = 3
_handlers: list[object] = []  # C holds only their addresses


def _end(_: int) -> None:
    try:
        os.write(2, b"warpsan: inconclusive: this crash is a fault in warpsan itself\n")
    finally:
        os._exit(INCONCLUSIVE)


def report_crashes() -> None:
    """Only for a process in which none of the user's code runs. The engine has a guard of its own."""
    import ctypes
    import faulthandler

    _handlers.append(end := ctypes.CFUNCTYPE(None, ctypes.c_int)(_end))
    faulthandler.disable()
    libc = ctypes.CDLL(None)
    for number in (SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV):
        libc.signal(number, end)
    faulthandler.enable(2)  # it shows where Python was, on a stack of its own, and then calls `end`
