"""Takes the symbolic thread through a loop: by invariants, or trip by trip if it provably has few."""

from itertools import count
from math import log
from typing import Protocol

from warpsan.prove.symbolic.logic import at_least, both, conjuncts, flag, implies, negation, some
from warpsan.prove.symbolic.solver import Solver
from warpsan.prove.symbolic.substitution import Substitution
from warpsan.prove.symbolic.terms import FALSE, TRUE, ZERO, Leaf, Sort, Term, leaf, number, subterms
from warpsan.prove.tracing.bounds import inductive_bounds
from warpsan.prove.tracing.induction import MOST_TRIPS, Carried, Induction, ratio, stand_in, unwrapped
from warpsan.prove.tracing.registers import State, merged
from warpsan.prove.tracing.thread import SymbolicThread
from warpsan.prove.tracing.trace import SummarisedLoop, SymbolicAccess
from warpsan.prove.tracing.trips import Trips, trips_of
from warpsan.ptx.instruction import Register

Edges = dict[int, list[State]]  # by the step that they lead to

AGAIN = -1  # where a loop's backward branch leads
_UNROLLING_BUDGET = 25_000  # steps
_MOST_UNROLLED_TRIPS = 32
_LARGEST_MODEST_SIZE = 1024


def add_edges(edges: Edges, more: Edges) -> None:
    for target, ways in more.items():
        edges.setdefault(target, []).extend(ways)


class Walker(Protocol):
    steps: int

    def walk(self, edges: Edges, first: int, last: int, latch: int | None) -> Edges: ...
    def rule_out(self, guard: Term, why: str) -> None: ...
    def misuse(self, guard: Term) -> None: ...


