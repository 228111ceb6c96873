"""Which memory spaces each barrier must fence, for languages whose barriers name them."""

from collections.abc import Iterator, Sequence

from warpsan.markers import Strength
from warpsan.model.findings import Finding
from warpsan.repair.placement.cover import Placement
from warpsan.repair.placement.views import SPACE_FLAGS, View


def fenced_spaces(
    views: Sequence[View], placement: Placement, fixed: Placement, races: Sequence[Finding]
) -> tuple[frozenset[str], ...]:
    """A barrier fences a space if some pair there would otherwise have an open way past it.

    `races` are those that were seen. They stand in for the pairs of a kernel that has no prover.
    """
    spaces = [set(SPACE_FLAGS) if strength else set() for strength in placement]
    free = [at for at, strength in enumerate(placement) if strength > fixed[at]]
    for space in SPACE_FLAGS if free else ():
        pairs = [(view, *pair) for view in views for pair in _pairs(view, space, fixed, races)]
        fencing = list(placement)
        for at in free:
            fencing[at] = Strength.NONE
            without, strength = tuple(fencing), placement[at]
            ways = (view.between(one, other, without, strength, space) for view, one, other in pairs)
            is_unknown = not races and any(at in view.steps and not view.prover for view in views)
            if is_unknown or any(at in spots for spots in ways):
                fencing[at] = placement[at]
            else:
                spaces[at].remove(space)
    return tuple(map(frozenset, spaces))


def _pairs(
    view: View, space: str, fixed: Placement, races: Sequence[Finding]
) -> Iterator[tuple[list[int], list[int]]]:
    yield from (view.steps_of(pair) for pair in view.unresolved(fixed) if pair.space == space)
    for race in races:
        if race.kernel == view.question.kernel and race.memory and race.memory.space == space:
            yield view.paths.steps_of(race.parties[0]), view.paths.steps_of(race.parties[1])
    yield from view.paths.ordered_atomics()
