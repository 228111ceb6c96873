"""Runs one instruction's handler through ctypes."""

import ctypes
from typing import NamedTuple

import numpy as np
from isa_cases import Case

from warpsan.native.abi import ALL_LANES, LANES, ORIGINS_OFFSET, TAINT_OFFSET, TRACKED_REGISTER_BYTES
from warpsan.native.alu.form import Form
from warpsan.native.alu.forms import combiner, lower
from warpsan.native.alu.handlers import CARRY_OFFSET
from warpsan.native.form_library import library
from warpsan.ptx.instruction import Group, Instruction, Operand, Register

Handler = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint64)
Combiner = ctypes.CFUNCTYPE(*[ctypes.c_uint64] * 4)
CARRY = Register(-1, 1)
REGISTERS = 12


def make(opcode: str, *operands: Operand, guard: Register | None = None) -> Instruction:
    name, *modifiers = opcode.split(".")
    return Instruction(name, tuple(modifiers), operands, guard)


def offset(register: Register) -> int:
    return CARRY_OFFSET if register == CARRY else (register.number + 1) * TRACKED_REGISTER_BYTES


class Passed(NamedTuple):
    """What the next op's handler received."""

    op: int
    registers: int
    warp: int
    mask: int


class Warps:
    """The registers of some warps. Values are arrays with one element a thread."""

    def __init__(self, count: int = 1, registers: int = REGISTERS) -> None:
        size = registers * TRACKED_REGISTER_BYTES
        memory = np.zeros(count * size + 64, np.uint8)
        self.bytes = memory[-memory.ctypes.data % 64 :][: count * size].reshape(count, size)
        self.bytes[:, :4] = 0xFF

    def field(self, register: Register, part: int) -> np.ndarray:
        bits = 64 if part == ORIGINS_OFFSET else register.bits
        size = 4 if bits == 1 else 4 * LANES if bits <= 32 else 8 * LANES
        raw = self.bytes[:, offset(register) + part :][:, :size]
        return raw if bits == 1 else raw.view(np.uint32 if bits <= 32 else np.uint64)

    def set(self, register: Register, values: object, part: int = 0) -> None:
        field = self.field(register, part)
        lanes = np.broadcast_to(np.array(values, np.uint64), len(field) * LANES).reshape(-1, LANES)
        field[:] = np.packbits(lanes != 0, axis=1, bitorder="little") if field.dtype == np.uint8 else lanes

    def get(self, register: Register, part: int = 0) -> np.ndarray:
        field = self.field(register, part)
        lanes = np.unpackbits(field, axis=1, bitorder="little") if field.dtype == np.uint8 else field
        bits = 64 if part == ORIGINS_OFFSET else register.bits
        return lanes.ravel().astype(np.uint64) & np.uint64((1 << bits) - 1)

    def taint(self, register: Register, bits: object, origins: object) -> None:
        self.set(register, bits, TAINT_OFFSET)
        self.set(register, origins, ORIGINS_OFFSET)

    def run(
        self,
        instruction: Instruction,
        mask: int = ALL_LANES,
        tracked: bool = False,
        code: ctypes.CDLL | None = None,
    ) -> None:
        form, operands = lower(instruction)
        handler = Handler((form.symbol, code or ctypes.CDLL(library([form], tracked))))
        passed = []
        end = Handler(lambda *arguments: passed.append(Passed(*arguments)))
        guard = offset(instruction.guard) + instruction.guard.negated if instruction.guard else 0
        words = [offset(one) if isinstance(one, Register) else one for one in operands]
        op = np.array([0, guard << 32, *words, ctypes.cast(end, ctypes.c_void_p).value], np.uint64)
        start, first, stride = op.ctypes.data, self.bytes.ctypes.data, self.bytes.strides[0]
        for warp in range(len(self.bytes)):
            handler(start, first + warp * stride, 1234, mask)
        assert passed[0] == Passed(start + op.nbytes - 8, first, 1234, mask)


def registers_of(case: Case) -> tuple[list[Register], list[Register]]:
    destinations = [
        CARRY if slot.is_carry else Register(n, case.register_bits(slot))
        for n, slot in enumerate(case.destinations)
    ]
    sources = [
        CARRY if slot.is_carry else Register(n, slot.type.bits) for n, slot in enumerate(case.sources, 4)
    ]
    return destinations, sources


def instruction_of(case: Case) -> Instruction:
    written = (register for side in registers_of(case) for register in side if register != CARRY)
    groups = [tuple(next(written) for _ in range(size)) for size in case.layout]
    return make(case.opcode, *(Group(group) if len(group) > 1 else group[0] for group in groups))


def form_of(case: Case) -> Form:
    return combiner(make(case.opcode)) if case.opcode.startswith("atom") else lower(instruction_of(case)).form


def results_of(case: Case, code: ctypes.CDLL) -> np.ndarray:
    """One row a destination, laid out as the GPU's answers are."""
    operands = case.operands()
    if case.opcode.startswith("atom"):
        columns = [one.tolist() for one in (*operands, operands[0])[:3]]
        return np.array([list(map(Combiner((form_of(case).symbol, code)), *columns))], np.uint64)
    destinations, sources = registers_of(case)
    warps = Warps(len(operands[0]) // LANES)
    for register, values in zip(sources, operands, strict=True):
        # The bits above a narrow type are arbitrary.
        warps.set(
            register,
            values | np.uint64(0xA5A5A5A5 >> register.bits << register.bits if register.bits > 1 else 0),
        )
    warps.run(instruction_of(case), code=code)
    return np.array([warps.get(register) for register in destinations])
