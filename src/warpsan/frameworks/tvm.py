"""TVM: its runtime links to the libraries that warpsan serves, and warpsan compiles what it generates."""

import ctypes
import os
import sys
from types import ModuleType

from warpsan.compilers.toolchain import compile_ptx
from warpsan.frameworks.generated_source import saved
from warpsan.frameworks.in_process.process import PACKAGES
from warpsan.frameworks.in_process.service import service
from warpsan.frameworks.session import origin, session

_FILE = "tvm_kernels.cu"
_CALLBACK = "tvm_callback_cuda_compile"


def install(tvm: ModuleType) -> None:
    compiler = f"TVM {tvm.__version__}"
    service().describers["tvm"] = lambda finding: finding._replace(origin=origin(compiler, *PACKAGES))
    if not tvm.runtime.enabled("cuda"):  # it was imported when there was no driver to link to
        ctypes.CDLL(os.path.join(tvm.__path__[0], "lib", "libtvm_runtime_cuda.so"))
    tvm.get_global_func(_CALLBACK)  # which raises if TVM no longer has it
    tvm.register_global_func(_CALLBACK, _compile, override=True)


def _compile(source: str) -> bytearray:
    target = sys.modules["tvm"].target.Target.current(allow_none=True)
    asked = str(getattr(target, "arch", ""))
    arch = asked if asked.startswith("sm_9") else session.options.arch
    with session.checking():
        return bytearray(compile_ptx(saved(source, _FILE), session.options._replace(arch=arch)).encode())
