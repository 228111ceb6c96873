"""The driver's functions for memory: allocations, copies, fills and questions about pointers."""

from warpsan.driver.calls import copies, memory
from warpsan.driver.calls.arrays import find_array
from warpsan.driver.calls.table import HANDLERS, Int32, alias, served, succeed
from warpsan.driver.state.allocations import HOST_KINDS, MANAGED_KINDS
from warpsan.driver.state.process import Thread
from warpsan.driver.state.streams import Stream
from warpsan.driver.state.transfer import Extent, PitchedPointer
from warpsan.driver.status import CudaError, ErrorCode

_INFERRED = 4  # `cudaMemcpyKind`
_HOST, _ARRAY = 1, 3  # `CUmemorytype`

alias(succeed, "cuMemAdvise", "cuMemPoolSetAttribute", "cuMemPoolTrimTo", "cuMemPrefetchAsync")
HANDLERS.update(
    cuDeviceGetDefaultMemPool=memory.cudaDeviceGetDefaultMemPool,
    cuDeviceGetMemPool=memory.cudaDeviceGetDefaultMemPool,
    cuMemAlloc=memory.cudaMalloc,
    cuMemAllocAsync=memory.cudaMallocAsync,
    cuMemAllocFromPoolAsync=memory.cudaMallocFromPoolAsync,
    cuMemAllocHost=memory.cudaMallocHost,
    cuMemAllocManaged=memory.cudaMallocManaged,
    cuMemAllocPitch=memory.cudaMallocPitch,
    cuMemFree=memory.cudaFree,
    cuMemFreeAsync=memory.cudaFreeAsync,
    cuMemFreeHost=memory.cudaFreeHost,
    cuMemGetInfo=memory.cudaMemGetInfo,
    cuMemHostAlloc=memory.cudaHostAlloc,
    cuMemHostGetDevicePointer=memory.cudaHostGetDevicePointer,
    cuMemHostRegister=memory.cudaHostRegister,
    cuMemHostUnregister=memory.cudaHostUnregister,
    cuMemPoolGetAttribute=memory.cudaMemPoolGetAttribute,
)


@served
def cuMemcpy(thread: Thread, to: int, source: int, size: int) -> None:
    copies.cudaMemcpy(thread, to, source, size, _INFERRED)


@served
def cuMemcpyAsync(thread: Thread, to: int, source: int, size: int, stream: Stream) -> None:
    copies.cudaMemcpyAsync(thread, to, source, size, _INFERRED, stream)


alias(cuMemcpy, "cuMemcpyHtoD", "cuMemcpyDtoH", "cuMemcpyDtoD")
alias(cuMemcpyAsync, "cuMemcpyHtoDAsync", "cuMemcpyDtoHAsync", "cuMemcpyDtoDAsync")


def _queue(thread: Thread, handle: int) -> Stream | None:
    return thread.stream(handle) if "Async" in thread.function else None


@served
def cuMemcpy2D(thread: Thread, parameters: int, stream: int) -> None:
    *sides, width, height = thread.link.get(parameters, "<" + 2 * "2Qi4x4Q" + "2Q")
    extent = Extent(width, height)
    source, to = (
        find_array(thread, array).place(x, y, 0, extent)
        if kind == _ARRAY
        else PitchedPointer((host if kind == _HOST else device) + y * pitch + x, pitch)
        for x, y, kind, host, device, array, pitch in (sides[:7], sides[7:])
    )
    copies.copy_box(thread, to, source, extent, _INFERRED, _queue(thread, stream))


alias(cuMemcpy2D, "cuMemcpy2DUnaligned", "cuMemcpy2DAsync")


def _serve_fill(bits: int) -> None:
    def fill(thread: Thread, to: int, value: Int32, count: int, stream: int) -> None:
        element = (value % 2**bits).to_bytes(bits // 8, "little")
        copies.fill_box(
            thread, PitchedPointer(to), element, Extent(count * len(element)), _queue(thread, stream)
        )

    alias(fill, f"cuMemsetD{bits}", f"cuMemsetD{bits}Async")


for _bits in (8, 16, 32):
    _serve_fill(_bits)


@served
def cuMemGetAddressRange(thread: Thread, start: int, size: int, address: int) -> None:
    region = thread.process.device.memory.find(address)
    if region is None:
        raise CudaError(ErrorCode.INVALID_VALUE)
    for result, value in ((start, region.address), (size, region.size)):
        if result:
            thread.link.put(result, "<Q", value)


@served
def cuPointerGetAttribute(thread: Thread, result: int, attribute: Int32, address: int) -> None:
    allocations = thread.process.allocations
    region = allocations.memory.find(address)
    if region is None:
        raise CudaError(ErrorCode.INVALID_VALUE)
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
        raise CudaError(ErrorCode.INVALID_VALUE, f"warpsan does not know pointer attribute {attribute}")
    thread.link.put(result, *answers[attribute])


@served
def cuPointerGetAttributes(thread: Thread, count: Int32, attributes: int, results: int, address: int) -> None:
    listed = thread.link.get(attributes, f"<{count}i"), thread.link.get(results, f"<{count}Q")
    for attribute, result in zip(*listed, strict=True):
        cuPointerGetAttribute(thread, result, attribute, address)
