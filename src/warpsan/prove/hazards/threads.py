"""Two threads. The first is the one that was traced, and the second a copy with leaves of its own."""

from functools import cache

from warpsan.prove.symbolic.arithmetic import quotient
from warpsan.prove.symbolic.launch import SymbolicLaunch
from warpsan.prove.symbolic.logic import both, differs, equal, some
from warpsan.prove.symbolic.substitution import Substitution
from warpsan.prove.symbolic.terms import TRUE, Leaf, Term, leaf
from warpsan.prove.tracing.trace import SummarisedLoop, Trace


def second(detail: Leaf) -> Term:
    return leaf(detail._replace(second=True))


class Threads:
    def __init__(self, launch: SymbolicLaunch, trace: Trace, warp_width: int) -> None:
        self.launch = launch
        self.given = both(launch.facts, *trace.facts)  # of the first thread
        nests = {access.loops for access in trace.accesses} | {sync.loops for sync in trace.syncs}
        self._counters = {loop.counter for loops in nests for loop in loops}
        self._threads = [index.detail for index in launch.thread_index if not index.is_number]
        self._blocks = [index.detail for index in launch.block_index if not index.is_number]
        self.other = cache(self._other)
        self.facts = cache(self._both_facts)
        self.at = cache(self._at)
        self.twin = Substitution({one: second(one) for one in self._threads})  # in the same trip of each loop
        self.distinct = some(differs(leaf(one), second(one)) for one in self._threads)
        self.blocks_differ = some(differs(leaf(one), second(one)) for one in self._blocks)
        warp = quotient(launch.rank, warp_width)
        self.same_warp = equal(warp, self.twin(warp))

    def _other(self, together: tuple[SummarisedLoop, ...] | None) -> Substitution:
        """The second thread: in the same block and the same trips of these loops, or else in any block."""
        own = [*self._threads, *self._counters.difference(loop.counter for loop in together or ())]
        return Substitution({one: second(one) for one in (own + self._blocks if together is None else own)})

    def _both_facts(self, together: tuple[SummarisedLoop, ...] | None) -> Term:
        return both(self.given, self.other(together)(self.given))

    def _at(self, trips: tuple[tuple[Leaf, Term], ...], provided: Term = TRUE) -> Substitution:
        return Substitution(dict(trips), provided)
