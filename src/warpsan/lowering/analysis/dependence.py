"""What depends on what inside one loop."""

from collections.abc import Iterable
from functools import cached_property

from warpsan.digraphs import closure, control_dependence, reverse
from warpsan.lowering.analysis.facts import Facts
from warpsan.lowering.analysis.memory import StaticAccess, is_load, touches_memory
from warpsan.lowering.ir.ops import INVOKE, BasicBlock, Loop, Operation, writers_among

_STEPPING = frozenset(["add", "sub", "mad", "mul", "shl", "shr"])
_PASSING = frozenset(["mov", "cvt", "cvta", "ld", "st"])
_WRAPPING = frozenset(["rem", "and"])


class Dependence:
    def __init__(self, facts: Facts, loop: Loop) -> None:
        self.facts, self.loop = facts, loop
        self.blocks = facts.routine.blocks[loop.header.index : loop.latch.index + 1]
        self.block_of = {op: block for block in self.blocks for op in block.ops}
        self._writers = writers_among(self.block_of)
        self.carried = facts.liveness.before[loop.header].intersection(self._writers)
        self._overlapping: dict[StaticAccess, list[Operation]] = {}

    def is_local(self, op: Operation) -> bool:
        return touches_memory(op) and self.facts.memory[op].space == "local"

    def stores_to(self, load: Operation) -> list[Operation]:
        """The ops in the loop that may write what `load` reads."""
        access = self.facts.memory[load]
        if access not in self._overlapping:
            nearby = self.effects
            if root := access.place.root:
                is_exact = access.place.term == root
                keys = [None, (root, "inexact"), *(_parts(access) if is_exact else [(root, "exact")])]
                nearby = list(dict.fromkeys(op for key in keys for op in self._stores.get(key, ())))
            found = [op for op in nearby if op.name == INVOKE or self.facts.memory[op].may_overlap(access)]
            self._overlapping[access] = found
        return self._overlapping[access]

    def inputs(self, op: Operation) -> list[Operation]:
        """The ops in the loop whose results `op` may use, by way of registers or local memory."""
        found = [writer for value in op.uses for writer in self._writers.get(value, ())]
        if op.name == "ld" and self.is_local(op):
            found += self.stores_to(op)
        elif op.effect.reads_carry:
            found += [other for other in self.block_of[op].ops if other.effect.writes_carry]
        return found

    def deciders(self, op: Operation) -> list[Operation]:
        """The branches that decide whether `op` runs on a trip that goes all the way round."""
        block = self.block_of[op]
        branches = self._control[block]
        if block.loop is not self.loop and not self._accumulates(op):
            # How often an inner loop repeats it makes no difference, so a timed back-off decides nothing.
            branches = [branch for branch in branches if branch.index < block.index]
        return [branch.ops[-1] for branch in branches]

    def slice(self, roots: Iterable[Operation]) -> set[Operation]:
        return closure(roots, lambda op: self.inputs(op) + self.deciders(op))

    def derived_from(self, roots: Iterable[Operation]) -> set[Operation]:
        return closure(roots, self._users.__getitem__)

    def carries(self, op: Operation) -> bool:
        """Whether `op` may use what the trip before left in a register or a local variable."""
        return not self.carried.isdisjoint(op.uses) or (self.is_local(op) and self.reads_earlier_trip(op))

    def reads_earlier_trip(self, op: Operation) -> bool:
        """Whether `op` may load from local memory what the trip before stored."""
        if not is_load(op) or self.facts.memory[op].space not in ("local", None):
            return False
        access, position = self.facts.memory[op], self._positions[op]
        stores = [
            store
            for store in self.stores_to(op)
            if store.name == INVOKE or self.is_local(store) or access.space
        ]
        return bool(stores) and not any(
            store.name == "st"
            and not store.guard
            and self._positions[store] < position
            and self.facts.memory[store].covers(access)
            and (self.block_of[store] is self.block_of[op] or not self._control[self.block_of[store]])
            for store in stores
        )

    def moves(self, load: Operation) -> bool:
        """Whether the address of `load` may differ from one trip to the next."""
        return load.uses[0] in self.carried or self._has_address_from(load, self._changing)

    def walks(self, load: Operation) -> bool:
        """Whether the address of `load` is certain to move on with each trip."""
        return self._has_address_from(load, self.counted)

    @cached_property
    def effects(self) -> list[Operation]:
        return [op for op in self.block_of if op.name == INVOKE or (touches_memory(op) and op.effect.writes)]

    @cached_property
    def counted(self) -> set[Operation]:
        """The induction variables, and what is computed from them without wrapping round."""
        counters = [op for op in self.block_of if op.name in _STEPPING and self._is_counter(op)]
        return closure(counters, lambda op: [user for user in self._users[op] if user.name not in _WRAPPING])

    def _accumulates(self, op: Operation) -> bool:
        """Whether the result of `op`, which is in an inner loop, may depend on the trips of that loop."""
        if op.name == "ld" and self.is_local(op):
            later = (store for store in self.stores_to(op) if self._positions[store] > self._positions[op])
            if any(self.block_of[store].loop is not self.loop for store in later):
                return True
        elif touches_memory(op) and op.effect.writes and not (op.name == "st" and self.is_local(op)):
            return True
        loop = self.block_of[op].loop
        while loop and loop is not self.loop:
            live = self.facts.liveness.before[loop.header].intersection(op.uses)
            if any(
                self.block_of[writer] in loop for value in live for writer in self._writers.get(value, ())
            ):
                return True
            loop = loop.outer
        return False

    def _has_address_from(self, load: Operation, ops: set[Operation]) -> bool:
        return not ops.isdisjoint(self._writers.get(load.uses[0], ()))

    def _is_counter(self, start: Operation) -> bool:
        op, carries = start, False
        for _ in range(64):
            inputs = self.inputs(op)
            passes = op.name in _PASSING and (op.name not in ("ld", "st") or self.is_local(op))
            if len(inputs) != 1 or op.guard or not (passes or op.name in _STEPPING):
                return False
            if self.deciders(op) or self.block_of[op].loop is not self.loop:
                return False
            op, carries = inputs[0], carries or self.carries(op)
            if op is start:
                return carries
        return False

    @cached_property
    def _changing(self) -> set[Operation]:
        return self.derived_from(filter(self.carries, self.block_of))

    @cached_property
    def _users(self) -> dict[Operation, list[Operation]]:
        return reverse(self.block_of, self.inputs)

    @cached_property
    def _positions(self) -> dict[Operation, int]:
        return {op: position for position, op in enumerate(self.block_of)}

    @cached_property
    def _stores(self) -> dict[object, list[Operation]]:
        """An index of `effects` by what they may write."""
        index: dict[object, list[Operation]] = {}
        for op in self.effects:
            keys: list[object] = [None]
            if op.name != INVOKE and (root := (access := self.facts.memory[op]).place.root):
                is_exact = access.place.term == root
                keys = [(root, "exact"), *_parts(access)] if is_exact else [(root, "inexact")]
            for key in keys:
                index.setdefault(key, []).append(op)
        return index

    @cached_property
    def _control(self) -> dict[BasicBlock, list[BasicBlock]]:
        loop = self.loop
        onward = {
            block: [other for other in block.successors if other in loop and other is not loop.header]
            for block in self.blocks
        }
        return control_dependence(onward, loop.latch)


def _parts(access: StaticAccess) -> list[object]:
    root, _, offset = access.place
    return [(root, part) for part in range(offset // 8, (offset + access.size - 1) // 8 + 1)]
