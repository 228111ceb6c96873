"""From a condition that may hold to launches that might show it, the smallest first."""

import struct
from collections.abc import Iterator
from itertools import chain
from math import prod

from warpsan.bare.arguments import LARGEST_REACH
from warpsan.options import Dim3, Options
from warpsan.prove.hazards.threads import second
from warpsan.prove.interface import Prover
from warpsan.prove.symbolic.launch import AXES, LANES
from warpsan.prove.symbolic.logic import at_least, at_most, both, equal, within
from warpsan.prove.symbolic.solver import Verdict, small
from warpsan.prove.symbolic.substitution import Substitution, with_notes_stated
from warpsan.prove.symbolic.terms import Leaf, Sort, Term, leaf
from warpsan.prove.tracing.memory import loads_in
from warpsan.source.types import Scalar

_FEW_BLOCKS = 64
_MOST_THREADS = 100_000_000  # that are run, unless the user gave the grid
_LIMITS = (64, 1024, 1 << 16)
_MANY_TRIPS = (2048, 4096)
_EXTREMES = "{0:10000.0,1:-10000.0,2:0.0,3:10000.0,4:inf,5:inf,6:-inf,7:-inf}"
_TWINS = "{0:0,1:0,32:0}"  # duplicates, for indices that reach a store by way of other memory


