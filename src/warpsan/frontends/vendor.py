"""NVIDIA's closed libraries. Their kernels are machine code, so a program that uses one cannot be checked."""

from warpsan.runtime.protocol import is_driver_function

_DRIVER = "the CUDA driver API (libcuda)"
# By the prefix that a library's file, headers and functions share.
_LIBRARIES = {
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
    "nvrtc": "NVRTC",
    "nvshmem": "NVSHMEM",
}


def refusal(library: str) -> str:
    return f"the program uses {library}, which warpsan cannot run"


def library_of_header(name: str) -> str | None:
    # This one holds device code, which can be checked once -I says where it is.
    return None if name == "curand_kernel.h" else _by_prefix(name)


def library_of_function(name: str) -> str | None:
    return _DRIVER if is_driver_function(name) else _by_prefix(name)


def library_of_file(name: str) -> str | None:
    return _by_prefix(name.removeprefix("lib"))


def _by_prefix(name: str) -> str | None:
    return next((library for prefix, library in _LIBRARIES.items() if name.startswith(prefix)), None)
