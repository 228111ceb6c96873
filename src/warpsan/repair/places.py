"""Where barriers are in the source, where they could go, and the edits that put them there."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from tree_sitter import Node

from warpsan.markers import FIRST_MASK, Strength, marker
from warpsan.repair.editing import EditableSyntax
from warpsan.repair.placement.cover import Spot
from warpsan.repair.placement.search import Solution
from warpsan.repair.placement.views import EVERY_SPACE, SPACE_FLAGS
from warpsan.source.edits import Edit
from warpsan.source.syntax.expressions import CALLS, arguments, expression_in
from warpsan.source.syntax.statements import LOOPS, ProgramPoint, Suite
from warpsan.source.syntax.trees import field

# What decides between placements with as many barriers, weightiest first. Last comes being further on.
_COST_OF_BRACES, _COST_OF_LOOP, _COST_OF_BRANCH = 64, 16, 4
_THREAD_BLOCK = r"(const |auto |\w+::)*(thread_block\b.*|\s*(\w+::)?this_thread_block\(\))"
_EVERY_LANE = r"(?i)0xf{8}u?|-1|~0u?"


class BarrierSlot(NamedTuple):
    point: ProgramPoint
    barrier: Node | None  # the statement that follows the point, if this place is that of a barrier
    spot: Spot


def places(syntax: EditableSyntax, functions: Collection[int], *, trim: bool) -> list[BarrierSlot]:
    found = [
        place
        for body in syntax.bodies
        if body.function in functions and _may_hold_barriers(syntax, syntax.functions[body.function])
        for place in _places_in(syntax, body, trim)
    ]
    found.sort(key=lambda place: syntax.offset(place.point))
    count = len(found)
    return [
        place._replace(spot=place.spot._replace(cost=place.spot.cost * count + count - at))
        for at, place in enumerate(found)
    ]


def _may_hold_barriers(syntax: EditableSyntax, function: Node) -> bool:
    if syntax.is_python:  # not a Triton kernel
        whole = function.parent or function
        decorators = syntax.text[whole.start_byte : function.start_byte]
        return not (whole.type == "decorated_definition" and "triton" in decorators)
    heading = syntax.text[function.start_byte : field(function, "body").start_byte]
    return not re.search(r"\b(__host__|constexpr)\b", heading)


def _places_in(syntax: EditableSyntax, body: Suite, trim: bool) -> Iterator[BarrierSlot]:
    cost = _COST_OF_BRACES * body.needs_braces
    cost += sum(_COST_OF_LOOP if owner.type in LOOPS else _COST_OF_BRANCH for owner in syntax.owners(body))
    narrows = syntax.language.places_warp_barriers
    vacant = Spot(warp=narrows, cost=cost + 1, fences=EVERY_SPACE if syntax.language.fence_flags else None)
    barriers = [_barrier(syntax, statement) for statement in body.statements]
    for index, (previous, spot) in enumerate(pairwise([None, *barriers, None])):
        if spot:
            spot = spot._replace(least=Strength.NONE if trim else spot.present, warp=narrows, cost=cost)
            yield BarrierSlot(body.point(index), body.statements[index], spot)
        elif syntax.is_open(body.point(index)) and not previous:
            yield BarrierSlot(body.point(index), None, vacant)


def _barrier(syntax: EditableSyntax, statement: Node) -> Spot | None:
    """A statement that is nothing but a barrier for a whole block or warp."""
    if (call := expression_in(statement, *CALLS)) is None:
        return None
    language = syntax.language
    name, given = syntax[field(call, "function")], [syntax[argument] for argument in arguments(call)]
    if language.fence_flags:
        words = set(re.split(r"[\s|]+", given[0])) if len(given) == 1 else {""}
        if name not in ("barrier", "work_group_barrier") or words - {"0", *language.fence_flags.values()}:
            return None
        flags = sum(SPACE_FLAGS[space] for space, flag in language.fence_flags.items() if flag in words)
        return Spot(Strength.BLOCK, fences=flags)
    is_whole_warp = all(re.fullmatch(_EVERY_LANE, mask) for mask in given)
    if language.places_warp_barriers and f"{name}()" == language.warp_barrier and is_whole_warp:
        return Spot(Strength.WARP)
    is_for_block = f"{name}()" == language.block_barrier or _syncs_block(syntax, name, call)
    return Spot(Strength.BLOCK) if is_for_block else None


def _syncs_block(syntax: EditableSyntax, name: str, call: Node) -> bool:
    """As cooperative groups spell it."""
    given = arguments(call)
    if re.fullmatch(r"(\w+::)?sync", name) and len(given) == 1:
        group = given[0]
    elif name.endswith(".sync") and not given and not syntax.is_python:
        group = field(field(call, "function"), "argument")
    else:
        return False
    one = syntax.declared(group)
    spelt = f"{syntax.specifiers(one)} {syntax[one.value] if one.value else ''}" if one else syntax[group]
    return re.fullmatch(_THREAD_BLOCK, spelt, re.S) is not None


def marking(syntax: EditableSyntax, found: Sequence[BarrierSlot]) -> Iterator[Edit]:
    """A marker at each place, in the stead of any barrier. In C, each statement gets lines of its own."""
    module = syntax.language.module
    for number, place in enumerate(found):
        code = f"{module}.syncwarp({FIRST_MASK + number})" if syntax.is_python else marker(number)
        if place.barrier:
            yield syntax.replaced(place.barrier, code if syntax.is_python else f"\n{code}\n")
        else:
            yield from syntax.inserted(place.point, code, apart=True)


def placing(syntax: EditableSyntax, found: Sequence[BarrierSlot], solution: Solution) -> Iterator[Edit]:
    changes = list(zip(found, solution.strengths, solution.spaces, strict=True))
    staying = {place.point.body for place, strength, _ in changes if strength}
    going = [place.barrier for place, strength, _ in changes if place.barrier and not strength]
    for (point, barrier, spot), strength, spaces in changes:
        if spot.fences is not None and barrier:
            had = {space for space, flag in SPACE_FLAGS.items() if spot.fences & flag}
            spaces = (spaces & had) or frozenset(had)
            if strength and spaces == had:
                continue
        elif strength == spot.present:
            continue
        if strength:
            code = syntax.language.statement(syntax.language.barrier(strength, spaces))
            yield from [syntax.replaced(barrier, code)] if barrier else syntax.inserted(point, code)
        elif barrier:
            statements = point.body.statements
            empties = point.body not in staying and all(one in going for one in statements)
            yield syntax.removed(barrier, is_last=empties and barrier == statements[-1])
