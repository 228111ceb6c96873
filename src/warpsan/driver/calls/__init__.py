"""The CUDA runtime's functions. Importing the modules fills the table."""

from warpsan.driver.calls import (
    array_copies,
    arrays,
    copies,
    device,
    driver_arrays,
    driver_memory,
    graphs,
    kernels,
    launches,
    lifetime,
    memory,
    modules,
    tensor_maps,
    textures,
    virtual_memory,
)
from warpsan.driver.calls import contexts as driver
from warpsan.driver.calls import graph_nodes as nodes
from warpsan.driver.calls import streams as queues
from warpsan.driver.calls.table import HANDLERS, PER_THREAD_SUFFIXES, dispatch, driver_functions
from warpsan.driver.host.closed_libraries import TRAPS

__all__ = [
    "array_copies",
    "arrays",
    "copies",
    "device",
    "dispatch",
    "driver",
    "driver_arrays",
    "driver_memory",
    "exported_names",
    "graphs",
    "kernels",
    "launches",
    "lifetime",
    "memory",
    "modules",
    "nodes",
    "queues",
    "tensor_maps",
    "textures",
    "virtual_memory",
]  # fmt: skip


def exported_names() -> list[str]:
    """What the stand-in must export beyond the runtime of CUDA 13: the driver, CUDA 12's forms, and traps."""
    versioned = [name for name in HANDLERS if name.startswith("cuda") and name.endswith(("_v2", "_v3"))]
    forms = [name + end for name in versioned for end in ("", PER_THREAD_SUFFIXES[0])]
    return [*driver_functions(), *forms, *TRAPS.values()]
