"""Atomic additions to a counter that nothing else changes give ranges that do not overlap."""

from collections.abc import Iterator, Sequence

from warpsan.prove.hazards.groups import AccessGroup
from warpsan.prove.hazards.ordering import Case
from warpsan.prove.hazards.threads import Threads
from warpsan.prove.symbolic.logic import at_most, both, either, equal, implies
from warpsan.prove.symbolic.terms import Term, subterms
from warpsan.prove.tracing.memory import may_alias
from warpsan.prove.tracing.trace import SymbolicAccess


class Tickets:
    def __init__(self, accesses: Sequence[SymbolicAccess], threads: Threads) -> None:
        self._threads = threads
        self._takers: dict[Term, SymbolicAccess] = {}  # by result
        self._reset: set[Term] = set()  # those whose counter is also stored to
        writes = [access for access in accesses if access.action != "read"]
        for access in writes:
            if not access.result:
                continue
            writers = [one for one in writes if may_alias(one.target, access.target)]
            if all(
                _only_adds(one, access.size) or (one.action, one.scope) == ("write", None) for one in writers
            ):
                self._takers[access.result] = access
            if any(one.action == "write" for one in writers):
                self._reset.add(access.result)

    def _used_by(self, group: AccessGroup) -> list[Term]:
        terms = subterms([group.base, group.guard]) if self._takers else ()
        return [term for term in terms if term in self._takers]

    def facts(self, one: AccessGroup, other: AccessGroup, case: Case | None) -> Iterator[Term]:
        """`case` is None for threads of different blocks."""
        threads = self._threads
        rename = threads.other(case and case.together)
        for mine in self._used_by(one):
            for theirs in self._used_by(other):
                first, then = self._takers[mine], self._takers[theirs]
                if then.target != first.target or not (case or first.target.space == "global"):
                    continue
                if first.value and then.value and (mine not in self._reset or _at_once(first, then, case)):
                    who = threads.distinct if case else threads.blocks_differ
                    same = both(
                        who, first.guard, rename(then.guard), equal(first.offset, rename(then.offset))
                    )
                    ends = (mine + first.value, rename(theirs + then.value))
                    yield implies(same, either(at_most(ends[0], rename(theirs)), at_most(ends[1], mine)))


def _only_adds(access: SymbolicAccess, size: int) -> bool:
    return access.action == "atomic" and access.size == size and bool(access.value and access.value.low >= 0)


def _at_once(first: SymbolicAccess, then: SymbolicAccess, case: Case | None) -> bool:
    """Whether no barrier lies between them, so that a store between them would race with one."""
    if case is None or (first.position, first.loops) != (then.position, then.loops):
        return False
    return all(loop in case.together for loop in first.loops if loop.first < loop.end)
