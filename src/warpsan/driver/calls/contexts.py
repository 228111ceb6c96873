"""The driver's functions for devices, contexts, streams and events: mostly the runtime's, renamed."""

import os

from warpsan.device import profile
from warpsan.driver.calls import device, graphs, properties
from warpsan.driver.calls import streams as queues
from warpsan.driver.calls.lifetime import driver_refusal
from warpsan.driver.calls.table import (
    HANDLERS,
    Int32,
    alias,
    always_served,
    driver_functions,
    served,
    succeed,
)
from warpsan.driver.host.closed_libraries import COMPILERS
from warpsan.driver.host.mappings import file_of
from warpsan.driver.standin import protocol
from warpsan.driver.state.process import PRIMARY_CONTEXT, Thread
from warpsan.driver.state.streams import PER_THREAD_HANDLE
from warpsan.driver.status import DRIVER_ERRORS, CudaError, ErrorCode, describe
from warpsan.errors import Unsupported

_PER_THREAD_FORM = 2  # `cudaGetDriverEntryPointFlags`
_CAPABILITY = (75, 76)  # `cudaDeviceAttr`

alias(
    succeed, "cuCtxSetCacheConfig", "cuDevicePrimaryCtxRelease", "cuDevicePrimaryCtxSetFlags", "cuInit",
    "cuProfilerStart", "cuProfilerStop",
)  # fmt: skip
HANDLERS.update(
    cuCtxGetDevice=device.cudaGetDevice,
    cuCtxGetLimit=device.cudaDeviceGetLimit,
    cuCtxGetStreamPriorityRange=queues.cudaDeviceGetStreamPriorityRange,
    cuCtxSetLimit=device.cudaDeviceSetLimit,
    cuCtxSynchronize=device.cudaDeviceSynchronize,
    cuDeviceCanAccessPeer=device.cudaDeviceCanAccessPeer,
    cuDeviceGetAttribute=device.cudaDeviceGetAttribute,
    cuDeviceGetCount=device.cudaGetDeviceCount,
    cuDeviceGetPCIBusId=device.cudaDeviceGetPCIBusId,
    cuDevicePrimaryCtxReset=device.cudaDeviceReset,
    cuDriverGetVersion=device.cudaDriverGetVersion,
    cuEventCreate=queues.cudaEventCreateWithFlags,
    cuEventDestroy=queues.cudaEventDestroy,
    cuEventElapsedTime=queues.cudaEventElapsedTime,
    cuEventQuery=queues.cudaEventQuery,
    cuEventRecord=queues.cudaEventRecord,
    cuEventSynchronize=queues.cudaEventSynchronize,
    cuLaunchHostFunc=queues.cudaLaunchHostFunc,
    cuStreamAddCallback=queues.cudaStreamAddCallback,
    cuStreamCreate=queues.cudaStreamCreateWithFlags,
    cuStreamCreateWithPriority=queues.cudaStreamCreateWithPriority,
    cuStreamDestroy=queues.cudaStreamDestroy,
    cuStreamGetFlags=queues.cudaStreamGetFlags,
    cuStreamGetPriority=queues.cudaStreamGetPriority,
    cuStreamIsCapturing=graphs.cudaStreamIsCapturing,
    cuStreamQuery=queues.cudaStreamQuery,
    cuStreamSynchronize=queues.cudaStreamSynchronize,
    cuStreamWaitEvent=queues.cudaStreamWaitEvent,
    cuThreadExchangeStreamCaptureMode=graphs.cudaThreadExchangeStreamCaptureMode,
)


@always_served
def cudaGetDriverEntryPoint(thread: Thread, symbol: int, result: int, flags: int, outcome: int) -> None:
    name, functions = thread.read_string(symbol), driver_functions()
    if name not in functions:
        raise Unsupported(f"the program asks for the driver's {name}, which warpsan does not support")
    table = thread.addresses[protocol.DRIVER_TABLE]
    is_per_thread = flags == _PER_THREAD_FORM if flags else thread.default_handle == PER_THREAD_HANDLE
    thread.link.write(result, thread.link.read(table + 16 * functions.index(name) + 8 * is_per_thread, 8))
    if outcome:
        thread.link.put(outcome, "<i", 0)


