"""The launches that an OKL kernel's host code makes, with arguments chosen to give a few blocks."""

import os
import re
import subprocess
from collections.abc import Iterator
from functools import cached_property
from itertools import permutations
from math import prod
from typing import NamedTuple

from warpsan import cache
from warpsan.bare.plans import USUAL_BLOCKS
from warpsan.compilers.programs import find_host_compiler
from warpsan.compilers.running import CompilerFailed, run
from warpsan.device.profile import WARP_SIZE
from warpsan.errors import BadInput, Unsupported
from warpsan.languages.okl.syntax.arithmetic import evaluate
from warpsan.languages.okl.syntax.ast import Binding, BindingKind, OklFunction, Parallel
from warpsan.languages.okl.syntax.kernels import OklKernel
from warpsan.languages.okl.syntax.program import OklProgram
from warpsan.languages.okl.syntax.validation import extents
from warpsan.languages.okl.writers import launcher
from warpsan.languages.okl.writers.writer import located_text
from warpsan.options import Dim3

Values = dict[str, str]  # of scalar arguments, by name

_THREADS = {1: 64, 2: 16, 3: 4}  # along each axis, by the number that vary; at least two warps in all
_TRIPS = 3  # of a loop in host code
_MOST_NAMED_BLOCKS = 130
_ORDERINGS = ("<", "<=", ">", ">=")
_MOST_DOUBLINGS = 16
_HOST_SECONDS = 10
_TAIL = 4  # by which a guarded size falls short of whole blocks


class OklLaunch(NamedTuple):
    kernel: OklKernel
    grid: Dim3
    block: Dim3
    passed: tuple[tuple[str, str], ...]  # the scalars that host code decides or changes
    given: tuple[tuple[str, str], ...]  # the arguments of the @kernel that led to it


class Host:
    def __init__(
        self, program: OklProgram, function: OklFunction, stated: Values, width: int = WARP_SIZE
    ) -> None:
        """`width` is that of a warp."""
        self.program, self.function, self.width = program, function, width
        self.kernels = program.kernels_of(function)
        self.numbers = launcher.scalars(function.parameters)
        self.stated = {one.name: _parsed(one, stated[one.name]) for one in self.numbers if one.name in stated}
        sizes = launcher.size_symbols(self.kernels)
        self.has_code = self.kernels[0].has_host_code
        self.is_constant = not (self.has_code or any(one.varying_axes for one in self.kernels))
        relevant = launcher.host_symbols(program, function) if self.has_code else sizes
        self.free = [one for one in self.numbers if one in relevant and one.name not in self.stated]
        self._of_blocks = {symbol for one in self.kernels for size in one.block for symbol in size.symbols}
        indirect = any(symbol.kind is BindingKind.VARIABLE for symbol in sizes)
        self.sizing = [one for one in self.free if one.is_integer and (one in sizes or indirect)]

    def launches(self) -> list[OklLaunch]:
        """Without repeats. Arguments that only steer the host are varied until each kernel is launched."""
        structures = {one.symbol for one in self.function.parameters if not one.symbol.rank} - {*self.numbers}
        for symbol in structures.intersection(launcher.host_symbols(self.program, self.function)):
            raise Unsupported(
                f"the launches of `{self.function.symbol.name}` depend on the structure `{symbol.name}`, "
                "whose members warpsan cannot choose; `warpsan prove` needs none"
            )
        values = self._grown(self._first_values())
        found = self._run(values)
        for symbol in self.free if self.has_code else ():
            for other in ("0", "1", "2", "1024"):
                if missed := set(self.kernels) - {launch.kernel for launch in found}:
                    found += (one for one in self._run(values | {symbol.name: other}) if one.kernel in missed)
        return found

    def ragged(self, launch: OklLaunch) -> list[OklLaunch]:
        """The same kernel, with sizes that it guards falling short of whole blocks."""
        tests = (one for one in launch.kernel.loop.all_expressions() if one.operator in _ORDERINGS)
        values, guarded = dict(launch.given), {symbol for test in tests for symbol in test.symbols()}
        shorter = {
            one.name: str(int(values[one.name]) - _TAIL)
            for one in self.sizing
            if one in guarded and int(values[one.name]) > 2 * _TAIL and one not in self._of_blocks
        }
        found = self._run(values | shorter) if shorter else []
        return [one for one in found if (one.kernel, one.grid) == (launch.kernel, launch.grid)][:1]

    def _first_values(self) -> Values:
        values = {one.name: str(_TRIPS) if one.is_integer else "0.5" for one in self.free}
        values |= {one.name: "4" for one in self.sizing}
        for kernel in self.kernels:
            for loop in kernel.loop.find(Parallel):
                suggested = self._suggested(kernel, loop)
                values |= {symbol.name: str(size) for symbol, size in suggested if symbol in self.sizing}
        return values

    def _suggested(self, kernel: OklKernel, loop: Parallel) -> Iterator[tuple[Binding, int]]:
        """A size starts at one block's share, so that doubling keeps it whole."""
        low, high = (loop.start, loop.bound) if loop.ascends else (loop.bound, loop.start)
        length = (kernel.block if loop.inner else kernel.grid)[loop.axis]
        lowest, highest, step = evaluate(low), evaluate(high), evaluate(loop.step)
        threads = kernel.block[loop.axis].constant or _threads(kernel, loop.axis, self.width)
        divides = any("/" in atom.text for atoms in highest.terms for atom in atoms)
        share = step.constant or threads
        share = share if share > 1 else threads if divides else 1
        for symbol in length.symbols:
            if loop.inner:
                yield symbol, threads
            elif symbol in self._of_blocks:
                continue
            elif symbol in lowest.symbols and symbol not in highest.symbols:
                yield symbol, 0
            elif symbol in highest.symbols:
                yield symbol, max(share, 4) if share < 3 else share

    def _grown(self, values: Values) -> Values:
        names = [one.name for one in self.sizing if one not in self._of_blocks and values[one.name] != "0"]
        groups = [[name] for name in names] + [names] * (len(names) > 1)
        best = self._shortfall(values) if groups else 0
        while best:
            trials = (
                values | {name: str(int(values[name]) << doublings) for name in group}
                for doublings in range(1, _MOST_DOUBLINGS)
                for group in groups
            )
            for trial in trials:
                if (lack := self._shortfall(trial)) < best:
                    values, best = trial, lack
                    break
            else:
                break
        return values

    def _shortfall(self, values: Values) -> int:
        """By how many blocks the largest launch of each kernel falls short of what is wanted."""
        found, lack = self._run(values), 0
        for kernel in self.kernels:
            axes = [axis for axis, size in enumerate(kernel.grid) if size.constant is None]
            grid = max((one.grid for one in found if one.kernel is kernel), key=prod, default=(0, 0, 0))
            wanted = {axis: max(USUAL_BLOCKS[len(axes)], _blocks_named(kernel, axis)) for axis in axes}
            lack += sum(max(blocks - grid[axis], 0) for axis, blocks in wanted.items())
        return lack

    def _run(self, values: Values) -> list[OklLaunch]:
        values = self.stated | values
        given = tuple(values.items())
        if self.is_constant:
            shapes = {one: _dimensions([size.constant or 0 for size in one.sizes]) for one in self.kernels}
            return [OklLaunch(one, grid, block, given, given) for one, (grid, block) in shapes.items()]
        words = [values.get(one.name, "1") for one in self.numbers]
        name = self.function.symbol.name
        try:
            done = subprocess.run(
                [self._executable, *words], capture_output=True, timeout=_HOST_SECONDS, check=False
            )
        except subprocess.TimeoutExpired:
            raise Unsupported(f"the host code of `{name}` did not end in {_HOST_SECONDS} s") from None
        if done.returncode:
            spelt = " ".join(f"--arg {name}={value}" for name, value in given)
            raise Unsupported(f"the host code of `{name}` failed with {spelt}; give other values")
        lines = re.findall(r"^@(\w+) (.*)", done.stdout.decode(errors="replace"), re.M)
        kernels, found = {one.name: one for one in self.kernels}, []
        for kernel_name, printed in dict.fromkeys(lines[: launcher.MOST_LAUNCHES]):
            kernel, numbers = kernels[kernel_name], printed.split()
            decided = {*values, *(one.symbol.name for one in kernel.extra)}
            names = (one.name for one in launcher.scalars(kernel.parameters))
            passed = tuple(pair for pair in zip(names, numbers[6:], strict=True) if pair[0] in decided)
            grid, block = _dimensions([int(size) for size in numbers[:6]])
            if min(*grid, *block) > 0:
                found.append(OklLaunch(kernel, grid, block, passed, given))
        return found

    @cached_property
    def _executable(self) -> str:
        compiler = find_host_compiler()
        code = located_text(launcher.listing_program(self.program, self.function), "host")

        def make(path: str) -> None:
            try:
                run([compiler, "-x", "c++", "-w", "-fwrapv", "-", "-o", path], text=code)
            except CompilerFailed as error:
                raise BadInput("\n".join(re.findall(r".*\berror: .*", str(error))) or str(error)) from None

        return cache.file(os.path.join("okl", cache.key(__name__, compiler, code)), make)


