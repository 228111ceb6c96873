"""Device management and queries."""

from warpsan.driver.calls import properties
from warpsan.driver.calls.table import Int32, Ordinal, alias, always_served, constant, served, succeed
from warpsan.driver.state.thread import Thread
from warpsan.driver.status import CudaError, ErrorCode, require

_VERSION = 13000
_DRIVER_VERSION = 13090  # programs refuse PTX from a compiler that is newer than the driver
_LIMITS = {0: 1024, 1: 8650752, 2: 8388608, 4: 2048, 5: 64, 6: 9830400}  # by `cudaLimit`
_SHARED_LIMIT = 7
_MAP_HOST_FLAG = 8

alias(
    succeed,
    "cudaCtxResetPersistingL2Cache",
    "cudaDeviceSetSharedMemConfig",
    "cudaProfilerStart",
    "cudaProfilerStop",
    "cudaSetValidDevices",
    "cuProfilerStart",
    "cuProfilerStop",
)
constant("<i", 1, "cudaGetDeviceCount", "cuDeviceGetCount")
constant("<i", 0, "cudaGetDevice", "cuCtxGetDevice", "cudaChooseDevice", "cudaDeviceGetByPCIBusId")
constant("<i", _VERSION, "cudaRuntimeGetVersion")
constant("<i", _DRIVER_VERSION, "cudaDriverGetVersion", "cuDriverGetVersion")


@always_served("cudaInitDevice")
def cudaSetDevice(thread: Thread, _: Ordinal) -> None:
    """There is only one."""


@always_served("cuDeviceGetAttribute")
def cudaDeviceGetAttribute(thread: Thread, result: int, attribute: Int32, _: Ordinal) -> None:
    attributes = properties.attributes(thread.process.profile)
    require(attribute in attributes)
    thread.link.put(result, "<i", attributes[attribute])


@always_served("cudaGetDeviceProperties_v2")
def cudaGetDeviceProperties(thread: Thread, result: int, _: Ordinal) -> None:
    is_cuda_12 = thread.function.endswith("_v2")
    thread.link.write(result, properties.structure(thread.process.profile, cuda_12=is_cuda_12))


def _put_string(thread: Thread, result: int, size: int, text: bytes) -> None:
    require(size >= 1)
    thread.link.write(result, text[: size - 1] + b"\0")


@served("cuDeviceGetPCIBusId")
def cudaDeviceGetPCIBusId(thread: Thread, result: int, size: Int32, _: Ordinal) -> None:
    _put_string(thread, result, size, b"0000:00:00.0")


@always_served()
def cuDeviceGetName(thread: Thread, result: int, size: Int32, _: Ordinal) -> None:
    _put_string(thread, result, size, properties.name(thread.process.profile))


@always_served()
def cuDeviceGet(thread: Thread, result: int, ordinal: Ordinal) -> None:
    thread.link.put(result, "<i", ordinal)


@always_served()
def cuDeviceTotalMem(thread: Thread, result: int, _: Ordinal) -> None:
    thread.link.put(result, "<Q", thread.process.profile.global_bytes)


@always_served()
def cuDeviceGetUuid(thread: Thread, result: int, _: Ordinal) -> None:
    thread.link.put(result, "16s", properties.UUID)


@always_served()
def cuDeviceComputeCapability(thread: Thread, major: int, minor: int, _: Ordinal) -> None:
    for result, number in zip((major, minor), thread.process.profile.capability, strict=True):
        thread.link.put(result, "<i", number)


@served("cuDeviceCanAccessPeer")
def cudaDeviceCanAccessPeer(thread: Thread, result: int, _: Ordinal, _peer: Ordinal) -> None:
    thread.link.put(result, "<i", 0)


@served()
def cudaDeviceEnablePeerAccess(thread: Thread, _peer: Ordinal) -> None:
    raise CudaError(ErrorCode.PEER_ACCESS_UNSUPPORTED)


@served("cuCtxGetLimit")
def cudaDeviceGetLimit(thread: Thread, result: int, limit: Int32) -> None:
    default = _default_limit(thread, limit)
    thread.link.put(result, "<Q", thread.process.settings.get(("limit", limit), default))


@served("cuCtxSetLimit")
def cudaDeviceSetLimit(thread: Thread, limit: Int32, value: int) -> None:
    _default_limit(thread, limit)
    thread.process.settings["limit", limit] = value


def _default_limit(thread: Thread, limit: int) -> int:
    if limit == _SHARED_LIMIT:
        return thread.process.profile.max_shared_bytes_per_block
    if limit not in _LIMITS:
        raise CudaError(ErrorCode.UNSUPPORTED_LIMIT)
    return _LIMITS[limit]


@served()
def cudaSetDeviceFlags(thread: Thread, flags: Int32) -> None:
    thread.process.settings["flags"] = flags


@served()
def cudaGetDeviceFlags(thread: Thread, result: int) -> None:
    thread.link.put(result, "<i", thread.process.settings.get("flags", 0) | _MAP_HOST_FLAG)


@served()
def cudaDeviceSetCacheConfig(thread: Thread, preference: Int32) -> None:
    thread.process.settings["cache"] = preference


@served()
def cudaDeviceGetCacheConfig(thread: Thread, result: int) -> None:
    thread.link.put(result, "<i", thread.process.settings.get("cache", 0))


@served("cuCtxSynchronize")
def cudaDeviceSynchronize(thread: Thread) -> None:
    thread.synchronise()


@always_served("cuDevicePrimaryCtxReset")
def cudaDeviceReset(thread: Thread) -> None:
    thread.process.finish_host_functions(thread.link)
    thread.process.print_pending(thread.link)
    thread.process.reset(thread.link)
    thread.last_error = ErrorCode.SUCCESS
