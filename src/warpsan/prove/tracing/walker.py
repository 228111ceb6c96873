"""Takes one symbolic thread through a kernel, joining its paths and summarising its loops."""

from collections.abc import Callable, Iterable, Set

from warpsan.errors import Unsupported, unsupported_instruction
from warpsan.isa.table import NAMES
from warpsan.markers import Strength
from warpsan.model.effects.effect import Kind, Meeting
from warpsan.prove.symbolic.launch import SymbolicLaunch
from warpsan.prove.symbolic.logic import both, equal, negation, some
from warpsan.prove.symbolic.solver import Solver
from warpsan.prove.symbolic.terms import FALSE, SETTLED, TRUE, Term
from warpsan.prove.tracing.collectives import Collectives
from warpsan.prove.tracing.garbage import follow
from warpsan.prove.tracing.loops import AGAIN, Edges, Loops, add_edges
from warpsan.prove.tracing.memory import SymbolicMemory
from warpsan.prove.tracing.outline import Outline
from warpsan.prove.tracing.registers import State, Visit, compute, merged
from warpsan.prove.tracing.thread import SymbolicThread
from warpsan.prove.tracing.trace import Object, Sync, Trace
from warpsan.ptx.declarations import Variable
from warpsan.ptx.instruction import Integer, Register, Special

_PASSED_OVER = (Kind.FENCE, Kind.PROXY_FENCE, Kind.MBARRIER_FENCE, Kind.SLEEP)
_BUDGET = 1_000_000


def trace_of(
    outline: Outline,
    launch: SymbolicLaunch,
    variables: dict[str, Variable],
    written: Set[Object],
    solver: Solver,
    *,
    roughly: bool,
) -> Trace:
    """Loads from objects other than `written` are taken to give the same every time."""
    thread = SymbolicThread(outline, launch, SymbolicMemory(outline.kernel, variables, written), Trace())
    walker = _Walker(thread, solver, roughly=roughly)
    start: Edges = {}
    walker.lead(start, 0, State(TRUE, {}, {}))
    walker.walk(start, 0, outline.graph.end - 1, None)
    return walker.trace


