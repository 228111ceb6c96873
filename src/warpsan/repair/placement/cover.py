"""The cheapest placement of barriers that meets some needs: a weighted hitting set."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from warpsan.markers import Strength

Placement = tuple[Strength, ...]  # by spot


class Spot(NamedTuple):
    """A place where a barrier is, or could go. Its number is that of its marker."""

    present: Strength = Strength.NONE  # what this orders must stay ordered, or be proved apart
    least: Strength = Strength.NONE
    warp: bool = True  # whether a warp barrier may go here
    cost: int = 0  # decides between placements with as many barriers
    fences: int | None = None  # where barriers take flags, those of the one that is present, or else all


class Need(NamedTuple):
    """One of these spots must have a barrier at least this strong."""

    strength: Strength
    spots: frozenset[int]


def present(spots: Sequence[Spot]) -> Placement:
    return tuple(spot.present for spot in spots)


def cheapest(spots: Sequence[Spot], needs: Iterable[Need], *, may_move: bool = False) -> Placement:
    """The fewest block barriers, then the fewest warp barriers, then the least cost.

    Unless barriers `may_move`, no new one is added to save some that are present.
    """
    unmet = [need for need in needs if all(spots[at].least < need.strength for at in need.spots)]
    placement = [spot.least for spot in spots]
    if not unmet:
        return tuple(placement)
    import z3

    named = sorted({at for need in unmet for at in need.spots})
    # BLOCK7 says that spot 7 has a block barrier, and WARP7 that it has at least a warp barrier.
    lines = [f"(declare-const BLOCK{at} Bool)(declare-const WARP{at} Bool)" for at in named]
    lines += (f"(assert ({'=>' if spots[at].warp else '='} BLOCK{at} WARP{at}))" for at in named)
    for need in sorted(unmet, key=lambda need: (need.strength, sorted(need.spots))):
        lines.append(f"(assert (or {' '.join(f'{need.strength.name}{at}' for at in sorted(need.spots))}))")
    for only_new in (False, True) if may_move else (True, False):
        for strength in (Strength.BLOCK, Strength.WARP):
            lines += (
                f"(assert-soft (not {strength.name}{at}) :id {strength.name}{only_new})"
                for at in named
                if spots[at].least < strength and (spots[at].present < strength or not only_new)
            )
    lines += (f"(assert-soft (not WARP{at}) :weight {spots[at].cost + 1} :id cost)" for at in named)
    context = z3.Context()  # a fresh one gives the same answer every time
    solver = z3.Optimize(ctx=context)
    solver.from_string("\n".join(lines))
    solver.check()
    model = solver.model()
    for at in named:
        for strength in (Strength.WARP, Strength.BLOCK):
            if z3.is_true(model.eval(z3.Bool(f"{strength.name}{at}", context), model_completion=True)):
                placement[at] = max(placement[at], strength)
    return tuple(placement)
