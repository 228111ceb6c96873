"""Lays out a program's words and registers."""

import ctypes
import struct
from array import array
from collections import defaultdict

from warpsan.engine.ops import Op, Preset, Source, Width
from warpsan.errors import BadInput
from warpsan.flow.kernel import Kernel
from warpsan.machine.program import Site
from warpsan.native.abi import TRACKED_REGISTER_BYTES
from warpsan.native.alu.form import Form
from warpsan.native.dialect import Struct, offset_of, size_of
from warpsan.ptx.instruction import Instruction, Integer, Operand, Real, Register, Sink, Symbol

REGISTER_BYTES = {Width.NARROW: 128, Width.WIDE: 256, Width.PREDICATE: 4}
ALWAYS = 0  # the offset of a predicate that is true


def width_of(bits: int) -> Width:
    return Width.PREDICATE if bits == 1 else Width.WIDE if bits > 32 else Width.NARROW


class Assembly:
    def __init__(self, kernel: Kernel, tracked: bool) -> None:
        self.tracked = tracked
        self.words = array("Q")
        self.handlers: dict[str | Form, list[int]] = defaultdict(list)
        self.relative: list[int] = []
        self.symbols: list[tuple[int, str]] = []
        self.sites: dict[int, Site] = {}
        self._steps: dict[object, int] = {}
        self._presets: dict[tuple[Source, Width, int, str | None], int] = {}
        self.register_bytes = TRACKED_REGISTER_BYTES if tracked else 8
        by_width = sorted(kernel.registers.items(), key=lambda item: item[1])
        self._offsets = {number: self.new_register(width_of(bits)) for number, bits in by_width}
        self.sink = self.new_register(Width.WIDE)

    @property
    def here(self) -> int:
        return 8 * len(self.words)

    def reserve(self, size: int) -> int:
        offset = self.register_bytes + -self.register_bytes % min(size, 64)
        self.register_bytes = offset + size
        return offset

    def new_register(self, width: Width) -> int:
        return self.reserve(TRACKED_REGISTER_BYTES if self.tracked else REGISTER_BYTES[width])

    def offset(self, register: Register | None) -> int:
        return ALWAYS if register is None else self._offsets[register.number] + register.negated

    def preset(self, source: Source, width: Width, value: int = 0, symbol: str | None = None) -> int:
        key = (source, width, value, symbol)
        if key not in self._presets:
            self._presets[key] = self.new_register(width)
        return self._presets[key]

    def register_for(self, number: int, offset: int) -> Register:
        self._offsets[number] = offset
        return Register(number, 32)

    def source(self, operand: Operand, width: Width, real_bits: int = 0) -> int:
        """The offset of a register that holds this operand."""
        match operand:
            case Register(_, bits) if width_of(bits) == width:
                return self.offset(operand)
            case Integer(value) if width == Width.PREDICATE:
                return ALWAYS + (not value)
            case Integer(value) if real_bits:
                return self.source(
                    Real(struct.unpack("<Q", struct.pack("<d", value))[0], 64), width, real_bits
                )
            case Real(pattern, bits) if real_bits and real_bits != bits:
                (number,) = struct.unpack("<d" if bits == 64 else "<f", pattern.to_bytes(bits // 8, "little"))
                rounded = bytes((ctypes.c_double if real_bits == 64 else ctypes.c_float)(number))
                return self.preset(Source.CONSTANT, width, int.from_bytes(rounded, "little"))
            case Integer(value) | Real(value, _):
                return self.preset(Source.CONSTANT, width, value % 2**64)
            case Symbol(name, offset):
                return self.preset(Source.CONSTANT, width, offset % 2**64, name)
        raise BadInput(f"an operand must be a {width.name.lower()} register or a constant")

    def destination(self, operand: Operand, width: Width) -> int:
        if isinstance(operand, Register):
            return self.source(operand, width)
        if isinstance(operand, Sink):
            return self.sink
        raise BadInput("a destination must be a register")

    def site(self, instruction: Instruction, action: str, handler: str, *distinctions: object) -> int:
        """The step that stands for the op about to be added. Those with an action count for coverage."""
        step = self._steps.setdefault(
            (instruction.stack, instruction.opcode, *distinctions), len(self._steps) + 1
        )
        self.sites.setdefault(step, Site(instruction.stack, instruction.opcode, action, handler, []))
        self.sites[step].ops.append(self.here)
        return step

    def add_struct(self, kind: type[Struct], /, **fields: int | list[int]) -> int:
        start = self.here
        self.words.frombytes(bytes(size_of(kind)))
        placed = kind(self.words.buffer_info()[0] + start)
        for name, value in fields.items():
            if isinstance(value, list):
                for index, item in enumerate(value):
                    getattr(placed, name)[index] = item
            elif value:
                setattr(placed, name, value)
        return start

    def add(self, handler: str, kind: type[Op], /, **fields: int | list[int]) -> int:
        self.handlers[handler].append(len(self.words))
        return self.add_struct(kind, **fields)

    def word_of(self, start: int, kind: type[Struct], field: str) -> int:
        return (start + offset_of(kind, field)) // 8

    def point(self, word: int, offset: int) -> None:
        self.words[word] = offset
        self.relative.append(word)

    def add_presets(self) -> int:
        for (source, width, value, symbol), register in self._presets.items():
            start = self.add_struct(Preset, register=register, width=width, source=source, value=value)
            if symbol:
                self.symbols.append((self.word_of(start, Preset, "value"), symbol))
        return len(self._presets)