class WitnessSearch:
    def __init__(self, prover: Prover, options: Options, condition: Term) -> None:
        self._prover, self._options, self._launch = prover, options, prover.launch
        launch = prover.launch
        # The asserts must hold in every thread, and the first and last are the likeliest to break one.
        sizes = {index.detail: size for index, size in launch.indices if not index.is_number}
        ends = [Substitution({index: (size - 1) * last for index, size in sizes.items()}) for last in (0, 1)]
        asserted = (end(fact) for end in ends for fact in prover.trace.facts)
        self._condition = with_notes_stated(both(condition, *asserted))
        loads = loads_in(self._condition)
        self._loads = [load for load in loads if load.detail.name.target.space in ("global", "shared")]
        self._blocks = [
            [index, second(index.detail)] if index.kind == "leaf" else [index] for index in launch.block_index
        ]
        wanted = [*launch.block, *launch.grid, *launch.values.values(), *chain(*self._blocks)]
        wanted += [term for load in self._loads for term in (load, load.operands[0])]
        self._probes = {
            term: leaf(Leaf(Sort.AUXILIARY, f"probe{at}", term.low, term.high))
            for at, term in enumerate(wanted)
        }
        self._values: dict[Term, int] = {}

    def _preferences(self) -> Iterator[Term]:
        launch = self._launch
        usable = both(
            self._condition,
            *(equal(probe, term) for term, probe in self._probes.items()),
            *(within(load.operands[0], 0, LARGEST_REACH // 4) for load in self._loads),
        )
        sizes = [launch.values[one.offset] for one in launch.arguments if not one.scalar.is_real]
        positive = both(*(at_least(term, 1) for term in sizes if term.high > 0))
        few = both(*(at_most(size, 2) for size in launch.grid if size.low <= 2))
        few = both(few, *(at_most(one, _FEW_BLOCKS) for one in chain(*self._blocks)))
        warp = equal(launch.block[0], LANES) if launch.block[0].kind == "leaf" else both()
        data = both(*(within(load, 0, _LIMITS[1]) for load in self._loads))
        yield both(usable, small(usable, _LIMITS[0]), positive, few, warp, data)
        yield both(usable, small(usable, _LIMITS[1]), positive, few, data)
        # What a loop carries is known only roughly, so it may take more trips than the solver thinks.
        large = both(*(within(term, *_MANY_TRIPS) for term in sizes if term.high >= _MANY_TRIPS[1]))
        yield both(usable, small(usable, _LIMITS[2]), large, few)
        yield both(usable, small(usable, _LIMITS[1]), positive, few)
        yield both(usable, small(usable, _LIMITS[2]))
        yield both(usable, few)
        yield usable

    def launches(self) -> Iterator[Options]:
        tried = set()
        for condition in self._preferences():
            answer = self._prover.solver.answer(condition)
            if answer.verdict is not Verdict.POSSIBLE:
                continue
            self._values = {
                term: probe.low if probe.is_number else answer.model[probe.detail.name, False]
                for term, probe in self._probes.items()
            }
            threads = prod((*self._grid(), *self._shape(self._launch.block)))
            if not self._options.grid and threads > _MOST_THREADS:
                continue
            elements = self._elements("global")
            staged = self._elements("shared") | elements
            for inputs in ({}, elements, self._twins() | elements, elements | self._extremes(), staged):
                if (options := self._with(inputs)) not in tried:
                    tried.add(options)
                    yield options

    def _shape(self, sizes: list[Term]) -> Dim3:
        x, y, z = (self._values[size] for size in sizes)
        return x, y, z

    def _grid(self) -> Dim3:
        """A kernel that cannot tell how large its grid is runs only as far as the two blocks."""
        grid = self._shape(self._launch.grid)
        if prod(grid) <= _FEW_BLOCKS:
            return grid
        lasts = (max(self._values[one] for one in pair) for pair in self._blocks)
        x, y, z = (
            size if self._launch.reads(f"%nctaid.{axis}") else min(size, 1 + last)
            for axis, size, last in zip(AXES, grid, lasts, strict=True)
        )
        return x, y, z

    def _with(self, inputs: dict[str, str]) -> Options:
        given = {}
        for argument in self._launch.arguments:
            term = self._launch.values[argument.offset]
            value, matters = self._values[term], not term.leaves.isdisjoint(self._condition.leaves)
            if argument.spelt:
                given[argument.name] = argument.spelt
            elif argument.target and matters and value == 0:
                given[argument.name] = "null"
            elif argument.name in inputs:
                given[argument.name] = inputs[argument.name]
            elif not argument.target and (matters or not argument.scalar.is_real):
                size = argument.scalar.size
                given[argument.name] = _spelt(argument.scalar, (value % 256**size).to_bytes(size, "little"))
        block = self._shape(self._launch.block)
        return self._options._replace(grid=self._grid(), block=block, arguments=tuple(given.items()))

    def _twins(self) -> dict[str, str]:
        return {
            one.name: _TWINS
            for one in self._launch.arguments
            if one.target and not (one.element.is_real or one.target.synchronises or one.target.inner)
        }

    def _extremes(self) -> dict[str, str]:
        """What is computed from reals is unknown to the solver, so a few large ones are tried."""
        read = {load.detail.name.target.name for load in self._loads}
        extremes = {}
        for one in self._launch.arguments:
            if one.name in read and one.element.is_real:
                extremes[one.name] = _EXTREMES
            elif one.scalar.is_real and self._launch.values[one.offset].leaves & self._condition.leaves:
                extremes[one.name] = "inf"
        return extremes

    def _elements(self, space: str) -> dict[str, str]:
        """What is loaded from shared memory is guessed to be a copy, from the same offset of any buffer."""
        contents: dict[str, dict[int, int]] = {}
        for load in self._loads:
            target, size, _ = load.detail.name
            data = (self._values[load] % 256**size).to_bytes(size, "little")
            for at, byte in enumerate(data, self._values[load.operands[0]]) if target.space == space else ():
                for one in self._launch.arguments:
                    if space == "shared" or one.name == target.name:
                        contents.setdefault(one.name, {}).setdefault(at, byte)
        spelt = {}
        for argument in self._launch.arguments:
            if argument.target and not argument.target.inner and (known := contents.get(argument.name)):
                scalar = argument.element
                elements = {
                    index: bytes(known.get(index * scalar.size + at, 0) for at in range(scalar.size))
                    for index in sorted({at // scalar.size for at in known})
                }
                listed = ",".join(f"{index}:{_spelt(scalar, data)}" for index, data in elements.items())
                spelt[argument.name] = f"{{{listed}}}"
        return spelt


def _spelt(scalar: Scalar, data: bytes) -> str:
    if scalar.is_real:
        data = b"\0\0" + data if scalar.family == "bfloat" else data
        return repr(struct.unpack(f"<{'efd'[len(data) // 4]}", data)[0])
    value = int.from_bytes(data, "little", signed=scalar.family == "signed")
    return hex(value) if value >= 1 << 24 else str(value)
