"""Handlers against plain Python: masks, guards, immediates, and what the GPU's answers do not cover."""

import ctypes
import math
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from isa_harness import Combiner, Warps, make

from warpsan.errors import BadInput, Unsupported
from warpsan.isa.windows import LOCAL_WINDOW, SHARED_WINDOW
from warpsan.native.alu.forms import combiner, lower
from warpsan.native.form_library import library
from warpsan.ptx.instruction import Address, Group, Integer, Real, Register, Sink, Symbol

D, A, B, C = (Register(number, 32) for number in range(4))
WIDE, OTHER_WIDE = Register(4, 64), Register(5, 64)
P, Q, SHORT = Register(6, 1), Register(7, 1), Register(8, 16)
NOT_Q = Register(7, 1, negated=True)

quick = settings(max_examples=40, derandomize=True, deadline=None)
words = st.integers(0, 2**32 - 1)
lanes = st.lists(words, min_size=32, max_size=32)
masks = st.just(2**32 - 1) | words


def bits_of(mask):
    return [mask >> lane & 1 for lane in range(32)]


def run(instruction, given=None, **options):
    warps = Warps()
    for register, values in (given or {}).items():
        warps.set(register, values)
    warps.run(instruction, **options)
    return warps


@quick
@given(lanes, lanes, masks, masks, st.sampled_from([None, Q, NOT_Q]), st.booleans())
def test_only_lanes_in_the_mask_and_guard_are_written(old, a, mask, holds, guard, tracked):
    active = bits_of(mask & {None: -1, Q: holds, NOT_Q: ~holds}[guard])
    given = {D: old, A: a, Q: bits_of(holds), P: [value & 1 for value in old]}
    summed = run(make("sub.s32", D, Integer(-7), A, guard=guard), given, mask=mask, tracked=tracked)
    assert summed.get(D).tolist() == [(-7 - a[n]) % 2**32 if active[n] else old[n] for n in range(32)]
    compared = run(make("setp.lt.u32", P, A, D, guard=guard), given, mask=mask, tracked=tracked)
    assert compared.get(P).tolist() == [a[n] < old[n] if active[n] else old[n] & 1 for n in range(32)]


@quick
@given(lanes, lanes, lanes, st.integers(0, 255))
def test_lop3_reads_its_table(a, b, c, table):
    def expected(*sources):
        rows = (sum((value >> bit & 1) << 2 - n for n, value in enumerate(sources)) for bit in range(32))
        return sum((table >> row & 1) << bit for bit, row in enumerate(rows))

    warps = run(make("lop3.b32", D, A, B, C, Integer(table)), {A: a, B: b, C: c})
    assert warps.get(D).tolist() == list(map(expected, a, b, c))


@quick
@given(st.integers(0, 2**64 - 1), st.integers(0, 2**64 - 1))
def test_a_carry_chain_adds_in_place(x, y):
    warps = run(make("add.cc.u32", A, A, Integer(y)), {A: x % 2**32, B: x >> 32})
    warps.run(make("addc.u32", B, B, Integer(y >> 32)))
    warps.run(make("mov.b64", WIDE, Group((A, B))))
    assert set(warps.get(WIDE).tolist()) == {(x + y) % 2**64}


@quick
@given(st.floats(-120, 120, width=32))
def test_ex2_is_within_a_unit_in_the_last_place(x):
    warps = run(make("ex2.approx.f32", D, A), {A: int(np.float32(x).view("u4"))})
    assert warps.get(D).astype("u4").view("f4")[0] == pytest.approx(2.0**x, rel=2.0**-23, abs=0)


def test_a_guard_may_be_the_destination():
    warps = run(make("setp.ne.or.u32", Group((Q, P)), A, A, NOT_Q, guard=Q), {Q: bits_of(0xF0)})
    assert (warps.get(Q).tolist(), warps.get(P).tolist()) == (bits_of(0), bits_of(0xF0))


def test_a_sink_takes_no_operand_word():
    instruction = make("mov.b64", Group((Sink(), D)), WIDE)
    assert lower(instruction).operands == (D, WIDE)
    assert run(instruction, {WIDE: 0x1234_0000_0005}).get(D)[0] == 0x1234


