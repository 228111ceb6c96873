"""What depends on what inside one loop."""

from collections.abc import Iterable
from functools import cached_property

from warpsan.flow.graphs import closure, control_dependence, reverse
from warpsan.flow.memory import Access, Memory, touches_memory
from warpsan.flow.ops import INVOKE, Block, Loop, Op, Routine

_STEPPING = frozenset(["add", "sub", "mad", "mul", "shl", "shr"])
_PASSING = frozenset(["mov", "cvt", "cvta", "ld", "st"])
_WRAPPING = frozenset(["rem", "and"])


class Dependence:
    def __init__(self, routine: Routine, loop: Loop, live: set[int], memory: Memory) -> None:
        self.blocks = routine.blocks_of(loop)
        self.block_of = {op: block for block in self.blocks for op in block.ops}
        self._loop = loop
        self._memory = memory
        self._writers: dict[int, list[Op]] = {}
        for op in self.block_of:
            for value in op.defs:
                self._writers.setdefault(value, []).append(op)
        self.carried = live.intersection(self._writers)
        self._overlapping: dict[Access, list[Op]] = {}

    def is_load(self, op: Op) -> bool:
        return bool(op.defs) and touches_memory(op)

    def is_local(self, op: Op) -> bool:
        return touches_memory(op) and self._memory[op].space == "local"

    def stores_to(self, load: Op) -> list[Op]:
        """The ops in the loop that may write what `load` reads."""
        access = self._memory[load]
        if access not in self._overlapping:
            stores, root = self._stores, access.place.root
            nearby = [*stores.get(root, ()), *stores.get(None, ())] if root else self.effects
            found = [op for op in nearby if op.name == INVOKE or self._memory[op].may_overlap(access)]
            self._overlapping[access] = found
        return self._overlapping[access]

    def inputs(self, op: Op) -> list[Op]:
        """The ops in the loop whose results `op` may use, by way of registers or local memory."""
        found = [writer for value in op.uses for writer in self._writers.get(value, ())]
        if op.name == "ld" and self.is_local(op):
            found += self.stores_to(op)
        elif op.name in ("addc", "subc", "madc"):
            found += [other for other in self.block_of[op].ops if "cc" in other.modifiers]
        return found

    def deciders(self, op: Op) -> list[Op]:
        """The branches that decide whether `op` runs on a trip that goes all the way round."""
        return [block.ops[-1] for block in self._control[self.block_of[op]]]

    def guard_of(self, op: Op) -> list[Op]:
        return self._writers.get(op.uses[-1], []) if op.guard else []

    def slice(self, roots: Iterable[Op]) -> set[Op]:
        return closure(roots, lambda op: self.inputs(op) + self.deciders(op))

    def carries(self, op: Op) -> bool:
        """Whether `op` may read what the trip before left."""
        if op.name == "ld" and self.is_local(op) and self.stores_to(op):
            access, position = self._memory[op], self._positions[op]
            earlier = [store for store in self.stores_to(op) if self._positions[store] < position]
            if not any(store.name == "st" and self._memory[store].starts_at(access) for store in earlier):
                return True
        return not self.carried.isdisjoint(op.uses)

    def moves(self, load: Op) -> bool:
        """Whether the address of `load` may differ from one trip to the next."""
        return load.uses[0] in self.carried or self._has_address_from(load, self._changing)

    def walks(self, load: Op) -> bool:
        """Whether the address of `load` is certain to move on with each trip."""
        return self._has_address_from(load, self.counted)

    @cached_property
    def effects(self) -> list[Op]:
        return [
            op
            for op in self.block_of
            if op.name == INVOKE or (op.name not in ("ld", "ldu") and touches_memory(op))
        ]

    @cached_property
    def counted(self) -> set[Op]:
        """The induction variables, and what is computed from them without wrapping round."""
        counters = [op for op in self.block_of if op.name in _STEPPING and self._is_counter(op)]
        return closure(counters, lambda op: [user for user in self._users[op] if user.name not in _WRAPPING])

    def _has_address_from(self, load: Op, ops: set[Op]) -> bool:
        return not ops.isdisjoint(self._writers.get(load.uses[0], ()))

    def _is_counter(self, start: Op) -> bool:
        op, carries = start, False
        for _ in range(64):
            inputs = self.inputs(op)
            passes = op.name in _PASSING and (op.name not in ("ld", "st") or self.is_local(op))
            if len(inputs) != 1 or op.guard or not (passes or op.name in _STEPPING):
                return False
            if self.deciders(op) or self.block_of[op].loop is not self._loop:
                return False
            op, carries = inputs[0], carries or self.carries(op)
            if op is start:
                return carries
        return False

    @cached_property
    def _changing(self) -> set[Op]:
        return closure(filter(self.carries, self.block_of), self._users.__getitem__)

    @cached_property
    def _users(self) -> dict[Op, list[Op]]:
        return reverse(self.block_of, self.inputs)

    @cached_property
    def _positions(self) -> dict[Op, int]:
        return {op: position for position, op in enumerate(self.block_of)}

    @cached_property
    def _stores(self) -> dict[str | None, list[Op]]:
        by_root: dict[str | None, list[Op]] = {}
        for op in self.effects:
            by_root.setdefault(None if op.name == INVOKE else self._memory[op].place.root, []).append(op)
        return by_root

    @cached_property
    def _control(self) -> dict[Block, list[Block]]:
        loop = self._loop
        onward = {
            block: [other for other in block.successors if other in loop and other is not loop.header]
            for block in self.blocks
        }
        return control_dependence(onward, loop.latch)
