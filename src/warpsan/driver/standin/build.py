"""Builds and caches the libraries that a program loads in place of NVIDIA's."""

import os
import sys
from collections.abc import Iterable
from functools import partial

from warpsan import cache
from warpsan.driver.host.elf import Elf
from warpsan.driver.standin.protocol import is_driver_function, plain_name
from warpsan.errors import BadInput

RUNTIMES = ("libcudart.so.13", "libcudart.so.12")
DRIVER = "libcuda.so.1"  # it has only the served functions, and tells the checker when it is loaded


def real_runtime() -> str:
    """NVIDIA's own library, from its wheel: the source of the function names and the error messages."""
    for folder in sys.path:
        if os.path.exists(path := os.path.join(folder, "nvidia", "cu13", "lib", RUNTIMES[0])):
            return path
    raise BadInput("the CUDA runtime's wheel is missing; run `pip install nvidia-cuda-runtime`")


def library_folder(served: Iterable[str], *, in_process: bool = False) -> str:
    """Where the libraries are. They export what the real runtime does, and the names in `served`."""
    real, names = real_runtime(), sorted(served)
    key = cache.key(__name__, str(in_process), cache.processor_stamp(), repr(cache.stamp(real)), *names)
    folder = os.path.join(cache.folder(), "standin", key)
    runtimes = filter(os.path.exists, (os.path.join(folder, name) for name in RUNTIMES))
    if not all(map(cache.is_whole, (os.path.join(folder, DRIVER), *runtimes))):
        functions = {*filter(str.isidentifier, Elf(real).symbols(defined=True)), *names}
        (_build_in_process if in_process else _build_remote)(folder, functions)  # the driver is last
    return folder


def _declared_driver_functions() -> set[str]:
    """Every version and per-thread form that `cuda.h` names."""
    import re

    with open(os.path.join(os.path.dirname(real_runtime()), "../include/cuda.h"), encoding="utf-8") as file:
        header = file.read()
    per_thread = re.findall(r"__CUDA_API_(PT\w\w)\((cu\w+)\)", header)
    plain = re.findall(r"CUDAAPI\s+(cu[A-Z]\w+)", header) + re.findall(r"\bcu[A-Z]\w+_v\d\b", header)
    return {*plain, *(f"{name}_{form.lower()}" for form, name in per_thread)}


def _build_remote(folder: str, names: set[str]) -> None:
    from warpsan.driver.standin import linkage

    table = [name + form for name in sorted(filter(is_driver_function, names)) for form in ("", "_ptsz")]
    names = names.union(table, (name for name in _declared_driver_functions() if plain_name(name) in names))
    objects = linkage.remote(names, table)
    for name in (*RUNTIMES, DRIVER):
        _link(
            name, folder, objects, "-pthread", f"-Wl,-init=start_{'driver' if name == DRIVER else 'runtime'}"
        )


def _build_in_process(folder: str, names: set[str]) -> None:
    """Every function is there, so that one which is not served can be refused by name."""
    from warpsan.driver.standin import linkage

    names = names | _declared_driver_functions()
    of_driver = set(filter(is_driver_function, names))
    _link(RUNTIMES[0], folder, linkage.in_process(names - of_driver))
    _link(DRIVER, folder, linkage.in_process(of_driver))


def _link(name: str, folder: str, objects: list[bytes], *flags: str) -> None:
    """Gives the library NVIDIA's name and symbol version."""
    import tempfile

    from warpsan.native.library import link

    version, exported = ("", "cu[A-Z]*; __cudaCallInto_*") if name == DRIVER else (name, "*cuda*")
    with tempfile.NamedTemporaryFile("w") as versions:
        versions.write(f"{version} {{ global: {exported}; local: *; }};")
        versions.flush()
        flags += (f"-Wl,-soname={name},-z,nodelete", "-Xlinker", f"--version-script={versions.name}")
        cache.file(os.path.join(folder, name), partial(link, objects, flags=flags))
