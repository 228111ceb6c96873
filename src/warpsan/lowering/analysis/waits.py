"""Finds the loops that wait for memory to change, and the loads that they poll with."""

from collections import defaultdict
from collections.abc import Iterator

from warpsan.digraphs import closure, control_dependence
from warpsan.lowering.analysis.callees import Callees
from warpsan.lowering.analysis.dependence import Dependence
from warpsan.lowering.analysis.facts import Facts, Waiting
from warpsan.lowering.analysis.flags import RegisterFlow
from warpsan.lowering.analysis.memory import (
    AddressAnalysis,
    expects_change,
    is_strong,
    reads_clock,
    touches_memory,
)
from warpsan.lowering.ir.liveness import Liveness
from warpsan.lowering.ir.ops import INVOKE, KEEP, BasicBlock, Loop, Operation, Routine
from warpsan.model.qualifiers import Space


def find_waits(
    routine: Routine, liveness: Liveness, memory: AddressAnalysis, callees: Callees, facts: Facts
) -> None:
    doomed = doomed_blocks(routine)
    inner_polls: dict[Loop, set[Operation]] = {}  # only for loops that have a wait inside
    waiting: list[Loop] = []
    for loop in reversed(routine.loops):
        analysis = _Analysis(Dependence(routine, loop, liveness, memory), memory, callees, facts)
        if wait := analysis.wait(loop, doomed):
            if loop not in inner_polls:
                facts.quiet.update(analysis.quiet)
            for enclosing in loop.and_outer():
                inner_polls.setdefault(enclosing, set()).update(wait.polls)
            facts.waits[loop.latch] = wait._replace(polls=list(inner_polls[loop]) if wait.polls else [])
            waiting.append(loop)
    _find_copies_of_polls(routine, memory, facts)
    for loop in waiting:
        _keep_state(routine, loop, facts.waits[loop.latch].state, liveness.before[loop.header])


def doomed_blocks(routine: Routine) -> set[BasicBlock]:
    """The blocks that lead straight to a trap, as a failed assertion does."""
    doomed: set[BasicBlock] = set()
    for block in reversed(routine.blocks):
        if block.ops[-1].name == "trap" or (block.successors and doomed.issuperset(block.successors)):
            doomed.add(block)
    return doomed


class _Analysis:
    def __init__(self, graph: Dependence, memory: AddressAnalysis, callees: Callees, facts: Facts) -> None:
        self.quiet: list[Operation] = []
        self._graph = graph
        self._memory = memory
        self._callees = callees
        self._facts = facts

    def wait(self, loop: Loop, doomed: set[BasicBlock]) -> Waiting | None:
        graph = self._graph
        exits = [
            (block.ops[-1], other)
            for block in graph.blocks
            for other in block.successors
            if other not in loop
        ]
        all_exits = [branch for branch, _ in exits]
        deciding = graph.slice([branch for branch, other in exits if other not in doomed] or all_exits)
        called_polls = self._called_polls(deciding)
        if not called_polls and not self._has_poll(deciding):
            if any(self._may_differ(op) for op in graph.slice(all_exits)):
                return None
            self.quiet = self._spin_counters([])
            return Waiting([], False, [])
        polls = [op for op in self._shared_loads(self._feeders(deciding)) if not graph.walks(op)]
        self._facts.polls.update(polls)
        self._callees.polled.update(called_polls)
        self.quiet = self._spin_counters(self._shared_loads(graph.slice(all_exits)) + polls)
        # The loop may also end because it signals to another thread, which then answers.
        signals = [op for op in graph.effects if not graph.is_local(op) and op not in self.quiet]
        signals += [op for op in graph.block_of if op.name in ("bar", "barrier", "call")]
        # A limit on time or tries that ends in a trap gives up on a hang, and is no way out of one.
        ways_out = [branch for branch, other in exits if other not in doomed]
        relevant = graph.slice((ways_out or all_exits) + signals)
        if any(op.name == INVOKE for op in relevant) or any(
            self._memory[op].space is None for op in self._shared_loads(relevant)
        ):
            relevant = graph.slice([*relevant, *filter(graph.is_local, graph.effects)])
        calls = [op for op in relevant if op.name == INVOKE]
        if not all(self._callees.is_repeatable(call.callee) for call in calls):
            return None
        watched = [op for op in relevant if op.name == "call" or reads_clock(op)] + polls
        state = {value for op in relevant for value in op.defs if value in graph.carried}
        state.update(value for op in watched for value in op.defs)
        in_local = bool(calls) or any(graph.reads_earlier_trip(op) for op in relevant)
        return Waiting(sorted(state), in_local, self._shared_loads(relevant))

    def _called_polls(self, deciding: set[Operation]) -> list[Operation]:
        graph = self._graph
        return [
            load
            for op in deciding
            if op.name == INVOKE and op not in graph.counted
            for load in self._callees.polls(op.callee)
        ]

    def _shared_loads(self, ops: set[Operation]) -> list[Operation]:
        graph = self._graph
        return [
            op for op in ops if graph.is_load(op) and not graph.is_local(op) and op not in self._facts.unused
        ]

    def _has_poll(self, deciding: set[Operation]) -> bool:
        graph = self._graph
        loads = self._shared_loads(deciding)
        if any(expects_change(op) and not graph.walks(op) for op in loads):
            return True
        steady = {op for op in loads if not graph.moves(op)}
        if not steady:
            return False
        # A loop's bound, or the key of a search, is read again only because a store might alias it.
        progress = graph.counted | graph.derived_from(set(loads) - steady)
        return not closure((op for op in deciding & progress if op.name == "setp"), graph.inputs) >= steady

    def _may_differ(self, op: Operation) -> bool:
        graph = self._graph
        if op.effect.meets or op.name in ("call", INVOKE) or reads_clock(op) or graph.carries(op):
            return True
        return touches_memory(op) and not graph.is_local(op)

    def _feeders(self, deciding: set[Operation]) -> set[Operation]:
        """Adds what decides the stores to a polled variable, as when one thread polls for its block."""
        graph, memory = self._graph, self._memory

        def causes(op: Operation) -> list[Operation]:
            found = graph.inputs(op) + graph.deciders(op)
            if graph.is_load(op):
                place = memory[op].place
                for store in graph.stores_to(op):
                    other = memory[store].place if store.name != INVOKE else None
                    if other and (other.term == place.term or (place.root and other.root == place.root)):
                        found.append(store)
            return found

        return closure(deciding, causes)

    def _spin_counters(self, deciding: list[Operation]) -> list[Operation]:
        """The writes that only count trips, if the loop has no others but its polls."""
        graph = self._graph
        writes = [op for op in graph.effects if not graph.is_local(op) and op not in self._facts.polls]
        if not all(map(self._counts, writes)):
            return []
        return writes if all(set(graph.stores_to(load)).isdisjoint(writes) for load in deciding) else []

    def _counts(self, write: Operation) -> bool:
        graph = self._graph
        if (
            write.name not in ("st", "red", "atom")
            or write.guard
            or graph.deciders(write)
            or graph.moves(write)
        ):
            return False
        if write.name != "st":
            adds = write.effect.operation in ("add", "inc", "dec")
            return adds and (write.name == "red" or write in self._facts.unused)
        if is_strong(write):
            return False
        sources = graph.slice([write])
        loads = self._shared_loads(sources)
        if not all(self._memory[load].starts_at(self._memory[write]) for load in loads):
            return False
        return any(op.name in ("add", "sub") for op in sources) if loads else write in graph.counted


