"""How tracked handlers pass on taint and its origins."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from isa_cases import all_cases
from isa_harness import CARRY, Warps, instruction_of, make, registers_of

from warpsan.native.abi import COMPUTED_BIT, ORIGINS_OFFSET, TAINT_OFFSET
from warpsan.ptx.instruction import Group, Integer, Register

D, A, B, C = (Register(number, 32) for number in range(4))
WIDE, P, Q, R, SHORT = Register(4, 64), Register(5, 1), Register(6, 1), Register(7, 1), Register(8, 16)
ALL = 0xFFFFFFFF
COMPUTED = 1 << COMPUTED_BIT


def origin(*registers):
    return sum(1 << register.number for register in registers)


def track(instruction, state, mask=ALL):
    """`state` gives each register's value and taint. Every register has an origin, tainted or not."""
    warps = Warps()
    for register, (value, taint) in state.items():
        warps.set(register, value)
        warps.taint(register, taint, origin(register))
    warps.run(instruction, mask, tracked=True)
    return warps


def verdict(warps, register, lane=0):
    taint = int(warps.get(register, TAINT_OFFSET)[lane])
    return taint, int(warps.get(register, ORIGINS_OFFSET)[lane]) if taint else 0


@pytest.mark.parametrize(
    ("opcode", "operands", "state", "taint", "origins"),
    [
        ("mov.b32", (D, A), {A: (0, 0xF0)}, 0xF0, origin(A)),
        ("mov.b32", (D, Integer(1)), {D: (0, ALL)}, 0, 0),
        ("mov.f32", (D, A), {A: (0, 0x8000_0000)}, 0x8000_0000, origin(A)),
        ("mov.b64", (WIDE, Group((A, B))), {A: (0, 0), B: (0, 1)}, 1 << 32, origin(B)),
        ("cvt.u16.u32", (SHORT, A), {A: (0, 0xFFFF_0000)}, 0, 0),
        ("cvt.s64.s32", (WIDE, A), {A: (0, 1 << 31)}, 2**64 - 2**31, origin(A)),
        ("cvt.sat.u16.u32", (SHORT, A), {A: (0, 1 << 31)}, 0xFFFF, origin(A) | COMPUTED),
        ("cvta.shared.u64", (WIDE, WIDE), {WIDE: (0, 6)}, 6, origin(WIDE)),
        ("add.s32", (D, A, B), {A: (0, 2), B: (0, 0)}, ALL, origin(A) | COMPUTED),
        ("add.s32", (A, A, B), {A: (0, 2), B: (0, 1)}, ALL, origin(A, B) | COMPUTED),
        ("add.s32", (D, A, B), {D: (0, ALL)}, 0, 0),
        ("add.s16", (SHORT, SHORT, SHORT), {SHORT: (0, 0xFFFF_0000)}, 0, 0),
        ("add.f16x2", (D, A, B), {A: (0, 1 << 20)}, 0xFFFF_0000, origin(A) | COMPUTED),
        ("cvt.rn.f16x2.f32", (D, A, B), {B: (0, 1 << 20)}, 0xFFFF, origin(B) | COMPUTED),
        ("selp.b32", (D, A, B, P), {A: (0, ALL), B: (0, 3), P: (0, 0)}, 3, origin(B)),
        ("selp.b32", (D, A, B, P), {B: (0, ALL), P: (1, 0)}, 0, 0),
        ("selp.b32", (D, A, B, P), {P: (1, 1)}, ALL, origin(P) | COMPUTED),
        ("and.b32", (D, A, Integer(0xFF)), {A: (0, 0xFF0)}, 0xF0, origin(A)),
        ("and.b32", (D, A, B), {A: (0, 3), B: (0, 6)}, 2, origin(A, B)),
        ("or.b32", (D, A, B), {A: (0, 0xFF), B: (0xF0, 0)}, 0x0F, origin(A)),
        ("and.pred", (P, Q, R), {Q: (1, 1), R: (0, 0)}, 0, 0),
        ("or.pred", (P, Q, R), {Q: (1, 1), R: (0, 0)}, 1, origin(Q)),
        ("or.pred", (P, Q, Register(7, 1, negated=True)), {Q: (1, 1), R: (0, 0)}, 0, 0),
        ("setp.lt.f32", (P, A, B), {B: (0, 1)}, 1, origin(B) | COMPUTED),
        ("shr.u32", (D, A, Integer(8)), {A: (0, 0xFFFF)}, 0xFF, origin(A)),
        ("shl.b32", (D, A, Integer(1)), {A: (0, 1)}, 2, origin(A) | COMPUTED),
        ("shl.b32", (D, A, B), {B: (0, 1)}, ALL, origin(B) | COMPUTED),
        ("prmt.b32", (D, A, B, Integer(0x4400)), {A: (0, 0xFF00), B: (0, 1)}, 0x0101_0000, origin(B)),
        ("bfi.b32", (D, A, B, Integer(0), Integer(8)), {B: (0, 0xFFF)}, 0xF00, origin(B)),
        ("bfe.u32", (D, A, Integer(8), Integer(8)), {A: (0, 0xFF)}, 0, 0),
        ("mad.lo.s32", (D, A, B, C), {A: (5, ALL), B: (0, 0)}, 0, 0),
        ("mad.lo.s32", (D, A, B, C), {A: (5, ALL), C: (0, 1)}, ALL, origin(C) | COMPUTED),
        ("mul.lo.s32", (D, A, B), {A: (0, 1), B: (0, 1)}, ALL, origin(A, B) | COMPUTED),
        ("mul.f32", (D, A, B), {A: (0, 1), B: (0, 0)}, ALL, origin(A) | COMPUTED),
    ],
)
def test_taint_follows_the_rules(opcode, operands, state, taint, origins):
    assert verdict(track(make(opcode, *operands), state), operands[0]) == (taint, origins)


