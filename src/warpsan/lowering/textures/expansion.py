"""A short way to write the instructions that stand for a texture or surface instruction."""

from collections.abc import Iterator
from contextlib import contextmanager

from warpsan.lowering.ir.writer import Writer
from warpsan.lowering.textures.descriptor import (
    AXIS_BYTES,
    LEVEL_BYTES,
    TAG_SHIFT,
    Header,
    MipLevel,
    TextureAxis,
)
from warpsan.ptx.instruction import Address, BranchLabel, Instruction, Integer, Operand, Real, Register
from warpsan.ptx.variables import TYPE_BITS

# Not PTX. A thread that reaches it makes the run inconclusive, and its one modifier is the reason.
REFUSE = "REFUSE"
Source = Operand | int | float


class Expansion:
    def __init__(self, writer: Writer) -> None:
        self.writer = writer

    def __call__(self, opcode: str, *sources: Source) -> Register:
        """Computes into a new register, whose width follows from the opcode."""
        words = opcode.split(".")
        bits = next(TYPE_BITS[word] for word in words if word in TYPE_BITS)
        result = self.writer.register(1 if words[0] == "setp" else 2 * bits if "wide" in words else bits)
        self.do(opcode, result, *sources)
        return result

    def do(self, opcode: str, *operands: Source, when: Register | None = None) -> None:
        self.writer.write(opcode, *map(_operand, operands), guard=when)

    def place(self, label: BranchLabel) -> BranchLabel:
        self.writer.statements.append(label)
        return label

    @contextmanager
    def only_if(self, condition: Register) -> Iterator[None]:
        after = self.writer.label()
        self.do("bra", after, when=negation(condition))
        yield
        self.place(after)

    def descriptor(self, handle: Register, tag: int, reason: str) -> Register:
        is_foreign = self("setp.ne.u64", self("shr.u64", handle, TAG_SHIFT), tag)
        near = self.writer.near
        self.writer.statements.append(Instruction(REFUSE, (reason,), (), is_foreign, near.stack, near.line))
        return self("and.b64", handle, (1 << TAG_SHIFT) - 1)

    def header(self, descriptor: Register, field: str) -> Register:
        return self._load(descriptor, 4 * Header._fields.index(field))

    def level(self, level: Address, field: str) -> Register:
        return self._load(level.base, level.offset + 4 * MipLevel._fields.index(field))

    def axis(self, level: Address, axis: int, field: str) -> Register:
        offset = LEVEL_BYTES + axis * AXIS_BYTES + 4 * TextureAxis._fields.index(field)
        return self._load(level.base, level.offset + offset)

    def start(self, level: Address) -> Register:
        return self("ld.global.nc.b64", level)

    def clamp(self, value: Source, least: Source, most: Source) -> Register:
        return self("max.s32", self("min.s32", value, most), least)

    def _load(self, base: Operand | None, offset: int) -> Register:
        assert isinstance(base, Register)
        return self("ld.global.nc.b32", Address(base, offset))


def negation(predicate: Register) -> Register:
    return Register(predicate.number, 1, not predicate.negated)


def _operand(source: Source) -> Operand:
    if isinstance(source, float):
        return Real.of(source)
    return Integer(int(source)) if isinstance(source, int) else source