class Loops:
    def __init__(self, walker: Walker, thread: SymbolicThread, solver: Solver, *, roughly: bool) -> None:
        self._walker, self._thread, self._solver = walker, thread, solver
        self._trace, self._outline = thread.trace, thread.outline
        self._names = count()
        self._on_trial, self._roughly = False, roughly

    def _trip(self, state: State, header: int, latch: int) -> tuple[State | None, Edges]:
        exits = self._walker.walk({header: [state]}, header, latch, latch)
        again = exits.pop(AGAIN, None)
        return merged(again, self._outline.needed[header]) if again else None, exits

    def through(self, state: State, header: int, latch: int, *, may_unroll: bool = True) -> Edges:
        trace = self._trace
        counter = Leaf(Sort.COUNTER, f"trip{next(self._names)}", 0, MOST_TRIPS, sized=True)
        loop = SummarisedLoop(counter, len(trace.syncs))
        carried, again = self._try(state, header, latch, loop)
        may_unroll &= not self._on_trial and self._walker.steps < _UNROLLING_BUDGET
        scaled = [(one, by) for one in carried.values() if one.steers and (by := ratio(one))]
        if may_unroll and self._roughly and self._is_costly(header, latch, [one for one, _ in scaled], again):
            trace.is_rough = True
        elif may_unroll and scaled:
            return self._unroll_scaling(state, header, latch, scaled, again)
        plain = [unwrapped(one, again) for one in carried.values()]
        counter = loop.counter._replace(high=min((most for _, most in plain), default=MOST_TRIPS))
        bounded, loop.counter = Substitution({loop.counter: leaf(counter)}), counter
        again = bounded(again)
        registers = [one._replace(following=bounded(one.following)) for one, _ in plain]
        induction = Induction(registers, counter, self._thread.fresh)
        values = {register: induction.values[one.stand_in] for register, one in carried.items()}
        mark = trace.mark()
        exits, trips = self._summarise(state, header, latch, loop, values)
        accesses = trace.accesses[mark[0] :]
        if may_unroll and trips.last.high < _MOST_UNROLLED_TRIPS:
            offsets = [access.offset for access in accesses]
            shifts = any(term.kind == "power" and loop.counter in term.leaves for term in subterms(offsets))
            if shifts or any(one.steers for one in induction.unsolved):
                trace.forget(mark)
                return self._unroll(state, header, latch, trips.last.high + 1, None)
        trace.assumed.add("loops")
        if not self._on_trial:
            self._bound(induction, again, both(trace.inside, state.guard), trips, accesses)
        return exits

    def _is_costly(self, header: int, latch: int, scaled: list[Carried], again: Term) -> bool:
        """Whether it would be unrolled for every bit of a size, and has loops of its own."""
        limits = [term for one in scaled for term in (one.initial, again)]
        return any(header < inner <= latch for inner in self._outline.graph.latches) and any(
            one.sort is Sort.ARGUMENT and one.high > _LARGEST_MODEST_SIZE
            for term in limits
            for one in term.leaves
        )

    def _bound(
        self, induction: Induction, again: Term, entered: Term, trips: Trips, accesses: list[SymbolicAccess]
    ) -> None:
        """Worth the solver's time only if an unknown value reaches an address that could race."""
        values = subterms([induction.values[one.stand_in] for one in induction.unsolved if one.steers])
        unknown = {term for term in values if term.kind == "apply" and induction.counter in term.leaves}
        is_constant = self._thread.memory.is_constant
        offsets = [one.offset for one in accesses if one.action != "read" or not is_constant(one.target)]
        if unknown and not unknown.isdisjoint(subterms(offsets)):
            bounds = inductive_bounds(induction, again, entered, self._solver)
            at_end = Substitution({induction.counter: trips.last}, provided=entered)
            self._trace.facts.append(implies(both(entered, trips.happens), bounds))
            self._trace.facts.append(implies(entered, at_end(bounds)))

    def _try(
        self, state: State, header: int, latch: int, loop: SummarisedLoop
    ) -> tuple[dict[int, Carried], Term]:
        """One trip from any state. Gives what it does to each register, and the condition for another."""
        trace, outline = self._trace, self._outline
        changed = outline.written(header, latch) & outline.needed[header]
        keys = (key for key in range(changed.bit_length()) if changed >> key & 1)
        widths = {key: outline.kernel.registers.get(key, 1) for key in keys}
        stand_ins = {key: stand_in(f"{loop.counter.name}.{key}", bits) for key, bits in widths.items()}
        before = (trace.mark(), trace.loops, trace.inside, self._on_trial)
        # Nothing is known to happen on trial, so nothing is noted.
        trace.loops, trace.inside, self._on_trial = (*trace.loops, loop), FALSE, True
        top = State(TRUE, state.values | {key: value for key, (_, value) in stand_ins.items()}, {})
        again = self._trip(top, header, latch)[0] or State(FALSE, top.values, {})
        mark, trace.loops, trace.inside, self._on_trial = before
        trace.forget(mark)
        carried = {}
        for key, (detail, value) in stand_ins.items():
            initial = state.read(Register(key, widths[key]))
            steers = bool(outline.steering[header] >> key & 1)
            carried[key] = Carried(detail, widths[key], initial, again.values.get(key, value), steers)
        return carried, again.guard

    def _summarise(
        self, state: State, header: int, latch: int, loop: SummarisedLoop, values: dict[int, Term]
    ) -> tuple[Edges, Trips]:
        trace = self._trace
        mark, outer, entered = trace.mark(), (trace.loops, trace.inside), both(trace.inside, state.guard)
        # Which trips happen is known only once the body has been walked.
        pending, happens = stand_in(f"{loop.counter.name}.happens", 1)
        trace.loops, trace.inside = (*trace.loops, loop), both(entered, happens)
        again, exits = self._trip(State(TRUE, state.values | values, state.garbage.copy()), header, latch)
        for key, spoilt in again.garbage.items() if again else ():
            if again and spoilt is not state.garbage.get(key):
                self._walker.misuse(both(again.guard, spoilt))  # it is not followed round the loop
        (trace.loops, trace.inside), loop.end = outer, len(trace.syncs)
        continues = Substitution({pending: ZERO})(again.guard) if again else FALSE
        trips = trips_of(continues, loop.counter, entered, self._thread.fresh())
        trace.rewrite(mark, Substitution({pending: flag(trips.happens)}))
        at_end = Substitution({loop.counter: trips.last, pending: number(1)}, provided=entered)
        ways = {target: merged(each, self._outline.needed[target]) for target, each in exits.items()}
        guards = [at_end(way.guard) for way in ways.values()][:-1]
        guards.append(negation(some(guards)))  # it ends one way or another
        ends: Edges = {}
        for (target, way), guard in zip(ways.items(), guards, strict=False):
            kept = ({key: at_end(term) for key, term in each.items()} for each in (way.values, way.garbage))
            ends[target] = [State(both(state.guard, guard), *kept)]
        return ends, trips

    def _unroll_scaling(
        self, state: State, header: int, latch: int, scaled: list[tuple[Carried, float]], again: Term
    ) -> Edges:
        """A register that doubles or halves has no more values than bits, so each gets a trip."""
        bounded = None
        for one, by in scaled:
            ends_at_zero = Substitution({one.stand_in: number(one.stand_in.low)})(again) is FALSE
            is_compared = any(each.kind == "le" and one.stand_in in each.leaves for each in conjuncts(again))
            if by > 1 and is_compared and not ends_at_zero:
                bounded = (one.as_stand_in(one.initial), round(by), one.stand_in.high)
        most = max(int(one.bits / abs(log(by, 2))) + 2 for one, by in scaled)
        return self._unroll(state, header, latch, most, bounded)

    def _unroll(
        self, start: State, header: int, latch: int, most: int, bounded: tuple[Term, int, int] | None
    ) -> Edges:
        """`bounded` is the first value, ratio and limit of an index that is taken not to overflow."""
        exits: Edges = {}
        state: State | None = start
        for trip in range(1, most + 1):
            if state is None or self._walker.steps > _UNROLLING_BUDGET:
                break
            state, found = self._trip(state.where(TRUE), header, latch)
            add_edges(exits, found)
            if state and bounded and exits:
                overflows = at_least(bounded[0] * bounded[1] ** trip, bounded[2] + 1)
                self._walker.rule_out(both(state.guard, overflows), "overflow")
                state = None if overflows is TRUE else state
        if state:
            add_edges(exits, self.through(state, header, latch, may_unroll=False))
        if len(exits) == 1:
            ((target, ways),) = exits.items()
            exits[target] = [merged(ways, self._outline.needed[target])]
            exits[target][0].guard = start.guard
        return exits
