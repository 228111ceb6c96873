"""Splits each @kernel into device kernels, one for each outermost @outer loop, and validates them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import prod

from warpsan.languages.okl.syntax import ast
from warpsan.languages.okl.syntax.arithmetic import Polynomial, evaluate, is_settled
from warpsan.languages.okl.syntax.ast import BindingKind, Level
from warpsan.languages.okl.syntax.preprocess import error
from warpsan.languages.okl.syntax.validation import undefined, validate
from warpsan.options import Dim3

Sizes = tuple[Polynomial, Polynomial, Polynomial]


@dataclass(eq=False)
class OklKernel:
    name: str
    function: ast.OklFunction
    loop: ast.Parallel
    grid: Sizes
    block: Sizes
    prologue: list[ast.Statement] = field(default_factory=list)  # the host's constants and types, repeated
    extra: list[ast.Declaration] = field(default_factory=list)  # the host's variables, passed last
    sites: list[ast.BarrierSite] = field(default_factory=list)
    sub_group_size: int | None = None  # that OpenCL and SYCL are to be held to

    @property
    def parameters(self) -> list[ast.Declaration]:
        return [*self.function.parameters, *self.extra]

    @property
    def sizes(self) -> tuple[Polynomial, ...]:
        return (*self.grid, *self.block)

    @property
    def has_host_code(self) -> bool:
        """Whether the host does more than work out the sizes of one launch from the arguments."""
        host = [*host_statements(self.function), *self.function.parameters]
        steers = any(isinstance(one, ast.Control) and one.keyword for one in host)
        variables = [one.symbol for one in host if isinstance(one, ast.Declaration)]
        return steers or any(symbol.changed_at is not None for symbol in variables)

    @property
    def fixed_block(self) -> Dim3 | None:
        return fixed(self.block)

    @property
    def varying_axes(self) -> list[tuple[bool, str, Polynomial]]:
        """Of the grid and the block, unless constant: whether it is the block's, x, y or z, and its size."""
        axes = sorted({(one.inner, one.axis) for one in self.loop.find(ast.Parallel)})
        shapes = (self.grid, self.block)
        varies = [any(size.constant is None for size in shape) for shape in shapes]
        return [(inner, "xyz"[axis], shapes[inner][axis]) for inner, axis in axes if varies[inner]]

    @property
    def most_threads(self) -> int | None:
        sizes = self.loop.most_threads or self.fixed_block
        return prod(sizes) if sizes else None

    @property
    def undeclared_exclusives(self) -> list[ast.Binding]:
        """Variables that an @inner loop changes, and whose one copy the serial loops would share."""
        declared = [one.symbol for one in self.loop.find(ast.Declaration)]
        plain = [one for one in declared if not (one.shared or one.exclusive)]
        return [one for one in plain if one.level is Level.BLOCK and one.changed_at is Level.THREAD]

    @property
    def shared(self) -> list[ast.Declaration]:
        return [one for one in self.loop.find(ast.Declaration) if one.symbol.shared]


def fixed(sizes: Sizes) -> Dim3 | None:
    x, y, z = (size.constant for size in sizes)
    return (x, y, z) if x and y and z else None


def split(statements: Sequence[ast.Statement]) -> list[OklKernel]:
    kernels: list[OklKernel] = []
    for statement in statements:
        if not (isinstance(statement, ast.OklFunction) and statement.is_kernel and statement.body):
            validate(statement, Level.FILE)
            continue
        name = statement.symbol.name
        if any(kernel.function.symbol.name == name for kernel in kernels):
            raise error(statement.frame, f"the `@kernel` `{name}` is defined twice")
        validate(statement, Level.HOST)
        found = [one for one in host_statements(statement) if isinstance(one, ast.Parallel)]
        if not found:
            raise error(statement.frame, f"the `@kernel` `{name}` has no `@outer` loop")
        kernels += (_kernel(f"_occa_{name}_{at}", statement, loop) for at, loop in enumerate(found))
    return kernels


def _kernel(name: str, function: ast.OklFunction, loop: ast.Parallel) -> OklKernel:
    nests = list(_nests(loop, ()))
    for nest in nests:
        _number(nest)
    for nest in nests[1:]:
        if sorted((one.inner, one.axis) for one in nest) != sorted((one.inner, one.axis) for one in nests[0]):
            raise error(
                nest[-1].frame,
                "this nest of parallel loops differs in depth or numbering "
                f"from the one on line {nests[0][-1].frame.line}",
            )
    sizes: dict[tuple[bool, int], tuple[Polynomial, ast.Parallel]] = {}
    for one in dict.fromkeys(one for nest in nests for one in nest):
        length = _length(one)
        first, source = sizes.setdefault((one.inner, one.axis), (length, one))
        if (length - first).constant != 0:
            kind, units = ("@inner", "threads") if one.inner else ("@outer", "blocks")
            raise error(
                one.frame,
                f"this `{kind}` loop has {length} iterations and the one on line {source.frame.line} has "
                f"{first}, so OCCA would run both with {first} {units}; give them one length, and guard "
                "the shorter body with an `if`",
            )
    gx, gy, gz, bx, by, bz = (
        sizes[inner, axis][0] if (inner, axis) in sizes else Polynomial.of(1)
        for inner in (False, True)
        for axis in range(3)
    )
    kernel = OklKernel(name, function, loop, (gx, gy, gz), (bx, by, bz), sub_group_size=loop.simd_length)
    if kernel.fixed_block and prod(kernel.fixed_block) > (kernel.most_threads or 0):
        raise error(
            loop.frame,
            f"the `@inner` loops have {prod(kernel.fixed_block)} threads, "
            f"and `@max_inner_dims` allows {kernel.most_threads}",
        )
    _bring_from_host(kernel)
    return kernel


