"""The host's side of a @kernel, as a program that lists its launches."""

import re
from collections.abc import Sequence

from warpsan.languages.okl.syntax import ast
from warpsan.languages.okl.syntax.kernels import OklKernel, host_statements
from warpsan.languages.okl.syntax.program import OklProgram
from warpsan.languages.okl.writers.writer import SourceWriter, WrittenLine
from warpsan.source.types import cxx_type

MOST_LAUNCHES = 10_000
_LIBRARY_CALL = r"\b(?!(?:printf|strto\w+|warpsan_\w+|main|min|max|if|for|while|switch)\b)\w+ *\("
_PRELUDE = f"""\
extern "C" {{
int printf(const char *, ...);
void exit(int) noexcept;
double strtod(const char *, char **) noexcept;
long long strtoll(const char *, char **, int) noexcept;
}}
typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
template <class A, class B> auto min(A a, B b) {{ return a < b ? a : b; }}
template <class A, class B> auto max(A a, B b) {{ return a > b ? a : b; }}
static void warpsan_end_launch() {{
  static int launches = 0;
  printf("\\n");
  if (++launches == {MOST_LAUNCHES}) exit(0);
}}"""


def scalars(declarations: Sequence[ast.Declaration]) -> list[ast.Binding]:
    return [one.symbol for one in declarations if one.symbol.scalar]


def size_symbols(kernels: Sequence[OklKernel]) -> set[ast.Binding]:
    return {symbol for kernel in kernels for size in kernel.sizes for symbol in size.symbols}


def host_symbols(program: OklProgram, function: ast.OklFunction) -> set[ast.Binding]:
    """All that the host's code and the sizes of its launches mention."""
    host = (one for one in host_statements(function) if not isinstance(one, ast.Parallel))
    mentioned = {symbol for one in host for code in one.expressions() for symbol in code.symbols()}
    return mentioned | size_symbols(program.kernels_of(function))


def listing_program(program: OklProgram, function: ast.OklFunction) -> list[WrittenLine]:
    """C++ that takes the scalar arguments and prints each launch: its name, six sizes and its scalars."""
    writer = _Listing(program, {})
    needed = host_symbols(program, function)
    kept: list[ast.Statement] = []
    for statement in reversed(program.statements):
        is_needed = isinstance(statement, ast.OklFunction | ast.Declaration) and statement.symbol in needed
        if is_needed or isinstance(statement, ast.Plain):
            kept.insert(0, statement)
            needed.update(statement.all_symbols())
    # Types are kept only if host code may need them, as they can be made of the device's vectors.
    typed = any(
        symbol.base not in ("", symbol.name) and not cxx_type(symbol.base).scalar and not symbol.rank
        for symbol in needed
    )
    for statement in kept:
        code = str(statement.code) if isinstance(statement, ast.Plain) else ""
        if typed or "enum" in code or "{" not in code:
            writer.statement(statement)
    writer.main(function)
    headers = ["#include <stdint.h>"]
    if any(re.search(_LIBRARY_CALL, line.text) for line in writer.lines):  # it doubles the time to compile
        headers += ["#include <math.h>", "#include <stdlib.h>"]
    return [*(WrittenLine(text, None) for text in (*headers, *_PRELUDE.split("\n"))), *writer.lines]


class _Listing(SourceWriter):
    restrict = ""

    def main(self, function: ast.OklFunction) -> None:
        assert function.body is not None
        numbers = scalars(function.parameters)
        with self.indented("static void warpsan_host(char **warpsan_words) {"):
            for at, symbol in enumerate(numbers, 1):
                word = f"warpsan_words[{at}]"
                value = f"strtoll({word}, 0, 0)" if symbol.is_integer else f"strtod({word}, 0)"
                self.line(f"{symbol.base} {symbol.name} = {value};", symbol.frame)
            mentioned = host_symbols(self.program, function)
            for parameter in function.parameters:
                if parameter.symbol in mentioned and parameter.symbol not in numbers:
                    self.line(f"{self.declared(parameter)} = {{}};", parameter.frame)
            with self.indented("{"):
                self.body(function.body)
        self.line("int main(int, char **words) { warpsan_host(words); }")

    def parallel(self, loop: ast.Parallel) -> None:
        for kernel in self.program.kernels_of(loop):
            self.line(f'printf("\\n@{kernel.name}");', loop.frame)
            for size in kernel.sizes:
                self.line(f'printf(" %lld", (long long) ({size}));', loop.frame)
            for symbol in scalars(kernel.parameters):
                form, cast = ("lld", "long long") if symbol.is_integer else (".17g", "double")
                self.line(f'printf(" %{form}", ({cast}) {symbol.name});', loop.frame)
            self.line("warpsan_end_launch();")
