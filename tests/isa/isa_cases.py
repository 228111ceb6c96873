"""Every form that works lane by lane, with the operands on which a GPU's answers were recorded."""

import hashlib
from functools import cache
from typing import NamedTuple

import numpy as np

from warpsan.isa.rows import Slot
from warpsan.isa.table import LANEWISE_ROWS
from warpsan.isa.types import PRED, Type

THREADS = 4096
LOOK_UP_TABLE = 0xB4  # lop3 takes it only as an immediate
KEPT_OF_APPROXIMATE = slice(None, None, 3)


class Case(NamedTuple):
    opcode: str
    layout: tuple[int, ...]
    destinations: list[Slot]
    sources: list[Slot]

    @property
    def key(self) -> str:
        return f"{self.opcode}/{''.join(map(str, self.layout))}"

    @property
    def is_approximate(self) -> bool:
        return ".approx" in self.opcode or ".full" in self.opcode

    def register_bits(self, slot: Slot) -> int:
        """A narrow integer that cvt makes goes to a wider register, which shows how it is extended."""
        is_integer = slot.type.name[0] in "us" and self.opcode.startswith("cvt")
        return max(slot.type.bits, 32) if is_integer and "bf16" not in self.opcode else slot.type.bits

    def operands(self) -> list[np.ndarray]:
        columns = [column(slot.type, position) for position, slot in enumerate(self.sources)]
        if self.opcode.startswith("lop3"):
            columns[3] = np.full(THREADS, LOOK_UP_TABLE, np.uint64)
        if self.opcode.startswith("fns"):
            columns[1] = columns[1] & np.uint64(31)
        return columns


def all_cases() -> list[Case]:
    cases = []
    for row in LANEWISE_ROWS:
        for opcode in row.opcodes():
            cases.append(Case(opcode, row.layout, *row.slots(row.match(tuple(opcode.split(".")[1:])))))
    return cases


def fingerprint(results: np.ndarray) -> str:
    return hashlib.blake2b(results.astype("<u8").tobytes(), digest_size=6).hexdigest()


def edges(type: Type) -> list[int]:
    if not type.exponent:
        powers = [1 << shift for shift in (3, 4, 5, 6, 7, 8, 15, 16, 23, 24, 31, 32, 53, 63)]
        return [
            0,
            1,
            2,
            3,
            33,
            -1,
            -2,
            -3,
            -32,
            -129,
            65519,
            65520,
            *powers,
            *(power - 1 for power in powers),
        ]
    one, unit, infinity = type.bias << type.mantissa, 1 << type.mantissa, type.infinity
    magnitudes = [
        0,
        1,
        unit // 2,
        unit - 1,
        unit,
        unit + 1,
        one - unit,
        one - 1,
        one,
        one + 1,
        one + unit // 2,
    ]
    magnitudes += [one + unit + unit // 4, infinity - unit, infinity - 1, infinity, infinity + 1]
    magnitudes += [infinity + unit // 2 + 2, *(one + unit * power for power in (31, 32, 63))]
    return [sign | magnitude for magnitude in magnitudes for sign in (0, type.sign_bit)]


def near_power_of_two(type: Type, noise: int, knob: int) -> int:
    """Where results underflow or overflow, or just fail to."""
    powers = (0, 0, -14, -24, 16, -126, -126, 126, 128, 31, 1 - type.bias)
    exponent = (type.bias + powers[knob % len(powers)]) % (1 << type.exponent)
    step = (noise % 9 - 4) << max(0, type.mantissa - (53, 53, 25, 12, 9)[noise // 9 % 5])
    return (knob >> 15) * type.sign_bit ^ (exponent << type.mantissa) + step


def random_value(type: Type, style: int, noise: int, knob: int) -> int:
    if not type.exponent:
        shortened = (noise & type.ones) >> knob % type.bits
        return (noise, noise, shortened, -shortened, knob % 72, noise % 4096 << knob % type.bits)[style % 6]
    # Ordinary sizes, the integers' range, and the ends of this format and of the narrower ones.
    centre, spread = ((0, 4), (0, 4), (30, 36), (-15, 12), (12, 5), (-130, 22), (126, 4), (-type.bias, 3))[
        style % 8
    ]
    if style & 48 == 48:
        return near_power_of_two(type, noise, knob)
    exponent = type.bias + centre + knob % (2 * spread + 1) - spread
    if not 0 <= exponent < 1 << type.exponent:
        return noise
    # A short mantissa makes ties and exact results.
    zeros = (noise >> 56) % type.mantissa if style & 8 else 0
    return (
        (knob >> 15) * type.sign_bit
        | exponent << type.mantissa
        | noise % (1 << type.mantissa) >> zeros << zeros
    )


@cache
def column(type: Type, position: int) -> np.ndarray:
    """One operand for each thread: first every pair of edge values, then seeded ones."""
    if type.packed == 2:
        low = column(type.element, position)
        return low | low[::-1] << np.uint64(type.bits // 2)
    stream = hashlib.shake_128(f"{type.name} {position}".encode()).digest(16 * THREADS)
    special, values = edges(type), []
    for thread, (noise, more) in enumerate(np.frombuffer(stream, "<u8").reshape(THREADS, 2).tolist()):
        if type == PRED:
            values.append(noise)
        elif thread < len(special) ** 2:
            values.append(special[(thread, thread // len(special), noise, noise)[position] % len(special)])
        else:
            values.append(random_value(type, more >> 16, noise, more & 0xFFFF))
    return np.array([value & type.ones for value in values], np.uint64)
