"""The few driver functions that programs of the runtime API call, directly or through an entry point."""

from warpsan.errors import Unsupported
from warpsan.machine import profile
from warpsan.runtime import properties, protocol
from warpsan.runtime.calls import device
from warpsan.runtime.calls.lifetime import driver_refusal
from warpsan.runtime.calls.table import Int32, alias, always_served, driver_functions, succeed
from warpsan.runtime.process import Thread
from warpsan.runtime.status import DRIVER_ERRORS, CudaError, Status, describe

PRIMARY_CONTEXT = 0xC0DA  # any handle but null

alias(succeed, "cuInit", "cuCtxSetCurrent", "cuDevicePrimaryCtxRelease_v2")
alias(device.cudaRuntimeGetVersion, "cuDriverGetVersion")
alias(device.cudaGetDeviceCount, "cuDeviceGetCount")
alias(device.cudaGetDevice, "cuCtxGetDevice")
alias(device.cudaDeviceGetAttribute, "cuDeviceGetAttribute")
alias(device.cudaDeviceSynchronize, "cuCtxSynchronize")


@always_served
def cudaGetDriverEntryPoint(thread: Thread, symbol: int, result: int, _: int, outcome: int) -> None:
    name, functions = thread.read_string(symbol), driver_functions()
    index = next((at for at, served in enumerate(functions) if served.removesuffix("_v2") == name), None)
    if index is None:
        raise Unsupported(f"the program asks for the driver's {name}, which warpsan does not support")
    table = thread.addresses[protocol.DRIVER_TABLE]
    thread.link.write(result, thread.link.read(table + 8 * index, 8))
    if outcome:
        thread.link.put(outcome, "<i", 0)


@always_served
def cudaGetDriverEntryPointByVersion(
    thread: Thread, symbol: int, result: int, version: Int32, flags: int, outcome: int
) -> None:
    cudaGetDriverEntryPoint(thread, symbol, result, flags, outcome)


@always_served
def cuGetProcAddress(thread: Thread) -> None:
    raise Unsupported(driver_refusal(thread.process.name))


alias(cuGetProcAddress, "cuGetProcAddress_v2", "cuGetExportTable")


@always_served
def cuGetErrorName(thread: Thread, code: Int32, result: int) -> None:
    if code not in DRIVER_ERRORS:
        thread.link.put(result, "<Q", 0)
        raise CudaError(Status.INVALID_VALUE)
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
        raise CudaError(Status.INVALID_VALUE)
    thread.link.write(result, properties.NAME[: size - 1] + b"\0")


@always_served
def cuDeviceTotalMem_v2(thread: Thread, result: int, ordinal: Int32) -> None:
    device.require_device(ordinal)
    thread.link.put(result, "<Q", profile.GLOBAL_BYTES)


@always_served
def cuCtxGetCurrent(thread: Thread, result: int) -> None:
    thread.link.put(result, "<Q", PRIMARY_CONTEXT)


alias(cuCtxGetCurrent, "cuDevicePrimaryCtxRetain")
