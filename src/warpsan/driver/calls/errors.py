"""The last error, and the words for each."""

import ctypes
from functools import cache

from warpsan.driver.calls.table import Int32, always_served
from warpsan.driver.standin.build import real_runtime
from warpsan.driver.state.thread import Thread
from warpsan.driver.status import DRIVER_ERRORS, CudaError, ErrorCode


@cache
def error_text(code: int, function: str = "cudaGetErrorName") -> bytes:
    """What NVIDIA's own cudaGetErrorName or cudaGetErrorString says. Neither needs a GPU."""
    lookup = ctypes.CDLL(real_runtime())[function]
    lookup.restype = ctypes.c_char_p
    return bytes(lookup(code))


@always_served()
def cudaGetLastError(thread: Thread) -> int:
    status, thread.last_error = thread.last_error, ErrorCode.SUCCESS
    return status


@always_served()
def cudaPeekAtLastError(thread: Thread) -> int:
    return thread.last_error


@always_served("cudaGetErrorString")
def cudaGetErrorName(thread: Thread, code: Int32) -> int:
    return thread.lasting_string(error_text(code, thread.function))


@always_served("cuGetErrorString")
def cuGetErrorName(thread: Thread, code: Int32, result: int) -> None:
    if code not in DRIVER_ERRORS:
        thread.link.put(result, "<Q", 0)
        raise CudaError(ErrorCode.INVALID_VALUE)
    wants_name = thread.function == "cuGetErrorName"
    text = DRIVER_ERRORS[code].encode() if wants_name else error_text(code, "cudaGetErrorString")
    thread.link.put(result, "<Q", thread.lasting_string(text))
