"""Where barriers are in the source, where they could go, and the edits that put them there."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from tree_sitter import Node

from warpsan.markers import FIRST_MASK, Strength, marker
from warpsan.repair.editing import EditableSyntax
from warpsan.repair.placement.cover import Spot
from warpsan.repair.placement.search import Solution
from warpsan.repair.placement.views import EVERY_SPACE, SPACE_FLAGS
from warpsan.source.edits import Edit
from warpsan.source.syntax.expressions import (
    CALLS,
    arguments,
    base_of,
    callee,
    declared,
    expression_in,
    specifiers,
)
from warpsan.source.syntax.statements import LOOPS, Gap, Suite
from warpsan.source.syntax.trees import field

# What decides between placements with as many barriers, weightiest first. Last comes being further on.
_COST_OF_BRACES, _COST_OF_LOOP, _COST_OF_BRANCH = 64, 16, 4
_EVERY_LANE = r"(?i)0xf{8}u?|-1|~0u?"


class BarrierSlot(NamedTuple):
    gap: Gap
    barrier: Node | None  # the statement that follows the gap, if this place is that of a barrier
    spot: Spot


def places(syntax: EditableSyntax, functions: Collection[int], *, trim: bool) -> list[BarrierSlot]:
    found = [
        place
        for body in syntax.bodies
        if body.function in functions and _may_hold_barriers(syntax, syntax.functions[body.function])
        for place in _places_in(syntax, body, trim)
    ]
    found.sort(key=lambda place: syntax.offset(place.gap))
    count = len(found)
    return [
        place._replace(spot=place.spot._replace(cost=place.spot.cost * count + count - at))
        for at, place in enumerate(found)
    ]


def _may_hold_barriers(syntax: EditableSyntax, function: Node) -> bool:
    if syntax.is_python:  # not a Triton kernel
        whole = function.parent
        is_decorated = whole and whole.type == "decorated_definition"
        return not (
            whole and is_decorated and "triton" in syntax.text[whole.start_byte : function.start_byte]
        )
    heading = syntax.text[function.start_byte : field(function, "body").start_byte]
    return not re.search(r"\b(__host__|constexpr)\b", heading)


def _places_in(syntax: EditableSyntax, body: Suite, trim: bool) -> Iterator[BarrierSlot]:
    cost = _COST_OF_BRACES * body.needs_braces
    cost += sum(_COST_OF_LOOP if owner.type in LOOPS else _COST_OF_BRANCH for owner in syntax.owners(body))
    narrows = syntax.language.places_warp_barriers
    barriers = [_barrier(syntax, statement) for statement in body.statements]
    for index in range(len(body.statements) + 1):
        if index < len(barriers) and (spot := barriers[index]):
            least = Strength.NONE if trim else spot.present
            yield BarrierSlot(
                Gap(body, index), body.statements[index], spot._replace(least=least, warp=narrows, cost=cost)
            )
        elif syntax.is_open(Gap(body, index)) and not (index and barriers[index - 1]):
            yield BarrierSlot(Gap(body, index), None, Spot(warp=narrows, cost=cost + 1))


def _barrier(syntax: EditableSyntax, statement: Node) -> Spot | None:
    """A statement that is nothing but a barrier for a whole block or warp."""
    if (call := expression_in(statement, *CALLS)) is None:
        return None
    language = syntax.language
    name, given = callee(syntax, call), [syntax[argument] for argument in arguments(call)]
    if language.fence_flags:
        words = set(re.split(r"[\s|]+", given[0])) if len(given) == 1 else {""}
        if name not in ("barrier", "work_group_barrier") or words - {"0", *language.fence_flags.values()}:
            return None
        flags = sum(SPACE_FLAGS[space] for space, flag in language.fence_flags.items() if flag in words)
        return Spot(Strength.BLOCK, fences=flags)
    is_whole_warp = all(re.fullmatch(_EVERY_LANE, mask) for mask in given)
    if language.places_warp_barriers and f"{name}()" == language.warp_barrier and is_whole_warp:
        return Spot(Strength.WARP)
    return (
        Spot(Strength.BLOCK) if f"{name}()" == language.block_barrier or _syncs_block(syntax, call) else None
    )


def _syncs_block(syntax: EditableSyntax, call: Node) -> bool:
    """As cooperative groups spell it."""
    name, given = callee(syntax, call), arguments(call)
    if re.fullmatch(r"(\w+::)?sync", name) and len(given) == 1:
        group = given[0]
    elif name.endswith(".sync") and not given and not syntax.is_python:
        group = field(field(call, "function"), "argument")
    else:
        return False
    one = declared(syntax, base_of(group)) if group.type == "identifier" else None
    spelt = f"{specifiers(syntax, one)} {syntax[one.value] if one.value else ''}" if one else syntax[group]
    return bool(
        re.fullmatch(r"(const |auto |\w+::)*(thread_block\b.*|\s*(\w+::)?this_thread_block\(\))", spelt, re.S)
    )


def spots(syntax: EditableSyntax, found: Sequence[BarrierSlot]) -> list[Spot]:
    names_spaces = bool(syntax.language.fence_flags)
    return [
        place.spot._replace(fences=EVERY_SPACE) if names_spaces and not place.barrier else place.spot
        for place in found
    ]


def marking(syntax: EditableSyntax, found: Sequence[BarrierSlot]) -> Iterator[Edit]:
    """A marker at each place, in the stead of any barrier. In C, each statement gets lines of its own."""
    language = syntax.language
    for number, place in enumerate(found):
        code = f"{language.module}.syncwarp({FIRST_MASK + number})" if syntax.is_python else marker(number)
        if place.barrier:
            yield syntax.replaced(place.barrier, code if syntax.is_python else f"\n{code}\n")
        else:
            yield from syntax.inserted(place.gap, code, apart=True)


def placing(syntax: EditableSyntax, found: Sequence[BarrierSlot], solution: Solution) -> Iterator[Edit]:
    changes = list(zip(found, solution.strengths, solution.spaces, strict=True))
    staying = {place.gap.body for place, strength, _ in changes if strength}
    going = [place.barrier for place, strength, _ in changes if place.barrier and not strength]
    for place, strength, spaces in changes:
        body, fences = place.gap.body, place.spot.fences
        if fences is not None and place.barrier:
            had = {space for space, flag in SPACE_FLAGS.items() if fences & flag}
            spaces = (spaces & had) or frozenset(had)
            if strength and spaces == had:
                continue
        elif strength == place.spot.present:
            continue
        if not strength and place.barrier:
            is_last = body not in staying and place.barrier == body.statements[-1]
            yield syntax.removed(
                place.barrier, is_last=is_last and all(one in going for one in body.statements)
            )
        elif place.barrier:
            yield syntax.replaced(
                place.barrier, syntax.language.statement(syntax.language.barrier(strength, spaces))
            )
        elif strength:
            yield from syntax.inserted(
                place.gap, syntax.language.statement(syntax.language.barrier(strength, spaces))
            )
