"""Writes statements out. A subclass for each language supplies what differs."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from warpsan.languages.okl.syntax import ast
from warpsan.languages.okl.syntax.arithmetic import evaluate
from warpsan.languages.okl.syntax.attributes import LITERAL
from warpsan.languages.okl.syntax.kernels import OklKernel, Sizes
from warpsan.languages.okl.syntax.program import OklProgram
from warpsan.languages.okl.syntax.validation import extents
from warpsan.markers import Strength
from warpsan.source.frames import Frame

ALL_SPACES = frozenset(("shared", "global"))
_WIDTH = 100
_INDENT = "  "
_BLANKS = re.compile(rf"({LITERAL})|(?<=\S) +(?= [^ ]|;)")  # such as lifted attributes leave


class WrittenBarrier(NamedTuple):
    strength: Strength
    spaces: frozenset[str] = ALL_SPACES  # the memory that it has to order


class WrittenLine(NamedTuple):
    text: str
    frame: Frame | None  # where it comes from


class SourceWriter:
    restrict = "__restrict__ "
    function_prefix = ""

    def __init__(self, program: OklProgram, barriers: Mapping[ast.BarrierSite, WrittenBarrier]) -> None:
        self.program, self.barriers = program, barriers
        self.lines: list[WrittenLine] = []
        self.names: dict[ast.Binding, str] = {}  # those that the target needs changed
        self.kernel: OklKernel | None = None  # the one being written
        self._depth = 0

    # What a language supplies.

    def preamble(self) -> list[str]:
        return [f"#include <{header}>" for header in self.program.source.headers]

    def write_kernel(self, kernel: OklKernel) -> None:
        raise NotImplementedError

    def index(self, loop: ast.Parallel) -> str:
        raise NotImplementedError

    def barrier(self, barrier: WrittenBarrier) -> str:
        raise NotImplementedError

    def atomic(self, atomic: ast.AtomicStatement) -> str:
        raise NotImplementedError

    def space(self, symbol: ast.Binding) -> str:
        """The qualifier that goes before a declaration's type, or a cast's."""
        return ""

    def word(self, expression: ast.Expression) -> str:
        """A name that the file does not declare, a type or a number."""
        return str(expression)

    # The file.

    def write(self) -> list[WrittenLine]:
        for statement in self.program.statements:
            if isinstance(statement, ast.OklFunction) and statement.is_kernel:
                for kernel in self.program.kernels_of(statement):
                    self.kernel = kernel
                    self.line("")
                    self._describe_launch(kernel)
                    self.write_kernel(kernel)
                self.kernel = None
            else:
                if isinstance(statement, ast.OklFunction) and statement.body:
                    self.line("")
                self.statement(statement)
        return [*(WrittenLine(text, None) for text in self.preamble()), *self.lines]

    def _describe_launch(self, kernel: OklKernel) -> None:
        """If the host does more than make the launch, the first kernel's comment also has that code."""
        function = kernel.function
        if kernel is self.program.kernels_of(function)[0] and kernel.has_host_code and function.body:
            outline = _HostOutline(self.program, {})
            outline.body(function.body)
            self.line(f"// The host's part of {function.symbol.name}:")
            for line in outline.lines:
                self.line(f"//   {line.text}")
            self.line("//")
        self.line(f"// Launch with grid {_spelt(kernel.grid)} and block {_spelt(kernel.block)}.")

    def line(self, text: str, frame: Frame | None = None) -> None:
        indent = _INDENT * self._depth
        first, *rest = (text if text.startswith("//") else _BLANKS.sub(r"\1", text)).split("\n")
        self.lines.append(WrittenLine(indent + first if first else "", frame))
        for below, more in enumerate(rest, 1):
            if more.strip():
                place = frame and frame._replace(line=frame.line + below)
                self.lines.append(WrittenLine(f"{indent}{_INDENT * 2}{more.strip()}", place))

    @contextmanager
    def indented(self, opening: str, frame: Frame | None = None, closing: str = "}") -> Iterator[None]:
        if opening:
            self.line(opening, frame)
        self._depth += 1
        yield
        self._depth -= 1
        if closing:
            self.line(closing, frame)

    def heading(self, start: str, parameters: Sequence[str], end: str, frame: Frame | None) -> None:
        if len(whole := f"{start}({', '.join(parameters)}){end}") <= _WIDTH:
            self.line(whole, frame)
            return
        self.line(f"{start}(", frame)
        for at, parameter in enumerate(parameters, 1):
            self.line(f"{_INDENT * 2}{parameter}{',' if at < len(parameters) else f'){end}'}", frame)

    def code(self, expression: ast.Expression) -> str:
        kind, symbol = expression.kind, expression.symbol
        if kind == "restrict":
            return self.restrict
        if symbol:
            return self.space(symbol) if kind == "space" else self.names.get(symbol, symbol.name)
        if kind in ("identifier", "sized_type_specifier", "number_literal"):
            return self.word(expression)
        return "".join(part if isinstance(part, str) else self.code(part) for part in expression.parts)

    def address(self, lvalue: ast.Expression) -> str:
        if lvalue.kind == "pointer_expression":
            return self.code(ast.grouped(lvalue.fields["argument"]))
        return f"&{self.code(lvalue)}"

    def negated(self, atomic: ast.AtomicStatement) -> str:
        return f"-({atomic.type}) {self.code(ast.grouped(atomic.value))}"

    def declared(self, declaration: ast.Declaration) -> str:
        """Without its initialiser."""
        spelt = f"{self.code(declaration.specifiers)} {self.code(declaration.declarator)}"
        return self.space(declaration.symbol) + re.sub(r"(?<=\*) ", "", " ".join(spelt.split()))

    def initialiser(self, declaration: ast.Declaration) -> str:
        value = declaration.symbol.value
        return f" = {self.code(value)}" if value else ""

    # Statements.

    def kernel_body(self, kernel: OklKernel) -> None:
        for statement in kernel.prologue:
            self.statement(statement)
        outside = [*kernel.parameters, *kernel.prologue]
        self._nest(kernel.loop, {one.symbol.name for one in outside if isinstance(one, ast.Declaration)})

    def body(self, body: ast.Compound) -> None:
        for statement in body.statements:
            is_label = isinstance(statement, ast.Plain) and statement.code.kind == "label"
            self._depth -= is_label
            self.statement(statement)
            self._depth += is_label

    def statement(self, statement: ast.Statement) -> None:
        for pragma in () if isinstance(statement, ast.Parallel) else statement.pragmas:
            self.line(pragma, statement.frame)
        match statement:
            case ast.Plain():
                self.line(self.code(statement.code), statement.frame)
            case ast.Declaration():
                self.declaration(statement)
            case ast.AtomicStatement():
                self.line(self.atomic(statement), statement.frame)
            case ast.Control():
                self.control(statement)
            case ast.Parallel():
                self.parallel(statement)
            case ast.BarrierSite():
                self.site(statement)
            case ast.OklFunction():
                self.function(statement)

    def declaration(self, declaration: ast.Declaration) -> None:
        self.line(f"{self.declared(declaration)}{self.initialiser(declaration)};", declaration.frame)

    def site(self, site: ast.BarrierSite) -> None:
        """One in a device function is no part of any placement."""
        if barrier := self.barriers.get(site) if self.kernel else WrittenBarrier(site.written):
            self.line(self.barrier(barrier), site.frame)

    def function(self, function: ast.OklFunction) -> None:
        start = self.function_prefix + self.space(function.symbol) + self.code(function.returns)
        parameters = [self.declared(one) for one in function.parameters]
        name = self.names.get(function.symbol, function.symbol.name)
        self.heading(start + name, parameters, " {" if function.body else ";", function.frame)
        if function.body:
            with self.indented("", function.frame):
                self.body(function.body)

    def control(self, control: ast.Control, opening: str = "") -> None:
        keyword, header, other = control.keyword, self.code(control.header), control.otherwise
        opening += "{" if not keyword else "do {" if keyword == "do" else f"{keyword} ({header}) {{"
        closing = f"}} while ({header});" if keyword == "do" else "" if other else "}"
        with self.indented(opening, control.frame, closing):
            match control.body.statements:
                case [ast.Parallel() as loop] if self.kernel and not control.declared:
                    self._nest(loop, set())
                case _:
                    self.body(control.body)
        match other.statements if other else None:
            case [ast.Control(keyword="if") as chained]:
                self.control(chained, "} else ")
            case [*_] if other:
                with self.indented("} else {", control.frame):
                    self.body(other)

    def parallel(self, loop: ast.Parallel) -> None:
        with self.indented("{", loop.frame):
            self._nest(loop, set())

    def _nest(self, loop: ast.Parallel, taken: set[str]) -> None:
        """A nest of loops shares one pair of braces, unless a name would be declared twice in them."""
        if loop.iterator.name in taken:
            self.parallel(loop)
            return
        name = self.names.get(loop.iterator, loop.iterator.name)
        self.line(f"const {self.type_name(loop.iterator.base)} {name} = {self._position(loop)};", loop.frame)
        taken = taken | {loop.iterator.name}
        statements = loop.body.statements
        if len(statements) == 1 and isinstance(statements[0], ast.Parallel):
            self._nest(statements[0], taken)
        elif any(isinstance(one, ast.Declaration) and one.symbol.name in taken for one in statements):
            with self.indented("{", loop.frame):
                self.body(loop.body)
        else:
            self.body(loop.body)

    def type_name(self, base: str) -> str:
        return self.word(ast.Expression("sized_type_specifier", [base]))

    def _position(self, loop: ast.Parallel) -> str:
        from_zero, by_one = evaluate(loop.start).constant == 0, evaluate(loop.step).constant == 1
        if from_zero and by_one and loop.ascends:
            return self.index(loop)
        # The hardware's indices are unsigned, and the iterator may be signed, or wider.
        offset = f"({self.type_name(loop.iterator.base)}) {self.index(loop)}"
        offset = offset if by_one else f"{self.code(ast.grouped(loop.step))} * {offset}"
        if from_zero and loop.ascends:
            return offset
        return f"{self.code(ast.grouped(loop.start))} {'+' if loop.ascends else '-'} {offset}"