@pytest.mark.parametrize(
    ("opcode", "destination", "source", "expected"),
    [
        ("cvt.s8.s32", WIDE, Integer(0x180), 2**64 - 128),
        ("cvt.u8.s32", SHORT, Integer(-1), 0xFF),
        ("cvt.s32.s8", D, OTHER_WIDE, 2**32 - 2),
        ("mov.f32", D, Real(0x3FF8 << 48, 64), 0x3FC0_0000),
        ("mov.f32", D, Real(0xFFE0 << 48, 64), 0xFF80_0000),
        ("mov.f64", WIDE, Real(0x3FC0_0000, 32), 0x3FF8 << 48),
        ("mov.b32", D, Real(0x7F80_0001, 32), 0x7F80_0001),
        ("mov.pred", P, Integer(-1), 1),
        ("mov.pred", P, Integer(0), 0),
        ("cvta.shared.u64", WIDE, Integer(16), SHARED_WINDOW + 16),
        ("cvta.to.local.u64", WIDE, Integer(LOCAL_WINDOW + 8), 8),
        ("cvta.shared::cta.u32", D, Integer(16), 16),
        ("cvta.to.global.u64", WIDE, OTHER_WIDE, 0x1000_0000_01FE),
        ("cvta.const.u64", WIDE, OTHER_WIDE, 0x1000_0000_01FE),
        ("isspacep.global", P, OTHER_WIDE, 1),
        ("isspacep.global", P, Integer(LOCAL_WINDOW), 0),
        ("isspacep.shared", P, Integer(SHARED_WINDOW + 4), 1),
        ("isspacep.shared", P, Integer(LOCAL_WINDOW), 0),
        ("isspacep.local", P, Integer(LOCAL_WINDOW), 1),
    ],
)
def test_immediates_wide_registers_and_windows(opcode, destination, source, expected):
    warps = run(make(opcode, destination, source), {OTHER_WIDE: 0x1000_0000_01FE})
    assert set(warps.get(destination).tolist()) == {expected}


def test_the_rounding_mode_is_put_back():
    tiny = math.ldexp(1, -60)
    warps = run(make("add.rp.f32", D, Real(0x3F80_0000, 32), Real(1, 32)))
    assert (warps.get(D)[0], 1 + tiny, 1 - tiny) == (0x3F80_0001, 1, 1)


@pytest.mark.parametrize(
    ("opcode", "expected"),
    [("red.relaxed.gpu.global.add.v2.f32", 0), ("atom.add.f32", 0), ("atom.shared::cta.add.f32", 3)],
)
def test_only_shared_atomics_keep_subnormals(opcode, expected):
    form = combiner(make(opcode))
    assert Combiner((form.symbol, ctypes.CDLL(library([form], tracked=False))))(1, 2, 0) == expected


def test_symbols_are_left_for_the_loader():
    assert lower(make("mov.u64", WIDE, Symbol("table", 8))).operands == (WIDE, Symbol("table", 8))


def test_modifiers_may_come_in_any_order():
    two = Real(int.from_bytes(struct.pack("<f", 2), "little"), 32)
    assert run(make("add.sat.f32.ftz.rn", D, two, two)).get(D)[0] == 0x3F80_0000


@pytest.mark.parametrize("opcode", ["ld.global.u32", "atom.add.u32", "bra", "frobnicate.b32"])
def test_other_instructions_are_not_lowered(opcode):
    assert lower(make(opcode, D, A)) is None


@pytest.mark.parametrize(
    "opcode", ["add.f32x2", "add.rn.rz.f32", "add.rn.rn.f32", "mul.s32", "add", "add.s32.s32"]
)
def test_an_unknown_form_is_named(opcode):
    with pytest.raises(Unsupported, match=f"`{opcode}`"):
        lower(make(opcode, D, A, B))


@pytest.mark.parametrize(
    ("operands", "message"),
    [
        ((D, A), "takes 3 operands, not 2"),
        ((Integer(1), A, B), "operand 1 of `add.s32` must be a 32-bit register"),
        ((D, P, B), "operand 2 of `add.s32` must be a 32-bit value"),
        ((D, A, SHORT), "operand 3"),
        ((D, A, Address(A)), "operand 3"),
        ((D, A, Sink()), "operand 3"),
        ((D, Group((A, B)), C), "vector or pair"),
    ],
)
def test_wrong_operands_are_bad_input(operands, message):
    with pytest.raises(BadInput, match=message):
        lower(make("add.s32", *operands))


def test_a_library_may_be_empty():
    assert not hasattr(ctypes.CDLL(library([], tracked=False)), "alu_add_s32_r_r_r")
