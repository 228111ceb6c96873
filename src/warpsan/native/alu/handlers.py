"""The LLVM module of one form: a handler as `native.abi` describes, or an atomic operation's combiner."""

from functools import reduce
from itertools import count
from typing import NamedTuple

from warpsan.isa.rows import Slot
from warpsan.isa.types import PRED, U32, U64, Type, integer
from warpsan.isa.values import Value, pattern, select
from warpsan.native.abi import DOUBT_OFFSET, LANES, OP_HEADER_WORDS, ORIGINS_OFFSET
from warpsan.native.alu.doubt import ALWAYS, NEVER, Reach, Source, everywhere, is_doubtful, merge, spread
from warpsan.native.alu.emitter import Emitter
from warpsan.native.alu.form import DOUBLE_WORD, IMMEDIATE, NEGATED, PREDICATE, SINK, WORD, Form
from warpsan.native.alu.forms import definition

CARRY_OFFSET = 4  # of the carry flag, a predicate that is never in doubt, in `registers`

_PARAMETERS = "ptr %op, ptr %registers, ptr %warp, i64 %mask"
_ATTRIBUTES = 'nounwind "prefer-vector-width"="512" "min-legal-vector-width"="512"'
_STORED_AS = {WORD: U32, DOUBLE_WORD: U64, PREDICATE: PRED, NEGATED: PRED}


class Place(NamedTuple):
    letter: str
    type: Type
    where: str  # the IR name of a register's address, or of an immediate
    may_doubt: bool = False


class Write(NamedTuple):
    address: str
    value: Value


def lanes(mask: str) -> Value:
    return Value("mask", PRED, detail=mask)


def module(form: Form, tracked: bool) -> str:
    if form.opcode.startswith("atom."):
        code, head = _combiner(form), f"i64 @{form.symbol}(i64 %old, i64 %a, i64 %b)"
    else:
        code, head = _Handler(form, tracked).code, f"void @{form.symbol}({_PARAMETERS})"
    return "\n".join(
        (f"define {head} {_ATTRIBUTES} align 32 {{", code.body(), "}", *sorted(code.declarations))
    )


def _combiner(form: Form) -> Emitter:
    code = Emitter(lanes=1)
    row, modifiers = definition(form)
    words = zip(("%old", "%a", "%b"), row.slots(modifiers)[1], strict=False)
    (result,) = row.evaluate(modifiers, [code.splat(word, slot.type) for word, slot in words])
    code.do(f"ret i64 {code.let(f'bitcast {code.typed(result.bits.to(U64))} to i64')}")
    return code


class _Handler:
    def __init__(self, form: Form, tracked: bool) -> None:
        self.code = code = Emitter(LANES)
        self.row, self.modifiers = definition(form)
        self.words = count(OP_HEADER_WORDS)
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

    def offset(self, address: str, by: int | str) -> str:
        return self.code.let(f"getelementptr i8, ptr {address}, i64 {by}")

    def place(self, slot: Slot, letter: str) -> Place:
        if slot.is_carry:
            return Place(letter, PRED, self.offset("%registers", CARRY_OFFSET))
        if letter == SINK:
            return Place(letter, slot.type, "")
        word = self.code.let(f"load i64, ptr {self.offset('%op', 8 * next(self.words))}")
        if letter == IMMEDIATE:
            return Place(letter, slot.type, word)
        return Place(letter, slot.type, self.offset("%registers", word), may_doubt=True)

    def apply_guard(self) -> Place:
        code = self.code
        field = code.let(f"load i32, ptr {self.offset('%op', 12)}")
        address = self.offset("%registers", code.let(f"zext i32 {code.let(f'and i32 {field}, -2')} to i64"))
        flip = code.let(f"sub i32 0, {code.let(f'and i32 {field}, 1')}")
        holds = code.let(f"xor i32 {code.let(f'load i32, ptr {address}')}, {flip}")
        self.active = code.let(f"and i32 {self.mask}, {holds}")
        return Place(PREDICATE, PRED, address, may_doubt=True)

    def load(self, address: str, type: Type, volatile: bool = False) -> Value:
        if type == PRED:
            return lanes(self.code.let(f"load i32, ptr {address}"))
        access = f"load {'volatile ' * volatile}{self.code.vector(type)}, ptr {address}, align 64"
        return Value("input", type, detail=self.code.let(access))

    def load_as(self, place: Place, offset: int = 0) -> Value:
        whole = self.load(self.offset(place.where, offset), _STORED_AS[place.letter])
        return whole.to(integer(place.type.bits)).view(place.type)

    def read(self, place: Place) -> Value:
        if place.letter == IMMEDIATE:
            return self.code.splat(place.where, place.type)
        return ~self.load_as(place) if place.letter == NEGATED else self.load_as(place)

    def stored(self, place: Place, value: Value) -> Value:
        """A register wider than the type gets the value extended."""
        return (value if value.type.signed else value.bits).to(_STORED_AS[place.letter])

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
            Write(self.offset(place.where, DOUBT_OFFSET), pattern(_STORED_AS[place.letter], 0))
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

    def origins(self, place: Place) -> Value:
        return self.load(self.offset(place.where, ORIGINS_OFFSET), U64)

    def doubt_writes(self, sources: list[Source], guard_doubt: Value | None) -> list[Write]:
        """The destinations' doubt and origins, for every lane of the mask, whatever its guard says."""
        writes = []
        for place, reaches in zip(self.destinations, spread(self.row, self.modifiers, sources), strict=True):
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