def _parsed(symbol: Binding, spelt: str) -> str:
    plain = {"true": "1", "false": "0"}.get(spelt.lower(), spelt)
    try:
        return str(int(plain, 0) if symbol.is_integer else float(plain))
    except ValueError:
        kind = "an integer" if symbol.is_integer else "a number"
        raise BadInput(f"--arg {symbol.name}={spelt}: this parameter takes {kind}") from None


def _dimensions(sizes: list[int]) -> tuple[Dim3, Dim3]:
    gx, gy, gz, bx, by, bz = sizes
    return (gx, gy, gz), (bx, by, bz)


def _threads(kernel: OklKernel, axis: int, width: int) -> int:
    """For an axis whose length is an argument: as many as are allowed, or as fit every shared array."""
    if axis < len(kernel.loop.most_threads):
        return kernel.loop.most_threads[axis]
    rank = sum(size.constant != 1 for size in kernel.block)
    fixed = prod(size.constant or 1 for size in kernel.block)
    room = max((kernel.most_threads or 1024) // fixed, 1)
    wanted = _THREADS[max(rank, 1)] * (width // WARP_SIZE if axis == 0 else 1)
    return min([wanted, room, *(max(extents(one), default=room) for one in kernel.shared)])


def _blocks_named(kernel: OklKernel, axis: int) -> int:
    """Enough blocks for a test of the @outer iterator against a small number to go both ways."""
    loop = next(one for one in kernel.loop.find(Parallel) if not one.inner and one.axis == axis)
    step, counts = evaluate(loop.step).constant or 1, [0]
    for test in (one for one in kernel.loop.all_expressions() if one.operator in (*_ORDERINGS, "==", "!=")):
        for side, other in permutations(test.operands):
            if side.bare.symbol is loop.iterator and (value := evaluate(other).constant):
                counts.append(value // step + 2)
    return max(count for count in counts if count <= _MOST_NAMED_BLOCKS)
