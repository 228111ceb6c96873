"""Made-up device memory for pointer arguments."""

from array import array
from functools import cache
from typing import NamedTuple

from warpsan.bare.arguments import DEFAULT_SCALAR, LARGEST_REACH, Picked, Stated, Value, packed
from warpsan.bare.usage import Pointee
from warpsan.device.memory import GlobalMemory
from warpsan.source.types import Scalar

_FIRST_REACH = (4 << 10, 64 << 10)
_SCRAMBLE = 1031  # a prime above every period, so that its multiples visit each value once
_SEEDED_FLOATS = 1021
_UNSIGNED_CODES = {1: "B", 2: "H", 4: "I", 8: "Q"}


class Repeats(NamedTuple):
    """The integer buffers that hold the values below `period` over and over, in a scrambled order."""

    names: frozenset[str] = frozenset()
    period: int = 0
    distinct: bool = False  # each stretch holds the next `period` values instead, so that none repeats


class Buffer:
    """It outlives one launch, so that it stays as large as an earlier launch found it had to be."""

    def __init__(self, name: str, target: Pointee, given: Value | None) -> None:
        stated = given if isinstance(given, Stated) else None
        self.name, self.target, self.stated = name, target, stated
        self.before, self.after = (0, stated.size) if stated else _FIRST_REACH
        self.pointer = 0
        self.picked = given.elements if isinstance(given, Picked) else ()
        for offset, _ in self.picked:
            self.stretch_to(offset)
        self.rows = None
        if target.inner and not (stated and stated.contents):
            self.rows = Buffer(f"{name}[]", target.inner, None)

    def family(self) -> "list[Buffer]":
        return [self, *(self.rows.family() if self.rows else ())]

    @property
    def counts(self) -> bool:
        """Whether it is filled with 0, 1, 2..."""
        given = self.stated and (self.stated.contents or not self.stated.size)
        return not (given or self.rows or self.target.synchronises or self._scalar.is_real)

    @property
    def holds_cursors(self) -> bool:
        return self.target.cursors and not (self._scalar.is_real or (self.stated and self.stated.contents))

    @property
    def _scalar(self) -> Scalar:
        return self.target.scalar or DEFAULT_SCALAR

    def allocate(self, memory: GlobalMemory, repeats: Repeats, row_bytes: int, spacing: int) -> int:
        """Returns the pointer. A table of pointers gets rows `row_bytes` apart in one inner buffer."""
        if not self.after:
            return 0
        region = memory.allocate(self.before + self.after, name=self.name, defined=True)
        self.pointer = region.address + self.before
        count = -(-self.after // (8 if self.rows else self._scalar.size))
        if self.stated and self.stated.contents:
            contents = self.stated.contents
        elif self.rows:
            first = self.rows.allocate(memory, repeats, row_bytes, spacing)
            contents = array("Q", range(first, first + count * row_bytes, row_bytes)).tobytes()
        elif spacing and self.holds_cursors:
            limit = 1 << (8 * self._scalar.size)
            contents = packed(self._scalar, *(index * spacing % limit for index in range(count)))
        elif self.target.synchronises:
            contents = b""
        else:
            contents = self._made_up(count, repeats if self.name in repeats.names else Repeats())
        memory.write(self.pointer, contents[: self.after])
        for offset, element in self.picked:
            memory.write(self.pointer + offset, element)
        return self.pointer

    def _made_up(self, count: int, repeats: Repeats) -> bytes:
        scalar, lowest = self._scalar, 0 if self.target.indexes else -1
        pattern = _seeded(scalar, lowest) if scalar.is_real else _integers(scalar, count, repeats)
        return pattern * -(-count * scalar.size // len(pattern))

    def stretch_to(self, address: int) -> bool:
        """Grows to hold this address on the next launch, unless that is past the limit."""
        distance = address - self.pointer
        if self.stated or abs(distance) >= LARGEST_REACH:
            return False
        reach = min(2 << abs(distance).bit_length(), LARGEST_REACH)
        was = (self.before, self.after)
        if distance < 0:
            self.before = max(self.before, reach)
        else:
            self.after = max(self.after, reach)
        return (self.before, self.after) != was


def _integers(scalar: Scalar, count: int, repeats: Repeats) -> bytes:
    limit = 2 if scalar.family == "bool" else 1 << (8 * scalar.size)
    period = min(repeats.period, limit)
    length = period if period and not repeats.distinct else min(count, limit)
    ascending = array(_UNSIGNED_CODES[scalar.size], range(length))
    values, whole = ascending[:], length - length % (period or 1)
    for index in range(period):
        values[index:whole:period] = ascending[index * _SCRAMBLE % period : whole : period]
    return values.tobytes()


@cache
def _seeded(scalar: Scalar, lowest: int) -> bytes:
    """Values between `lowest` and 1, in a scrambled order: the powers of a primitive root."""
    values = (pow(10, 37 + index, _SEEDED_FLOATS) / (_SEEDED_FLOATS + 8) for index in range(_SEEDED_FLOATS))
    return packed(scalar, *(lowest + (1 - lowest) * value for value in values))
