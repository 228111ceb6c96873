"""Numba CUDA: compiles to PTX with line information, and says which array a finding is about."""

import inspect
import os
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

from warpsan.frameworks.generated_source import as_if_in, with_own_lines
from warpsan.frameworks.in_process.process import PACKAGES
from warpsan.frameworks.in_process.service import service
from warpsan.frameworks.session import origin
from warpsan.model.findings import Circumstance, Finding
from warpsan.model.origins import Array
from warpsan.source import text

_DATA = 4  # which of an array's parameters points to its elements; its shape and strides follow

# Numba takes these from NVIDIA's device runtime, which is machine code. The barrier is that of
# cooperative_groups.h, on the word that a cooperative launch provides.
_GRID_SYNC = r"""
extern "C" __device__ unsigned long long cudaCGGetIntrinsicHandle(cudaCGScope) {
  unsigned high, low;
  asm("mov.u32 %0, %%envreg1; mov.u32 %1, %%envreg2;" : "=r"(high), "=r"(low));
  return (unsigned long long)high << 32 | low;
}
extern "C" __device__ cudaError_t cudaCGSynchronize(unsigned long long workspace, unsigned) {
  __barrier_sync(0);
  if (threadIdx.x + threadIdx.y + threadIdx.z == 0) {
    unsigned blocks = gridDim.x * gridDim.y * gridDim.z, before, now;
    unsigned step = blockIdx.x + blockIdx.y + blockIdx.z ? 1 : 0x80000000 - (blocks - 1);
    asm volatile("atom.add.release.gpu.u32 %0, [%1+4], %2;"
                 : "=r"(before) : "l"(workspace), "r"(step) : "memory");
    do asm volatile("ld.acquire.gpu.u32 %0, [%1+4];" : "=r"(now) : "l"(workspace) : "memory");
    while (!((before ^ now) & 0x80000000));
  }
  __barrier_sync(0);
  return cudaSuccess;
}
"""

_shared_arrays: dict[str, Array] = {}  # by symbol


def install(cuda: ModuleType) -> None:
    if cuda.config.ENABLE_CUDASIM:
        raise RuntimeError("NUMBA_ENABLE_CUDASIM is set, and the simulator's launches cannot be checked")
    if _part("codegen").CUDACodeLibrary.get_cubin is _linked_ptx:
        return  # numba-cuda puts itself in Numba's place by importing `numba.cuda` a second time
    compiler = f"Numba {sys.modules['numba_cuda'].__version__}"
    service().describers["numba"] = lambda finding: finding._replace(origin=origin(compiler, *PACKAGES))
    _part("cudadrv.driver").driver.__init__()  # it looked for the driver as it was imported
    _compile_with_lines(_part("dispatcher"))
    _part("codegen").CUDACodeLibrary.get_cubin = _linked_ptx
    _name_shared_arrays(_part("cudaimpl"), _part("lowering").Lower)
    _describe_launches(_part("dispatcher"), compiler)


def _part(name: str) -> Any:
    return import_module(f"numba.cuda.{name}")


def _compile_with_lines(dispatcher: Any) -> None:
    compile_cuda = dispatcher.compile_cuda

    def with_lines(*args: Any, debug: bool, **named: Any) -> Any:
        with warnings.catch_warnings(action="ignore", category=_part("core.errors").NumbaDebugInfoWarning):
            return compile_cuda(*args, **(named | {"debug": debug, "lineinfo": not debug}))

    dispatcher.compile_cuda = with_lines
    # The user's cache holds machine code with no lines, and must not be given ours.
    dispatcher.CUDADispatcher.enable_caching = lambda self: None


