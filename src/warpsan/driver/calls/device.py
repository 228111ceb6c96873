"""Device management, queries and errors."""

from warpsan.device import profile
from warpsan.driver.calls import properties
from warpsan.driver.calls.table import Int32, alias, always_served, served, succeed
from warpsan.driver.state.process import Thread
from warpsan.driver.status import CudaError, ErrorCode, describe

_VERSION = 13000
_DRIVER_VERSION = 13090  # programs refuse PTX from a compiler that is newer than the driver
_LIMITS = {
    0: 1024,
    1: 8650752,
    2: 8388608,
    4: 2048,
    5: 64,
    6: 9830400,
    7: profile.SHARED_BYTES_PER_BLOCK_OPT_IN,
}
_MAP_HOST_FLAG = 8

alias(
    succeed,
    "cudaCtxResetPersistingL2Cache",
    "cudaDeviceSetSharedMemConfig",
    "cudaProfilerStart",
    "cudaProfilerStop",
    "cudaSetValidDevices",
)


def require_device(ordinal: int) -> None:
    if ordinal != 0:
        raise CudaError(ErrorCode.INVALID_DEVICE, "warpsan simulates one device")


@always_served
def cudaGetLastError(thread: Thread) -> int:
    status, thread.last_error = thread.last_error, ErrorCode.SUCCESS
    return status


@always_served
def cudaPeekAtLastError(thread: Thread) -> int:
    return thread.last_error


@always_served
def cudaGetErrorName(thread: Thread, code: Int32) -> int:
    return thread.lasting_string(describe(thread.function, code))


alias(cudaGetErrorName, "cudaGetErrorString")


@always_served
def cudaGetDeviceCount(thread: Thread, result: int) -> None:
    thread.link.put(result, "<i", 1)


@always_served
def cudaGetDevice(thread: Thread, result: int) -> None:
    thread.link.put(result, "<i", 0)


alias(cudaGetDevice, "cudaChooseDevice", "cudaDeviceGetByPCIBusId")


@always_served
def cudaSetDevice(thread: Thread, ordinal: Int32) -> None:
    require_device(ordinal)


alias(cudaSetDevice, "cudaInitDevice")


@always_served
def cudaRuntimeGetVersion(thread: Thread, result: int) -> None:
    thread.link.put(result, "<i", _VERSION)


@always_served
def cudaDriverGetVersion(thread: Thread, result: int) -> None:
    thread.link.put(result, "<i", _DRIVER_VERSION)


@always_served
def cudaDeviceGetAttribute(thread: Thread, result: int, attribute: Int32, ordinal: Int32) -> None:
    require_device(ordinal)
    value = properties.attributes(thread.process.options.multiprocessors).get(attribute)
    if value is None:
        raise CudaError(ErrorCode.INVALID_VALUE)
    thread.link.put(result, "<i", value)


@always_served
def cudaGetDeviceProperties(thread: Thread, result: int, ordinal: Int32) -> None:
    require_device(ordinal)
    is_cuda_12 = thread.function.endswith("_v2")
    thread.link.write(
        result, properties.structure(thread.process.options.multiprocessors, cuda_12=is_cuda_12)
    )


alias(cudaGetDeviceProperties, "cudaGetDeviceProperties_v2")


@served
def cudaDeviceGetPCIBusId(thread: Thread, result: int, size: Int32, ordinal: Int32) -> None:
    require_device(ordinal)
    if size < 1:
        raise CudaError(ErrorCode.INVALID_VALUE)
    thread.link.write(result, b"0000:00:00.0"[: size - 1] + b"\0")


@served
def cudaDeviceCanAccessPeer(thread: Thread, result: int, ordinal: Int32, peer: Int32) -> None:
    require_device(ordinal or peer)
    thread.link.put(result, "<i", 0)


@served
def cudaDeviceEnablePeerAccess(thread: Thread, peer: Int32) -> None:
    require_device(peer)
    raise CudaError(ErrorCode.PEER_ACCESS_UNSUPPORTED)


@served
def cudaDeviceGetLimit(thread: Thread, result: int, limit: Int32) -> None:
    thread.link.put(result, "<Q", thread.process.settings.get(("limit", limit), _default_limit(limit)))


@served
def cudaDeviceSetLimit(thread: Thread, limit: Int32, value: int) -> None:
    _default_limit(limit)
    thread.process.settings["limit", limit] = value


def _default_limit(limit: int) -> int:
    if limit not in _LIMITS:
        raise CudaError(ErrorCode.UNSUPPORTED_LIMIT)
    return _LIMITS[limit]


@served
def cudaSetDeviceFlags(thread: Thread, flags: Int32) -> None:
    thread.process.settings["flags"] = flags


@served
def cudaGetDeviceFlags(thread: Thread, result: int) -> None:
    thread.link.put(result, "<i", thread.process.settings.get("flags", 0) | _MAP_HOST_FLAG)


@served
def cudaDeviceSetCacheConfig(thread: Thread, preference: Int32) -> None:
    thread.process.settings["cache"] = preference


@served
def cudaDeviceGetCacheConfig(thread: Thread, result: int) -> None:
    thread.link.put(result, "<i", thread.process.settings.get("cache", 0))


@served
def cudaDeviceSynchronize(thread: Thread) -> None:
    thread.synchronise()


@always_served
def cudaDeviceReset(thread: Thread) -> None:
    thread.process.worker.settle(thread)
    thread.print_pending()
    thread.process.reset(thread)
    thread.last_error = ErrorCode.SUCCESS
