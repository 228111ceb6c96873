"""Which front end turns a file of kernels into PTX."""

from importlib import import_module

from warpsan.compilers.toolchain import compile_ptx
from warpsan.languages.hip.detection import is_hip
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.source.text import CPP_SUFFIXES, CUDA_SUFFIXES

# Each has `compile_ptx` and `examine`, and is imported only when its language is met.
_ROUTES = {
    ".ll": "llvm.language",
    ".bc": "llvm.language",
    ".cl": "opencl.language",
    ".hip": "hip.language",
    ".okl": "okl.compilation",
}
KERNEL_SUFFIXES = (*CUDA_SUFFIXES, ".ptx", *_ROUTES)


def is_cuda(path: str) -> bool:
    """Whether this is CUDA C++ or its twin, HIP, whose kernels may be templates."""
    return path.endswith((*CUDA_SUFFIXES, ".hip", *CPP_SUFFIXES))


def ptx_of(path: str, options: Options, extra_source: str = "") -> str:
    """The file's PTX, with `extra_source` compiled as if it followed the last line."""
    if path.endswith(".ptx"):
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read()
    route = _route(path, options)
    ptx: str = (import_module(route).compile_ptx if route else compile_ptx)(path, options, extra_source)
    if options.markers:
        from warpsan.markers import switched

        return switched(ptx, options.markers)
    return ptx


def examine(path: str, options: Options, results: Results) -> None:
    """The checks that need no launch."""
    if (route := _route(path, options)) and not path.endswith(".okl"):
        import_module(route).examine(path, options, results)


def has_kernels(path: str, options: Options) -> bool:
    """Whether it is in a kernel language, as a .cpp file is if it includes HIP."""
    return path.endswith(KERNEL_SUFFIXES) or is_hip(path, options)


def _route(path: str, options: Options) -> str | None:
    name = _ROUTES.get(".hip" if is_hip(path, options) else path[path.rfind(".") :])
    return name and f"warpsan.languages.{name}"
