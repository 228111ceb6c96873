"""Looks for an assumption under which what is left open could not happen."""

import time
from collections.abc import Iterator, Sequence
from itertools import combinations, permutations, product

from warpsan.prove.assumptions import condition_of, unknown_names
from warpsan.prove.interface import Prover
from warpsan.prove.symbolic.launch import AXES, SymbolicLaunch
from warpsan.prove.symbolic.logic import both, equal, implies
from warpsan.prove.symbolic.substitution import with_notes_stated
from warpsan.prove.symbolic.terms import Term
from warpsan.prove.tracing.memory import loads_in

_BLOCK_SIZES = (512, 256, 128, 64, 32, 16, 8)
_MOST_ARGUMENTS = 4


def _left_open(sizes: Sequence[Term]) -> list[str]:
    return [axis for axis, size in zip(AXES, sizes, strict=True) if not size.is_number]


def _candidates(launch: SymbolicLaunch, conditions: Sequence[Term]) -> Iterator[str]:
    """The weakest first."""
    leaves = {one for condition in conditions for one in condition.mentions}
    free = [
        one
        for one in launch.arguments
        if not (one.target or one.scalar.is_real or launch.values[one.offset].leaves.isdisjoint(leaves))
    ]
    names = [name for one in free if (name := one.identifiers[0]).isidentifier()][:_MOST_ARGUMENTS]
    axes = _left_open(launch.block)
    spanned = [axis for axis in AXES if launch.reads(f"%tid.{axis}") or launch.reads(f"%ctaid.{axis}")]
    yield from (f"{name} > 0" for name in names)
    for name in names:
        yield from (f"{name} >= blockDim.{axis}" for axis in spanned)
        yield from (f"{name} >= gridDim.{axis} * blockDim.{axis}" for axis in spanned)
    yield from (f"{name} >= {other}" for name, other in permutations(names, 2))
    if "x" in axes:
        yield "blockDim.x % 32 == 0"
    yield from (f"{name} % blockDim.x == 0" for name in names)
    for name in (*(f"blockDim.{axis}" for axis in axes), *names):
        yield f"{name} > 0 && ({name} & ({name} - 1)) == 0"
    for relation, most in product(("<=", "=="), _BLOCK_SIZES) if axes else ():
        yield " && ".join(f"blockDim.{axis} {relation} {most}" for axis in axes)
    yield from (f"gridDim.{axis} == 1" for axis in _left_open(launch.grid))


def sufficient_assumptions(prover: Prover, conditions: Sequence[Term], guard: Term) -> Iterator[str]:
    """Each rules out these conditions, and leaves some launch in which the guard holds."""
    launch, solver = prover.launch, prover.solver
    for text in _candidates(launch, conditions):
        if time.monotonic() < solver.deadline and not unknown_names(text, launch.arguments):
            assumed = condition_of(text, launch)
            suffices = all(solver.is_impossible(both(each, assumed), quickly=True) for each in conditions)
            if suffices and not solver.is_impossible(both(prover.threads.given, assumed, guard)):
                yield text


def distinct_buffers(prover: Prover, conditions: Sequence[Term]) -> list[str]:
    """The buffers whose elements, if distinct, would rule out all these conditions."""
    names: dict[str, None] = {}
    for condition in map(with_notes_stated, conditions):
        loads = [load for load in loads_in(condition) if load.detail.name.version is None]
        for function in dict.fromkeys(load.detail for load in loads):
            pairs = combinations([load for load in loads if load.detail == function], 2)
            injective = (implies(equal(a, b), equal(a.operands[0], b.operands[0])) for a, b in pairs)
            if function.name.target.name and prover.solver.is_impossible(both(condition, *injective)):
                names[function.name.target.name.removeprefix("&")] = None
                break
        else:
            return []
    return list(names)
