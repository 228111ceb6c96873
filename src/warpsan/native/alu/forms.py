"""Sorts instructions into forms. Instructions of one form share a handler."""

from typing import NamedTuple

from warpsan.errors import BadInput, Unsupported, unsupported_instruction
from warpsan.isa import atomics, table
from warpsan.isa.rows import Modifiers, Row
from warpsan.isa.types import PRED, Type
from warpsan.native.alu.form import DOUBLE_WORD, IMMEDIATE, NEGATED, PREDICATE, SINK, WORD, Form
from warpsan.ptx.instruction import (
    Instruction,
    Integer,
    Operand,
    Real,
    Register,
    Sink,
    Special,
    Symbol,
    items,
)


class Lowered(NamedTuple):
    form: Form
    operands: tuple[Register | int | Symbol, ...]  # a word of the op each; a Register is never negated


def lower(instruction: Instruction) -> Lowered | None:
    """The form and operand words of a computing instruction, or None for any other instruction."""
    if instruction.name not in table.NAMES or instruction.name == "atom":
        return None
    opcode = instruction.opcode
    groups = [items(one) for one in instruction.operands]
    row, modifiers = _find(opcode, tuple(map(len, groups)))
    destinations, sources = row.slots(modifiers)
    types = iter(slot.type for slot in (*destinations, *sources) if not slot.is_carry)
    shape, words = [], []
    for position, group in enumerate(groups):
        letters = ""
        for item in group:
            type = next(types)
            if position == 0 and isinstance(item, Sink):
                letters += SINK
                continue
            placed = place(item, type, opcode)
            if placed is None or (position == 0 and placed[0] in (IMMEDIATE, NEGATED)):
                kind = "value" if position else "register"
                wanted = "a predicate" if type == PRED else f"a {type.bits}-bit {kind}"
                raise BadInput(f"operand {position + 1} of `{opcode}` must be {wanted}")
            letters += placed[0]
            words.append(placed[1])
        shape.append(letters)
    return Lowered(Form(opcode, tuple(shape), instruction.guard is not None), tuple(words))


def combiner(instruction: Instruction) -> Form:
    """The form of `i64 f(i64 old, i64 a, i64 b)`, which gives what an atom or red stores in one element.

    An f32 sum keeps subnormals only if the instruction names shared memory.
    """
    opcode = ".".join(("atom", *atomics.essentials(instruction.modifiers)))
    for layout in table.matches(opcode):
        return Form(opcode, (IMMEDIATE,) * len(layout))
    raise unsupported_instruction(instruction.opcode)


def definition(form: Form) -> tuple[Row, Modifiers]:
    return table.matches(form.opcode)[tuple(map(len, form.shape))]


def _find(opcode: str, layout: tuple[int, ...]) -> tuple[Row, Modifiers]:
    rows = table.matches(opcode)
    if layout in rows:
        return rows[layout]
    counts = sorted({len(accepted) for accepted in rows})
    if not counts:
        raise unsupported_instruction(opcode)
    if len(layout) in counts:
        raise BadInput(f"`{opcode}` does not take a vector or pair of that size there")
    if opcode.startswith(("min", "max")) and opcode.endswith("f32") and len(layout) == 4:
        raise Unsupported(f"the instruction `{opcode}` is not supported with three sources")
    raise BadInput(f"`{opcode}` takes {' or '.join(map(str, counts))} operands, not {len(layout)}")


def place(item: Operand, type: Type, opcode: str) -> tuple[str, Register | int | Symbol] | None:
    """The letter and the word for an operand, unless it cannot have this type."""
    match item:
        case Register(number, 1, negated) if type == PRED:
            return NEGATED if negated else PREDICATE, Register(number, 1)
        case Register(_, bits, False) if type != PRED and bits >= type.bits:
            return DOUBLE_WORD if bits > 32 else WORD, item
        case Integer(value) if type == PRED:
            return IMMEDIATE, int(value != 0)
        case Integer(value):
            return IMMEDIATE, Real.of(value, type.bits).pattern if type.is_real else value & type.ones
        case Real(pattern, bits) if bits == type.bits:
            return IMMEDIATE, pattern
        case Real() if type.is_real or type.name == "b32":
            return IMMEDIATE, Real.of(item.value, type.bits).pattern
        case Symbol() if type != PRED:
            return IMMEDIATE, item
        case Special(name):
            raise Unsupported(f"`{opcode}` cannot read {name} directly")
    return None
