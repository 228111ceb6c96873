"""The host's side of a @kernel: as a comment for readers, and as a program that lists its launches."""

import re
from collections.abc import Sequence

from warpsan.languages.okl.syntax.arithmetic import is_integer
from warpsan.languages.okl.syntax.kernels import OklKernel, Sizes
from warpsan.languages.okl.syntax.model import (
    Binding,
    Control,
    Declaration,
    OklFunction,
    Parallel,
    Plain,
    Statement,
)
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


def launch_comment(program: OklProgram, kernel: OklKernel) -> list[str]:
    """The sizes of the launch. If the host does more than make it, the first kernel also gets that code."""
    comment = [f"// Launch with {_sizes(kernel)}."]
    family = [one for one in program.kernels if one.function is kernel.function]
    if kernel is family[0] and kernel.has_host_code:
        outline = _Outline(program, {})
        for body in kernel.function.bodies():
            outline.body(body)
        lines = [f"//   {line.text}" for line in outline.lines]
        comment = [f"// The host's part of {kernel.function.symbol.name}:", *lines, "//", *comment]
    return comment


def scalars(declarations: Sequence[Declaration]) -> list[Binding]:
    types = ((one.symbol, cxx_type(one.symbol.base)) for one in declarations if not one.symbol.rank)
    return [symbol for symbol, spelt in types if spelt.scalar and spelt.lanes == 1]


def host_symbols(program: OklProgram, function: OklFunction) -> list[Binding]:
    """All that the host's code and the sizes of its launches mention."""
    kernels = [one for one in program.kernels if one.function is function]
    sizes = [symbol for one in kernels for size in (*one.grid, *one.block) for symbol in size.symbols]
    return [*sizes, *_outside_loops(function)]


def listing_program(program: OklProgram, function: OklFunction) -> list[WrittenLine]:
    """C++ that takes the scalar arguments and prints each launch: its name, six sizes and its scalars."""
    writer = _Listing(program, {})
    needed = set(host_symbols(program, function))
    kept: list[Statement] = []
    for statement in reversed(program.statements):
        if isinstance(statement, Plain) or (
            isinstance(statement, OklFunction | Declaration) and statement.symbol in needed
        ):
            kept.insert(0, statement)
            needed.update(statement.all_symbols())
    # Types are kept only if host code may need them, as they can be made of the device's vectors.
    typed = any(
        symbol.base not in ("", symbol.name) and not cxx_type(symbol.base).scalar and not symbol.rank
        for symbol in needed
    )
    for statement in kept:
        if (
            not isinstance(statement, Plain)
            or typed
            or "enum" in str(statement.code)
            or "{" not in str(statement.code)
        ):
            writer.statement(statement)
    writer.main(function)
    headers = ["#include <stdint.h>"]
    if any(re.search(_LIBRARY_CALL, line.text) for line in writer.lines):  # it doubles the time to compile
        headers += ["#include <math.h>", "#include <stdlib.h>"]
    return [*(WrittenLine(text, None) for text in (*headers, *_PRELUDE.split("\n"))), *writer.lines]


def _outside_loops(statement: Statement) -> list[Binding]:
    inside = [one for body in statement.bodies() for one in body.statements if not isinstance(one, Parallel)]
    own = [symbol for one in inside for code in one.expressions() for symbol in code.symbols()]
    return [*own, *(symbol for one in inside if isinstance(one, Control) for symbol in _outside_loops(one))]


def _sizes(kernel: OklKernel) -> str:
    return f"grid {_spelt(kernel.grid)} and block {_spelt(kernel.block)}"


def _spelt(sizes: Sizes) -> str:
    used = max((axis for axis, size in enumerate(sizes) if size.constant != 1), default=0)
    return f"({', '.join(str(size) for size in sizes[: used + 1])})"


class _Host(SourceWriter):
    def launched(self, loop: Parallel) -> OklKernel | None:
        return next((one for one in self.program.kernels if one.loop is loop), None)


class _Outline(_Host):
    def parallel(self, loop: Parallel) -> None:
        if kernel := self.launched(loop):
            self.line(f"{kernel.name}({', '.join(one.symbol.name for one in kernel.parameters)});")


class _Listing(_Host):
    restrict = ""

    def main(self, function: OklFunction) -> None:
        assert function.body is not None
        numbers = scalars(function.parameters)
        with self.indented("static void warpsan_host(char **warpsan_words) {"):
            for at, symbol in enumerate(numbers, 1):
                value = (
                    f"strtoll(warpsan_words[{at}], 0, 0)"
                    if is_integer(symbol)
                    else f"strtod(warpsan_words[{at}], 0)"
                )
                self.line(f"{symbol.base} {symbol.name} = {value};", symbol.frame)
            mentioned = host_symbols(self.program, function)
            for parameter in function.parameters:
                if parameter.symbol in mentioned and parameter.symbol not in numbers:
                    self.line(f"{self.declared(parameter)} = {{}};", parameter.frame)
            with self.indented("{"):
                self.body(function.body)
        self.line("int main(int, char **words) { warpsan_host(words); }")

    def parallel(self, loop: Parallel) -> None:
        if kernel := self.launched(loop):
            self.line(f'printf("\\n@{kernel.name}");', loop.frame)
            for size in (*kernel.grid, *kernel.block):
                self.line(f'printf(" %lld", (long long) ({size}));', loop.frame)
            for symbol in scalars(kernel.parameters):
                form, cast = ("lld", "long long") if is_integer(symbol) else (".17g", "double")
                self.line(f'printf(" %{form}", ({cast}) {symbol.name});', loop.frame)
            self.line("warpsan_end_launch();")
