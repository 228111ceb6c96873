"""The LLVM module of one form: a handler as `native.abi` describes, an atomic's combiner, or a wgmma."""

from functools import reduce
from typing import NamedTuple

from warpsan.isa.rows import Slot
from warpsan.isa.types import PRED, U64
from warpsan.isa.values import Value, pattern, select
from warpsan.native.abi import DOUBT_OFFSET, OP_HEADER_WORDS, ORIGINS_OFFSET
from warpsan.native.alu.doubt import ALWAYS, NEVER, Reach, Source, everywhere, is_doubtful, merge, spread
from warpsan.native.alu.emitter import Emitter
from warpsan.native.alu.form import PREDICATE, SINK, Form
from warpsan.native.alu.forms import definition
from warpsan.native.alu.frame import STORED_AS, Frame, Place, lanes
from warpsan.native.matrix import product
from warpsan.native.matrix.doubt import ACROSS_LANES, spread_across_lanes

CARRY_OFFSET = 4  # of the carry flag, a predicate that is never in doubt, in `registers`

_PARAMETERS = "ptr %op, ptr %registers, ptr %warp, i64 %mask"


class Write(NamedTuple):
    address: str
    value: Value


def module(form: Form, tracked: bool) -> str:
    if form.opcode.startswith("wgmma."):
        return product.module(form, tracked)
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


class _Handler(Frame):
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

    def place(self, slot: Slot, letter: str) -> Place:
        if slot.is_carry:
            return Place(letter, PRED, self.offset("%registers", CARRY_OFFSET))
        if letter == SINK:
            return Place(letter, slot.type, "")
        return self.next_place(slot.type, letter)

    def apply_guard(self) -> Place:
        code = self.code
        field = code.let(f"load i32, ptr {self.offset('%op', 12)}")
        address = self.offset("%registers", code.let(f"zext i32 {code.let(f'and i32 {field}, -2')} to i64"))
        flip = code.let(f"sub i32 0, {code.let(f'and i32 {field}, 1')}")
        holds = code.let(f"xor i32 {code.let(f'load i32, ptr {address}')}, {flip}")
        self.active = code.let(f"and i32 {self.mask}, {holds}")
        return Place(PREDICATE, PRED, address, may_doubt=True)

    def stored(self, place: Place, value: Value) -> Value:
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
            known = dict(code.known)
            self.leave(writes, None)
            code.known = known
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
        doubts = [self.load_as(place, DOUBT_OFFSET) if place.may_doubt else None for place in places]
        cleared = [
            Write(self.offset(place.where, DOUBT_OFFSET), pattern(STORED_AS[place.letter], 0))
            for place in self.destinations
            if place.may_doubt
        ]
        doubtful = [is_doubtful(doubt) for doubt in doubts if doubt is not None]
        if not doubtful:
            self.finish(writes + cleared)
            return
        affected = code.let(f"and i32 {code.mask(reduce(Value.__or__, doubtful))}, {self.mask}")
        slow = code.branch(code.let(f"icmp eq i32 {affected}, 0"))
        known = dict(code.known)
        self.finish(writes + cleared)
        code.known = known
        code.begin(slow)
        sources = [
            Source(value) if doubt is None else Source(value, doubt, self.origins(place))
            for place, value, doubt in zip(self.sources, values, doubts, strict=False)
        ]
        for write in self.doubt_writes(sources, doubts[-1]):
            self.store(write, self.mask)
        self.leave(writes, self.active)

    def doubt_writes(self, sources: list[Source], guard_doubt: Value | None) -> list[Write]:
        """The destinations' doubt and origins, for every lane of the mask, whatever its guard says."""
        writes = []
        if self.row.flow in ACROSS_LANES:
            by_destination = spread_across_lanes(self.row, self.modifiers, sources)
        else:
            by_destination = spread(self.row, self.modifiers, sources)
        for place, reaches in zip(self.destinations, by_destination, strict=True):
            if not place.may_doubt:
                continue
            doubt, origins = merge(reaches, place.type)
            doubt = self.stored(place, doubt)
            doubt_address = self.offset(place.where, DOUBT_OFFSET)
            if self.guard and guard_doubt is not None:
                # As for selp: doubt follows the value chosen, and a doubtful choice spoils either.
                ran = lanes(self.active)
                doubt = select(ran, doubt, self.load(doubt_address, doubt.type))
                chosen = Reach(doubt, NEVER, select(ran, origins, self.origins(place)))
                choice = Reach(everywhere(guard_doubt, doubt.type), ALWAYS, self.origins(self.guard))
                doubt, origins = merge([chosen, choice], doubt.type)
            writes += [Write(doubt_address, doubt), Write(self.offset(place.where, ORIGINS_OFFSET), origins)]
        return writes
