"""Sorts wgmma.mma_async instructions into forms.

A form compiles to `i64 f(i64 operand_words, i64 registers, i64 request)`, which computes one warp's 16 rows.
`request` is the address of the words that `Request` numbers. The result is the count of chunks listed.
"""

from enum import IntEnum
from typing import NamedTuple

from warpsan.errors import BadInput, unsupported_instruction
from warpsan.isa import warpgroups
from warpsan.isa.matrices import register_type
from warpsan.isa.types import PRED, S32, U32, U64, Type
from warpsan.native.alu.form import IMMEDIATE, Form
from warpsan.native.alu.forms import place
from warpsan.ptx.instruction import Group, Instruction, Integer, Operand, Register, Symbol

# A form's shape is the letters of A, of B's descriptor and of scale-d, and then those of these that apply.
NEGATES, TRANSPOSES_A, TRANSPOSES_B = "NAB"


class Request(IntEnum):
    SHARED = 0  # the host's address of shared address 0
    SHARED_BYTES = 1
    WARP = 2  # in its warpgroup
    CHUNKS = 3  # u32[1024] that gets the address of each 16-byte chunk read; any outside read as zero
    DEFINED = 4  # shared memory's map of defined bits, or 0
    ORIGINS = 5  # of taint that comes from that map


class LoweredWgmma(NamedTuple):
    form: Form
    operands: tuple[Register | int | Symbol, ...]  # the accumulators, A, B's descriptor and scale-d
    accumulators: tuple[Register, ...]
    descriptors: tuple[Register, ...]
    fragments: tuple[Register, ...]  # of A, if it is in registers


def lower(instruction: Instruction) -> LoweredWgmma:
    opcode, operands = instruction.opcode, instruction.operands
    found = warpgroups.match(opcode)
    if not found:
        raise unsupported_instruction(opcode)
    modifiers, strips = found
    held = register_type(modifiers.type)
    a_in_registers = len(operands) > 1 and isinstance(operands[1], Group)
    scales = 0 if modifiers.type == S32 else 2
    transposes = [TRANSPOSES_A, TRANSPOSES_B][a_in_registers:] if modifiers.types[1].bits == 16 else []
    if len(operands) != 4 + scales + len(transposes):
        raise BadInput(f"`{opcode}` takes {4 + scales + len(transposes)} operands here, not {len(operands)}")

    def placed(position: int, type: Type, count: int = 1) -> tuple[str, list[Register | int | Symbol]]:
        operand = operands[position]
        items = operand.items if isinstance(operand, Group) else (operand,)
        places = [one for item in items if (one := place(item, type, opcode))]
        letters = "".join(letter for letter, _ in places)
        if len(items) != count or len(places) != count or (position == 0 and IMMEDIATE in letters):
            wanted = f"{count} registers" if count > 1 else "a predicate" if type == PRED else "a descriptor"
            raise BadInput(f"operand {position + 1} of `{opcode}` must be {wanted}")
        return letters, [word for _, word in places]

    def is_set(operand: Operand, unset: int, set: int) -> bool:
        if not isinstance(operand, Integer) or operand.value & U32.ones not in (unset, set):
            raise BadInput(f"`{opcode}` takes scales of 1 or -1, and transpositions of 0 or 1")
        return operand.value & U32.ones == set

    _, d = placed(0, held, 4 * strips // held.packed)
    a_letters, a = placed(1, U32, 4) if a_in_registers else placed(1, U64)
    (b_letter, b), (scale_letter, scale) = placed(2, U64), placed(3, PRED)
    options = NEGATES * (sum(is_set(one, 1, U32.ones) for one in operands[4 : 4 + scales]) % 2)
    for letter, operand in zip(transposes, operands[4 + scales :], strict=True):
        options += letter * is_set(operand, 0, 1)
    return LoweredWgmma(
        Form(opcode, (a_letters, b_letter, scale_letter, options)),
        (*d, *a, *b, *scale),
        accumulators=_registers(d),
        descriptors=_registers(b if a_in_registers else a + b),
        fragments=_registers(a if a_in_registers else []),
    )


def _registers(words: list[Register | int | Symbol]) -> tuple[Register, ...]:
    return tuple(word for word in words if isinstance(word, Register))
