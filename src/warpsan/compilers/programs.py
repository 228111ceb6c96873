"""What every compiler needs: to be found, and to run again only when its answer may differ."""

import os
from collections.abc import Callable, Sequence
from typing import TypeVar

from warpsan import cache
from warpsan.compilers.freshness import Inputs, kept
from warpsan.errors import BadInput
from warpsan.options import Options

T = TypeVar("T")
# The variables through which nvcc, gcc and clang take more flags or headers.
_ENVIRONMENT = (
    *("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"),
    *("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "CCC_OVERRIDE_OPTIONS"),
)


def find_program(name: str, folders: list[str] | None = None) -> str | None:
    """Like `shutil.which`, whose import would be a noticeable part of a warm run."""
    for folder in [""] if os.sep in name else folders or os.get_exec_path():
        path = os.path.join(folder, name)
        if os.path.isfile(path) and os.access(path, os.X_OK):
            return os.path.abspath(path)
    return None


def named_program(flag: str, name: str) -> str:
    if found := find_program(name):
        return found
    raise BadInput(f"{flag} {name}: there is no such program")


def find_host_compiler() -> str:
    if found := find_program("g++"):
        return found
    raise BadInput("g++ is not on PATH; install it (on Debian or Ubuntu: apt install g++)")


def compiled(
    maker: str, tools: Sequence[str], path: str, options: Options, settings: object,
    make: Callable[[str], tuple[T, Inputs]],
) -> T:  # fmt: skip
    """What `make` returns, kept until the module `maker`, a tool, or a file that they read changes.

    `settings` is all that matters besides the user's macros and folders. `make` is given a folder of its own.
    """
    places = [(place, os.path.abspath(place)) for place in (path, *options.includes)]
    surroundings = [(tool, cache.stamp(tool)) for tool in tools], list(map(os.environ.get, _ENVIRONMENT))
    return kept(cache.key(maker, repr((places, options.defines, settings, surroundings))), make)


def refuse_utf16(path: str, compiler: str) -> None:
    with open(path, "rb") as source:
        if source.read(2) in (b"\xff\xfe", b"\xfe\xff"):
            raise BadInput(f"{path} is in UTF-16, which {compiler} cannot read; save it as UTF-8")
