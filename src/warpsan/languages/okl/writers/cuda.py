"""CUDA C++, and HIP."""

from warpsan.languages.okl.syntax.ast import AtomicStatement, Declaration, Level, Parallel
from warpsan.languages.okl.syntax.kernels import OklKernel
from warpsan.languages.okl.writers.writer import SourceWriter, WrittenBarrier
from warpsan.markers import Strength

_ATOMICS = {"+": "atomicAdd", "-": "atomicSub", "&": "atomicAnd", "|": "atomicOr", "^": "atomicXor"}


class Cuda(SourceWriter):
    function_prefix = "__device__ "

    def write_kernel(self, kernel: OklKernel) -> None:
        bounds = f" __launch_bounds__({kernel.most_threads})" if kernel.most_threads else ""
        start = f'extern "C" __global__{bounds} void {kernel.name}'
        self.heading(start, [self.declared(one) for one in kernel.parameters], " {", None)
        with self.indented("", kernel.loop.frame):
            self.kernel_body(kernel)

    def index(self, loop: Parallel) -> str:
        return f"{'threadIdx' if loop.inner else 'blockIdx'}.{'xyz'[loop.axis]}"

    def barrier(self, barrier: WrittenBarrier) -> str:
        return "__syncwarp();" if barrier.strength is Strength.WARP else "__syncthreads();"

    def declaration(self, declaration: Declaration) -> None:
        symbol, spelt = declaration.symbol, self.declared(declaration)
        if symbol.shared:
            spelt = f"__shared__ {spelt}"
        elif symbol.level is Level.FILE:
            spelt = f"{self._file_qualifiers(declaration)} {spelt}".replace("constexpr const ", "constexpr ")
        self.line(f"{spelt}{self.initialiser(declaration)};", declaration.frame)

    def _file_qualifiers(self, declaration: Declaration) -> str:
        """`constexpr` lets one constant be computed from another."""
        if not declaration.symbol.is_const:
            return "__device__"
        scalar = declaration.symbol.value and not declaration.symbol.rank
        return "__constant__ constexpr" if scalar else "__constant__"

    def atomic(self, atomic: AtomicStatement) -> str:
        address, value = self.address(atomic.target), self.code(atomic.value)
        scalar, sign = atomic.scalar, atomic.operator
        if sign == "-" and (scalar.is_real or scalar.size == 8):  # these have no atomicSub
            sign, value = "+", self.negated(atomic)
        if scalar.size == 8 and not scalar.is_real:
            address, value = f"(unsigned long long *) {address}", f"(unsigned long long) ({value})"
        return f"{_ATOMICS[sign]}({address}, {value});"


class Hip(Cuda):
    def preamble(self) -> list[str]:
        return ["#include <hip/hip_runtime.h>", *super().preamble()]
