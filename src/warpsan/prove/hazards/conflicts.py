"""Which accesses two threads could make to the same bytes, with nothing to order them."""

from collections.abc import Callable, Iterator, Sequence, Set
from itertools import combinations_with_replacement
from typing import NamedTuple

from warpsan.markers import Strength
from warpsan.model.morally_strong import morally_strong
from warpsan.model.qualifiers import Scope
from warpsan.prove.hazards.groups import AccessGroup, families, overlap
from warpsan.prove.hazards.ordering import BarrierOrder, Case
from warpsan.prove.hazards.threads import Threads, second
from warpsan.prove.hazards.tickets import Tickets
from warpsan.prove.symbolic.logic import both, conjuncts, differs, either
from warpsan.prove.symbolic.solver import Solver, Verdict
from warpsan.prove.symbolic.terms import DATA, FALSE, TRUE, Sort, Term, leaf
from warpsan.prove.tracing.memory import loads_in
from warpsan.prove.tracing.trace import GLOBAL_FLAG, SHARED_FLAG, SymbolicAccess, Trace

_FLAGS = {"shared": SHARED_FLAG, "global": GLOBAL_FLAG, "any": SHARED_FLAG | GLOBAL_FLAG}


class Conflict(NamedTuple):
    first: SymbolicAccess
    second: SymbolicAccess
    across_blocks: bool
    condition: Term
    timed_out: bool
    same_value: bool


