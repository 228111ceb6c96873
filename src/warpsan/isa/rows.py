"""A table row: an instruction's syntax, the types it accepts, and its meaning.

The syntax follows the PTX manual. `{.a|.b}` is an optional choice of modifiers and `(.a|.b)` a required one;
`.T`, `.S`, `.U` and `.V` stand for the row's sets of types, in order. The first operand is the destination,
and `a|b` is a vector or a pair of predicates. An operand has type T unless it says otherwise: `:wide` is
twice as wide, and `:part` is an equal share of T. `CF` is the carry flag, which programs do not write out.
"""

import re
from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import cached_property
from itertools import product
from typing import NamedTuple

from warpsan.isa.types import PRED, TYPES, Type, integer
from warpsan.isa.values import Value, elements, join

PLACEHOLDERS = "TSUV"
ROUNDINGS = ("rn", "rz", "rm", "rp")
ROUNDING = ".rn|.rz|.rm|.rp"


class Modifiers(NamedTuple):
    flags: frozenset[str]
    types: tuple[Type, ...]

    def has(self, flag: str) -> bool:
        return flag in self.flags

    def among(self, *choices: str) -> str | None:
        return next((choice for choice in choices if choice in self.flags), None)

    @property
    def type(self) -> Type:
        return self.types[0]

    @property
    def rounding(self) -> str:
        return self.among(*ROUNDINGS) or "rn"


Meaning = Callable[..., Value | list[Value]]  # of the Modifiers and then the sources


class Flow(Enum):
    """Which bits of the result an undefined source bit can reach."""

    COMPUTES = auto()  # all of them
    MOVES = auto()  # those it is copied to, if it is in the row's `data` sources; the others steer
    SHIFTS = auto()  # as MOVES, but only whole bytes count as copied
    REBASES = auto()  # the same bit
    AND = auto()  # the same bit, unless the other source decides it
    OR = auto()
    MULTIPLIES = auto()  # all of them, unless the other factor is zero
    PAIRS = auto()  # the upper half from the first source, and the lower from the second
    TILES = auto()  # a whole row or column of a matrix product
    TRANSPOSES = auto()  # those it is copied to, in another lane


class Slot(NamedTuple):
    type: Type
    is_carry: bool = False


class Row:
    def __init__(
        self,
        syntax: str,
        types: str | tuple[str, ...],
        meaning: Meaning,
        flow: Flow = Flow.COMPUTES,
        data: int = 4,
    ) -> None:
        self.opcode, _, self.operands = syntax.partition(" ")
        self.name = re.split(r"[.{(]", self.opcode, maxsplit=1)[0]
        self.types = [names.split() for names in ((types,) if isinstance(types, str) else types)]
        self.meaning = meaning
        self.flow = flow
        self.data = data  # how many of the sources, from the first, are moved

    @cached_property
    def _choices(self) -> list[list[str]]:
        """For each place in the opcode, what may stand there. The empty string leaves it out."""
        placeholders = dict(zip(PLACEHOLDERS, self.types, strict=False))
        places = []
        for optional, required, single in re.findall(r"\{(.*?)\}|\((.*?)\)|\.([\w:]+)", self.opcode):
            words = (optional or required or single).replace(".", "").split("|")
            places.append(placeholders.get(single) or [""] * bool(optional) + words)
        return places

    @cached_property
    def _fields(self) -> list[list[str]]:
        return [operand.split("|") for operand in self.operands.split(", ")]

    @cached_property
    def layout(self) -> tuple[int, ...]:
        """How many items each written operand has."""
        return tuple(size for group in self._fields if (size := len(group) - group.count("CF")))

    def match(self, words: tuple[str, ...]) -> Modifiers | None:
        """Types count in the order written. Other modifiers may come in any order, as they may for ptxas."""
        types = [word for word in words if word in TYPES]
        left = [word for word in words if word not in TYPES]
        flags = frozenset(left)
        if len(types) != len(self.types):
            return None
        if any(name not in accepted for name, accepted in zip(types, self.types, strict=True)):
            return None
        for place in self._choices:
            if given := set(left).intersection(place):
                left.remove(given.pop())
            elif place[0] and place[0] not in TYPES:
                return None
        return None if left else Modifiers(flags, tuple(TYPES[name] for name in types))

    def opcodes(self) -> Iterator[str]:
        return (".".join(filter(None, (self.name, *words))) for words in product(*self._choices))

    def slots(self, modifiers: Modifiers) -> tuple[list[Slot], list[Slot]]:
        """The destinations and the sources."""
        named = TYPES | dict(zip(PLACEHOLDERS, modifiers.types, strict=False))

        def slot(field: str, group_size: int) -> Slot:
            match field.partition(":")[2] or "T":
                case "wide":
                    return Slot(integer(2 * modifiers.type.bits, modifiers.type.signed))
                case "part":
                    return Slot(integer(modifiers.type.bits // group_size))
                case name:
                    return Slot(PRED, is_carry=True) if field == "CF" else Slot(named[name])

        destinations, *sources = ([slot(field, len(group)) for field in group] for group in self._fields)
        return destinations, [source for group in sources for source in group]

    def evaluate(self, modifiers: Modifiers, sources: list[Value]) -> list[Value]:
        """One value a destination."""
        results = self.meaning(modifiers, *sources)
        values = results if isinstance(results, list) else [results]
        return [value.view(slot.type) for value, slot in zip(values, self.slots(modifiers)[0], strict=True)]


def elementwise(meaning: Callable[..., Value]) -> Callable[..., Value]:
    """Extends a meaning to packed types such as f16x2."""

    def each(m: Modifiers, *sources: Value) -> Value:
        results = [meaning(m, *column) for column in zip(*map(elements, sources), strict=True)]
        return join(results, m.type) if len(results) > 1 else results[0]

    return each
