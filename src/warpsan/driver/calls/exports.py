"""Which functions the stand-in has, and the calls by which a program asks for them."""

import os

from warpsan import cache
from warpsan.driver.calls import copies, device, errors, kernels, launches, lifetime, memory, streams  # noqa: F401
from warpsan.driver.calls.table import HANDLERS, Handler, Int32, always_served
from warpsan.driver.host.closed_libraries import COMPILERS, LIBRARIES, TRAPS, linked_statically, refusal
from warpsan.driver.host.elf import Elf
from warpsan.driver.host.mappings import file_of, imported_functions
from warpsan.driver.standin.protocol import DRIVER_TABLE, PER_THREAD_SUFFIXES, is_driver_function, plain_name
from warpsan.driver.state.registry import REBUILD_FLAGS
from warpsan.driver.state.streams import PER_THREAD_HANDLE
from warpsan.driver.state.thread import Thread
from warpsan.driver.status import CudaError, ErrorCode
from warpsan.errors import BadInput, Unsupported

_PER_THREAD_FORM = 2  # `cudaGetDriverEntryPointFlags`


def _all_handlers() -> dict[str, Handler]:
    """Importing a family fills its part of the table. Most programs call none of these."""
    from warpsan.driver.calls import (  # noqa: F401
        array_copies,
        arrays,
        contexts,
        graph_nodes,
        graphs,
        modules,
        tensor_maps,
        textures,
        virtual_memory,
    )

    return HANDLERS


def handler_of(name: str) -> Handler | None:
    """The versions of a served driver function agree in the arguments that matter here."""
    return HANDLERS.get(plain_name(name)) or _all_handlers().get(plain_name(name))


def exported_names() -> list[str]:
    """What the stand-in must export beyond the runtime of CUDA 13: the driver, CUDA 12's forms, and traps."""

    def names() -> list[str]:
        handlers = _all_handlers()
        versioned = [name for name in handlers if name.startswith("cuda") and name.endswith(("_v2", "_v3"))]
        forms = [name + end for name in versioned for end in ("", PER_THREAD_SUFFIXES[0])]
        return [*sorted(filter(is_driver_function, handlers)), *forms, *TRAPS.values()]

    return cache.value(f"standin/{cache.key(__name__)}/names", names)


def require_shared_runtime(program: Elf, name: str) -> None:
    if ".nv_fatbin" in program.sections and not any("libcudart" in needed for needed in program.needed()):
        raise BadInput(f"{name} has the CUDA runtime linked in statically; rebuild it with {REBUILD_FLAGS}")


def unserved_import(program: str, imported: set[str]) -> str | None:
    """Why a program that imports these cannot be run, if one is a driver function that is not served."""
    unserved = [name for name in imported if is_driver_function(name) and not handler_of(name)]
    return f"{_driver_refusal(program)} (it calls {min(unserved)})" if unserved else None


def _driver_refusal(program: str) -> str:
    return (
        f"{program} uses a part of the CUDA driver API (libcuda), or a library with its own copy of the "
        "runtime, which warpsan cannot run"
    )


@always_served()
def __warpsanDriverLoaded(thread: Thread) -> None:
    process = thread.process
    program = Elf(f"/proc/{process.pid}/exe")
    require_shared_runtime(program, process.name)
    # Whoever opens it by hand would go on without the functions that it lacks, and so without some kernels.
    imported = imported_functions(process.pid, "libcuda.so")
    diversions = process.diversions
    diversions.update(thread.link)
    if not imported and not diversions.diverted:  # cuBLAS opens it as soon as it is itself loaded
        libraries = [LIBRARIES[prefix] for prefix in diversions.loaded or linked_statically(program)]
        raise Unsupported(refusal(*libraries) if libraries else _driver_refusal(process.name))
    if reason := unserved_import(process.name, imported):
        raise Unsupported(reason)


@always_served()
def cudaGetDriverEntryPoint(thread: Thread, symbol: int, result: int, flags: int, outcome: int) -> None:
    link, functions = thread.link, sorted(filter(is_driver_function, _all_handlers()))
    if (name := link.read_string(symbol)) not in functions:
        raise Unsupported(f"the program asks for the driver's {name}, which warpsan does not support")
    is_per_thread = flags == _PER_THREAD_FORM if flags else thread.default_handle == PER_THREAD_HANDLE
    slot = link.addresses[DRIVER_TABLE] + 16 * functions.index(name) + 8 * is_per_thread
    link.write(result, link.read(slot, 8))
    link.put_optional(outcome, "<i", 0)


@always_served()
def cudaGetDriverEntryPointByVersion(
    thread: Thread, symbol: int, result: int, version: Int32, flags: int, outcome: int
) -> None:
    cudaGetDriverEntryPoint(thread, symbol, result, flags, outcome)


def calling_library(thread: Thread) -> str:
    """The file that looks into the driver. NVIDIA's compilers are refused, and do without it."""
    file = os.path.basename(file_of(thread.process.pid, thread.caller))
    if file.startswith(COMPILERS):
        raise CudaError(ErrorCode.NOT_SUPPORTED)
    return file


@always_served("cuGetExportTable")
def cuGetProcAddress(thread: Thread) -> None:
    calling_library(thread)
    raise Unsupported(_driver_refusal(thread.process.name))