def _nests(statement: ast.Statement, around: tuple[ast.Parallel, ...]) -> Iterator[tuple[ast.Parallel, ...]]:
    """The parallel loops around each innermost one, with itself."""
    around += (statement,) if isinstance(statement, ast.Parallel) else ()
    deeper = [nest for one in statement.children() for nest in _nests(one, around)]
    if isinstance(statement, ast.Parallel) and not deeper:
        if not statement.inner:
            raise error(statement.frame, "this `@outer` loop has no `@inner` loop")
        yield around
    yield from deeper


def _number(nest: tuple[ast.Parallel, ...]) -> None:
    """The innermost loop of each kind is x."""
    for inner, kind in ((False, "@outer"), (True, "@inner")):
        loops = [loop for loop in reversed(nest) if loop.inner == inner]
        if len(loops) > 3:
            raise error(loops[0].frame, f"at most three `{kind}` loops can be nested")
        for depth, loop in enumerate(loops):
            loop.axis = depth if loop.axis < 0 else loop.axis
            if any(other.axis == loop.axis for other in loops[:depth]):
                raise error(loop.frame, f"two nested loops are `{kind}({loop.axis})`")


def _length(loop: ast.Parallel) -> Polynomial:
    start, bound = evaluate(loop.start), evaluate(loop.bound)
    distance = (bound - start if loop.ascends else start - bound) + Polynomial.of(loop.inclusive)
    step = evaluate(loop.step)
    length = distance.steps_of(step)
    callees = {one.fields["function"] for one in loop.bound.walk() if one.kind == "call_expression"}
    parts = (one for code in (loop.start, loop.bound, loop.step) for one in code.walk())
    if hint := undefined([one for one in parts if one.kind == "identifier" and one not in callees]):
        raise error(loop.frame, f"the length of this loop is not known{hint}")
    if length.constant is not None and length.constant <= 0:
        raise error(loop.frame, "this parallel loop is empty")
    for symbol in sorted(length.symbols, key=lambda symbol: symbol.name):
        if symbol.level > Level.HOST or symbol.points:
            raise error(
                loop.frame,
                f"the length of this loop depends on `{symbol.name}`, and the host must know it before "
                "the launch; give the loop its greatest length, and guard its body with an `if`",
            )
    return length


def _bring_from_host(kernel: OklKernel) -> None:
    """OCCA gives a device kernel nothing but the arguments, so it cannot compile one that needs these."""
    host = list(host_statements(kernel.function))
    declarations = {one.symbol: one for one in host if isinstance(one, ast.Declaration)}
    repeated: set[ast.Statement] = set()
    waiting = kernel.loop.all_symbols()
    passed: dict[ast.Binding, None] = {}
    for symbol in waiting:
        if symbol.level is not Level.HOST or symbol.kind not in (BindingKind.VARIABLE, BindingKind.TYPE):
            continue
        if symbol in declarations and _is_fixed(symbol):
            if declarations[symbol] not in repeated:
                repeated.add(declarations[symbol])
                waiting += declarations[symbol].all_symbols()
        elif symbol.kind is BindingKind.VARIABLE:
            passed[symbol] = None
    types = [one for one in host if isinstance(one, ast.Plain) and one.code.kind == "type_definition"]
    kernel.prologue = [one for one in host if one in repeated or one in types]
    for symbol in passed:
        if symbol.rank > symbol.points:
            raise error(
                symbol.frame,
                f"the host changes the array `{symbol.name}`, so it cannot be used inside `@outer`",
            )
        spelt = ast.text(symbol.base), ast.named(symbol)
        if source := declarations.get(symbol):
            spelt = source.specifiers, source.declarator
        kernel.extra.append(ast.Declaration(symbol.frame, symbol, *spelt))


def _is_fixed(symbol: ast.Binding) -> bool:
    """Whether it follows from the kernel's arguments alone."""
    if symbol.kind is not BindingKind.VARIABLE or symbol.level is Level.FILE:
        return symbol.changed_at is None or symbol.level is Level.FILE
    return is_settled(symbol) and symbol.value is not None and all(map(_is_fixed, symbol.value.symbols()))


def host_statements(statement: ast.Statement) -> Iterator[ast.Statement]:
    """With each outermost parallel loop, which is a launch, but not what lies in those."""
    for inside in statement.children():
        yield inside
        if not isinstance(inside, ast.Parallel):
            yield from host_statements(inside)
