"""The header that gives CUDA's names their HIP spellings, and the macros that describe a target."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from warpsan import cache, include_dir
from warpsan.device.profile import profile_of
from warpsan.errors import BadInput
from warpsan.options import Options
from warpsan.source import text

HEADERS = os.path.join(include_dir(), "hip")
_SOURCES = (
    "driver_types.h", "cuda_runtime_api.h", "cuda_runtime.h", "texture_types.h", "surface_types.h",
    "channel_descriptor.h", "driver_functions.h", "library_types.h", "cuComplex.h",
)  # fmt: skip
# A pattern for CUDA's names, and HIP's spelling of them.
_RULES = (
    (r"(make_)?cuda([A-Z]\w+)", r"\1hip\2"),
    (r"cudaDevAttr(\w+)", r"hipDeviceAttribute\1"),
    (r"cudaHostAlloc([A-Z]\w+)", r"hipHostMalloc\1"),
    (r"CUDA_([RC]_\d\w+)", r"HIP_\1"),
    (r"(make_)?cu((?:Float|Double)?Complex\w*|Conjf?|C(?:real|imag|add|sub|mul|div|abs|fma)f?)", r"\1hip\2"),
)
_IRREGULAR = {
    "hipDeviceAttribute_t": "cudaDeviceAttr",
    "hipDeviceAttributeMultiprocessorCount": "cudaDevAttrMultiProcessorCount",
    "hipDeviceAttributeMaxBlocksPerMultiProcessor": "cudaDevAttrMaxBlocksPerMultiprocessor",
    "hipDeviceAttributeSharedMemPerBlockOptin": "cudaDevAttrMaxSharedMemoryPerBlockOptin",
    "hipDeviceAttributeSharedMemPerMultiprocessor": "cudaDevAttrMaxSharedMemoryPerMultiprocessor",
    "hipDeviceAttributeMemoryBusWidth": "cudaDevAttrGlobalMemoryBusWidth",
    "hipErrorOutOfMemory": "cudaErrorMemoryAllocation",
    "hipErrorNotInitialized": "cudaErrorInitializationError",
    "hipErrorDeinitialized": "cudaErrorCudartUnloading",
    "hipErrorInvalidHandle": "cudaErrorInvalidResourceHandle",
    "hipErrorLaunchTimeOut": "cudaErrorLaunchTimeout",
    "hipErrorNoBinaryForGpu": "cudaErrorNoKernelImageForDevice",
    "hipErrorNotFound": "cudaErrorSymbolNotFound",
    "hipFuncCache_t": "cudaFuncCache",
    "hipLimit_t": "cudaLimit",
    "hipHostFree": "cudaFreeHost",
    "hipHostMallocCoherent": "0",
    "hipHostMallocNonCoherent": "0",
    "hipHostMallocNumaUser": "0",
    "hipPointerAttribute_t": "cudaPointerAttributes",
    "hipArray_const_t": "cudaArray_const_t",
    "hipMemcpyDeviceToDeviceNoCU": "cudaMemcpyDeviceToDevice",
}
# These differ from CUDA's in more than name, and hip_runtime_api.h defines them.
_OWN = {"hipGetDeviceProperties", "hipDeviceGetAttribute", "hipMemAdvise", "hipMemPrefetchAsync"}
_OWN |= {"hipGraphInstantiate", "hipGetErrorName"}


def common_flags(nvcc: str, options: Options) -> list[str]:
    """For either compiler."""
    toolkit = toolkit_headers(nvcc)
    key = cache.key(__name__, toolkit, repr(cache.stamp(os.path.join(toolkit, _SOURCES[0]))))
    header = cache.file(f"hip/{key}/warpsan_hip_names.h", lambda path: _write_names(toolkit, path))
    macros = {
        "__HIPCC__": 1,
        f"__HIP_PLATFORM_{'AMD' if options.is_amd else 'NVIDIA'}__": 1,
        "WARPSAN_WAVE": profile_of(options).wave_size,
        "WARPSAN_ARCH": f'"{options.arch}"',
    }
    folders = (HEADERS, os.path.dirname(header))
    return [*(f"-I{folder}" for folder in folders), *(f"-D{name}={value}" for name, value in macros.items())]


def without_generated(files: Iterable[str]) -> set[str]:
    """A header of the cache may be newer than the build that asked for it, which is no sign of an edit."""
    folders = tuple(os.path.join(cache.folder(), name, "") for name in ("hip", "build"))
    return {file for file in files if not file.startswith(folders)}


def toolkit_headers(nvcc: str) -> str:
    folder = os.path.join(os.path.dirname(os.path.dirname(os.path.realpath(nvcc))), "include")
    for place in (folder, "/usr/include"):
        if os.path.isfile(os.path.join(place, _SOURCES[0])):
            return place
    raise BadInput(f"HIP needs the CUDA runtime's headers, and they are not in {folder}")


def _write_names(toolkit: str, path: str) -> None:
    code = "".join(text.code(os.path.join(toolkit, name)) for name in _SOURCES)
    names = {
        found.expand(spelling): name
        for name in sorted(set(re.findall(r"\w+", code)))
        for pattern, spelling in _RULES
        if (found := re.fullmatch(pattern, name))
    }
    lines = (f"#define {hip} {cuda}\n" for hip, cuda in (names | _IRREGULAR).items() if hip not in _OWN)
    Path(path).write_text("#pragma once\n" + "".join(lines), encoding="utf-8")
