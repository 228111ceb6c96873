"""A view of a CUDA toolkit in which every name for the runtime leads to the shared one.

Builds link with the host compiler as often as with nvcc, so flags alone cannot keep the static runtime out.
"""

import os
import re
import sys
from contextlib import suppress
from typing import NamedTuple

from warpsan import cache
from warpsan.errors import BadInput

NVCC_VARIABLE = "WARPSAN_NVCC"


class Toolkit(NamedTuple):
    nvcc: str  # the real one
    root: str  # of the view
    runtime_folder: str  # where NVIDIA's own library is
    oldest_architecture: int

    @property
    def libraries(self) -> str:
        return os.path.join(self.root, "lib")


def toolkit(nvcc: str) -> Toolkit:
    """Build folders remember the view's path, so it stays the same when the toolkit is upgraded."""
    root = os.path.join(cache.folder(), "toolkits", cache.digest(nvcc, sys.executable)[:12])
    top = os.path.dirname(os.path.dirname(nvcc))
    made_from = (nvcc, os.path.join(top, "lib"), os.path.join(top, "lib64"))
    state = cache.key(__name__, repr([cache.stamp(path) for path in made_from]))
    made = cache.value(os.path.join(root, f".{state}"), lambda: _make(nvcc, root))
    cache.file(os.path.join(root, "bin", "nvcc"), lambda path: _write_launcher(path, nvcc))
    return made


def _make(nvcc: str, root: str) -> Toolkit:
    import shlex
    from glob import escape, glob

    from warpsan.compilers.running import run_together

    plan, listed = run_together([[nvcc, "--dryrun", "-c", "x.cu"], [nvcc, "--list-gpu-arch"]])
    settings = dict(re.findall(r"^#\$ (\w+)=(.*)", plan.errors, re.MULTILINE))
    if "LIBRARIES" not in settings:
        raise BadInput(f"{nvcc} does not behave like nvcc")
    top = settings.get("TOP") or os.path.dirname(os.path.dirname(nvcc))
    folders = [word[2:] for word in shlex.split(settings["LIBRARIES"]) if word.startswith("-L")]
    folders = [os.path.normpath(folder) for folder in folders if not folder.endswith("stubs")]
    libraries = [path for folder in folders for path in sorted(glob(f"{escape(folder)}/*"))]
    runtime = next((path for path in libraries if re.search(r"/libcudart\.so\.\d+$", path)), None)
    if runtime is None:
        raise BadInput(f"the toolkit of {nvcc} has no shared runtime (libcudart.so)")

    links = {os.path.relpath(path, top): path for path in glob(f"{escape(top)}/bin/*")}
    links |= {
        name: os.path.join(top, name) for name in os.listdir(top) if name in ("include", "nvvm", "extras")
    }
    for path in libraries:
        name = os.path.basename(path)
        links[f"lib/{name}"] = path
        links.setdefault("lib/" + re.sub(r"\.so\..*", ".so", name), path)  # which NVIDIA's wheels lack
    links |= {"lib64": "lib", "lib/libcudart_static.a": runtime}
    links.pop("bin/nvcc", None)
    for name, target in links.items():
        _link(os.path.join(root, name), target)
    if "lib/stubs" not in links and "lib/libcuda.so" not in links:
        cache.file(os.path.join(root, "lib", "stubs", "libcuda.so"), _copy_driver)
    oldest = min(map(int, re.findall(r"compute_(\d+)", listed.output)), default=0)
    return Toolkit(nvcc, root, os.path.dirname(runtime), oldest)


def _link(path: str, target: str) -> None:
    """A parallel build may be making or using the same link."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with suppress(OSError):
        if os.readlink(path) == target:
            return
    draft = f"{path}.{os.getpid()}"
    os.symlink(target, draft)
    os.replace(draft, path)


def _copy_driver(path: str) -> None:
    import shutil

    from warpsan.driver.calls.exports import exported_names
    from warpsan.driver.standin import build as standin

    shutil.copy(os.path.join(standin.library_folder(exported_names()), standin.DRIVER), path)


def _write_launcher(path: str, nvcc: str) -> None:
    from shlex import quote

    with open(path, "w", encoding="utf-8", errors="surrogateescape") as script:
        command = f'{quote(sys.executable)} -P -m warpsan.cli.nvcc "$@"'
        script.write(f"#!/bin/sh\n{NVCC_VARIABLE}={quote(nvcc)} exec {command}\n")
    os.chmod(path, 0o755)
