"""The table of served functions. A handler bears the CUDA function's name, and its annotations say how
to decode the arguments: those passed in registers come first, then those passed on the stack.
"""

from collections.abc import Callable
from functools import cache
from struct import Struct
from typing import Annotated, Any, NamedTuple, TypeVar

from warpsan.driver.standin.protocol import ARGUMENTS_OFFSET, NAME_BYTES, is_driver_function, plain_name
from warpsan.driver.state.graphs import Executable, Graph, Node
from warpsan.driver.state.process import Thread
from warpsan.driver.state.streams import LEGACY_HANDLE, PER_THREAD_HANDLE, Stream, StreamEvent
from warpsan.driver.status import DRIVER_ERRORS, CudaError, ErrorCode, describe
from warpsan.errors import Unsupported
from warpsan.options import Dim3

Int32 = Annotated[int, "int"]  # a plain `int` is a whole word: a pointer or a size
Handler = Callable[..., int | None]  # None is cudaSuccess
Finder = Callable[[str], Handler | None]
H = TypeVar("H", bound=Handler)

PER_THREAD_SUFFIXES = ("_ptsz", "_ptds")
HANDLERS: dict[str, Handler] = {}
_UNAFFECTED_BY_FAULTS: set[Handler] = set()

_LAYOUTS: dict[object, str] = {Int32: "i4x", Dim3: "12s4x"}
_DIM3 = Struct("<3I")
_DECODERS: dict[object, Callable[[Thread, Any], object]] = {
    Dim3: lambda _, packed: _DIM3.unpack(packed),
    Stream: Thread.stream,
    StreamEvent: lambda thread, handle: thread.process.streams.find(handle, StreamEvent),
    Graph: lambda thread, handle: thread.process.streams.find(handle, Graph),
    Node: lambda thread, handle: thread.process.streams.find(handle, Node),
    Executable: lambda thread, handle: thread.process.streams.find(handle, Executable),
}


class _Binding(NamedTuple):
    name: str
    handler: Handler
    layout: Struct  # of the return address and the arguments
    decoders: tuple[tuple[int, Callable[[Thread, Any], object]], ...]
    default_handle: int


def served(handler: H) -> H:
    HANDLERS[handler.__name__] = handler
    return handler


def always_served(handler: H) -> H:
    """For a function that still works once a kernel has faulted."""
    _UNAFFECTED_BY_FAULTS.add(handler)
    return served(handler)


def alias(handler: Handler, *names: str) -> None:
    """Other functions whose leading arguments are the same, and whose further ones do not matter here."""
    HANDLERS.update(dict.fromkeys(names, handler))


def driver_functions() -> list[str]:
    return sorted(filter(is_driver_function, HANDLERS))


def handler_of(name: str) -> Handler | None:
    """The versions of a served driver function agree in the arguments that matter here."""
    return HANDLERS.get(plain_name(name))


def succeed(thread: Thread) -> None:
    """For hints, which change only how fast a GPU is."""


def dispatch(thread: Thread, request: bytes, find: Finder = handler_of) -> None:
    thread.function, handler, layout, decoders, thread.default_handle = _bind(request[:NAME_BYTES], find)
    thread.caller, *arguments = layout.unpack_from(request, ARGUMENTS_OFFSET - 8)
    thread.answered = False
    process = thread.process
    try:
        if process.fault_is_known and handler not in _UNAFFECTED_BY_FAULTS:
            raise CudaError(process.fault)
        for position, decode in decoders:
            arguments[position] = decode(thread, arguments[position])
        result = handler(thread, *arguments) or ErrorCode.SUCCESS
    except CudaError as error:
        result, is_driver = error.status, is_driver_function(thread.function)
        if not is_driver:
            thread.last_error = result
        if error.reason:
            name = (is_driver and DRIVER_ERRORS.get(result)) or describe("cudaGetErrorName", result).decode()
            process.remark(f"{thread.function} returned {name}: {error.reason}")
    if not thread.answered:
        thread.link.finish(result)


@cache
def _bind(padded_name: bytes, find: Finder) -> _Binding:
    name = padded_name.rstrip(b"\0").decode()
    default_handle = LEGACY_HANDLE
    if name.endswith(PER_THREAD_SUFFIXES):
        name, default_handle = name.rpartition("_")[0], PER_THREAD_HANDLE
    if (handler := find(name)) is None:
        raise Unsupported(f"the program calls {name}, which warpsan does not support")
    types = list(handler.__annotations__.values())[1:-1]
    layout = Struct("<Q" + "".join(_LAYOUTS.get(kind, "Q") for kind in types))
    decoders = tuple((at, _DECODERS[kind]) for at, kind in enumerate(types) if kind in _DECODERS)
    return _Binding(name, handler, layout, decoders, default_handle)