def test_unpacking_parts_the_taint():
    warps = track(make("mov.b64", Group((A, B)), WIDE), {WIDE: (0, 5 << 32), A: (0, ALL)})
    assert (verdict(warps, A), verdict(warps, B)) == ((0, 0), (5, origin(WIDE)))


def test_lanes_that_do_not_run_keep_their_taint():
    state = {D: (0, 7), A: (0, 8), P: ([1, 0] * 16, 0)}
    warps = track(make("mov.b32", D, A, guard=P), state, mask=0b0011)
    assert [verdict(warps, D, lane) for lane in range(3)] == [(8, origin(A)), (7, origin(D)), (7, origin(D))]


def test_a_tainted_guard_spoils_the_destination_either_way():
    warps = track(make("mov.b32", D, A, guard=P), {P: ([1, 0] * 16, 1)}, mask=0b0011)
    assert [verdict(warps, D, lane) for lane in range(3)] == [(ALL, origin(P) | COMPUTED)] * 2 + [(0, 0)]


def is_traced(case):
    """cvta treats addresses as moved, and the carry flag holds no taint."""
    carries = any(slot.is_carry for slot in (*case.sources, *case.destinations))
    return not carries and not case.opcode.startswith(("atom", "cvta", "set.", "v"))


ONE_OF_EACH = {(case.opcode.partition(".")[0], case.layout): case for case in all_cases() if is_traced(case)}


@pytest.mark.parametrize("case", ONE_OF_EACH.values(), ids=lambda case: case.key)
@settings(max_examples=4, derandomize=True, deadline=None)
@given(seed=st.integers(0, 2**32))
def test_bits_without_taint_do_not_depend_on_tainted_ones(case, seed):
    random = np.random.default_rng(seed)
    destinations, sources = registers_of(case)
    assert CARRY not in sources
    first, second = Warps(128), Warps(128)
    for register, values in zip(sources, case.operands(), strict=True):
        noise = random.integers(0, 2**register.bits, (3, len(values)), np.uint64)
        taint = noise[0] & noise[1] * (random.random(len(values)) < 0.3)
        for warps, flipped in ((first, taint & noise[2]), (second, taint & ~noise[2])):
            warps.set(register, values ^ flipped)
            warps.taint(register, taint, 1)
    for warps in (first, second):
        warps.run(instruction_of(case), tracked=True)
    for register in destinations:
        assert not ((first.get(register) ^ second.get(register)) & ~first.get(register, TAINT_OFFSET)).any()
