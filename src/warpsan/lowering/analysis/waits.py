"""Finds the loops that wait for memory to change, and the loads that they poll with."""

from collections import defaultdict
from collections.abc import Iterator

from warpsan.digraphs import closure, control_dependence
from warpsan.lowering.analysis.callees import Callees
from warpsan.lowering.analysis.dependence import Dependence
from warpsan.lowering.analysis.facts import Facts, WaitFacts
from warpsan.lowering.analysis.memory import expects_change, is_load, is_strong, reads_clock, touches_memory
from warpsan.lowering.ir.ops import INVOKE, KEEP, BasicBlock, Loop, Operation, Routine
from warpsan.model.qualifiers import Space


def find_waits(facts: Facts, callees: Callees) -> None:
    doomed = doomed_blocks(facts.routine)
    inner_polls: dict[Loop, set[Operation]] = {}  # only for loops that have a wait inside
    for loop in reversed(facts.routine.loops):
        if wait := _WaitAnalysis(facts, loop).wait(callees, doomed):
            if loop not in inner_polls:
                facts.quiet.update(wait.counters)
            for enclosing in loop.and_outer():
                inner_polls.setdefault(enclosing, set()).update(wait.polls)
            facts.waits[loop.latch] = wait._replace(polls=list(inner_polls[loop]) if wait.polls else [])
    _find_copies_of_polls(facts)
    for loop in reversed(facts.routine.loops):
        if wait := facts.waits.get(loop.latch):
            _keep_state(facts.routine, loop, wait.state, facts.liveness.before[loop.header])


def doomed_blocks(routine: Routine) -> set[BasicBlock]:
    """The blocks that lead straight to a trap, as a failed assertion does."""
    doomed: set[BasicBlock] = set()
    for block in reversed(routine.blocks):
        if block.ops[-1].name == "trap" or (block.successors and doomed.issuperset(block.successors)):
            doomed.add(block)
    return doomed


