"""The integers that each work-item of one workgroup holds, as far as they can be worked out.

The waves go in step, and a scalar register is repeated for each lane of its wave. Arguments are large and
unrelated, so two addresses come out equal only if the code makes them so.
"""

import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpsan.languages.amdgpu.assembly.effects import is_copy
from warpsan.languages.amdgpu.assembly.reader import AsmInstruction, CodeObject
from warpsan.languages.amdgpu.assembly.registers import WRITES_CARRY, halves, has_result, registers, split
from warpsan.languages.amdgpu.targets import Target
from warpsan.options import Dim3
from warpsan.sizes import round_up, signed

Numbers = NDArray[np.int64]
Flags = NDArray[np.bool_]


class LaneValues(NamedTuple):
    numbers: Numbers
    known: Flags


Writes = list[tuple[str, LaneValues]]  # to each operand

_WORD = 0xFFFFFFFF
_ENTRY_REGISTERS = 32
_OPCODE = re.compile(r"[sv]_(?:dual_)?(\w+?)(?:_co|_nc|_co_ci)?_((?:[biu](?:24|32|64)_?)+)(?:e32|e64|sdwa)?")
_PART = re.compile(r"(.*)\.(BYTE|WORD)_(\d)")  # of a register
_RELATIONS = {
    "eq": np.equal, "ne": np.not_equal, "lg": np.not_equal, "lt": np.less,
    "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal,
}  # fmt: skip
_ARITHMETIC: dict[str, Callable[..., Numbers]] = {
    "mov": lambda a: a,
    "not": lambda a: ~a,
    "add": lambda a, b, carry=0: a + b + carry,
    "sub": lambda a, b, carry=0: a - b - carry,
    "subrev": lambda a, b, carry=0: b - a - carry,
    "add3": lambda a, b, c: a + b + c,
    "mul": lambda a, b: a * b,
    "mul_hi": lambda a, b: a * b >> 32,
    "mad": lambda a, b, c: a * b + c,
    "min": np.minimum,
    "max": np.maximum,
    "and": lambda a, b: a & b,
    "andn2": lambda a, b: a & ~b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "xad": lambda a, b, c: (a ^ b) + c,
    "or3": lambda a, b, c: a | b | c,
    "and_or": lambda a, b, c: a & b | c,
    "lshl": lambda a, b: a << b,
    "lshr": lambda a, b: a >> b,
    "lshlrev": lambda a, b: b << a,
    "lshrrev": lambda a, b: b >> a,
    "lshl_add": lambda a, b, c: (a << b) + c,
    "lshl_or": lambda a, b, c: a << b | c,
    "add_lshl": lambda a, b, c: a + b << c,
    "bfe": lambda a, b, c: a >> b & (1 << c) - 1,
    "cndmask": lambda a, b, flag: a + (b - a) * flag,
    "cselect": lambda a, b, flag: b + (a - b) * flag,
}
_ALIASES = {
    "addc": "add", "subb": "sub", "subbrev": "subrev", "movk": "mov", "addk": "add", "mulk": "mul",
    "mul_lo": "mul", "ashr": "lshr", "ashrrev": "lshrrev", "and_not1": "andn2",
}  # fmt: skip
_SETS_SCC_IF_NOT_ZERO = ("and", "andn2", "or", "xor", "not", "lshl", "lshr")
_KEEPS_SCC = re.compile(r"s_(mov|mul|cselect|load|buffer|getpc)")


