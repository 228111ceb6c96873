"""An instruction and its operands: the vocabulary shared by the parser, `lowering`, `isa` and the prover."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from math import copysign, inf

from warpsan.model.effects.decoder import decode
from warpsan.model.effects.effect import Effect
from warpsan.source.frames import Stack

_REAL_FORMATS = {16: "<e", 32: "<f", 64: "<d"}


@dataclass(frozen=True, slots=True)
class Register:
    number: int  # unique within a function, and after flattening within the kernel
    bits: int  # 1 for a predicate
    negated: bool = False


@dataclass(frozen=True, slots=True)
class Integer:
    value: int


@dataclass(frozen=True, slots=True)
class Real:
    """A floating-point literal, as the bits of a float (0f...) or a double (0d... and decimals)."""

    pattern: int
    bits: int

    @classmethod
    def of(cls, number: float, bits: int = 64) -> "Real":
        """The nearest, which is an infinity if the number is too large."""
        try:
            return cls(int.from_bytes(struct.pack(_REAL_FORMATS[bits], float(number)), "little"), bits)
        except OverflowError:
            return cls.of(copysign(inf, number), bits)

    @property
    def value(self) -> float:
        data = self.pattern.to_bytes(self.bits // 8, "little")
        return float(struct.unpack(_REAL_FORMATS[self.bits], data)[0])


@dataclass(frozen=True, slots=True)
class Special:
    name: str  # such as %tid.x


@dataclass(frozen=True, slots=True)
class Symbol:
    """The address of a variable or function."""

    name: str
    offset: int = 0


@dataclass(frozen=True, slots=True)
class CodeLabel:
    name: str


@dataclass(frozen=True, slots=True)
class Sink:
    """The destination `_`."""


@dataclass(frozen=True, slots=True)
class Address:
    base: Register | Symbol | None
    offset: int = 0
    extra: "tuple[Operand, ...]" = ()  # what follows a comma inside the brackets


@dataclass(frozen=True, slots=True)
class Group:
    """Operands in braces or parentheses, or the two destinations of `a|b`."""

    items: "tuple[Operand, ...]"


SingleOperand = Register | Integer | Real | Special | Symbol | CodeLabel | Sink | Address
Operand = SingleOperand | Group


def items(operand: Operand) -> tuple[Operand, ...]:
    """Those of a group; any other operand is its own only item."""
    return operand.items if isinstance(operand, Group) else (operand,)


def leaves(operand: Operand) -> list[SingleOperand]:
    """As `items`, through groups within groups."""
    return (
        [leaf for item in operand.items for leaf in leaves(item)] if isinstance(operand, Group) else [operand]
    )


def registers_in(operand: Operand | None) -> Iterator[Register]:
    if isinstance(operand, Register):
        yield operand
    elif isinstance(operand, Group | Address):
        for item in operand.items if isinstance(operand, Group) else (operand.base, *operand.extra):
            yield from registers_in(item)


@dataclass(frozen=True, slots=True)
class Instruction:
    name: str  # such as ld
    modifiers: tuple[str, ...]  # in written order and without dots, such as ("shared::cta", "v2", "u32")
    operands: tuple[Operand, ...]
    guard: Register | None = None
    stack: Stack = ()  # source frames; the PTX file's own line where there is no line information
    line: int = 0  # in the PTX text

    @property
    def opcode(self) -> str:
        return ".".join((self.name, *self.modifiers))

    @property
    def effect(self) -> Effect:
        return decode(self.name, self.modifiers)

    @property
    def writes_first_operand(self) -> bool:
        operands = self.operands
        return bool(operands) and isinstance(operands[0], (Register, Group, Sink)) and self.effect.result