class Conflicts:
    """A `Case` of None stands for threads of different blocks."""

    def __init__(self, trace: Trace, threads: Threads, solver: Solver, *, strict: bool) -> None:
        self.excused_same_values = False
        self._syncs, self._threads, self._solver, self._strict = trace.syncs, threads, solver, strict
        self._families = families(trace.accesses)
        self._tickets = Tickets(trace.accesses, threads)
        self._plainly_apart: dict[object, bool] = {}
        self._overlaps: dict[object, Term] = {}

    def _pairs(self, horizon: Callable[[AccessGroup], int]) -> Iterator[tuple[AccessGroup, AccessGroup]]:
        """`horizon` gives the earliest position that is not plainly ordered before a group."""
        for family in self._families:
            is_mixed = len({group.model.target for group in family}) > 1
            has_unordered = any(group.model.unordered for group in family)
            for index, late in enumerate(family):
                earliest = 0 if has_unordered else horizon(late)
                start = index
                while start and family[start - 1].point.position >= earliest:
                    start -= 1
                for early in reversed(family[start : index + 1]):
                    first, then = early.model, late.model
                    is_own = is_mixed and first.target == then.target  # it is in that object's family too
                    if not (is_own or first.action == then.action == "read"):
                        yield early, late

    def across_blocks(self) -> Iterator[Conflict]:
        def horizon(group: AccessGroup) -> int:
            return len(self._syncs) + 1 if group.model.target.space == "shared" else 0

        for one, other in self._pairs(horizon) if self._threads.blocks_differ is not FALSE else ():
            if "shared" not in (one.model.target.space, other.model.target.space):
                yield from self._examine(one, other, None, None)

    def within_blocks(
        self, strengths: Sequence[Strength], weakened: Set[int] | None = None
    ) -> Iterator[Conflict]:
        """If some barriers are `weakened`, only the pairs that one of those could lie between."""
        ordering = BarrierOrder(self._syncs, strengths, self._threads)
        relevant = [at for at, strength in enumerate(strengths) if strength or at in (weakened or ())]

        def horizon(group: AccessGroup) -> int:
            return ordering.horizon(group.point, group.guard, _FLAGS[group.model.target.space])

        for one, other in self._pairs(horizon):
            for case in ordering.cases(one.point, other.point, relevant):
                if one is other and not case.first_is_earlier:
                    continue
                between, space = ordering.between(one.point, other.point, case), _space(one, other)
                lost = (self._syncs[at] for at in between if weakened and at in weakened)
                if weakened is None or any(sync.spaces & space for sync in lost):
                    yield from self._examine(one, other, case, ordering)

    def _examine(
        self, one: AccessGroup, other: AccessGroup, case: Case | None, ordering: BarrierOrder | None
    ) -> Iterator[Conflict]:
        condition = self._condition(one, other, case, ordering)
        if self._solver.is_impossible(condition):
            return
        if one is other and not one.is_single and not (case and case.apart):
            pairs = list(combinations_with_replacement(one.halves, 2))
        elif not one.is_single and (other.is_single or len(one.members) >= len(other.members)):
            pairs = [(half, other) for half in one.halves]
        elif not other.is_single:
            pairs = [(one, half) for half in other.halves]
        else:
            yield from self._judge(one.model, other.model, case, condition)
            return
        for pair in pairs:
            yield from self._examine(*pair, case, ordering)

    def _judge(
        self, first: SymbolicAccess, then: SymbolicAccess, case: Case | None, condition: Term
    ) -> Iterator[Conflict]:
        stores = first.action == then.action == "write" and first.size == then.size
        verdict = self._solver.answer(condition).verdict
        same_value = False
        if stores and first.value and then.value and not self._strict:
            other_value = self._threads.other(case and case.together)(then.value)
            differing = both(condition, differs(first.value, other_value))
            same_value = self._solver.is_impossible(differing)
            # Overlapping copies within global memory are seldom meant, unlike a tile that is filled twice.
            is_copy = loads_in(first.value) and any(one.sort is Sort.THREAD for one in first.offset.leaves)
            if same_value and (first.target.space == "shared" or not is_copy):
                self.excused_same_values = True
                return
            condition = condition if same_value else differing
        yield Conflict(first, then, case is None, condition, verdict is Verdict.UNKNOWN, same_value)

    def _condition(
        self, one: AccessGroup, other: AccessGroup, case: Case | None, ordering: BarrierOrder | None
    ) -> Term:
        first, then, threads = one.model, other.model, self._threads
        if morally_strong(first, then, Scope.BLOCK if case else Scope.DEVICE):
            return FALSE
        together = case and case.together
        rename = threads.other(together)
        known, unordered = (one.guard, rename(other.guard)), TRUE
        if case and ordering and not (first.unordered or then.unordered):
            by_warp = first.by_warp or then.by_warp
            unordered = ordering.unordered(one.point, other.point, case, _space(one, other), known, by_warp)
        who = self._who(one, other, case)
        if unordered is FALSE or self._is_plainly_apart(one, other, case, who):
            return FALSE
        if unordered is not TRUE and any(DATA in each.mentions for each in known):
            barriers = (each for each in conjuncts(unordered) if DATA not in each.mentions)
            if self._is_plainly_apart(one, other, case, both(who, *barriers)):
                return FALSE
        meet = self._overlap(one, other, one.base, rename(other.base))
        tickets = self._tickets.facts(one, other, case)
        return both(*known, unordered, meet, who, threads.facts(together), *tickets)

    def _overlap(self, one: AccessGroup, other: AccessGroup, base: Term, other_base: Term) -> Term:
        shapes = [(group.constants, group.model.size) for group in (one, other)]
        key = (base, other_base, *shapes, one.model.target == other.model.target)
        if key not in self._overlaps:
            self._overlaps[key] = overlap(one, other, base - other_base)
        return self._overlaps[key]

    def _is_plainly_apart(self, one: AccessGroup, other: AccessGroup, case: Case | None, who: Term) -> bool:
        """Asks without data, so that many pairs share one small question."""
        together = case and case.together
        if (key := (one, other, together, who)) not in self._plainly_apart:
            rename = self._threads.other(together)
            meet = self._overlap(one, other, one.plain_base(False), rename(other.plain_base(True)))
            known = both(one.plain_guard, rename(other.plain_guard), self._threads.facts(together))
            condition = meet if meet is FALSE else _connected(both(meet, who), known)
            self._plainly_apart[key] = self._solver.is_impossible(condition, quickly=True)
        return self._plainly_apart[key]

    def _who(self, one: AccessGroup, other: AccessGroup, case: Case | None) -> Term:
        """That the two accesses are by parties that can race."""
        first, then, threads = one.model, other.model, self._threads
        if case is None:
            return threads.blocks_differ
        if first.by_warp and first.step == then.step and first.loops == then.loops:
            trips = (loop.counter for loop in first.loops if loop not in case.together)
            return either(threads.distinct, *(differs(leaf(trip), second(trip)) for trip in trips))
        if first.by_warp or then.by_warp:
            return TRUE
        for load, store in ((one, other), (other, one)):
            # Even its own thread's store may not reach an ld.global.nc.
            if load.model.unordered and (
                (first.loops and first.loops[:1] == then.loops[:1])
                or min(each.step for each in store.members) < max(each.step for each in load.members)
            ):
                return TRUE
        return threads.distinct


def _space(one: AccessGroup, other: AccessGroup) -> int:
    return _FLAGS[one.model.target.space] & _FLAGS[other.model.target.space]


def _connected(core: Term, known: Term) -> Term:
    """The core, and those parts of what is known that bear on it."""
    leaves, left, taken = set(core.leaves), list(conjuncts(known)), [core]
    while near := [each for each in left if not leaves.isdisjoint(each.leaves)]:
        taken += near
        leaves.update(*(each.leaves for each in near))
        left = [each for each in left if each not in near]
    return both(*taken)
