"""SYCL 2020, with the signature that OCCA's dpcpp mode calls."""

import re

from warpsan.languages.okl.syntax.ast import AtomicStatement, Declaration, Level, Parallel
from warpsan.languages.okl.syntax.kernels import OklKernel
from warpsan.languages.okl.writers.writer import SourceWriter, WrittenBarrier, stars_and_brackets
from warpsan.markers import Strength

_FENCES = {frozenset(["shared"]): "local_space", frozenset(["global"]): "global_space"}
_BUILT_INS = ("min", "max", "rsqrt", "exp10", "sinpi", "cospi")  # those of CUDA and OpenCL that <cmath> lacks
_ITEM_OF_FUNCTION = "sycl::ext::oneapi::this_work_item::get_nd_item<3>()"
_MEMBERS = ("x", "y", "z", "w")


class Sycl(SourceWriter):
    def preamble(self) -> list[str]:
        lines = ["#include <sycl/sycl.hpp>", "#include <cmath>", *super().preamble()]
        parts = (one for statement in self.program.statements for one in statement.all_expressions())
        unknown = {str(one) for one in parts if one.kind.endswith("identifier") and not one.symbol}
        lines += [f"using sycl::{name};" for name in _BUILT_INS if name in unknown]
        # SYCL's own vectors have x() where CUDA's and OpenCL's have x.
        for name in sorted(unknown - {*self.program.structures}):
            if found := re.fullmatch(r"(u?)(char|short|int|long|float|double)([234])", name):
                element, members = "unsigned " * len(found[1]) + found[2], _MEMBERS[: int(found[3])]
                lines.append(f"struct {name} {{ {element} {', '.join(members)}; }};")
        return lines

    def write_kernel(self, kernel: OklKernel) -> None:
        self.line("// In `range_`, x is dimension 2 and z is dimension 0.")
        parameters = ["sycl::queue *queue_", "sycl::nd_range<3> *range_"]
        parameters += map(self._parameter, kernel.parameters)
        self.heading(f'extern "C" void {kernel.name}', parameters, " {", None)
        size = f" [[sycl::reqd_sub_group_size({kernel.sub_group_size})]]" if kernel.sub_group_size else ""
        changed = [
            one.symbol for one in kernel.parameters if (one.symbol.changed_at or Level.HOST) > Level.HOST
        ]
        with self.indented(""), self.indented("queue_->submit([&](sycl::handler &handler_) {", closing="});"):
            for at, declaration in enumerate(kernel.shared):
                element = re.sub(r"\bvolatile\b *", "", self.code(declaration.specifiers)).strip()
                array = element + "".join(stars_and_brackets(declaration))
                self.line(f"sycl::local_accessor<{array}> shared_{at}_(1, handler_);")
            for symbol in changed:  # what a lambda captures is const
                self.line(f"const auto {symbol.name}_first_ = {symbol.name};")
            with self.indented(
                f"handler_.parallel_for(*range_, [=](sycl::nd_item<3> item_){size} {{", closing="});"
            ):
                for symbol in changed:
                    self.line(f"auto {symbol.name} = {symbol.name}_first_;")
                self.kernel_body(kernel)

    def _parameter(self, declaration: Declaration) -> str:
        symbol = declaration.symbol
        if symbol.rank or symbol.reference or not symbol.name:
            return self.declared(declaration)
        return f"{self.code(declaration.specifiers)} &{symbol.name}"

    def declaration(self, declaration: Declaration) -> None:
        symbol = declaration.symbol
        if symbol.shared and self.kernel:
            self.line(f"auto &{symbol.name} = shared_{self.kernel.shared.index(declaration)}_[0];")
        elif symbol.level is Level.FILE and symbol.is_const and symbol.value:
            self.line(f"constexpr {self.declared(declaration)}{self.initialiser(declaration)};")
        else:
            super().declaration(declaration)

    def index(self, loop: Parallel) -> str:
        return f"item_.get_{'local_id' if loop.inner else 'group'}({2 - loop.axis})"

    def barrier(self, barrier: WrittenBarrier) -> str:
        if barrier.strength is Strength.WARP and self.kernel and self.kernel.sub_group_size:
            return "sycl::group_barrier(item_.get_sub_group());"
        item = "item_" if self.kernel else _ITEM_OF_FUNCTION
        fence = _FENCES.get(barrier.spaces, "global_and_local")
        return f"{item}.barrier(sycl::access::fence_space::{fence});"

    def atomic(self, atomic: AtomicStatement) -> str:
        reference = (
            f"sycl::atomic_ref<{atomic.type}, sycl::memory_order::relaxed, sycl::memory_scope::device>"
        )
        return f"{reference}{{{self.code(atomic.target)}}} {atomic.operator}= {self.code(atomic.value)};"
