"""Moves local variables into registers, so that the analyses see a debug build as they do an optimised one.

A slot moves only if every access to it is known, has one size, and follows a write. So each fault that
local memory could have shown is still shown.
"""

from collections import Counter

from warpsan.lowering.ir.layout import GENERIC_LOCAL, Layout, local_symbol
from warpsan.lowering.ir.liveness import Liveness
from warpsan.lowering.ir.ops import Operation, Routine, width_class
from warpsan.lowering.passes.folding import FOLDED, fold
from warpsan.model.qualifiers import Space
from warpsan.ptx.instruction import Address, Register, Symbol
from warpsan.ptx.variables import TYPE_BITS

Slot = tuple[str, int, int]  # the variable, an offset and a size
Holder = int | Slot  # a register or a slot
_ONLY_INSPECT = ("setp", "isspacep")


def promote_locals(routine: Routine, layout: Layout) -> bool:
    """Returns whether any slot moved."""
    stay: set[Slot] = set()
    while layout.local_sizes:
        pointers = _Pointers(routine, layout, stay)
        accesses = {op: slot for op, slot in pointers.accesses.items() if pointers.is_free(slot)}
        if not accesses:
            return False
        registers = {
            slot: routine.new_register(width_class(8 * slot[2])) for slot in dict.fromkeys(accesses.values())
        }
        before = [block.ops for block in routine.blocks]
        for block in routine.blocks:
            block.ops = [
                _as_move(routine, op, registers[accesses[op]]) if op in accesses else op for op in block.ops
            ]
        unwritten = Liveness(routine).before[routine.blocks[0]]
        unsafe = {slot for slot, register in registers.items() if register in unwritten}
        unsafe |= pointers.overlapping().intersection(registers)
        if not unsafe:
            return True
        stay |= unsafe
        for block, ops in zip(routine.blocks, before, strict=True):
            block.ops = ops
    return False


def _as_move(routine: Routine, op: Operation, register: int) -> Operation:
    kind, width = op.effect.type, routine.widths[register]
    guard = op.uses[-1:] if op.guard else []
    if op.name == "st":
        move = routine.move(register, op.uses[1], op)
        if op.uses[1] < 0 and TYPE_BITS[kind] == width:
            move.modifiers = (kind,)  # which says how to read a literal
    else:
        move, target = routine.move(op.defs[0], register, op), op.shape[0]
        assert isinstance(target, Register)
        if target.bits > TYPE_BITS[kind]:
            sign = "s" if kind[0] == "s" else "u"
            move.name, move.modifiers = "cvt", (f"{sign}{target.bits}", f"{sign}{TYPE_BITS[kind]}")
            move.shape = (target, Register(0, width))
    move.guard = op.guard
    move.uses += guard
    return move


