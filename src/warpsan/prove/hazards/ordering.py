"""When no barrier lies between two accesses by threads of one block.

Threads are shown elsewhere to reach the same barriers in the same trips. So two accesses are ordered if both
threads pass a barrier that comes after one of them and before the other. Only some of the barriers
between them are tried, which can miss an ordering and never invents one.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from warpsan.markers import Strength
from warpsan.prove.hazards.threads import Threads, second
from warpsan.prove.symbolic.arithmetic import bit
from warpsan.prove.symbolic.logic import below, both, conjuncts, every, negation, within
from warpsan.prove.symbolic.substitution import notes_in
from warpsan.prove.symbolic.terms import FALSE, TRUE, ZERO, Leaf, Term, leaf
from warpsan.prove.tracing.induction import MOST_TRIPS
from warpsan.prove.tracing.trace import ALL_LANES, SummarisedLoop, Sync


class Point(NamedTuple):
    """Where an access is."""

    position: int
    loops: tuple[SummarisedLoop, ...]


class Case(NamedTuple):
    together: tuple[SummarisedLoop, ...]  # the threads are in the same trip of these
    apart: SummarisedLoop | None  # and in different trips of this one, the next further in
    first_is_earlier: bool


class _Passage(NamedTuple):
    """Some barriers, in certain trips of their loops. A loop that is not listed is in its first trip."""

    positions: range
    trips: dict[Leaf, Term]
    provided: Term = TRUE


class BarrierOrder:
    def __init__(self, syncs: Sequence[Sync], strengths: Sequence[Strength], threads: Threads) -> None:
        self._syncs, self._strengths, self._threads = syncs, strengths, threads
        self._passed: dict[object, Term] = {}

    def cases(self, first: Point, other: Point, relevant: Sequence[int]) -> Iterator[Case]:
        """`relevant` has the positions of the barriers that make it matter which trip a thread is in."""
        together: tuple[SummarisedLoop, ...] = ()
        for loop, again in zip(first.loops, other.loops, strict=False):
            if loop is not again or not any(loop.first <= position < loop.end for position in relevant):
                break
            yield Case(together, loop, True)
            yield Case(together, loop, False)
            together += (loop,)
        yield Case(together, None, first.position <= other.position)

    def _passages(self, first: Point, other: Point, case: Case) -> Iterator[_Passage]:
        depth = len(case.together)
        mine = {loop.counter: leaf(loop.counter) for loop in first.loops}
        theirs = {
            loop.counter: (leaf if loop in case.together else second)(loop.counter) for loop in other.loops
        }
        sides = [(first, mine), (other, theirs)]
        (early, early_trips), (late, late_trips) = sides if case.first_is_earlier else sides[::-1]
        if loop := case.apart:
            yield _Passage(range(early.position, loop.end), early_trips)
            yield _Passage(range(loop.first, late.position), late_trips)
            following = early_trips[loop.counter] + 1
            trips = {each.counter: early_trips[each.counter] for each in case.together}
            trips[loop.counter] = following
            yield _Passage(range(loop.first, loop.end), trips, below(following, late_trips[loop.counter]))
            depth += 1
        else:
            yield _Passage(range(early.position, late.position), early_trips | late_trips)
            while depth < min(len(early.loops), len(late.loops)) and early.loops[depth] is late.loops[depth]:
                depth += 1
        for point, known, step in ((early, early_trips, 1), (late, late_trips, -1)):
            for level, loop in enumerate(point.loops[depth:], depth):
                trips = {each.counter: known[each.counter] for each in point.loops[:level]}
                trips[loop.counter] = known[loop.counter] + step
                most = loop.counter.high if loop.counter.high < MOST_TRIPS else trips[loop.counter].high
                yield _Passage(range(loop.first, loop.end), trips, within(trips[loop.counter], 0, most))

    def between(self, first: Point, other: Point, case: Case) -> Iterator[int]:
        """The position of every barrier that could lie between."""
        return (position for passage in self._passages(first, other, case) for position in passage.positions)

    def horizon(self, point: Point, guard: Term, space: int) -> int:
        """A position such that all before it is ordered before the point, in every trip."""
        given, start = set(conjuncts(guard)), point.loops[0].first if point.loops else point.position
        for position in reversed(range(start)):
            sync = self._syncs[position]
            orders = self._strengths[position] is Strength.BLOCK and sync.spaces & space == space
            is_passed = not sync.loops and given.issuperset(conjuncts(sync.guard))
            if orders and is_passed and self._threads.twin(sync.guard) is sync.guard:
                return position + 1
        return 0

    def unordered(
        self, first: Point, other: Point, case: Case, space: int, known: Sequence[Term], by_warp: bool
    ) -> Term:
        """`known` holds anyway. `space` is the flags that a barrier must have."""
        given, conditions = {one for each in known for one in conjuncts(each)}, []
        for passage in self._passages(first, other, case):
            for position in passage.positions:
                sync, strength = self._syncs[position], self._strengths[position]
                if strength is Strength.NONE or sync.spaces & space != space:
                    continue
                if by_warp and sync.members not in (None, ALL_LANES):
                    continue
                passed = self._both_pass(position, passage)
                if given.issuperset(conjuncts(passed)):
                    return FALSE
                conditions.append(negation(passed))
                if sync.members and not sync.loops:
                    conditions.append(notes_in(self._threads.twin(sync.members)))
        if case.apart:
            trips = (leaf(case.apart.counter), second(case.apart.counter))
            conditions.append(below(*(trips if case.first_is_earlier else trips[::-1])))
        return every(conditions)

    def _both_pass(self, position: int, passage: _Passage) -> Term:
        sync, threads = self._syncs[position], self._threads
        trips = tuple((loop.counter, passage.trips.get(loop.counter, ZERO)) for loop in sync.loops)
        key = (position, trips, passage.provided)
        if key not in self._passed:
            passes = sync.guard
            if self._strengths[position] is Strength.WARP:
                passes = both(passes, threads.same_warp)
                if sync.members and sync.strength is Strength.WARP:
                    passes = both(passes, bit(sync.members, threads.twin(threads.launch.lane)))
            together = both(passes, threads.twin(sync.guard))
            self._passed[key] = both(passage.provided, threads.at(trips, passage.provided)(together))
        return self._passed[key]
