"""The LLVM module of one form: a handler as `native.abi` describes, or an atomic's combiner."""

from functools import reduce
from operator import or_
from typing import NamedTuple

from warpsan.isa.rows import Slot
from warpsan.isa.types import PRED, U64
from warpsan.isa.values import Value, pattern, select
from warpsan.native.abi import OP_HEADER_WORDS, ORIGINS_OFFSET, TAINT_OFFSET
from warpsan.native.alu.emitter import Emitter
from warpsan.native.alu.form import PREDICATE, SINK, Form
from warpsan.native.alu.forms import definition
from warpsan.native.alu.frame import STORED_AS, OperandReader, OperandSlot, lanes
from warpsan.native.alu.taint import NEVER, Spread, TaintedSource, is_tainted, merge, spoiled_by, spread

CARRY_OFFSET = 4  # of the carry flag, a predicate that is never tainted, in `registers`

_PARAMETERS = "ptr %op, ptr %registers, ptr %warp, i64 %mask"


class Write(NamedTuple):
    address: str
    value: Value


def module(form: Form, tracked: bool) -> str:
    if form.opcode.startswith("atom."):
        code, head = _combiner(form), f"i64 @{form.symbol}(i64 %old, i64 %a, i64 %b)"
    else:
        code, head = _Handler(form, tracked).code, f"void @{form.symbol}({_PARAMETERS})"
    return code.function(head)


def _combiner(form: Form) -> Emitter:
    code = Emitter(lanes=1)
    row, modifiers = definition(form)
    words = zip(("%old", "%a", "%b"), row.slots(modifiers)[1], strict=False)
    (result,) = row.evaluate(modifiers, [code.splat(word, slot.type) for word, slot in words])
    code.do(f"ret i64 {code.let(f'bitcast {code.typed(result.bits.to(U64))} to i64')}")
    return code


class _Handler(OperandReader):
    def __init__(self, form: Form, tracked: bool) -> None:
        super().__init__(OP_HEADER_WORDS)
        code = self.code
        self.row, self.modifiers = definition(form)
        letters = iter("".join(form.shape))
        self.destinations, self.sources = (
            [self.place(slot, PREDICATE if slot.is_carry else next(letters)) for slot in slots]
            for slots in self.row.slots(self.modifiers)
        )
        self.next_op = self.offset("%op", 8 * next(self.words))
        self.mask = self.active = code.let("trunc i64 %mask to i32")
        self.guard = self.apply_guard() if form.guarded else None

        values = [self.read(place) for place in self.sources]
        results = self.row.evaluate(self.modifiers, values)
        writes = [
            Write(place.where, self.stored(place, result))
            for place, result in zip(self.destinations, results, strict=True)
            if place.letter != SINK
        ]
        for write in writes:
            code.name(write.value)
        if tracked:
            self.track(values, writes)
        else:
            self.finish(writes)

    def place(self, slot: Slot, letter: str) -> OperandSlot:
        if slot.is_carry:
            return OperandSlot(letter, PRED, self.offset("%registers", CARRY_OFFSET))
        if letter == SINK:
            return OperandSlot(letter, slot.type, "")
        return self.next_place(slot.type, letter)

    def apply_guard(self) -> OperandSlot:
        code = self.code
        field = code.let(f"load i32, ptr {self.offset('%op', 12)}")
        address = self.offset("%registers", code.let(f"zext i32 {code.let(f'and i32 {field}, -2')} to i64"))
        flip = code.let(f"sub i32 0, {code.let(f'and i32 {field}, 1')}")
        holds = code.let(f"xor i32 {code.let(f'load i32, ptr {address}')}, {flip}")
        self.active = code.let(f"and i32 {self.mask}, {holds}")
        return OperandSlot(PREDICATE, PRED, address, may_be_tainted=True)

    def stored(self, place: OperandSlot, value: Value) -> Value:
        """A register wider than the type gets the value extended."""
        return (value if value.type.signed else value.bits).to(STORED_AS[place.letter])

    def store(self, write: Write, mask: str | None) -> None:
        """Writes the lanes in `mask`, or all of them."""
        code, (address, value) = self.code, write
        if value.type != PRED:
            if mask is not None:
                # Volatile, or LLVM makes a masked store, which is very slow on AMD's AVX2 processors.
                value = select(lanes(mask), value, self.load(address, value.type, volatile=True))
            code.do(f"store {code.typed(value)}, ptr {address}, align 64")
            return
        new = code.mask(value)
        if mask is not None:
            old = code.let(f"load i32, ptr {address}")
            changes = code.let(f"and i32 {code.let(f'xor i32 {old}, {new}')}, {mask}")
            new = code.let(f"xor i32 {old}, {changes}")
        code.do(f"store i32 {new}, ptr {address}")

    def finish(self, writes: list[Write]) -> None:
        code = self.code
        if any(write.value.type != PRED for write in writes):
            partial = code.branch(code.let(f"icmp eq i32 {self.active}, -1"))
            self.leave(writes, None)
            code.begin(partial)
        self.leave(writes, self.active)

    def leave(self, writes: list[Write], mask: str | None) -> None:
        for write in writes:
            self.store(write, mask)
        handler = self.code.let(f"load ptr, ptr {self.next_op}")
        self.code.do(f"musttail call void {handler}({_PARAMETERS.replace('%op', self.next_op)})")
        self.code.do("ret void")

    def track(self, values: list[Value], writes: list[Write]) -> None:
        code = self.code
        places = [*self.sources, *filter(None, [self.guard])]
        taints = [self.load_as(place, TAINT_OFFSET) if place.may_be_tainted else None for place in places]
        cleared = [
            Write(self.offset(place.where, TAINT_OFFSET), pattern(STORED_AS[place.letter], 0))
            for place in self.destinations
            if place.may_be_tainted
        ]
        tainted = [is_tainted(taint) for taint in taints if taint is not None]
        if not tainted:
            self.finish(writes + cleared)
            return
        affected = code.let(f"and i32 {code.mask(reduce(or_, tainted))}, {self.mask}")
        slow = code.branch(code.let(f"icmp eq i32 {affected}, 0"))
        self.finish(writes + cleared)
        code.begin(slow)
        sources = [
            TaintedSource(value) if taint is None else TaintedSource(value, taint, self.origins(place))
            for place, value, taint in zip(self.sources, values, taints, strict=False)
        ]
        for write in self.taint_writes(sources, taints[-1]):
            self.store(write, self.mask)
        self.leave(writes, self.active)

    def taint_writes(self, sources: list[TaintedSource], guard_taint: Value | None) -> list[Write]:
        """The destinations' taint and origins, for every lane of the mask, whatever its guard says."""
        writes = []
        for place, reaches in zip(self.destinations, spread(self.row, self.modifiers, sources), strict=True):
            if not place.may_be_tainted:
                continue
            taint, origins = merge(reaches, place.type)
            taint = self.stored(place, taint)
            taint_address = self.offset(place.where, TAINT_OFFSET)
            if self.guard and guard_taint is not None:
                # As for selp: taint follows the value chosen, and a tainted choice spoils either.
                ran = lanes(self.active)
                taint = select(ran, taint, self.load(taint_address, taint.type))
                chosen = Spread(taint, NEVER, select(ran, origins, self.origins(place)))
                choice = spoiled_by(guard_taint, self.origins(self.guard), taint.type)
                taint, origins = merge([chosen, choice], taint.type)
            writes += [Write(taint_address, taint), Write(self.offset(place.where, ORIGINS_OFFSET), origins)]
        return writes
