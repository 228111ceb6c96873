"""The LLVM module of one wgmma form. It gathers the shared operands, then multiplies eight columns a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from operator import or_

from warpsan.isa import warpgroups
from warpsan.isa.matrices import multiply, register_type, transpose
from warpsan.isa.types import PRED, U32, U64
from warpsan.isa.values import LANE, Value, pattern, select
from warpsan.isa.warpgroups import CHUNK_BYTES, CHUNKS_A_STRIP, MatrixDescriptor
from warpsan.native.abi import LANES, ORIGINS_OFFSET, TAINT_OFFSET
from warpsan.native.alu.form import IMMEDIATE, WORD, Form
from warpsan.native.alu.frame import OperandReader, OperandSlot
from warpsan.native.alu.taint import Fragment, TaintedSource, merge, spoiled_by, spread_in_tile
from warpsan.native.wgmma.forms import NEGATES, TRANSPOSES_A, TRANSPOSES_B, Request

STRIP_BYTES = CHUNK_BYTES * CHUNKS_A_STRIP
_CHUNK = "<4 x i32>"


def module(form: Form, tracked: bool) -> str:
    head = f"i64 @{form.symbol}(ptr %op, ptr %registers, ptr %request)"
    constants = (
        f"@zeros = private constant {_CHUNK} zeroinitializer",
        f"@ones = private constant {_CHUNK} splat (i32 -1)",
    )
    return "\n".join((*constants, _Product(form, tracked).code.function(head)))


class _Product(OperandReader):
    def __init__(self, form: Form, tracked: bool) -> None:
        found = warpgroups.match(form.opcode)
        assert found
        self.modifiers, strips = found
        self.held = register_type(self.modifiers.type)
        self.registers_a_strip = 4 // self.held.packed
        super().__init__(first_word=strips * self.registers_a_strip)
        code, self.tracked = self.code, tracked
        a_letters, b_letter, scale_letter, self.options = form.shape
        a_in_shared = len(a_letters) == 1
        a_places = [self.next_place(U64 if a_in_shared else U32, letter) for letter in a_letters]
        b_place, scale = self.next_place(U64, b_letter), self.next_place(PRED, scale_letter)
        self.request = [code.let(f"load i64, ptr {self.offset('%request', 8 * word)}") for word in Request]

        a_strips = 2 * a_in_shared
        chunks = (a_strips + strips) * CHUNKS_A_STRIP
        self.addresses = code.reserve(4 * (chunks + LANES))
        self.data, self.taint = (code.reserve(CHUNK_BYTES * chunks) for _ in range(2))
        if a_in_shared:
            first_strip = code.splat(self.request[Request.WARP], U32) * a_strips
            self.locate(a_places[0], TRANSPOSES_A, first_strip, a_strips, 0)
        self.locate(b_place, TRANSPOSES_B, pattern(U32, 0), strips, a_strips * CHUNKS_A_STRIP)
        self.gather(chunks)

        if a_in_shared:
            upper, lower = (self.strip(str(number), TRANSPOSES_A) for number in range(a_strips))
            a = [upper[0], lower[0], upper[1], lower[1]]
        else:
            a = [self.source(place) for place in a_places]
        if NEGATES in self.options:
            factor = self.modifiers.types[1]
            signs = sum(factor.sign_bit << start for start in range(0, 32, factor.bits))
            a = [one._replace(value=one.value ^ signs) for one in a]
        keeps = self.source(scale)
        for one in a:
            code.name(one.value)
        with self.loop(strips) as number:
            b = self.strip(code.let(f"add i64 {number}, {a_strips}"), TRANSPOSES_B)
            self.multiply(number, a, b, keeps)
        code.do(f"ret i64 {chunks}")

    @contextmanager
    def loop(self, end: int, step: int = 1) -> Iterator[str]:
        code = self.code
        counter, body, after = code.reserve(8), code.fresh(), code.fresh()
        code.do(f"store i64 0, ptr {counter}")
        code.jump(body)
        code.begin(body)
        index = code.let(f"load i64, ptr {counter}")
        yield index
        following = code.let(f"add i64 {index}, {step}")
        code.do(f"store i64 {following}, ptr {counter}")
        code.do(f"br i1 {code.let(f'icmp ult i64 {following}, {end}')}, label %{body}, label %{after}")
        code.begin(after)

    def element(self, array: str, index: str, size: int) -> str:
        return self.code.let(f"getelementptr [{size} x i8], ptr {array}, i64 {index}")

    def pointer(self, word: Request) -> str:
        return self.code.let(f"inttoptr i64 {self.request[word]} to ptr")

    def locate(
        self, descriptor: OperandSlot, transposes: str, first_strip: Value, strips: int, start: int
    ) -> None:
        """Lists a matrix's chunks from the entry `start` on, for `gather` and for the caller."""
        code = self.code
        word = descriptor.where
        if descriptor.letter != IMMEDIATE:
            word = code.let(f"load i64, ptr {word}")
        layout = MatrixDescriptor.of(code.splat(word, U64), transposes in self.options)
        with self.loop(strips * CHUNKS_A_STRIP, LANES) as first:
            index = code.splat(first, U32) + LANE
            for array, addresses in (
                (self.addresses, layout.address(first_strip, index)),
                (self.pointer(Request.CHUNKS), layout.address_in_runs(first_strip, strips, index)),
            ):
                entry = self.element(self.offset(array, 4 * start), first, 4)
                code.do(f"store {code.typed(addresses)}, ptr {entry}, align 4")

    def gather(self, chunks: int) -> None:
        code = self.code
        with self.loop(chunks) as index:
            listed = code.let(f"load i32, ptr {self.element(self.addresses, index, 4)}")
            address = code.let(f"zext i32 {listed} to i64")
            end = code.let(f"add i64 {address}, {CHUNK_BYTES}")
            inside = code.let(f"icmp ule i64 {end}, {self.request[Request.SHARED_BYTES]}")

            def read(memory: Request, exists: str, otherwise: str) -> str:
                there = self.offset(self.pointer(memory), address)
                chosen = code.let(f"select i1 {exists}, ptr {there}, ptr {otherwise}")
                return code.let(f"load {_CHUNK}, ptr {chosen}, align 1")

            data = read(Request.SHARED, inside, "@zeros")
            code.do(f"store {_CHUNK} {data}, ptr {self.element(self.data, index, CHUNK_BYTES)}")
            if self.tracked:
                has_map = code.let(f"icmp ne i64 {self.request[Request.DEFINED]}, 0")
                defined = read(Request.DEFINED, code.let(f"and i1 {inside}, {has_map}"), "@ones")
                taint = code.let(f"xor {_CHUNK} {defined}, splat (i32 -1)")
                code.do(f"store {_CHUNK} {taint}, ptr {self.element(self.taint, index, CHUNK_BYTES)}")

    def strip(self, number: str, transposes: str) -> list[TaintedSource]:
        """A gathered strip, as two registers."""

        def cores(array: str) -> list[Value]:
            start = self.element(array, number, STRIP_BYTES)
            loaded = [self.load(self.offset(start, half * STRIP_BYTES // 2), U32) for half in (0, 1)]
            return list(map(transpose, loaded)) if transposes in self.options else loaded

        if not self.tracked:
            return [TaintedSource(core) for core in cores(self.data)]
        origins = self.code.splat(self.request[Request.ORIGINS], U64)
        pairs = zip(cores(self.data), cores(self.taint), strict=True)
        return [TaintedSource(value, taint, origins) for value, taint in pairs]

    def source(self, place: OperandSlot) -> TaintedSource:
        if self.tracked and place.may_be_tainted:
            return TaintedSource(self.read(place), self.load_as(place, TAINT_OFFSET), self.origins(place))
        return TaintedSource(self.read(place))

    def multiply(self, strip: str, a: Fragment, b: Fragment, keeps: TaintedSource) -> None:
        words = self.element("%op", strip, 8 * self.registers_a_strip)
        places = [
            self.place_at(self.offset(words, 8 * n), self.held, WORD) for n in range(self.registers_a_strip)
        ]

        def kept(value: Value) -> Value:
            return select(keeps.value, value, pattern(self.held, 0))

        c = [
            TaintedSource(kept(value), None if taint is None else kept(taint), origins)
            for value, taint, origins in map(self.source, places)
        ]
        results = multiply(self.modifiers, *([one.value for one in group] for group in (a, b, c)))
        for place, result in zip(places, results, strict=True):
            self.put(place, 0, result)
        if self.tracked:
            self.track(places, a, b, c, keeps)

    def put(self, place: OperandSlot, offset: int, value: Value) -> None:
        self.code.do(f"store {self.code.typed(value)}, ptr {self.offset(place.where, offset)}, align 64")

    def track(
        self, places: list[OperandSlot], a: Fragment, b: Fragment, c: Fragment, keeps: TaintedSource
    ) -> None:
        code, after = self.code, self.code.fresh()
        tainted = reduce(or_, (one.taint.bits for one in (*a, *b, *c) if one.taint is not None)) != 0
        choice = []
        if keeps.taint is not None:
            tainted |= keeps.taint
            choice.append(spoiled_by(keeps.taint, keeps.origins, self.held))
        slow = code.branch(code.let(f"icmp eq i32 {code.mask(tainted)}, 0"))
        for place in places:
            self.put(place, TAINT_OFFSET, pattern(U32, 0))
        code.jump(after)
        code.begin(slow)
        for place, reaches in zip(places, spread_in_tile(self.held, a, b, c), strict=True):
            taint, origins = merge(reaches + choice, self.held)
            self.put(place, TAINT_OFFSET, taint)
            self.put(place, ORIGINS_OFFSET, origins)
        code.jump(after)
        code.begin(after)
