"""Kernels and operands for every form of mma.sync and wgmma."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from isa_cases import edges
from tile_kernels import Kernel, Noise, Trial, names

from warpsan.isa import fragments, matrices, warpgroups
from warpsan.isa.types import F16, F32, F64, S32, TYPES, Type

A_BYTES, B_BYTES = 12 << 10, 36 << 10
SAMPLED_COLUMNS = (8, 256, 64, 24, 128, 48, 16, 192, 32, 96, 224)
INEXACT_STYLES = ("random", "edges", "tiny", "wide")


@cache
def _pool(type: Type, style: str, is_a: bool) -> list[int]:
    """The elements from which a matrix is drawn."""
    noise = Noise(f"{type.name} {style}").words(4001).tolist()
    if not type.exponent:
        ends = [type.lowest, type.highest, type.lowest + 5000, type.highest - 5000]
        return [value & type.ones for value in ({"edges": ends, "tiny": edges(type)}.get(style) or noise)]
    one, unit = type.bias << type.mantissa, 1 << type.mantissa

    def near_one(spread: int) -> list[int]:
        return [
            (word >> 63) * type.sign_bit | one - spread * unit + word % (2 * spread * unit) for word in noise
        ]

    match style:
        case "whole":
            sizes = (0, one, one + unit, one + unit * 3 // 2, one + 2 * unit)
            return [size | sign for size in sizes for sign in (0, type.sign_bit)]
        case "edges":
            return near_one(2) + [value & type.ones for value in edges(type)] * 2
        case "tiny" if is_a:
            return [word & (type.sign_bit | unit - 1) for word in noise]
    return near_one(min(type.bias - 1, 6) if style == "wide" else 2)


def _matrix(noise: Noise, type: Type, style: str, size: int, is_a: bool = True) -> np.ndarray:
    """`size` bytes of elements, as words."""
    if type.bits < 8:
        return np.frombuffer(noise.bytes(size), "<u4")
    stored = F32 if type.name == "tf32" else type
    values = noise.choices(_pool(stored, style, is_a), 8 * size // type.bits).astype(f"<u{type.bits // 8}")
    if type.name == "tf32":
        values |= np.frombuffer(noise.bytes(size), "<u4") >> 19  # bits that must be ignored
    return values.view("<u8" if type == F64 else "<u4")


def _signs(type: Type) -> np.unsignedinteger:
    return np.uint32(sum(type.sign_bit << start for start in range(0, 32, type.bits)))


def types_of(opcode: str) -> list[Type]:
    """D's, A's and B's, and C's if it is given."""
    types = [TYPES[word] for word in opcode.split(".") if word in TYPES]
    return types if types[2:] else [types[0], F16, F16, types[1]]


def _mma_trials(opcode: str, counts: tuple[int, ...]) -> Iterator[Trial]:
    noise, (d, a, b, c) = Noise(opcode), types_of(opcode)
    types, sizes = (c, a, b), (max(counts[0], counts[3]), *counts[1:3])
    for style in ("whole", *INEXACT_STYLES):
        parts = [
            _matrix(noise, type, style, count * (256 if type == F64 else 128), is_a=position < 2)
            for position, (type, count) in enumerate(zip(types, sizes, strict=True))
        ]
        trial = Trial(style, np.concatenate(parts).reshape(-1, 32))
        if style != "whole" and d not in (S32, F64):
            positive = [part & ~_signs(type) for part, type in zip(parts, types, strict=True)]
            trial = trial._replace(magnitudes=Trial("", np.concatenate(positive).reshape(-1, 32)))
        yield trial


def mma_kernel(opcode: str, layout: tuple[int, ...]) -> Kernel:
    d, a, b, c = layout
    sums = max(c, d)
    body = f"{opcode} {names(0, d)}, {names(sums, a)}, {names(sums + a, b)}, {names(0, c)};"
    widths = [64 if "f64" in opcode else 32] * (sums + a + b)
    return Kernel(opcode, 32, widths, body, partial(_mma_trials, opcode, layout), d)


def mma_kernels() -> Iterator[Kernel]:
    for row in (row for row in matrices.ROWS if row.name == "mma"):
        yield from (mma_kernel(opcode, row.layout) for opcode in row.opcodes())
    # Layouts change nothing in wmma.mma, so its other forms take them in turn.
    for number, row in enumerate(fragments.ROWS):
        by_form = defaultdict(list)
        for opcode in row.opcodes():
            by_form[re.sub(r"\.(row|col)", "", opcode)].append(opcode)
        yield from (mma_kernel(opcodes[number % len(opcodes)], row.layout) for opcodes in by_form.values())


class _Wgmma(NamedTuple):
    """Its registers are the sums, A's fragments, scale-d and the two descriptors."""

    opcode: str
    columns: int
    a_in_registers: bool
    scales: tuple[int, ...]
    transposes: tuple[int, int]

    @property
    def sums(self) -> int:
        return self.columns * types_of(self.opcode)[0].bits // 64

    def kernel(self) -> Kernel:
        keep, a, b = (f"r{self.sums + 4 + n}" for n in range(3))
        takes_transposes = types_of(self.opcode)[1].bits == 16
        options = (*self.scales, *self.transposes[self.a_in_registers :] * takes_transposes)
        factor = names(self.sums, 4) if self.a_in_registers else a
        operands = ", ".join((names(0, self.sums), factor, b, "flag", *map(str, options)))
        body = f"""setp.ne.u32 flag, {keep}, 0;
            cvt.u64.u32 wide, tile; shr.u64 wide, wide, 4; add.u64 {a}, {a}, wide; add.u64 {b}, {b}, wide;
            wgmma.fence.sync.aligned;
            {self.opcode} {operands};
            wgmma.commit_group.sync.aligned;
            wgmma.wait_group.sync.aligned 0;
            mov.b64 {a}, 0; mov.b64 {b}, 0;"""
        name = " ".join((self.opcode, "a" if self.a_in_registers else "a-desc", *map(str, options)))
        return Kernel(name, 128, [32] * (self.sums + 5) + [64, 64], body, self.trials, self.sums)

    def trials(self) -> Iterator[Trial]:
        noise, is_exact = Noise(repr(tuple(self))), types_of(self.opcode)[0] == S32
        for mode in range(4):
            for placing in ("aligned", "advanced", "offset"):
                yield self.trial(noise, f"whole, mode {mode}, {placing}", "whole", mode, placing)
        for mode, style in enumerate(INEXACT_STYLES):
            trial = self.trial(noise, style, style, mode, "aligned")
            yield trial if is_exact else trial._replace(magnitudes=self.without_cancelling(trial))

    def trial(self, noise: Noise, name: str, style: str, mode: int, placing: str) -> Trial:
        d, a, b = types_of(self.opcode)
        starts = ((0, 8), (A_BYTES // 16, self.columns // 8))
        descriptors = [
            start + _descriptor(noise, mode, placing, strips, transposed)
            for (start, strips), transposed in zip(starts, self.transposes, strict=True)
        ]
        keep = style != "whole" or noise.below(4) > 0
        registers = [
            _matrix(noise, d, style, 512 * self.sums),
            _matrix(noise, a, style, 512 * 4),
            np.repeat(np.array([keep, *descriptors], np.uint64), 128),
        ]
        shared = _matrix(noise, a, style, A_BYTES), _matrix(noise, b, style, B_BYTES, is_a=False)
        return Trial(name, np.concatenate(registers).reshape(-1, 128), np.concatenate(shared).tobytes())

    def without_cancelling(self, trial: Trial) -> Trial:
        d, a, b = map(_signs, types_of(self.opcode))
        registers, shared = trial.registers.copy(), np.frombuffer(trial.shared, "<u4")
        registers[: self.sums] &= ~d
        registers[: self.sums] |= d * np.uint32(self.scales[0] != self.scales[1])
        registers[self.sums : self.sums + 4] &= ~a
        return Trial("", registers, (shared & ~(a | b)).tobytes())


def _descriptor(noise: Noise, mode: int, placing: str, strips: int, transposed: int) -> int:
    """A matrix that starts with its swizzle pattern, or further along k, or whose pattern is out of line."""
    width = (1, 8, 4, 2)[mode]
    pattern = 8 * width
    if mode and not transposed:
        leading, stride = 1, pattern
    else:
        patterns = -(-strips // width)
        between, along_k = (2 * pattern, pattern) if noise.below(2) else (pattern, patterns * pattern)
        leading, stride = (between, along_k) if mode else (along_k, between)
    base = noise.below(8) * (placing == "offset")
    start = 64 * noise.below(3) + 8 * base
    if placing == "advanced":
        start += 2 * noise.below(max(1, width // 2)) if mode and not transposed else pattern
    return start | leading << 16 | stride << 32 | base << 49 | mode << 62


def wgmma_kernels() -> Iterator[Kernel]:
    number = 0
    for opcode in (opcode for row in warpgroups.ROWS for opcode in row.opcodes()):
        d, a, _ = types_of(opcode)
        variants = [(False, (0, 0)), (True, (0, 0))]
        if a.bits == 16:
            variants += [(False, (0, 1)), (False, (1, 0)), (False, (1, 1)), (True, (0, 1))]
        for a_in_registers, transposes in variants:
            columns = SAMPLED_COLUMNS[number % len(SAMPLED_COLUMNS)]
            scales = () if d == S32 else ((1, 1), (-1, 1), (1, 1), (1, -1), (-1, -1))[number % 5]
            number += 1
            yield _Wgmma(
                opcode.replace("N", str(columns)), columns, a_in_registers, scales, transposes
            ).kernel()
