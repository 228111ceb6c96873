"""Builds and caches the libraries that a program loads in place of NVIDIA's."""

import os
import sys
from collections.abc import Iterable

from warpsan import cache
from warpsan.errors import BadInput
from warpsan.native.host import processor_stamp
from warpsan.runtime.elf import Elf

RUNTIMES = ("libcudart.so.13", "libcudart.so.12")
DRIVER = "libcuda.so.1"  # it has only a few functions, and tells the checker when it is loaded


def real_runtime() -> str:
    """NVIDIA's own library, from its wheel: the source of the function names and the error messages."""
    for folder in sys.path:
        if os.path.exists(path := os.path.join(folder, "nvidia", "cu13", "lib", RUNTIMES[0])):
            return path
    raise BadInput("the CUDA runtime's wheel is missing; run `pip install nvidia-cuda-runtime`")


def library_folder(served: Iterable[str]) -> str:
    """Where the libraries are. They export what the real runtime does, and the names in `served`."""
    real, names = real_runtime(), sorted(served)
    here = os.path.dirname(__file__)
    makers = (real, *(os.path.join(here, name) for name in ("standin.py", "standin_ir.py", "protocol.py")))
    key = cache.digest(processor_stamp(), *names, *(str(os.stat(path).st_mtime_ns) for path in makers))
    folder = os.path.join(cache.folder(), "standin", key)
    if not os.path.exists(os.path.join(folder, DRIVER)):
        _build(folder, {*Elf(real).symbols(defined=True), *names})
    return folder


def _build(folder: str, names: set[str]) -> None:
    import tempfile
    from functools import partial

    from warpsan.native.library import link, object_code
    from warpsan.runtime import standin_ir

    functions = sorted(
        name for name in names if name.isidentifier() and name not in standin_ir.LOCAL_FUNCTIONS
    )
    code = object_code(standin_ir.module(functions))
    for name in (*RUNTIMES, DRIVER):
        with tempfile.NamedTemporaryFile("w") as versions:
            is_driver = name == DRIVER
            version, exported = ("", "cu[A-Z]*") if is_driver else (name, "*cuda*")
            versions.write(f"{version} {{ global: {exported}; local: *; }};")
            versions.flush()
            start = standin_ir.DRIVER_START if is_driver else standin_ir.RUNTIME_START
            flags = [f"-Wl,-soname={name},-init={start},-z,nodelete", "-pthread"]
            flags += ["-Xlinker", f"--version-script={versions.name}"]
            cache.file(os.path.join(folder, name), partial(link, [code], flags=flags))
