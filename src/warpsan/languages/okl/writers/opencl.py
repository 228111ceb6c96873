"""OpenCL C."""

import re
from collections.abc import Mapping

from warpsan.languages.okl.syntax import ast
from warpsan.languages.okl.syntax.kernels import OklKernel
from warpsan.languages.okl.syntax.preprocess import error
from warpsan.languages.okl.syntax.program import OklProgram
from warpsan.languages.okl.writers.spaces import address_spaces, space_of
from warpsan.languages.okl.writers.writer import SourceWriter, WrittenBarrier, stars_and_brackets
from warpsan.markers import Strength

_RESERVED = ("global", "local", "constant", "private", "generic", "kernel", "half", "pipe", "read_only",
             "write_only", "read_write", "barrier", "uniform", "vec_step")  # fmt: skip
# C's functions of floats, which OpenCL C has under the names of the functions of doubles.
_FLOAT_FUNCTION = (
    r"(a?(?:sin|cos|tan)h?|atan2|r?sqrt|cbrt|exp(?:2|10|m1)?|log(?:2|10|1p)?|pow|fabs|floor|ceil|round|trunc"
    r"|rint|fmin|fmax|fmod|fma|hypot|copysign|erfc?|[lt]gamma)f"
)
_FIXED_WIDTHS = {"8": "char", "16": "short", "32": "int", "64": "long"}
_ATOMICS = {"+": "add", "-": "sub", "&": "and", "|": "or", "^": "xor"}
_FENCES = {"shared": "CLK_LOCAL_MEM_FENCE", "global": "CLK_GLOBAL_MEM_FENCE"}
_FLOAT_ADD = """
void {name}(volatile {space}{real} *target, {real} value) {{
  volatile {space}{bits} *word = (volatile {space}{bits} *) target;
  {bits} seen = 0, expected;
  do {{
    expected = seen;
    seen = {prefix}_cmpxchg(word, expected, as_{bits}(as_{real}(expected) + value));
  }} while (seen != expected);
}}"""


class OpenCl(SourceWriter):
    restrict = "restrict "

    def __init__(self, program: OklProgram, barriers: Mapping[ast.BarrierSite, WrittenBarrier]) -> None:
        super().__init__(program, barriers)
        self._spaces = address_spaces(program)
        self._extensions: dict[str, None] = {}
        self._helpers: dict[str, None] = {}
        for symbol in (symbol for statement in program.statements for symbol in statement.all_symbols()):
            if symbol.reference:
                raise error(symbol.frame, f"OpenCL C has no references; make `{symbol.name}` a pointer")
            if symbol.name in _RESERVED:
                self.names[symbol] = f"{symbol.name}_"

    def preamble(self) -> list[str]:
        mixed = sorted({symbol.name for symbol, spaces in self._spaces.items() if len(spaces) > 1} - {""})
        warning = f"// Build with -cl-std=CL2.0: {', '.join(mixed)} may point to several address spaces."
        lines = [warning] if mixed else []
        lines += [f"#pragma OPENCL EXTENSION {name} : enable" for name in ("cl_khr_fp64", *self._extensions)]
        lines += [f"typedef struct {tag} {tag};" for tag in self.program.structures]
        return [*lines, *(line for helper in self._helpers for line in helper.split("\n"))]

    def write_kernel(self, kernel: OklKernel) -> None:
        if kernel.fixed_block:
            self.line(f"__attribute__((reqd_work_group_size{kernel.fixed_block}))")
        if kernel.sub_group_size:
            self.line("#ifdef cl_intel_required_subgroup_size")
            self.line(f"__attribute__((intel_reqd_sub_group_size({kernel.sub_group_size})))")
            self.line("#endif")
        self.heading(f"__kernel void {kernel.name}", list(map(self.declared, kernel.parameters)), " {", None)
        with self.indented(""):
            self._local_arrays(kernel)
            self.kernel_body(kernel)

    def _local_arrays(self, kernel: OklKernel) -> None:
        """They must stand in the kernel's outermost scope, where their names may clash with others."""
        symbols = {*kernel.function.all_symbols()}
        for at, declaration in enumerate(kernel.shared):
            symbol = declaration.symbol
            if any(other.name == symbol.name and other is not symbol for other in symbols):
                self.names[symbol] = f"{symbol.name}_{at}"
            stars, brackets = stars_and_brackets(declaration)
            element, name = self.code(declaration.specifiers), self.names.get(symbol, symbol.name)
            element = f"{self.space(symbol)}{element} {stars}__local" if stars else f"__local {element}"
            self.line(f"{element} {name}{brackets};")

    def declaration(self, declaration: ast.Declaration) -> None:
        if declaration.symbol.level is ast.Level.FILE:
            if not declaration.symbol.is_const:
                raise error(declaration.frame, f"OpenCL C needs `{declaration.symbol.name}` to be const")
            self.line(f"__constant {self.declared(declaration)}{self.initialiser(declaration)};")
        elif not declaration.symbol.shared:
            super().declaration(declaration)

    def index(self, loop: ast.Parallel) -> str:
        return f"get_{'local' if loop.inner else 'group'}_id({loop.axis})"

    def barrier(self, barrier: WrittenBarrier) -> str:
        flags = " | ".join(flag for space, flag in _FENCES.items() if space in barrier.spaces)
        if barrier.strength is Strength.WARP and self.kernel and self.kernel.sub_group_size:
            self._extensions["cl_khr_subgroups"] = None
            return f"sub_group_barrier({flags});"
        return f"barrier({flags});"

    def space(self, symbol: ast.Binding) -> str:
        """A pointer that is never given a value is taken to be global."""
        return _qualifier(self._spaces.get(symbol, {"global"})) if symbol.points else ""

    def word(self, expression: ast.Expression) -> str:
        word = str(expression)
        if found := re.fullmatch(_FLOAT_FUNCTION, word):
            return found[1]
        if found := re.fullmatch(r"(u?)int(8|16|32|64)_t", word):
            return found[1] + _FIXED_WIDTHS[found[2]]
        return re.sub(r"\blong\s+long\b", "long", re.sub(r"^(\d\w*[lL])[lL]([uU]?)$", r"\1\2", word))

    def atomic(self, atomic: ast.AtomicStatement) -> str:
        scalar, address, value = atomic.scalar, self.address(atomic.target), self.code(atomic.value)
        prefix = "atom" if scalar.size == 8 else "atomic"
        if scalar.size == 8:
            level = "base" if atomic.operator in "+-" else "extended"
            self._extensions[f"cl_khr_int64_{level}_atomics"] = None
        spaces = space_of(atomic.target, self._spaces) or {"global"}
        if spaces not in ({"global"}, {"local"}):
            raise error(
                atomic.frame,
                "OpenCL C needs this `@atomic` to be always on global or always on shared memory",
            )
        if not scalar.is_real:
            return f"{prefix}_{_ATOMICS[atomic.operator]}({address}, {value});"
        name, bits = f"atomic_add_{min(spaces)}_{atomic.type}", "ulong" if scalar.size == 8 else "uint"
        space = _qualifier(spaces)
        helper = _FLOAT_ADD.format(name=name, space=space, real=atomic.type, bits=bits, prefix=prefix)
        self._helpers[helper] = None
        return f"{name}({address}, {self.negated(atomic) if atomic.operator == '-' else value});"


def _qualifier(spaces: set[str]) -> str:
    return f"__{min(spaces)} " if len(spaces) == 1 and spaces != {"private"} else ""
