"""The calls that nvcc's generated code, and the stand-in itself, make as a program starts and ends."""

import os

from warpsan.driver.calls.table import alias, always_served, handler_of
from warpsan.driver.host.closed_libraries import LIBRARIES, TRAPS, linked_statically, refusal
from warpsan.driver.host.elf import Elf
from warpsan.driver.host.mappings import imported_functions, source_of
from warpsan.driver.standin.protocol import is_driver_function
from warpsan.driver.state.process import Thread
from warpsan.driver.state.registry import REBUILD_FLAGS, RegisteredVariable
from warpsan.errors import BadInput, Unsupported


def static_runtime_message(program: str) -> str:
    return f"{program} has the CUDA runtime linked in statically; rebuild it with {REBUILD_FLAGS}"


def driver_refusal(program: str) -> str:
    return (
        f"{program} uses a part of the CUDA driver API (libcuda), or a library with its own copy of the "
        "runtime, which warpsan cannot run"
    )


def unserved_driver_function(imported: set[str]) -> str | None:
    return min((name for name in imported if is_driver_function(name) and not handler_of(name)), default=None)


def has_static_runtime(program: Elf) -> bool:
    return ".nv_fatbin" in program.sections and not any("libcudart" in name for name in program.needed())


@always_served
def __cudaRegisterFatBinary(thread: Thread, wrapper: int) -> int:
    thread.process.loader.unload(wrapper)
    return wrapper


@always_served
def __cudaRegisterFatBinaryEnd(thread: Thread) -> None:
    thread.process.diversions.update(thread)  # this may be a library that was opened since
    thread.link.finish(0)
    thread.answered = True
    _ = thread.process.device  # starts up while the program prepares its input


@always_served
def __cudaUnregisterFatBinary(thread: Thread) -> None:
    thread.print_pending()


@always_served
def __cudaRegisterFunction(thread: Thread, binary: int, stub: int, _: int, name: int) -> None:
    thread.process.registry.kernels[stub] = RegisteredVariable(binary, name)


@always_served
def __cudaRegisterVar(thread: Thread, binary: int, shadow: int, _: int, name: int) -> None:
    thread.process.registry.variables[shadow] = RegisteredVariable(binary, name)


@always_served
def __cudaRegisterManagedVar(thread: Thread, binary: int, pointer: int, _: int, name: int) -> None:
    thread.process.registry.managed[pointer] = RegisteredVariable(binary, name)


@always_served
def __cudaInitModule(thread: Thread, binary: int) -> int:
    thread.process.loader.module(thread, binary)
    return True


@always_served
def __warpsanWorkerIdle(thread: Thread, job: int) -> None:
    thread.process.worker.job = job
    thread.answered = True


@always_served
def __warpsanDriverLoaded(thread: Thread) -> None:
    process = thread.process
    program = Elf(f"/proc/{process.pid}/exe")
    if has_static_runtime(program):
        raise BadInput(static_runtime_message(process.name))
    # Whoever opens it by hand would go on without the functions that it lacks, and so without some kernels.
    imported = imported_functions(process.pid, "libcuda.so")
    diversions = process.diversions
    diversions.update(thread)
    if not imported and not diversions.diverted:  # cuBLAS opens it as soon as it is itself loaded
        libraries = [LIBRARIES[prefix] for prefix in diversions.loaded or linked_statically(program)]
        raise Unsupported(refusal(*libraries) if libraries else driver_refusal(process.name))
    if name := unserved_driver_function(imported):
        raise Unsupported(f"{driver_refusal(process.name)} (it calls {name})")


def _call_into_a_library(thread: Thread) -> None:
    library, process = LIBRARIES[thread.function.rpartition("_")[2]], thread.process
    frames = source_of(process.pid, thread.caller)[:1]
    place = "".join(f" at {os.path.basename(frame.file)}:{frame.line}" for frame in frames)
    raise Unsupported(f"{refusal(library)} ({process.name} was stopped as it called it{place})")


alias(_call_into_a_library, *TRAPS.values())