class _Walker:
    def __init__(self, thread: SymbolicThread, solver: Solver, *, roughly: bool) -> None:
        self._loops = Loops(self, thread, solver, roughly=roughly)
        self.trace, self._outline, self._thread = thread.trace, thread.outline, thread
        self._collectives = collectives = Collectives(thread)
        self._tracers: dict[Kind, Callable[[Visit], None]] = {
            Kind.COMPUTE: self._compute,
            Kind.CALL: thread.call,
            Kind.HINT: thread.forget,
            Kind.LOAD: thread.access,
            Kind.STORE: thread.access,
            Kind.ATOMIC: thread.access,
            Kind.TEXTURE: thread.texture,
            Kind.BARRIER: collectives.barrier,
            Kind.COLLECTIVE: collectives.collective,
            Kind.ACTIVE_MASK: collectives.active_mask,
            Kind.MMA: thread.forget,
            Kind.MATRIX_ROWS: thread.matrix_rows,
            Kind.MATRIX_TILE: thread.matrix_tile,
        }
        self._carry = Register(self._outline.carry, 1)
        self._labelled = set(self._outline.kernel.labels.values())
        self.steps = 0

    def lead(self, edges: Edges, target: int, state: State) -> None:
        if target >= 0 and self._outline.graph.doomed[target]:
            self.rule_out(state.guard, "asserts")
        elif state.guard is not FALSE:
            edges.setdefault(target, []).append(state)

    def rule_out(self, guard: Term, why: str) -> None:
        fact = negation(both(self.trace.inside, guard))
        # An assert about a value that may have raced would assume what is to be proved.
        if fact is not TRUE and SETTLED not in fact.leaves:
            self.trace.facts.append(fact)
            self.trace.assumed.add(why)

    def misuse(self, guard: Term) -> None:
        """Records that a value from an absent lane would be used."""
        if (guard := both(self.trace.inside, guard)) is not FALSE:
            shuffle = self._collectives.latest_shuffle
            self.trace.misuses.append(Sync(shuffle, self.trace.loops, guard, Strength.NONE, is_place=False))

    def walk(self, edges: Edges, first: int, last: int, latch: int | None) -> Edges:
        """Follows the edges through these steps. Returns those that lead out, or round to `AGAIN`."""
        outline, index, state = self._outline, first, None
        while index <= last:
            if index in edges or index in self._labelled:
                ways = edges.pop(index, []) + ([state] if state else [])
                state = merged(ways, outline.needed[index]) if ways else None
            inner = [end for end in outline.graph.latches.get(index, ()) if latch is None or end < latch]
            if inner:
                if state:
                    add_edges(edges, self._loops.through(state, index, inner[0]))
                index, state = inner[0], None
            elif state:
                state = self._step(state, index, edges)
            index += 1
        if state:
            self.lead(edges, index, state)
        return edges

    def _step(self, state: State, index: int, edges: Edges) -> State | None:
        instruction = self._outline.instructions[index]
        effect = instruction.effect
        self.steps += 1
        if self.steps > _BUDGET:
            raise Unsupported("it is too large, or its loops are nested too deeply")
        if effect.kind is Kind.WAVEFRONT:
            raise Unsupported("it uses a warp function on a wavefront of 64 lanes")
        if effect.is_asynchronous or effect.kind is Kind.GRID_DEPENDENCY:
            raise Unsupported(f"`{instruction.opcode}` is asynchronous")
        runs = state.read(instruction.guard) if instruction.guard else TRUE
        visit = Visit(state, self._thread.memory, index, instruction, runs)
        if state.garbage:
            self.misuse(both(state.guard, follow(visit)))
        if instruction.name in ("bra", "exit", "brx"):
            self._branch(visit, edges)
            return None
        if instruction.name == "pmevent":
            self._collectives.marker(visit)
        elif effect.kind in self._tracers:
            if effect.meets is Meeting.WARP:
                self._collectives.whole_warp(visit)
            self._tracers[effect.kind](visit)
        elif effect.kind not in _PASSED_OVER:
            raise unsupported_instruction(instruction.opcode)
        return state

    def _compute(self, visit: Visit) -> None:
        outline, instruction = self._outline, visit.instruction
        if instruction.name not in NAMES:
            raise unsupported_instruction(instruction.opcode)
        if not outline.results_needed(visit.step):
            return
        if isinstance(special := instruction.operands[-1], Special) and instruction.name == "mov":
            target = instruction.operands[0]
            visit.write(target, self._thread.special(special.name, getattr(target, "bits", 32)))
        else:
            known = both(self.trace.inside, visit.state.guard) if outline.results_steer(visit.step) else None
            compute(visit, self._carry, known)

    def _branch(self, visit: Visit, edges: Edges) -> None:
        graph, onward = self._outline.graph, self._outline.graph.successors[visit.step]
        if visit.instruction.name == "brx":
            choice = visit.unsigned(visit.instruction.operands[0])
            conditions = [equal(choice, place) for place in range(len(onward) - 1)]
            conditions.append(negation(some(conditions)))
        else:
            conditions = [visit.runs, negation(visit.runs)][: len(onward)]
        ways = list(zip(onward, conditions, strict=True))
        if len(alive := [target for target in onward if not graph.doomed[target]]) == 1:
            # Asserts are assumed to hold, so the way past one is no condition.
            ways = [(target, TRUE if target in alive else condition) for target, condition in ways]
        if wait := self._outline.kernel.steps[visit.step].wait:
            self._note_waiting(wait.polls)
        for target, condition in ways:
            self.lead(edges, AGAIN if target <= visit.step else target, visit.state.where(condition))

    def _note_waiting(self, polls: Iterable[int]) -> None:
        for step in polls:
            poll = self._outline.instructions[step]
            operation = poll.effect.operation
            retries = operation == "cas" and isinstance(poll.operands[2], Register)
            hands_out = operation == "add" and poll.operands[2] != Integer(0)
            if poll.effect.is_access and poll.effect.semantics.strong and not (retries or hands_out):
                self.trace.obstacles[step] = "waits on a flag or a lock"