def _linked_ptx(library: Any, cc: Any = None) -> Any:
    driver, cc = _part("cudadrv.driver"), library._ensure_cc(cc)
    if "g" in library._nvvm_options:  # which compiles each device function apart
        library._nvvm_options = {name: value for name, value in library._nvvm_options.items() if name != "g"}
        library._ptx_cache = {}
    if not (library._linking_files or library.needs_cudadevrt):
        return driver.ObjectCode.from_ptx(library.get_asm_str(cc).encode())
    # The linker wants this flag as NVRTC writes it.
    library._llvm_strs = [
        re.sub(r'i32 2(?=, !"Debug Info Version")', "i32 1", ir) for ir in library.llvm_strs
    ]
    linker = driver._Linker(lineinfo=True, cc=cc, lto=True)
    linker.add_ltoir(library.get_ltoir(cc))
    for file in library._linking_files:
        if isinstance(file, str) and file.endswith(".cu"):
            linker.add_cu(as_if_in(os.path.abspath(file), text.read(file)))
        elif getattr(file, "kind", None) == "cu" and isinstance(file.data, str):
            linker.add_cu(with_own_lines(file.data, "linked.cu"))
        else:
            linker.add_file_guess_ext(file, ignore_nonlto=True)
    if library.needs_cudadevrt:
        linker.add_cu(as_if_in(_part("cg").__file__, _GRID_SYNC))  # so that reports pass over its lines
    return driver.ObjectCode.from_ptx(linker.get_linked_ptx())


def _name_shared_arrays(cudaimpl: Any, lower: Any) -> None:
    make_array, lower_assign = cudaimpl._generic_array, lower.lower_assign
    target = ["shared"]

    def assigning(self: Any, kind: Any, statement: Any) -> Any:
        target[0] = statement.target.unversioned_name
        return lower_assign(self, kind, statement)

    def making(context: Any, builder: Any, *, shape: Sequence[int], dtype: Any, **named: Any) -> Any:
        strides = [context.get_abi_sizeof(context.get_data_type(dtype))]
        for size in reversed(shape[1:]):
            strides.insert(0, size * strides[0])
        name = target[0] if target[0].isidentifier() else "shared"
        known = (tuple(shape), tuple(strides)) if all(shape) else ()
        _shared_arrays[named["symbol_name"]] = Array(name, strides[-1], *known)
        return make_array(context, builder, shape=shape, dtype=dtype, **named)

    cudaimpl._generic_array, lower.lower_assign = making, assigning


def _describe_launches(dispatcher: Any, compiler: str) -> None:
    launch = dispatcher.launch

    def described(stream: Any, configuration: Any, function: Any, *words: Any) -> None:
        kernel = sys._getframe(1).f_locals["self"]
        with service().describing(partial(_describe, compiler, kernel, words)):
            launch(stream, configuration, function, *words)

    dispatcher.launch = described


def _describe(compiler: str, kernel: Any, words: Sequence[Any], finding: Finding) -> Finding:
    finding = finding.given(Circumstance.IN_FRAMEWORK, text.in_library(kernel.py_func.__code__.co_filename))
    array = None
    if memory := finding.memory:
        array = _shared_arrays.get(memory.variable or "")
        names = inspect.signature(kernel.py_func).parameters
        parameters = [
            part for pair in zip(names, kernel.argument_types, strict=False) for part in _parameters(*pair)
        ]
        at = memory.parameter
        if at is not None and len(parameters) == len(words) and (found := parameters[at]):
            name, rank, element_type = found
            sizes = tuple(words[at + 1 : at + 1 + 2 * rank])
            array = Array(name, words[at - 1], sizes[:rank], sizes[rank:], element_type)
    return finding._replace(origin=origin(compiler, *PACKAGES)._replace(array=array))


def _parameters(name: str, kind: Any) -> Iterator[tuple[str, int, str] | None]:
    """One item for each parameter that an argument becomes: at an array's data, its name, rank and type."""
    types = _part("types")
    if isinstance(kind, types.Array):
        yield from [None] * _DATA + [(name, kind.ndim, str(kind.dtype))] + [None] * (2 * kind.ndim)
    elif isinstance(kind, types.BaseTuple):
        for index, member in enumerate(kind):
            yield from _parameters(f"{name}[{index}]", member)
    else:
        yield from [None] * (2 if isinstance(kind, types.Complex) else 1)
