"""CuPy: compiles to PTX with line information, and gives each array an allocation of its own."""

import ctypes
import sys
from functools import partial
from types import ModuleType
from typing import Any

from warpsan.compilers.toolchain import find_nvcc
from warpsan.driver.host.elf import Elf
from warpsan.frameworks.cupy.libraries import Closed, Random, refuse
from warpsan.frameworks.generated_source import with_own_lines
from warpsan.frameworks.in_process.process import PACKAGES
from warpsan.frameworks.in_process.service import service
from warpsan.frameworks.session import origin, session
from warpsan.model.findings import Circumstance, Finding
from warpsan.model.origins import Array
from warpsan.source import signature

_FILE = "cupy_kernel.cu"
_LIBRARIES = "cupy_backends.cuda.libs"
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def install(cupy: ModuleType) -> None:
    service().describers["cupy"] = partial(_describe, f"CuPy {cupy.__version__}")
    service().expect_non_blocking_streams()
    _replace_libraries(cupy.cuda)
    _redirect_runtime()
    _compile_to_ptx(cupy.cuda)
    # The pool would round sizes up and reuse memory, which hides overruns and uninitialised reads.
    allocator = cupy.cuda.PythonFunctionAllocator(
        lambda size, device: service().allocate(size), lambda address, device: service().release(address)
    )
    cupy.cuda.set_allocator(allocator.malloc)
    # Without CUB, which it holds as machine code, CuPy generates these kernels too.
    cupy._core.set_routine_accelerators([])
    cupy._core.set_reduction_accelerators([])


def _describe(compiler: str, finding: Finding) -> Finding:
    files = (frame.file for party in finding.parties for frame in party.stack)
    is_cupys = finding.kernel.startswith(("cupy_", "cupyx_")) and not any(f.endswith(".py") for f in files)
    if is_cupys and finding.memory and finding.memory.space == "shared":
        finding = finding.given(Circumstance.IN_FRAMEWORK | Circumstance.COMPILERS_MEMORY)
    return finding._replace(origin=origin(compiler, *PACKAGES)._replace(array=_wrapped_array(finding)))


def _wrapped_array(finding: Finding) -> Array | None:
    """The kernels that CuPy generates take each array as a structure, a `CArray`."""
    memory = finding.memory
    if memory is None or memory.holder is None:
        return None
    declared = signature.parameters(finding.kernel, finding.kernel_frame)
    name = declared[memory.holder].name if memory.holder < len(declared) else None
    return Array(name.removeprefix("_raw_"), memory.access_size) if name else None


def _replace_libraries(cuda: ModuleType) -> None:
    closed = [Closed(f"{_LIBRARIES}.{name}") for name in ("cublas", "cusolver", "cusparse")]
    for module in (*closed, Random(f"{_LIBRARIES}.curand", cuda)):
        sys.modules[module.__name__] = module
        setattr(sys.modules[_LIBRARIES], module.__name__.rpartition(".")[2], module)
    find = cuda.__getattr__
    vars(cuda)["__getattr__"] = lambda name: refuse(name) if name == "cufft" else find(name)


def _redirect_runtime() -> None:
    """CuPy calls a static runtime inside cuda-bindings, through pointers that Cython set on import."""
    callee, caller = sys.modules["cuda.bindings._internal.runtime"], sys.modules["cuda.bindings.cyruntime"]
    ours = {
        _capsule_pointer(capsule, _capsule_name(capsule)): service().libraries.address(name.removeprefix("_"))
        for name, capsule in callee.__pyx_capi__.items()
    }
    path = str(caller.__file__)
    variables = Elf(path).sections[".bss"]
    base = ctypes.c_uint64.from_address(ctypes.CDLL(path)._handle).value  # a `link_map` starts with it
    words = (ctypes.c_uint64 * (variables.size // 8)).from_address(base + variables.address)
    found = [at for at, word in enumerate(words) if ours.get(word)]
    if not found:
        raise LookupError("cuda-bindings keeps no pointers to its runtime")
    for at in found:
        words[at] = ours[words[at]]


def _compile_to_ptx(cuda: ModuleType) -> None:
    compiler = cuda.compiler
    compile_module, run_nvcc = compiler._compile_with_cache_cuda, compiler.compile_using_nvcc

    def with_lines(source: str, options: tuple[str, ...], *rest: Any, **named: Any) -> Any:
        options = (*compiler._remove_rdc_option(options), "-lineinfo")
        return compile_module(with_own_lines(source, _FILE), options, *rest, **named)

    def nvcc_to_ptx(source: str, options: tuple[str, ...], arch: str, name: str, **named: Any) -> Any:
        return run_nvcc(source, options, arch, name, **(named | {"code_type": "ptx"}))

    compiler._use_ptx = True
    compiler._compile_with_cache_cuda, compiler.compile_using_nvcc = with_lines, nvcc_to_ptx
    vars(cuda)["get_nvcc_path"] = lambda: find_nvcc(session.options)
