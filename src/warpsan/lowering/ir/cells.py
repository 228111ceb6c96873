"""Parameters and results of calls, held in registers: each is cut into cells of 1, 2, 4 or 8 bytes."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from warpsan.errors import BadInput
from warpsan.lowering.ir.writer import Writer
from warpsan.ptx.instruction import Group, Instruction, Integer, Operand, Real, Register, leaves
from warpsan.ptx.variables import TYPE_BITS

Extent = tuple[int, int]  # offset and size, in bytes


class ParameterCell(NamedTuple):
    offset: int
    size: int
    value: Register | Integer  # in the low bytes; the rest are arbitrary


Bytes = dict[int, ParameterCell]  # the cell that holds each byte; padding has none


def cell_bits(size: int) -> int:
    return 64 if size == 8 else 32


def by_byte(cells: Iterable[ParameterCell]) -> Bytes:
    return {cell.offset + index: cell for cell in cells for index in range(cell.size)}


def cells_of(held: Bytes) -> list[ParameterCell]:
    return [cell for offset, cell in held.items() if offset == cell.offset]


def elements(instruction: Instruction) -> tuple[str, int]:
    """The type and number of the values that a load or store moves. 128 bits count as two."""
    effect = instruction.effect
    kind = effect.type if effect.type in TYPE_BITS else "b8"
    return ("b64", 2 * effect.vector) if kind == "b128" else (kind, effect.vector)


def cut(extents: Iterable[Extent]) -> Iterator[Extent]:
    """Cells such that each of `extents` is made of whole ones."""
    extents = set(extents)
    covered = {offset + index for offset, size in extents for index in range(size)}
    edges = sorted({edge for offset, size in extents for edge in (offset, offset + size)})
    for start, end in pairwise(edges):
        while start < end and start in covered:
            size = next(size for size in (8, 4, 2, 1) if start + size <= end and start % size == 0)
            yield start, size
            start += size


def hold(writer: Writer, operand: Operand, offset: int = 0) -> Bytes:
    """The bytes of a register, a vector of registers or a constant."""
    cells = []
    for leaf in leaves(operand):
        value = Integer(leaf.pattern) if isinstance(leaf, Real) else leaf
        if not isinstance(value, Register | Integer):
            value = writer.compute("mov.b64", value)
        size = max(value.bits // 8, 1) if isinstance(value, Register) else 8
        cells.append(ParameterCell(offset, size, value))
        offset += size
    return by_byte(cells)


def gather(writer: Writer, held: Bytes, offset: int, size: int) -> Register | Integer:
    """A value whose low bytes are these. Only moves are used, so that copying padding is no use of it."""
    cell = held.get(offset)
    if cell and offset + size <= cell.offset + cell.size:
        return _part(writer, cell, offset, size)
    if not any(offset + index in held for index in range(size)):
        return Integer(0)
    half = size // 2
    low, high = (gather(writer, held, start, half) for start in (offset, offset + half))
    if size == 8:
        halves = [writer.compute("mov.b32", value) for value in (low, high)]
        return writer.compute("mov.b64", Group(tuple(halves)))
    return writer.compute("prmt.b32", low, high, 0x5410 if size == 4 else 0x0040)


def assign(writer: Writer, target: Register, value: Register | Integer, kind: str) -> None:
    """Moves a value of type `kind` into a register, which may be wider."""
    bits = TYPE_BITS[kind]
    if (target.bits == 1) != (bits == 1) or target.bits < bits:
        raise BadInput(f"{writer.position}: a {target.bits}-bit register cannot hold a .{kind} value")
    if target.bits > bits:
        sign = "s" if kind[0] == "s" else "u"
        source = writer.compute("mov.b32", value)
        writer.write(f"cvt.{sign}{target.bits}.{sign}{bits}", target, source)
    elif bits == 1:
        writer.write("mov.pred", target, value)
    else:
        width = max(bits, 32)
        writer.write(f"mov.b{width}", Register(target.number, width), value)


def _part(writer: Writer, cell: ParameterCell, offset: int, size: int) -> Register | Integer:
    value, skipped = cell.value, offset - cell.offset
    if isinstance(value, Integer):
        return Integer((value.value >> 8 * skipped) % (1 << 8 * size))
    if value.bits == 1 or size == 8:
        return value
    if value.bits == 64:
        low, high = writer.register(32), writer.register(32)
        writer.write("mov.b64", Group((low, high)), value)
        return gather(writer, hold(writer, Group((low, high)), cell.offset), offset, size)
    word = Register(value.number, 32)
    return writer.compute("prmt.b32", word, word, 0x3210 >> 4 * skipped) if skipped else word
