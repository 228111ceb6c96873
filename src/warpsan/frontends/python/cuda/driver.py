"""The driver's functions for contexts, memory, streams and events: mostly the runtime's, renamed."""

from collections.abc import Callable
from typing import TypeVar

from warpsan.frontends.python.cuda.process import LocalThread
from warpsan.runtime.allocations import HOST_KINDS, MANAGED_KINDS
from warpsan.runtime.calls import copies, device, driver, graphs, memory, queues
from warpsan.runtime.calls.table import Handler, Int32, succeed
from warpsan.runtime.process import Thread
from warpsan.runtime.status import CudaError, Status
from warpsan.runtime.streams import Stream

H = TypeVar("H", bound=Callable[..., None])

VERSION = 13090  # frameworks refuse PTX from a compiler that is newer than the driver
_INFERRED = 4  # `cudaMemcpyKind`
_RELEASE_THRESHOLD = 4  # the first `CUmemPool_attribute` that has 64 bits

# By name, less any suffix such as _v2. They are served beside the runtime's own table.
FUNCTIONS: dict[str, Handler] = {
    **dict.fromkeys(
        (
            "cuDevicePrimaryCtxRelease", "cuDevicePrimaryCtxReset", "cuFuncSetCacheConfig",
            "cuKernelSetCacheConfig", "cuLibraryUnload", "cuMemAdvise", "cuMemPoolSetAttribute",
            "cuMemPrefetchAsync", "cuModuleUnload", "cuProfilerStart", "cuProfilerStop",
        ),
        succeed,
    ),
    "cuCtxGetLimit": device.cudaDeviceGetLimit,
    "cuCtxGetStreamPriorityRange": queues.cudaDeviceGetStreamPriorityRange,
    "cuCtxSetLimit": device.cudaDeviceSetLimit,
    "cuDeviceGetDefaultMemPool": memory.cudaDeviceGetDefaultMemPool,
    "cuDeviceGetMemPool": memory.cudaDeviceGetDefaultMemPool,
    "cuDeviceGetPCIBusId": device.cudaDeviceGetPCIBusId,
    "cuDeviceTotalMem": driver.cuDeviceTotalMem_v2,
    "cuEventCreate": queues.cudaEventCreateWithFlags,
    "cuEventDestroy": queues.cudaEventDestroy,
    "cuEventElapsedTime": queues.cudaEventElapsedTime,
    "cuEventQuery": queues.cudaEventQuery,
    "cuEventRecord": queues.cudaEventRecord,
    "cuEventSynchronize": queues.cudaEventSynchronize,
    "cuLaunchHostFunc": queues.cudaLaunchHostFunc,
    "cuMemAlloc": memory.cudaMalloc,
    "cuMemAllocAsync": memory.cudaMallocAsync,
    "cuMemAllocFromPoolAsync": memory.cudaMallocFromPoolAsync,
    "cuMemAllocHost": memory.cudaMallocHost,
    "cuMemAllocManaged": memory.cudaMallocManaged,
    "cuMemFree": memory.cudaFree,
    "cuMemFreeAsync": memory.cudaFreeAsync,
    "cuMemFreeHost": memory.cudaFreeHost,
    "cuMemGetInfo": memory.cudaMemGetInfo,
    "cuMemHostAlloc": memory.cudaHostAlloc,
    "cuMemHostGetDevicePointer": memory.cudaHostGetDevicePointer,
    "cuMemHostRegister": memory.cudaHostRegister,
    "cuMemHostUnregister": memory.cudaHostUnregister,
    "cuMemsetD8": copies.cudaMemset,
    "cuMemsetD8Async": copies.cudaMemsetAsync,
    "cuStreamAddCallback": queues.cudaStreamAddCallback,
    "cuStreamCreate": queues.cudaStreamCreateWithFlags,
    "cuStreamCreateWithPriority": queues.cudaStreamCreateWithPriority,
    "cuStreamDestroy": queues.cudaStreamDestroy,
    "cuStreamGetFlags": queues.cudaStreamGetFlags,
    "cuStreamGetPriority": queues.cudaStreamGetPriority,
    "cuStreamIsCapturing": graphs.cudaStreamIsCapturing,
    "cuStreamQuery": queues.cudaStreamQuery,
    "cuStreamSynchronize": queues.cudaStreamSynchronize,
    "cuStreamWaitEvent": queues.cudaStreamWaitEvent,
    "cuThreadExchangeStreamCaptureMode": graphs.cudaThreadExchangeStreamCaptureMode,
}  # fmt: skip