class _Pointers:
    """Follows the addresses of local variables through registers and slots, in no order.

    A holder is absent from `_values` until something is written to it, and None unless that is one address.
    """

    def __init__(self, routine: Routine, layout: Layout, stay: set[Slot]) -> None:
        self.accesses: dict[Operation, Slot] = {}
        self._routine = routine
        self._layout = layout
        self._stay = set(stay)
        self._values: dict[Holder, Symbol | None] = {}
        self._escaped: set[str] = set()
        self._slots: dict[str, set[Slot]] = {}
        self._readers: dict[Holder, list[Operation]] = {}
        self._pending = dict.fromkeys(reversed(list(routine.ops())))  # a stack without repeats
        for op in self._pending:
            for value in op.uses:
                if value >= 0:
                    self._readers.setdefault(value, []).append(op)
        while self._pending:
            self._visit(self._pending.popitem()[0])

    def is_free(self, slot: Slot) -> bool:
        return slot[0] not in self._escaped and slot not in self._stay

    def overlapping(self) -> set[Slot]:
        covered = {
            slot: [(slot[0], slot[1] + at) for at in range(slot[2])]
            for slots in self._slots.values()
            for slot in slots
        }
        users = Counter(byte for each in covered.values() for byte in each)
        return {slot for slot, each in covered.items() if any(users[byte] > 1 for byte in each)}

    def _visit(self, op: Operation) -> None:
        if op.name in ("ld", "st") and self._is_unknown(op.uses[0]):
            return
        sources = op.sources
        result = None
        if op.name in ("ld", "st") and (slot := self._slot(op)):
            self._access(op, slot, sources[1:])
            return
        if op.name in FOLDED and op.name not in _ONLY_INSPECT and len(op.defs) == 1 and sources:
            if self._is_unknown(sources[0]):
                return
            result = self._offset(op, sources)
        if result is None and op.name not in _ONLY_INSPECT:
            for value in sources:
                self._escape(self._value(value))
        for value in op.defs:
            self._write(value, result)

    def _is_unknown(self, value: int) -> bool:
        return value >= 0 and value not in self._values

    def _value(self, value: int) -> Symbol | None:
        if value >= 0:
            return self._values.get(value)
        constant = self._routine.constants[value]
        is_local = isinstance(constant, Symbol) and local_symbol(constant.name) in self._layout.local_sizes
        return constant if isinstance(constant, Symbol) and is_local else None

    def _offset(self, op: Operation, sources: list[int]) -> Symbol | None:
        first, others = self._value(sources[0]), sources[1:]
        if not first or max(others, default=-1) >= 0 or not isinstance(op.shape[0], Register):
            return None
        result = fold(op, [first, *(self._routine.constants[value] for value in others)], self._layout)
        return result if isinstance(result, Symbol) and op.shape[0].bits == 64 else None

    def _slot(self, op: Operation) -> Slot | None:
        """The bytes that a plain load or store moves, if they are an aligned part of a local variable."""
        base, effect = self._value(op.uses[0]), op.effect
        if not base or TYPE_BITS.get(effect.type, 0) not in (8, 16, 32, 64):
            return None
        space = Space.GENERIC if self._layout.spaces[base.name] == GENERIC_LOCAL else Space.LOCAL
        if not effect.is_plain or effect.space is not space:
            return None
        address, variable = op.shape[op.name == "ld"], local_symbol(base.name)
        assert isinstance(address, Address)
        offset = base.offset + address.offset
        size = effect.bits // 8 * effect.vector
        is_inside = 0 <= offset <= self._layout.local_sizes[variable] - size
        is_aligned = not (self._layout.addresses[variable] + offset) % size
        return (variable, offset, size) if is_inside and is_aligned else None

    def _access(self, op: Operation, slot: Slot, stored: list[int]) -> None:
        if op not in self.accesses:
            self.accesses[op] = slot
            self._slots.setdefault(slot[0], set()).add(slot)
            if op.name == "ld":
                self._readers.setdefault(slot, []).append(op)
            if not _is_scalar(op):
                self._stay.add(slot)
        if not self.is_free(slot) or slot[2] != 8:
            self._write(slot, None)
        for value in stored:
            if not self._is_unknown(value):
                self._write(slot, self._value(value))
        if slot in self._values:
            for value in op.defs:
                self._write(value, self._values[slot])

    def _write(self, holder: Holder, new: Symbol | None) -> None:
        if holder in self._values:
            if (old := self._values[holder]) == new:
                return
            self._values[holder] = None
            self._escape(old)
            self._escape(new)
            if old is None:
                return
        else:
            self._values[holder] = new
        self._revisit(holder)

    def _revisit(self, holder: Holder) -> None:
        for op in self._readers.get(holder, ()):
            self._pending.setdefault(op)

    def _escape(self, address: Symbol | None) -> None:
        """Anything may now read or write the variable, and so reach those that it points to."""
        reached = [address] if address else []
        while reached:
            variable = local_symbol(reached.pop().name)
            if variable not in self._escaped:
                self._escaped.add(variable)
                for slot in self._slots.get(variable, ()):
                    if held := self._values.get(slot):
                        reached.append(held)
                    self._values[slot] = None
                    self._revisit(slot)


def _is_scalar(op: Operation) -> bool:
    """Whether one move or conversion can stand for this load or store."""
    bits, data = op.effect.bits, op.shape[op.name == "st"]
    if len(op.shape) != 2 or not isinstance(data, Register):
        return op.name == "st" and len(op.shape) == len(op.sources) == 2 and op.uses[1] < 0
    return data.bits >= bits and (op.name == "ld" or width_class(data.bits) == width_class(bits))
