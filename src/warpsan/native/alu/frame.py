"""Reads operands in a generated function, whose `%op` and `%registers` are as `native.abi` describes."""

from itertools import count
from typing import NamedTuple

from warpsan.isa.types import PRED, U32, U64, Type, integer
from warpsan.isa.values import Value
from warpsan.native.abi import LANES, ORIGINS_OFFSET
from warpsan.native.alu.emitter import Emitter
from warpsan.native.alu.form import DOUBLE_WORD, IMMEDIATE, NEGATED, PREDICATE, WORD

STORED_AS = {WORD: U32, DOUBLE_WORD: U64, PREDICATE: PRED, NEGATED: PRED}


class OperandSlot(NamedTuple):
    letter: str
    type: Type
    where: str  # the IR name of a register's address, or of an immediate
    may_be_tainted: bool = False


def lanes(mask: str) -> Value:
    return Value("mask", PRED, detail=mask)


class OperandReader:
    def __init__(self, first_word: int) -> None:
        self.code = Emitter(LANES)
        self.words = count(first_word)

    def offset(self, address: str, by: int | str) -> str:
        return self.code.let(f"getelementptr i8, ptr {address}, i64 {by}")

    def next_place(self, type: Type, letter: str) -> OperandSlot:
        return self.place_at(self.offset("%op", 8 * next(self.words)), type, letter)

    def place_at(self, word_address: str, type: Type, letter: str) -> OperandSlot:
        word = self.code.let(f"load i64, ptr {word_address}")
        if letter == IMMEDIATE:
            return OperandSlot(letter, type, word)
        return OperandSlot(letter, type, self.offset("%registers", word), may_be_tainted=True)

    def load(self, address: str, type: Type, volatile: bool = False) -> Value:
        if type == PRED:
            return lanes(self.code.let(f"load i32, ptr {address}"))
        access = f"load {'volatile ' * volatile}{self.code.vector(type)}, ptr {address}, align 64"
        return Value("input", type, detail=self.code.let(access))

    def load_as(self, place: OperandSlot, offset: int = 0) -> Value:
        whole = self.load(self.offset(place.where, offset), STORED_AS[place.letter])
        return whole.to(integer(place.type.bits)).view(place.type)

    def read(self, place: OperandSlot) -> Value:
        if place.letter == IMMEDIATE:
            return self.code.splat(place.where, place.type)
        return ~self.load_as(place) if place.letter == NEGATED else self.load_as(place)

    def origins(self, place: OperandSlot) -> Value:
        return self.load(self.offset(place.where, ORIGINS_OFFSET), U64)