class _WaitAnalysis(Dependence):
    def wait(self, callees: Callees, doomed: set[BasicBlock]) -> WaitFacts | None:
        edges = [(block.ops[-1], other) for block in self.blocks for other in block.successors]
        all_exits = [branch for branch, other in edges if other not in self.loop]
        # A limit on time or tries that ends in a trap gives up on a hang, and is no way out of one.
        ways_out = [branch for branch, other in edges if other not in self.loop and other not in doomed]
        deciding = self.slice(ways_out or all_exits)
        called = [op.callee for op in deciding if op.name == INVOKE and op not in self.counted]
        called_polls = [load for callee in called for load in callees.polls(callee)]
        if not called_polls and not self._has_poll(deciding):
            if any(self._may_differ(op) for op in self.slice(all_exits)):
                return None
            return WaitFacts([], False, [], self._spin_counters([]))
        polls = [op for op in self._shared_loads(self._feeders(deciding)) if not self.walks(op)]
        self.facts.polls.update(polls)
        callees.polled.update(called_polls)
        counters = self._spin_counters(self._shared_loads(self.slice(all_exits)) + polls)
        # The loop may also end because it signals to another thread, which then answers.
        signals = [op for op in self.effects if not self.is_local(op) and op not in counters]
        signals += [op for op in self.block_of if op.name in ("bar", "barrier", "call")]
        relevant = self.slice((ways_out or all_exits) + signals)
        may_read_local = any(self.facts.memory[op].space is None for op in self._shared_loads(relevant))
        if may_read_local or any(op.name == INVOKE for op in relevant):
            relevant = self.slice([*relevant, *filter(self.is_local, self.effects)])
        calls = [op for op in relevant if op.name == INVOKE]
        if not all(callees.is_repeatable(call.callee) for call in calls):
            return None
        watched = [op for op in relevant if op.name == "call" or reads_clock(op)] + polls
        state = {value for op in relevant for value in op.defs if value in self.carried}
        state.update(value for op in watched for value in op.defs)
        in_local = bool(calls) or any(self.reads_earlier_trip(op) for op in relevant)
        return WaitFacts(sorted(state), in_local, self._shared_loads(relevant), counters)

    def _shared_loads(self, ops: set[Operation]) -> list[Operation]:
        return [op for op in ops if is_load(op) and not self.is_local(op) and op not in self.facts.unused]

    def _has_poll(self, deciding: set[Operation]) -> bool:
        loads = self._shared_loads(deciding)
        if any(expects_change(op) and not self.walks(op) for op in loads):
            return True
        steady = {op for op in loads if not self.moves(op)}
        if not steady:
            return False
        # A loop's bound, or the key of a search, is read again only because a store might alias it.
        progress = self.counted | self.derived_from(set(loads) - steady)
        return not closure((op for op in deciding & progress if op.name == "setp"), self.inputs) >= steady

    def _may_differ(self, op: Operation) -> bool:
        if op.effect.meets or op.name in ("call", INVOKE) or reads_clock(op) or self.carries(op):
            return True
        return touches_memory(op) and not self.is_local(op)

    def _feeders(self, deciding: set[Operation]) -> set[Operation]:
        """Adds what decides the stores to a polled variable, as when one thread polls for its block."""

        def causes(op: Operation) -> list[Operation]:
            found = self.inputs(op) + self.deciders(op)
            if is_load(op):
                place = self.facts.memory[op].place
                for store in self.stores_to(op):
                    other = self.facts.memory[store].place if store.name != INVOKE else None
                    if other and (other.term == place.term or (place.root and other.root == place.root)):
                        found.append(store)
            return found

        return closure(deciding, causes)

    def _spin_counters(self, deciding: list[Operation]) -> list[Operation]:
        """The writes that only count trips, if the loop has no others but its polls."""
        writes = [op for op in self.effects if not self.is_local(op) and op not in self.facts.polls]
        if not all(map(self._counts, writes)):
            return []
        return writes if all(set(self.stores_to(load)).isdisjoint(writes) for load in deciding) else []

    def _counts(self, write: Operation) -> bool:
        if write.name not in ("st", "red", "atom"):
            return False
        if write.guard or self.deciders(write) or self.moves(write):
            return False
        if write.name != "st":
            adds = write.effect.operation in ("add", "inc", "dec")
            return adds and (write.name == "red" or write in self.facts.unused)
        if is_strong(write):
            return False
        sources = self.slice([write])
        loads = self._shared_loads(sources)
        if not all(self.facts.memory[load].start == self.facts.memory[write].start for load in loads):
            return False
        return any(op.name in ("add", "sub") for op in sources) if loads else write in self.counted


def _find_copies_of_polls(facts: Facts) -> None:
    """Compilers peel a loop's first trip, and programmers write the first read apart."""
    facts.polls.update(_unrolled_polls(facts))
    if not facts.polls:
        return
    by_address = {(op.opcode, facts.memory[op].start) for op in facts.polls}
    by_source = {(op.opcode, op.stack) for op in facts.polls if is_strong(op) and op.stack}
    for op in filter(is_load, facts.routine.ops()):
        is_copy = (op.opcode, facts.memory[op].start) in by_address or (op.opcode, op.stack) in by_source
        if is_copy and op not in facts.unused and op not in facts.seeds:
            facts.polls.add(op)


def _unrolled_polls(facts: Facts) -> Iterator[Operation]:
    """A short loop leaves only copies of its load, each of which decides whether the later ones run."""
    copies: dict[object, dict[Operation, BasicBlock]] = defaultdict(dict)
    for block in facts.routine.blocks:
        for op in block.ops:
            if op.name == "ld" and op.effect.is_volatile and op.effect.space is not Space.LOCAL and op.stack:
                copies[op.stack, facts.memory[op].start][op] = block
    groups = [group for group in copies.values() if len(set(group.values())) > 1]
    if not groups:
        return
    tested, deciders = facts.tested(), _forward_deciders(facts.routine)
    for group in groups:
        blocks = {block for load, block in group.items() if load in tested}
        branches = closure((branch for block in blocks for branch in deciders[block]), deciders.__getitem__)
        yield from group.keys() & facts.behind(value for block in branches for value in block.ops[-1].uses)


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
