"""Tells HIP from CUDA and from host code, since projects keep it in .cu and .cpp files too."""

import os
import re
from collections.abc import Iterator

from warpsan.options import Options
from warpsan.source.text import CPP_SUFFIXES, CUDA_SUFFIXES, includes, read

_LIBRARY_FOLDERS = (b"hip/", b"hipcub/")
_USES_HIP = r"""include\s*[<"]hip(cub)?/|\bhip(Malloc|LaunchKernelGGL)\b"""


def claims(path: str, options: Options) -> bool:
    """A file that can include either runtime is CUDA, unless the target or a macro asks for HIP."""
    if options.is_amd and path.endswith(CUDA_SUFFIXES):
        return True
    if not path.endswith((*CUDA_SUFFIXES, *CPP_SUFFIXES)):
        return False
    names = {name for text in _own_files(path, options) for name in includes(text)}
    if not any(name.startswith(_LIBRARY_FOLDERS) for name in names):
        return False
    asked = any("HIP" in define.upper() or "ROCM" in define.upper() for define in options.defines)
    return options.is_amd or asked or not names & {b"cuda_runtime.h", b"cuda.h", b"cuda_runtime_api.h"}


def recognises(path: str) -> bool:
    """With no flags to go by, a file that can include either runtime is CUDA."""
    contents = read(path)
    return bool(re.search(_USES_HIP, contents)) and "<cuda" not in contents


def mentions(path: str, options: Options, words: tuple[bytes, ...]) -> bool:
    return any(word in text for text in _own_files(path, options) for word in words)


def _own_files(path: str, options: Options) -> Iterator[bytes]:
    """The file, and those of the project that it includes under any condition."""
    beside = os.path.dirname(options.draft_of or path)
    seen, waiting = {path}, [path]
    while waiting:
        try:
            with open(file := waiting.pop(), "rb") as source:
                text = source.read()
        except OSError:
            continue
        yield text
        for name in includes(text):
            for folder in (os.path.dirname(file), beside, *options.includes):
                header = os.path.join(folder, os.fsdecode(name))
                if os.path.isfile(header) and (header := os.path.realpath(header)) not in seen:
                    seen.add(header)
                    waiting.append(header)