class Workgroup:
    def __init__(self, unit: CodeObject, target: Target, block: Dim3) -> None:
        self._unit, self._size = unit, target.wave_size
        items = np.arange(round_up(prod(block), self._size))
        self.waves, self.lanes = np.divmod(items, self._size)
        self._everywhere = items >= 0
        self._unknown = LaneValues(0 * items, ~self._everywhere)
        self._exec = "exec" if self._size == 64 else "exec_lo"
        self._held = {f"s{number}": self._constant(number) for number in range(_ENTRY_REGISTERS)}
        self._held |= dict.fromkeys(("ttmp7", "ttmp9"), self._constant(0))  # gfx12's workgroup ids
        x, y, z = items % block[0], items // block[0] % block[1], items // (block[0] * block[1])
        for number, ids in enumerate((x | y << 10 | z << 20,) if target.family.packs_ids else (x, y, z)):
            self._held[f"v{number}"] = LaneValues(ids, self._everywhere)
        self.active = self._everywhere
        self.is_lost = False  # it is not known which lanes are active
        self._write(self._exec, self._mask(LaneValues(1 * (items < prod(block)), self._everywhere)))

    def read(self, operand: str) -> LaneValues:
        if (number := 0 if operand in ("null", "off") else self._unit.value(operand)) is not None:
            return self._constant(signed(number, 64))
        if part := _PART.fullmatch(operand):
            numbers, known = self.read(part[1])
            bits = 8 if part[2] == "BYTE" else 16
            return LaneValues(numbers >> bits * int(part[3]) & (1 << bits) - 1, known)
        names = () if operand.startswith(("-", "|")) or " " in operand else registers(operand) or (operand,)
        parts = [self._held.get(name, self._unknown) for name in names]
        if len(parts) == 2:
            return LaneValues(parts[0].numbers | parts[1].numbers << 32, parts[0].known & parts[1].known)
        return parts[0] if len(parts) == 1 else self._unknown

    def takes(self, branch: str) -> bool | None:
        """Whether every wave takes a branch, or none. A wave with no active lane can do either."""
        condition = branch.removeprefix("s_cbranch_")
        if condition in ("execz", "execnz"):
            return bool(self.active.any()) == (condition == "execnz")
        if condition not in ("scc0", "scc1", "vccz", "vccnz"):
            return None
        numbers, known = self.read("scc" if "scc" in condition else self._exec.replace("exec", "vcc"))
        taken = (numbers != 0) == condition.endswith(("1", "nz"))
        return bool(taken[0]) if known.all() and (taken == taken[0]).all() else None

    def run(self, instruction: AsmInstruction) -> None:
        if is_copy(instruction):
            return
        results = [
            result
            for opcode, text in halves(instruction.opcode, instruction.operands)
            for result in self._results(opcode, _operands(text))
        ]
        for operand, value in results:
            self._write(operand, value)

    def _results(self, opcode: str, operands: list[str]) -> Writes:
        if opcode.startswith(("s_load_dword", "s_load_b")) and len(operands) == 3:
            base, offset = self.read(operands[1]), self.read(operands[2])
            start = int(base.numbers[0] + offset.numbers[0])
            known = base.known & offset.known & (np.ptp(base.numbers + offset.numbers) == 0)
            return [
                (name, LaneValues(self._constant(_made_up(start + 4 * index)).numbers, known))
                for index, name in enumerate(registers(operands[0]))
            ]
        found = _OPCODE.fullmatch(opcode)
        with suppress(TypeError, ValueError, IndexError):  # the wrong number of operands
            if found and (results := self._computed(opcode, found[1], found[2].strip("_")[-3:], operands)):
                return results
        both = WRITES_CARRY.match(opcode) or "swap" in opcode
        written = operands[: 2 if both else 1] if has_result(opcode) else []
        if opcode.startswith("v_cmpx") or "saveexec" in opcode:
            written.append(self._exec)
        if opcode.startswith("s_") and not _KEEPS_SCC.match(opcode) and registers(operands[0]):
            written.append("scc")
        return [(operand, self._unknown) for operand in written]

    def _computed(self, opcode: str, name: str, kind: str, operands: list[str]) -> Writes:
        """None at all if the instruction is not one of those that make addresses."""
        head, _, relation = name.partition("_")
        if head in ("cmp", "cmpk", "cmpx") and relation in _RELATIONS:
            holds = _applied(_RELATIONS[relation], self._sources(head, kind, operands[-2:]))
            places = operands[:-2] + [self._exec] * (head == "cmpx")
            return [("scc", holds)] if opcode[0] == "s" else [(place, self._mask(holds)) for place in places]
        if name == "readfirstlane":
            first = self.waves * self._size + self.active.reshape(-1, self._size).argmax(1)[self.waves]
            numbers, known = self.read(operands[1])
            return [(operands[0], LaneValues(numbers[first], known[first]))]
        if name.endswith("_saveexec"):
            masks = [self._exec, operands[1], self._exec]
            results = self._computed(opcode, name.removesuffix("_saveexec"), kind, masks)
            return results and [(operands[0], self.read(self._exec)), *results]
        return self._arithmetic(opcode, name, kind, operands)

    def _arithmetic(self, opcode: str, name: str, kind: str, operands: list[str]) -> Writes:
        plain, is_scalar = _ALIASES.get(name, name), opcode[0] == "s"
        if plain not in _ARITHMETIC or (plain == "bfe" and (is_scalar or kind == "i32")):
            return []
        result, *rest = operands
        carry = rest.pop(0) if WRITES_CARRY.match(opcode) else None
        flags = []
        if name in ("addc", "subb", "subbrev", "cndmask", "cselect") or "_co_ci_" in opcode:
            flags = [self.read("scc") if is_scalar else self._own_bit("".join(rest[2:]) or "vcc_lo")]
            rest = rest[:2]
        sources = self._sources(name, kind, [result, *rest] if name in ("addk", "mulk") else rest)
        if plain == "mad":  # only the factors are narrow
            sources[2:] = map(self.read, rest[2:])
        if "sh" in plain:
            at = 0 if plain.endswith("rev") else 2 if plain == "add_lshl" else 1
            sources[at] = sources[at]._replace(numbers=sources[at].numbers & int(kind[1:]) - 1)
        numbers, known = value = _applied(_ARITHMETIC[plain], sources + flags)
        overflows = LaneValues(1 * (numbers >> 32 != 0), known & (kind == "u32" and plain != "mad"))
        results = [(result, value)]
        if carry:
            results.append((carry, self._mask(overflows)))
        elif is_scalar and plain in _SETS_SCC_IF_NOT_ZERO:
            kept = numbers if kind.endswith("64") else numbers & _WORD
            results.append(("scc", LaneValues(1 * (kept != 0), known)))
        elif is_scalar and not _KEEPS_SCC.match(opcode):
            results.append(("scc", overflows))
        return results

    def _sources(self, name: str, kind: str, operands: list[str]) -> list[LaneValues]:
        """Cut to the instruction's width, and signed if it is."""
        widths = [int(kind[1:])] * len(operands)
        if name in ("movk", "addk", "mulk", "cmpk"):
            widths[-1] = 16
        sources = []
        for (numbers, known), width in zip(map(self.read, operands), widths, strict=True):
            if width < 64:
                spare = 64 - width
                numbers = numbers << spare >> spare if kind[0] == "i" else numbers & (1 << width) - 1
            sources.append(LaneValues(numbers, known))
        return sources

    def _constant(self, number: int) -> LaneValues:
        return LaneValues(self._unknown.numbers + number, self._everywhere)

    def _own_bit(self, mask: str) -> LaneValues:
        numbers, known = self.read(mask)
        return LaneValues(numbers >> self.lanes & 1, known)

    def _mask(self, flags: LaneValues) -> LaneValues:
        """A bit for each active lane of a wave."""
        bits = ((flags.numbers & self.active) << self.lanes).reshape(-1, self._size).sum(1)
        known = np.logical_and.reduce((flags.known | ~self.active).reshape(-1, self._size), 1)
        return LaneValues(bits[self.waves], known[self.waves])

    def _write(self, operand: str, value: LaneValues) -> None:
        for index, name in enumerate(registers(operand) or (operand,)):
            new = LaneValues(value.numbers >> 32 * index & _WORD, value.known)
            if name[1:].isdigit() and name[0] == "v" and not self.active.all():
                old = self._held.get(name, self._unknown)
                new = LaneValues(*(np.where(self.active, *pair) for pair in zip(new, old, strict=True)))
            self._held[name] = new
        if operand.startswith("exec"):
            numbers, known = self._own_bit(self._exec)
            self.active, self.is_lost = numbers != 0, not known.all()


def _operands(text: str) -> list[str]:
    """SDWA's choice of a source's part is written on that source, as in `v0.BYTE_1`."""
    found = re.fullmatch(r"(.*?) (?:dst_sel:DWORD \S+ )?src0_sel:(\w+) src1_sel:(\w+)", text)
    if not found or found[1].count(",") != 2 or "dst_sel" in found[1]:
        return split(text)
    result, *sources = split(found[1])
    parts = zip(sources, found.groups()[1:], strict=True)
    return [result, *(source if part == "DWORD" else f"{source}.{part}" for source, part in parts)]


def _applied(function: Callable[..., Numbers], sources: list[LaneValues]) -> LaneValues:
    numbers = 1 * function(*(source.numbers for source in sources))
    return LaneValues(numbers, np.logical_and.reduce([source.known for source in sources]))


def _made_up(address: int) -> int:
    """A word of the arguments. Its low half is large too, and its products do not wrap round to zero."""
    return 1 << 20 | 1 << 15 | zlib.crc32(str(address).encode()) & 0xFFFF8 | 4
