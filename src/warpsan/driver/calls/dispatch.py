"""From a request to its handler, and from how that ends to the status that the program gets."""

from collections.abc import Callable
from functools import cache
from struct import Struct, calcsize, unpack
from typing import Any, NamedTuple

from warpsan.driver.calls.errors import error_text
from warpsan.driver.calls.exports import handler_of
from warpsan.driver.calls.table import UNAFFECTED_BY_FAULTS, AsyncStream, Handler, Int32, Ordinal
from warpsan.driver.standin import protocol
from warpsan.driver.state.registry import RegisteredKernel
from warpsan.driver.state.streams import LEGACY_HANDLE, PER_THREAD_HANDLE, Stream
from warpsan.driver.state.thread import Thread
from warpsan.driver.state.transfer import Extent, PitchedPointer
from warpsan.driver.status import DRIVER_ERRORS, CudaError, ErrorCode
from warpsan.errors import Unsupported
from warpsan.options import Dim3

Finder = Callable[[str], Handler | None]
_Decoder = Callable[[Thread, Any], object]


def _ordinal(_: Thread, ordinal: int) -> int:
    if ordinal != 0:
        raise CudaError(ErrorCode.INVALID_DEVICE, "warpsan simulates one device")
    return ordinal


def _pitched_pointer(_: Thread, packed: bytes) -> PitchedPointer:
    address, pitch, _row_bytes, rows = unpack("<4Q", packed)
    return PitchedPointer(address, pitch, pitch * rows)


_ON_THE_STACK: dict[object, str] = {Extent: "24s", PitchedPointer: "32s"}
_LAYOUTS = {Int32: "i4x", Ordinal: "i4x", Dim3: "12s4x", **_ON_THE_STACK}
_STACK_OFFSET = 8 * 7  # after the return address and the six argument registers
_DECODERS: dict[object, _Decoder] = {
    Dim3: lambda _, packed: unpack("<3I", packed),
    Extent: lambda _, packed: Extent(*unpack("<3Q", packed)),
    PitchedPointer: _pitched_pointer,
    Ordinal: _ordinal,
    Stream: Thread.stream,
    AsyncStream: lambda thread, handle: thread.stream(handle) if "Async" in thread.function else None,
    RegisteredKernel: Thread.kernel,
}


class _Binding(NamedTuple):
    name: str
    handler: Handler
    layout: Struct  # of the return address and the arguments
    decoders: tuple[tuple[int, _Decoder], ...]
    default_handle: int


def dispatch(thread: Thread, request: bytes, find: Finder = handler_of) -> None:
    name = request[: protocol.NAME_BYTES]
    thread.function, handler, layout, decoders, thread.default_handle = _bind(name, find)
    thread.caller, *arguments = layout.unpack_from(request, protocol.NAME_BYTES)
    thread.answered = False
    process = thread.process
    try:
        if process.fault_is_known and handler not in UNAFFECTED_BY_FAULTS:
            raise CudaError(process.fault)
        for position, decode in decoders:
            arguments[position] = decode(thread, arguments[position])
        result = handler(thread, *arguments) or ErrorCode.SUCCESS
    except CudaError as error:
        result, is_driver = error.status, protocol.is_driver_function(thread.function)
        if not is_driver:
            thread.last_error = result
        if error.reason:
            code = (is_driver and DRIVER_ERRORS.get(result)) or error_text(result).decode()
            process.remark(f"{thread.function} returned {code}: {error.reason}")
    if not thread.answered:
        thread.link.finish(result)


@cache
def _bind(padded_name: bytes, find: Finder) -> _Binding:
    name = padded_name.rstrip(b"\0").decode()
    default_handle = LEGACY_HANDLE
    if name.endswith(protocol.PER_THREAD_SUFFIXES):
        name, default_handle = name.rpartition("_")[0], PER_THREAD_HANDLE
    if (handler := find(name)) is None:
        raise Unsupported(f"the program calls {name}, which warpsan does not support")
    types = list(handler.__annotations__.values())[1:-1]
    layout = "<Q"
    for kind in types:
        unused_registers = _STACK_OFFSET - calcsize(layout) if kind in _ON_THE_STACK else 0
        layout += "x" * unused_registers + _LAYOUTS.get(kind, "Q")
    decoders = tuple((at, _decoder(kind)) for at, kind in enumerate(types) if kind not in (int, Int32))
    return _Binding(name, handler, Struct(layout), decoders, default_handle)


def _decoder(kind: type[object]) -> _Decoder:
    return _DECODERS.get(kind) or (lambda thread, handle: thread.process.handles.find(handle, kind))
