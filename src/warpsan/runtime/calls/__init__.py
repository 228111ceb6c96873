"""The CUDA runtime's functions. Importing the modules fills the table."""

from warpsan.runtime.calls import copies, device, graphs, kernels, launches, lifetime, memory, queues
from warpsan.runtime.calls.table import HANDLERS, PER_THREAD_SUFFIXES, dispatch

__all__ = [
    "copies", "device", "dispatch", "exported_names", "graphs", "kernels", "launches", "lifetime", "memory",
    "queues",
]  # fmt: skip


def exported_names() -> list[str]:
    """What the stand-in must export beyond CUDA 13's names: CUDA 12 has these `_v2` and `_v3` forms."""
    versioned = [name for name in HANDLERS if name.endswith(("_v2", "_v3"))]
    return [name + suffix for name in versioned for suffix in ("", PER_THREAD_SUFFIXES[0])]
