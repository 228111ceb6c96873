"""The calls that nvcc's generated code makes as a program starts and ends, and those that end its check."""

import os

from warpsan.driver.calls.table import alias, always_served
from warpsan.driver.host.closed_libraries import LIBRARIES, TRAPS, refusal
from warpsan.driver.host.mappings import source_of
from warpsan.driver.state.registry import RegisteredSymbol
from warpsan.driver.state.thread import Thread
from warpsan.errors import Unsupported


@always_served()
def __cudaRegisterFatBinary(thread: Thread, wrapper: int) -> int:
    thread.process.unload(wrapper)
    return wrapper


@always_served()
def __cudaRegisterFatBinaryEnd(thread: Thread) -> None:
    thread.process.diversions.update(thread.link)  # this may be a library that was opened since
    thread.link.finish(0)
    thread.answered = True
    _ = thread.process.device  # starts up while the program prepares its input


@always_served()
def __cudaUnregisterFatBinary(thread: Thread) -> None:
    thread.process.print_pending(thread.link)


@always_served()
def __cudaRegisterFunction(thread: Thread, binary: int, stub: int, _: int, name: int) -> None:
    thread.process.registry.kernels[stub] = RegisteredSymbol(binary, name)


@always_served()
def __cudaRegisterVar(thread: Thread, binary: int, shadow: int, _: int, name: int) -> None:
    thread.process.registry.variables[shadow] = RegisteredSymbol(binary, name)


@always_served()
def __cudaRegisterManagedVar(thread: Thread, binary: int, pointer: int, _: int, name: int) -> None:
    thread.process.registry.managed[pointer] = RegisteredSymbol(binary, name)


@always_served()
def __cudaInitModule(thread: Thread, binary: int) -> int:
    thread.process.loader.module(thread.link, binary)
    return True


def _call_into_a_library(thread: Thread) -> None:
    library, process = LIBRARIES[thread.function.rpartition("_")[2]], thread.process
    frames = source_of(process.pid, thread.caller)[:1]
    place = "".join(f" at {os.path.basename(frame.file)}:{frame.line}" for frame in frames)
    raise Unsupported(f"{refusal(library)} ({process.name} was stopped as it called it{place})")


alias(_call_into_a_library, *TRAPS.values())
