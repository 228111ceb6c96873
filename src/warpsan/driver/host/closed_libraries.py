"""NVIDIA's closed libraries. Their kernels are machine code, so a call into one ends a process's check."""

import os
from mmap import PAGESIZE, PROT_READ, PROT_WRITE

from warpsan.driver.host.elf import Elf
from warpsan.driver.host.link import Link
from warpsan.driver.host.mappings import loaded_files

# By the prefix that a library's file, headers and functions share.
LIBRARIES = {
    "cublas": "cuBLAS",
    "cudnn": "cuDNN",
    "cudss": "cuDSS",
    "cufft": "cuFFT",
    "cufile": "cuFile",
    "curand": "cuRAND's host API",
    "cusolver": "cuSOLVER",
    "cusparse": "cuSPARSE",
    "cutensor": "cuTENSOR",
    "nccl": "NCCL",
    "npp": "NPP",
    "nvjpeg": "nvJPEG",
    "nvshmem": "NVSHMEM",
}
TRAPS = {prefix: f"__cudaCallInto_{prefix}" for prefix in LIBRARIES}  # functions of the stand-in
COMPILERS = ("libnvrtc", "libnvJitLink", "libnvvm")  # they look for the driver, and do without it
_AS_PTX = {"nvrtcGetCUBIN": "nvrtcGetPTX", "nvrtcGetCUBINSize": "nvrtcGetPTXSize"}
_MPROTECT = 10


def prefix_of(name: str) -> str | None:
    return next((prefix for prefix in LIBRARIES if name.startswith(prefix)), None)


def library_of(name: str) -> str | None:
    """The closed library that a header, a file or a module belongs to."""
    # This header holds device code, which can be checked once -I says where it is.
    return None if name == "curand_kernel.h" else LIBRARIES.get(prefix_of(name.removeprefix("lib")) or "")


def prefix_of_file(path: str) -> str | None:
    """A user's own `libcublas_helpers.so` is not one, so the rest of the name must be as NVIDIA's are."""
    stem, is_shared, _ = os.path.basename(path).removeprefix("lib").partition(".so")
    prefix = prefix_of(stem) if is_shared and os.path.basename(path).startswith("lib") else None
    has_parts = prefix in ("cudnn", "nvshmem", "cufile")
    return prefix if has_parts or stem.isalpha() else None


def linked_statically(program: Elf) -> list[str]:
    """The prefixes of the libraries whose functions it holds."""
    import re

    names = program.all_names()
    return [prefix for prefix in LIBRARIES if re.search(rb"\0%b[A-Z]" % prefix.encode(), names)]


class Diversions:
    """Points a process's imports from those libraries at the stand-in, so that only a call counts.

    A process that asks NVRTC for machine code is given PTX, which the driver loads in the same way.
    """

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self.loaded: dict[str, None] = {}  # by prefix
        self.diverted: dict[str, None] = {}
        self._seen: set[tuple[str, int]] = set()

    def update(self, link: Link) -> None:
        files = loaded_files(self._pid)
        self.loaded = dict.fromkeys(filter(None, map(prefix_of_file, files)))
        nvrtc = next((path for path in files if os.path.basename(path).startswith("libnvrtc.so")), None)
        if not (self.loaded or nvrtc):
            return
        worker = link.addresses["worker"]
        standin = max((path for path in files if files[path] <= worker), key=files.__getitem__)
        exports = {
            name: files[path] + address
            for path in filter(None, (standin, nvrtc))
            for name, address in Elf(path).exports().items()
        }
        for path, start in files.items() - self._seen:
            file = Elf(path)
            needed = set(filter(None, map(prefix_of_file, file.needed())))
            if prefix_of_file(path) or not (needed or any("libnvrtc" in name for name in file.needed())):
                continue
            for offset, name in file.import_slots():
                if (prefix := prefix_of(name)) in needed:
                    self.diverted[prefix] = None
                if target := TRAPS[prefix] if prefix in needed else _AS_PTX.get(name):
                    slot = start - file.address_of(0) + offset
                    writable = (slot & -PAGESIZE, PAGESIZE, PROT_READ | PROT_WRITE)
                    link.libc("syscall", _MPROTECT, *writable, quietly=True)
                    link.put(slot, "<Q", exports[target])
        self._seen.update(files.items())


def refusal(*libraries: str) -> str:
    return f"the program uses {' and '.join(libraries)}, which warpsan cannot run"