def _find_copies_of_polls(routine: Routine, memory: AddressAnalysis, facts: Facts) -> None:
    """Compilers peel a loop's first trip, and programmers write the first read apart."""
    facts.polls.update(_unrolled_polls(routine, memory))
    if not facts.polls:
        return
    by_address = {(op.opcode, memory[op].place[1:]) for op in facts.polls}
    by_source = {(op.opcode, op.stack) for op in facts.polls if is_strong(op) and op.stack}
    for op in routine.ops():
        is_load = op.defs and touches_memory(op) and op not in facts.unused and op not in facts.seeds
        if is_load and (
            (op.opcode, memory[op].place[1:]) in by_address or (op.opcode, op.stack) in by_source
        ):
            facts.polls.add(op)


def _unrolled_polls(routine: Routine, memory: AddressAnalysis) -> Iterator[Operation]:
    """A short loop leaves only copies of its load, each of which decides whether the later ones run."""
    copies: dict[object, dict[Operation, BasicBlock]] = defaultdict(dict)
    for block in routine.blocks:
        for op in block.ops:
            if op.name == "ld" and op.effect.is_volatile and op.effect.space is not Space.LOCAL and op.stack:
                copies[op.stack, memory[op].place[1:]][op] = block
    groups = [group for group in copies.values() if len(set(group.values())) > 1]
    if not groups:
        return
    flow, deciders = RegisterFlow(routine), _forward_deciders(routine)
    tested = flow.deciding()
    for group in groups:
        blocks = {block for load, block in group.items() if load in tested}
        branches = closure((branch for block in blocks for branch in deciders[block]), deciders.__getitem__)
        yield from group.keys() & flow.behind(value for block in branches for value in block.ops[-1].uses)


def _forward_deciders(routine: Routine) -> dict[BasicBlock, list[BasicBlock]]:
    """Control dependence within one trip of each loop, where a failed assertion is no way out."""
    doomed, end = doomed_blocks(routine), BasicBlock([])
    successors = {
        block: [other for other in block.successors if other.index > block.index and other not in doomed]
        or [end]
        for block in routine.blocks
    }
    return control_dependence(successors | {end: []}, end)


def _keep_state(routine: Routine, loop: Loop, state: list[int], live: set[int]) -> None:
    entry, branch = loop.entrance.ops[-1], loop.latch.ops[-1]
    loop.latch.ops.insert(-1, branch.beside(KEEP, [], state))
    always = {value for op in loop.header.ops if op.kills for value in op.defs}
    zero = routine.constants.integer(0)
    loop.entrance.ops[:0] = [
        routine.move(value, zero, entry) for value in state if value not in live and value not in always
    ]