def served(*aliases: str) -> Callable[[H], H]:
    def register(handler: H) -> H:
        FUNCTIONS.update(dict.fromkeys((handler.__name__, *aliases), handler))
        return handler

    return register


@served()
def cuDriverGetVersion(thread: Thread, result: int) -> None:
    thread.link.put(result, "<i", VERSION)


@served()
def cuDeviceGetUuid(thread: Thread, result: int, ordinal: Int32) -> None:
    device.require_device(ordinal)
    thread.link.put(result, "16s", b"warpsan")


def _contexts(thread: Thread) -> list[int]:
    assert isinstance(thread, LocalThread)
    return thread.contexts


@served()
def cuCtxGetCurrent(thread: Thread, result: int) -> None:
    thread.link.put(result, "<Q", *_contexts(thread)[-1:] or [0])


@served()
def cuCtxSetCurrent(thread: Thread, context: int) -> None:
    _contexts(thread)[-1:] = [context] if context else []


@served()
def cuCtxPushCurrent(thread: Thread, context: int) -> None:
    _contexts(thread).append(context)


@served()
def cuCtxPopCurrent(thread: Thread, result: int) -> None:
    if result:
        cuCtxGetCurrent(thread, result)
    cuCtxSetCurrent(thread, 0)


@served()
def cuStreamGetCtx(thread: Thread, _: int, result: int) -> None:
    driver.cuCtxGetCurrent(thread, result)


@served()
def cuStreamGetGreenCtx(thread: Thread, _: int, result: int) -> None:
    thread.link.put(result, "<Q", 0)


@served("cuMemcpyHtoD", "cuMemcpyDtoH", "cuMemcpyDtoD")
def cuMemcpy(thread: Thread, to: int, source: int, size: int) -> None:
    copies.cudaMemcpy(thread, to, source, size, _INFERRED)


@served("cuMemcpyHtoDAsync", "cuMemcpyDtoHAsync", "cuMemcpyDtoDAsync")
def cuMemcpyAsync(thread: Thread, to: int, source: int, size: int, stream: Stream) -> None:
    copies.cudaMemcpyAsync(thread, to, source, size, _INFERRED, stream)


@served()
def cuMemPoolGetAttribute(thread: Thread, _: int, attribute: Int32, result: int) -> None:
    """A pool here keeps nothing back and reuses nothing."""
    thread.link.put(result, "<i" if attribute < _RELEASE_THRESHOLD else "<Q", 0)


@served()
def cuMemGetAddressRange(thread: Thread, start: int, size: int, address: int) -> None:
    region = thread.process.device.memory.find(address)
    if region is None:
        raise CudaError(Status.INVALID_VALUE)
    for result, value in ((start, region.address), (size, region.size)):
        if result:
            thread.link.put(result, "<Q", value)


@served()
def cuPointerGetAttribute(thread: Thread, result: int, attribute: Int32, address: int) -> None:
    allocations = thread.process.allocations
    region = allocations.memory.find(address)
    if region is None:
        raise CudaError(Status.INVALID_VALUE)
    kind = allocations.kind_of(region)
    answers = {  # by `CUpointer_attribute`
        2: ("<i", 1 if kind in HOST_KINDS else 2),
        3: ("<Q", address),
        4: ("<Q", address if kind in HOST_KINDS + MANAGED_KINDS else 0),
        8: ("<i", kind in MANAGED_KINDS),
        9: ("<i", 0),
        11: ("<Q", region.address),
        12: ("<Q", region.size),
    }
    if attribute not in answers:
        raise CudaError(Status.INVALID_VALUE, f"warpsan does not know pointer attribute {attribute}")
    thread.link.put(result, *answers[attribute])


@served()
def cuPointerGetAttributes(thread: Thread, count: Int32, attributes: int, results: int, address: int) -> None:
    listed = thread.link.get(attributes, f"<{count}i"), thread.link.get(results, f"<{count}Q")
    for attribute, result in zip(*listed, strict=True):
        cuPointerGetAttribute(thread, result, attribute, address)
