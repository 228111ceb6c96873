"""How a CUDA call can end."""

from enum import IntEnum
from typing import TypeVar

T = TypeVar("T")


class ErrorCode(IntEnum):
    """The values of `cudaError_t` that the stand-in returns."""

    SUCCESS = 0
    INVALID_VALUE = 1
    MEMORY_ALLOCATION = 2
    INVALID_PITCH_VALUE = 12
    INVALID_SYMBOL = 13
    INVALID_CHANNEL_DESCRIPTOR = 20
    INVALID_MEMCPY_DIRECTION = 21
    INVALID_FILTER_SETTING = 26
    INVALID_NORM_SETTING = 27
    MISSING_CONFIGURATION = 52
    INVALID_DEVICE_FUNCTION = 98
    INVALID_DEVICE = 101
    UNSUPPORTED_LIMIT = 215
    PEER_ACCESS_UNSUPPORTED = 217
    FILE_NOT_FOUND = 301
    INVALID_RESOURCE_HANDLE = 400
    ILLEGAL_STATE = 401
    NOT_FOUND = 500
    LAUNCH_TIMEOUT = 702
    ASSERT = 710
    HOST_MEMORY_ALREADY_REGISTERED = 712
    HOST_MEMORY_NOT_REGISTERED = 713
    MISALIGNED_ADDRESS = 716
    LAUNCH_FAILURE = 719
    COOPERATIVE_LAUNCH_TOO_LARGE = 720
    NOT_PERMITTED = 800
    NOT_SUPPORTED = 801
    CAPTURE_UNSUPPORTED = 900
    CAPTURE_INVALIDATED = 901
    CAPTURE_MERGE = 902
    CAPTURE_UNMATCHED = 903
    CAPTURE_UNJOINED = 904
    CAPTURE_ISOLATION = 905
    CAPTURE_IMPLICIT = 906
    CAPTURED_EVENT = 907
    INVALID_CLUSTER_SIZE = 912


# The driver's names for those that its functions return here. The numbers are the same.
DRIVER_ERRORS: dict[int, str] = {
    ErrorCode.SUCCESS: "CUDA_SUCCESS",
    ErrorCode.INVALID_VALUE: "CUDA_ERROR_INVALID_VALUE",
    ErrorCode.MEMORY_ALLOCATION: "CUDA_ERROR_OUT_OF_MEMORY",
    ErrorCode.INVALID_DEVICE: "CUDA_ERROR_INVALID_DEVICE",
    ErrorCode.FILE_NOT_FOUND: "CUDA_ERROR_FILE_NOT_FOUND",
    ErrorCode.INVALID_RESOURCE_HANDLE: "CUDA_ERROR_INVALID_HANDLE",
    ErrorCode.NOT_FOUND: "CUDA_ERROR_NOT_FOUND",
    ErrorCode.LAUNCH_TIMEOUT: "CUDA_ERROR_LAUNCH_TIMEOUT",
    ErrorCode.ASSERT: "CUDA_ERROR_ASSERT",
    ErrorCode.MISALIGNED_ADDRESS: "CUDA_ERROR_MISALIGNED_ADDRESS",
    ErrorCode.LAUNCH_FAILURE: "CUDA_ERROR_LAUNCH_FAILED",
    ErrorCode.COOPERATIVE_LAUNCH_TOO_LARGE: "CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE",
    ErrorCode.NOT_PERMITTED: "CUDA_ERROR_NOT_PERMITTED",
    ErrorCode.NOT_SUPPORTED: "CUDA_ERROR_NOT_SUPPORTED",
    ErrorCode.CAPTURE_UNSUPPORTED: "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED",
}


class CudaError(Exception):
    """The call returns this status to the program. A reason, if there is one, goes into the report."""

    def __init__(self, status: ErrorCode, reason: str = "") -> None:
        self.status = status
        self.reason = reason


class Stop(Exception):
    """The program cannot go on, and the results already say why."""


def require(value: T | None, reason: str = "") -> T:
    """The call returns cudaErrorInvalidValue unless this holds, exists, or is not a null pointer."""
    if not value:
        raise CudaError(ErrorCode.INVALID_VALUE, reason)
    return value