@always_served
def cudaGetDriverEntryPointByVersion(
    thread: Thread, symbol: int, result: int, version: Int32, flags: int, outcome: int
) -> None:
    cudaGetDriverEntryPoint(thread, symbol, result, flags, outcome)


@always_served
def cuGetProcAddress(thread: Thread) -> None:
    if os.path.basename(file_of(thread.process.pid, thread.caller)).startswith(COMPILERS):
        raise CudaError(ErrorCode.NOT_SUPPORTED)
    raise Unsupported(driver_refusal(thread.process.name))


alias(cuGetProcAddress, "cuGetExportTable")


@always_served
def cuGetErrorName(thread: Thread, code: Int32, result: int) -> None:
    if code not in DRIVER_ERRORS:
        thread.link.put(result, "<Q", 0)
        raise CudaError(ErrorCode.INVALID_VALUE)
    wants_name = thread.function == "cuGetErrorName"
    text = DRIVER_ERRORS[code].encode() if wants_name else describe("cudaGetErrorString", code)
    thread.link.put(result, "<Q", thread.lasting_string(text))


alias(cuGetErrorName, "cuGetErrorString")


@always_served
def cuDeviceGet(thread: Thread, result: int, ordinal: Int32) -> None:
    device.require_device(ordinal)
    thread.link.put(result, "<i", 0)


@always_served
def cuDeviceGetName(thread: Thread, result: int, size: Int32, ordinal: Int32) -> None:
    device.require_device(ordinal)
    if size < 1:
        raise CudaError(ErrorCode.INVALID_VALUE)
    thread.link.write(result, properties.NAME[: size - 1] + b"\0")


@always_served
def cuDeviceTotalMem(thread: Thread, result: int, ordinal: Int32) -> None:
    device.require_device(ordinal)
    thread.link.put(result, "<Q", profile.GLOBAL_BYTES)


@always_served
def cuDeviceGetUuid(thread: Thread, result: int, ordinal: Int32) -> None:
    device.require_device(ordinal)
    thread.link.put(result, "16s", b"warpsan")


@always_served
def cuDeviceComputeCapability(thread: Thread, major: int, minor: int, ordinal: Int32) -> None:
    for result, attribute in zip((major, minor), _CAPABILITY, strict=True):
        device.cudaDeviceGetAttribute(thread, result, attribute, ordinal)


@always_served
def cuDevicePrimaryCtxRetain(thread: Thread, result: int) -> None:
    thread.link.put(result, "<Q", PRIMARY_CONTEXT)


@always_served
def cuCtxCreate(thread: Thread, result: int) -> None:
    """All of a process's contexts share its memory and its default stream."""
    cuCtxPushCurrent(thread, thread.process.streams.new_handle(None))
    cuCtxGetCurrent(thread, result)


@always_served
def cuCtxDestroy(thread: Thread, context: int) -> None:
    thread.contexts = [each for each in thread.contexts if each != context]
    thread.print_pending()


@always_served
def cuCtxGetCurrent(thread: Thread, result: int) -> None:
    thread.link.put(result, "<Q", *thread.contexts[-1:] or [0])


@always_served
def cuCtxSetCurrent(thread: Thread, context: int) -> None:
    thread.contexts[-1:] = [context] if context else []


@always_served
def cuCtxPushCurrent(thread: Thread, context: int) -> None:
    thread.contexts.append(context)


@always_served
def cuCtxPopCurrent(thread: Thread, result: int) -> None:
    if result:
        cuCtxGetCurrent(thread, result)
    cuCtxSetCurrent(thread, 0)


@served
def cuStreamGetCtx(thread: Thread, _: int, result: int, green: int) -> None:
    cuCtxGetCurrent(thread, result)
    if green and thread.function.endswith("_v2"):
        thread.link.put(green, "<Q", 0)


@served
def cuStreamGetGreenCtx(thread: Thread, _: int, result: int) -> None:
    thread.link.put(result, "<Q", 0)
