"""Finds the loops that wait for memory to change, and the loads that they poll with."""

from warpsan.flow.dependence import Dependence
from warpsan.flow.facts import Facts, Waiting
from warpsan.flow.graphs import closure
from warpsan.flow.liveness import Liveness
from warpsan.flow.memory import Memory, is_strong, reads_clock, touches_memory
from warpsan.flow.ops import INVOKE, KEEP, Block, Loop, Op, Routine

COLLECTIVES = frozenset(["bar", "barrier", "shfl", "vote", "match", "redux", "activemask", "elect"])


def find_waits(routine: Routine, liveness: Liveness, memory: Memory, facts: Facts) -> None:
    doomed = doomed_blocks(routine)
    has_inner_wait: set[Loop] = set()
    waiting: list[Loop] = []
    for loop in reversed(routine.loops):
        analysis = _Analysis(Dependence(routine, loop, liveness.before[loop.header], memory), memory, facts)
        if wait := analysis.wait(loop, doomed):
            facts.waits[loop.latch] = wait
            if loop not in has_inner_wait:
                facts.quiet.update(analysis.quiet)
            has_inner_wait.update(loop.and_outer())
            waiting.append(loop)
    _find_copies_of_polls(routine, memory, facts)
    for loop in waiting:
        _keep_state(routine, loop, facts.waits[loop.latch].state, liveness.before[loop.header])


def doomed_blocks(routine: Routine) -> set[Block]:
    """The blocks that lead straight to a trap, as a failed assertion does."""
    doomed: set[Block] = set()
    for block in reversed(routine.blocks):
        if block.ops[-1].name == "trap" or (block.successors and doomed.issuperset(block.successors)):
            doomed.add(block)
    return doomed


class _Analysis:
    def __init__(self, graph: Dependence, memory: Memory, facts: Facts) -> None:
        self.quiet: list[Op] = []
        self._graph = graph
        self._memory = memory
        self._facts = facts

    def wait(self, loop: Loop, doomed: set[Block]) -> Waiting | None:
        graph = self._graph
        exits = [
            (block.ops[-1], other)
            for block in graph.blocks
            for other in block.successors
            if other not in loop
        ]
        all_exits = [branch for branch, _ in exits]
        deciding = graph.slice([branch for branch, other in exits if other not in doomed] or all_exits)
        if not self._has_poll(deciding):
            if any(self._may_differ(op) for op in graph.slice(all_exits)):
                return None
            self.quiet = list(filter(self._is_quiet, graph.effects))
            return Waiting([], False, [])
        polls = [op for op in self._shared_loads(self._feeders(deciding)) if not graph.walks(op)]
        self._facts.polls.update(polls)
        relevant = self._relevant(all_exits)
        if any(op.name == INVOKE for op in relevant):
            return None
        self.quiet = [op for op in graph.effects if op not in relevant and self._is_quiet(op)]
        watched = [op for op in relevant if op.name == "call" or reads_clock(op)] + polls
        state = {value for op in relevant for value in op.defs if value in graph.carried}
        state.update(value for op in watched for value in op.defs)
        in_local = any(graph.is_local(op) and (op.name != "ld" or graph.carries(op)) for op in relevant)
        return Waiting(sorted(state), in_local, polls)

    def _shared_loads(self, ops: set[Op]) -> list[Op]:
        return [op for op in ops if self._graph.is_load(op) and not self._graph.is_local(op)]

    def _has_poll(self, deciding: set[Op]) -> bool:
        graph = self._graph
        loads = self._shared_loads(deciding)
        if any(_expects_change(op) and not graph.walks(op) for op in loads):
            return True
        steady = [op for op in loads if not graph.moves(op)]
        # What a counter is compared with is the loop's bound, read again only because of aliasing.
        comparisons = [op for op in deciding if op.name == "setp" and op in graph.counted] if steady else []
        return not closure(comparisons, graph.inputs).issuperset(steady)

    def _may_differ(self, op: Op) -> bool:
        graph = self._graph
        if op.name in COLLECTIVES or op.name in ("call", INVOKE) or reads_clock(op) or graph.carries(op):
            return True
        return touches_memory(op) and not graph.is_local(op)

    def _feeders(self, deciding: set[Op]) -> set[Op]:
        """Adds what decides the stores to a polled variable, as when one thread polls for its block."""
        graph, memory = self._graph, self._memory

        def causes(op: Op) -> list[Op]:
            found = graph.inputs(op) + graph.deciders(op)
            if graph.is_load(op):
                place = memory[op].place
                for store in graph.stores_to(op):
                    other = memory[store].place if store.name != INVOKE else None
                    if other and (other.term == place.term or (place.root and other.root == place.root)):
                        found.append(store)
            return found

        return closure(deciding, causes)

    def _relevant(self, exits: list[Op]) -> set[Op]:
        """All that could bring the loop to an end, also by signalling to another thread that then answers."""
        graph = self._graph
        roots = list(exits)
        for op in graph.block_of:
            if op.name in ("bar", "barrier") or (op.name != "ld" and touches_memory(op) and is_strong(op)):
                roots += graph.deciders(op) + graph.guard_of(op) if self._is_quiet(op) else [op]
        return closure(
            roots,
            lambda op: (
                graph.inputs(op) + graph.deciders(op) + (graph.stores_to(op) if graph.is_load(op) else [])
            ),
        )

    def _is_quiet(self, op: Op) -> bool:
        if op.name == "st":
            return not is_strong(op) and not self._graph.is_local(op)
        counts = not {"add", "inc", "dec"}.isdisjoint(op.modifiers)
        return counts and (op.name == "red" or op in self._facts.unused)


def _expects_change(load: Op) -> bool:
    return is_strong(load) or "cg" in load.modifiers or "cv" in load.modifiers


def _find_copies_of_polls(routine: Routine, memory: Memory, facts: Facts) -> None:
    """Compilers peel a loop's first trip, and programmers write the first read apart."""
    if not facts.polls:
        return
    by_address = {(op.name, op.modifiers, memory[op].place[1:]) for op in facts.polls}
    by_source = {(op.name, op.modifiers, op.stack) for op in facts.polls if is_strong(op) and op.stack}
    for op in routine.ops():
        if op.defs and touches_memory(op) and op not in facts.unused and op not in facts.seeds:
            opcode = (op.name, op.modifiers)
            if (*opcode, memory[op].place[1:]) in by_address or (*opcode, op.stack) in by_source:
                facts.polls.add(op)


def _keep_state(routine: Routine, loop: Loop, state: list[int], live: set[int]) -> None:
    entry, branch = loop.entrance.ops[-1], loop.latch.ops[-1]
    loop.latch.ops.insert(-1, branch.beside(KEEP, [], state))
    always = {value for op in loop.header.ops if op.kills for value in op.defs}
    zero = routine.constants.integer(0)
    loop.entrance.ops[:0] = [
        routine.move(value, zero, entry) for value in state if value not in live and value not in always
    ]
