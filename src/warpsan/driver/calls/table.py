"""The table of served functions. A handler bears the CUDA function's name, and its annotations say how
to decode the arguments: those passed in registers come first, then those passed on the stack. An `Extent`
or a `PitchedPointer` is a structure passed by value, and so is always on the stack.

A plain `int` is a whole word: a pointer or a size. A class stands for the handle of such an object.
"""

from collections.abc import Callable
from typing import Annotated, TypeVar

from warpsan.driver.state.streams import Stream
from warpsan.driver.state.thread import Thread

Int32 = Annotated[int, "int"]
Ordinal = Annotated[int, "the number of a device that exists"]
AsyncStream = Annotated[Stream | None, "the last argument of an Async form; the other form has none"]
Handler = Callable[..., int | None]  # None is cudaSuccess
H = TypeVar("H", bound=Handler)

HANDLERS: dict[str, Handler] = {}
UNAFFECTED_BY_FAULTS: set[Handler] = set()


def alias(handler: Handler, *names: str) -> None:
    HANDLERS.update(dict.fromkeys(names, handler))


def served(*others: str) -> Callable[[H], H]:
    """`others` have the same leading arguments, and their further ones do not matter here."""

    def register(handler: H) -> H:
        alias(handler, handler.__name__, *others)
        return handler

    return register


def always_served(*others: str) -> Callable[[H], H]:
    """For a function that still works once a kernel has faulted."""

    def register(handler: H) -> H:
        UNAFFECTED_BY_FAULTS.add(handler)
        return served(*others)(handler)

    return register


def succeed(thread: Thread) -> None:
    """For hints, which change only how fast a GPU is."""


def constant(layout: str, value: int, *names: str) -> None:
    """For functions that only put this value where their first argument points."""

    def answer(thread: Thread, result: int) -> None:
        thread.link.put(result, layout, value)

    UNAFFECTED_BY_FAULTS.add(answer)
    alias(answer, *names)


def destructor(kind: type[object], *names: str) -> None:
    def destroy(thread: Thread, handle: int) -> None:
        thread.process.handles.destroy(handle, kind)

    alias(destroy, *names)
