"""Whether the threads that must meet at a barrier or a warp instruction do."""

from collections.abc import Iterator, Sequence

from warpsan.markers import Strength
from warpsan.prove.hazards.threads import Threads, second
from warpsan.prove.symbolic.arithmetic import bit
from warpsan.prove.symbolic.logic import below, both, differs, either, equal, negation, some
from warpsan.prove.symbolic.substitution import notes_in
from warpsan.prove.symbolic.terms import FALSE, TRUE, Term, leaf
from warpsan.prove.tracing.trace import Sync


class Convergence:
    def __init__(self, syncs: Sequence[Sync], threads: Threads) -> None:
        self._syncs, self._threads = syncs, threads

    def absence(self, sync: Sync, strength: Strength) -> Term:
        """That the first thread comes here, and the second, of the same block or warp, does not."""
        threads = self._threads
        near = threads.same_warp if strength is Strength.WARP else TRUE
        return both(sync.guard, negation(threads.twin(sync.guard)), near, threads.facts(sync.loops))

    def faults(self, position: int, strengths: Sequence[Strength], *, strict: bool) -> Iterator[Term]:
        """Each way in which it could go wrong."""
        sync, threads, strength = self._syncs[position], self._threads, strengths[position]
        twin, launch = threads.twin, threads.launch
        as_written = strength is sync.strength
        if not (strength or (as_written and not sync.is_place)):
            return
        partner = threads.same_warp if strength is Strength.WARP else TRUE
        if as_written and not sync.is_place and not sync.members:
            partner = FALSE
        if as_written and sync.members:
            partner = both(equal(launch.warp, twin(launch.warp)), bit(sync.members, twin(launch.lane)))
            partner = both(partner, notes_in(twin(sync.members)))
        here = both(sync.guard, threads.facts(sync.loops))
        absent = both(here, partner, negation(twin(sync.guard)))
        if as_written:
            yield both(here, sync.faulty)
            if sync.agreed:
                yield both(here, partner, twin(sync.guard), differs(sync.agreed, twin(sync.agreed)))
            if sync.source:
                yield both(absent, equal(sync.source, twin(launch.lane)))
        if absent is FALSE or sync.needs_all or (strict and strength is Strength.BLOCK):
            yield absent
        else:
            # A thread that exits is not waited for.
            later = [at for at, other in enumerate(self._syncs) if strengths[at] or not other.is_place]
            yield both(absent, some(self._comes_later(position, at) for at in later))

    def _comes_later(self, position: int, other_position: int) -> Term:
        """That the second thread comes to the other place, after the first has come to this one."""
        sync, other = self._syncs[position], self._syncs[other_position]
        common = tuple(loop for loop in sync.loops if loop in other.loops)
        ways = [self._threads.other(common)(other.guard)] if other_position > position else []
        for depth, loop in enumerate(common):
            is_ahead = below(leaf(loop.counter), second(loop.counter))
            ways.append(both(is_ahead, self._threads.other(common[:depth])(other.guard)))
        return either(*ways)
