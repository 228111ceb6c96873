"""Source files to a program that uses the shared CUDA runtime, or to PTX if they have no main()."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from warpsan import cache
from warpsan.errors import BadInput, Unsupported
from warpsan.frontends.toolchain import Unit, compile_unit, find_host_compiler
from warpsan.options import Options


class Built(NamedTuple):
    executable: str | None  # None if there is no main()
    ptx: tuple[str, ...]  # a path for each CUDA file, in order


def build(paths: Sequence[str], options: Options) -> Built:
    units = [compile_unit(path, options, alone=len(paths) == 1) for path in paths]
    ptx = tuple(unit.ptx for unit in units if unit.ptx)
    main = next((number for number, unit in enumerate(units) if unit.has_main), None)
    if main is None:
        return Built(None, ptx)
    # Kept inside a unit's folder, so that it goes when that unit is rebuilt.
    folder = os.path.join(units[main].folder, cache.digest(*(unit.folder for unit in units)))
    name = os.path.splitext(os.path.basename(paths[main]))[0]
    return Built(cache.file(os.path.join(folder, name), lambda output: _link(units, output)), ptx)


def _link(units: Sequence[Unit], output: str) -> None:
    import re

    from warpsan.frontends.nvcc import run_together, symbols
    from warpsan.frontends.vendor import library_of_function, refusal
    from warpsan.runtime import standin
    from warpsan.runtime.calls import exported_names
    from warpsan.runtime.protocol import is_driver_function

    objects = [unit.object for unit in units if unit.object]
    command = [find_host_compiler(), "-o", output, *objects, *units[0].link_flags, "-pthread", "-ldl"]
    imported = [name for path in objects for name in symbols(path, "--undefined-only")]
    if any(map(is_driver_function, imported)):  # NVIDIA's wheels have no libcuda to link with
        command.append(os.path.join(standin.library_folder(exported_names()), standin.DRIVER))
    try:
        run_together([command], os.environ)
    except BadInput as error:
        if "__cudaRegisterLinkedBinary" in str(error):
            raise Unsupported("warpsan cannot link device code that is compiled with -rdc") from None
        for name in imported:
            if (library := library_of_function(name)) and re.search(rf"\b{name}\b", str(error)):
                raise Unsupported(f"{refusal(library)} (it calls {name})") from None
        raise
