"""`warpsan-nvcc`: nvcc, with the flags that make a program one that warpsan can check."""

import os
import re
import signal
import sys
from collections.abc import Iterator, Sequence
from typing import NoReturn

from warpsan import include_dir
from warpsan.cli.main import exit_after, require_cache
from warpsan.compilers import nvcc_flags
from warpsan.compilers.nvcc_flags import Flag
from warpsan.compilers.programs import find_program
from warpsan.compilers.toolchain import find_nvcc
from warpsan.compilers.toolkit import NVCC_VARIABLE, Toolkit, toolkit
from warpsan.errors import BadInput
from warpsan.options import Options

_ONE_IMAGE = {"ptx", "cubin", "optix-ir", "ltoir"}  # these phases take one target alone
_TARGET = re.compile(r"\b(sm|compute|lto)_(\d+)")


def main() -> NoReturn:
    exit_after(_obey)


def _obey(words: Sequence[str]) -> int:
    require_cache()
    tools = toolkit(_real_nvcc())
    if "--print-toolkit" in words:
        print(tools.root)
        return 0
    flags = list(nvcc_flags.expanded(words, os.curdir, []))
    if any(flag.name in ("v", "dryrun") for flag in flags):
        print(f"#$ TOP={tools.root}", file=sys.stderr, flush=True)  # CMake takes the first such line
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(tools.nvcc, [tools.nvcc, *rewritten(flags, tools)])


def _real_nvcc() -> str:
    if not (named := os.environ.get(NVCC_VARIABLE)):
        return find_nvcc(Options())
    if (found := find_program(named)) is None:
        raise BadInput(f"{NVCC_VARIABLE} is {named}, and there is no such program")
    if os.path.basename(os.path.realpath(found)) == "warpsan-nvcc":
        raise BadInput(f"{NVCC_VARIABLE} must name NVIDIA's own nvcc")
    return found


def rewritten(flags: Sequence[Flag], tools: Toolkit) -> Iterator[str]:
    flags = [_portable(flag, tools) for flag in flags]
    names = {flag.name for flag in flags}
    yield from (f"-L{tools.libraries}", "-Xcompiler=-g1")  # before the user's own
    for flag in flags:
        if flag.name not in ("dlto", "lto") and (flag.name, flag.value) != ("cudart", "static"):
            yield from flag.words
    if not any(flag.name == "cudart" and flag.value != "static" for flag in flags):
        yield "-cudart=shared"
    if names.isdisjoint(("G", "lineinfo")):
        yield "-lineinfo"
    if names.isdisjoint(_ONE_IMAGE):
        # -arch with no -code keeps PTX already.
        explicit = [flag for flag in flags if flag.name == "gencode" or "code" in names]
        for name in dict.fromkeys(name for flag in explicit for name in nvcc_flags.architectures(flag)):
            yield f"-gencode=arch=compute_{name},code=compute_{name}"
    yield from (f"-I{include_dir()}", f"-L{tools.libraries}/stubs")
    yield f"-Xlinker=--enable-new-dtags,-rpath,{tools.runtime_folder}"


def _portable(flag: Flag, tools: Toolkit) -> Flag:
    """With no static runtime, and no target that needs a GPU, has been dropped, or hides the PTX."""
    if not flag.name and os.path.basename(flag.value) == "libcudart_static.a":
        return Flag("l", "cudart", ("-lcudart",))
    if flag.name == "l":
        libraries = re.sub(r"\bcudart_static\b", "cudart", flag.value)
        return flag if libraries == flag.value else Flag("l", libraries, ("-l", libraries))
    if flag.name not in ("arch", "code", "gencode"):
        return flag
    value = Options().arch if flag.value in ("native", "all", "all-major") else flag.value
    oldest = tools.oldest_architecture
    value = _TARGET.sub(lambda to: f"{to[1].replace('lto', 'compute')}_{max(int(to[2]), oldest)}", value)
    return Flag(flag.name, value, (f"-{flag.name}={value}",))


if __name__ == "__main__":
    main()