class _HostOutline(SourceWriter):
    def parallel(self, loop: ast.Parallel) -> None:
        for kernel in self.program.kernels_of(loop):
            self.line(f"{kernel.name}({', '.join(one.symbol.name for one in kernel.parameters)});")


def _spelt(sizes: Sizes) -> str:
    used = max((axis for axis, size in enumerate(sizes) if size.constant != 1), default=0)
    return f"({', '.join(str(size) for size in sizes[: used + 1])})"


def stars_and_brackets(shared: ast.Declaration) -> tuple[str, str]:
    """What a @shared array's declarator adds to its specifiers."""
    stars = "*" * (shared.symbol.rank - len(shared.extents)) * shared.symbol.points
    return stars, "".join(f"[{size}]" for size in extents(shared))


def written(placement: Mapping[ast.BarrierSite, Strength]) -> dict[ast.BarrierSite, WrittenBarrier]:
    return {site: WrittenBarrier(strength) for site, strength in placement.items()}


def plain_text(lines: Sequence[WrittenLine]) -> str:
    return "".join(f"{line.text}\n" for line in lines).lstrip("\n")


def located_text(lines: Sequence[WrittenLine], own_path: str) -> str:
    """With #line directives, so that a compiler names the OKL source. Other lines are in `own_path`."""
    output: list[str] = []
    expected = None
    for text, frame in lines:
        place = (os.path.abspath(frame.file), frame.line) if frame else (own_path, len(output) + 1)
        if place != expected:
            place = place if frame else (own_path, place[1] + 1)
            quoted = re.sub(r'([\\"])', r"\\\1", place[0]).replace("\n", r"\n")
            output.append(f'#line {place[1]} "{quoted}"')
        output.append(text)
        expected = (place[0], place[1] + 1)
    return "\n".join(output) + "\n"
