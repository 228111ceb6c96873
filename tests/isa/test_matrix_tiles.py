"""What a GPU cannot show of the matrix instructions: taint, the chunks that wgmma reads, and refusals."""

import ctypes
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from isa_harness import Warps, make, offset

from warpsan.errors import BadInput, Unsupported
from warpsan.native.abi import COMPUTED_BIT, ORIGINS_OFFSET, TAINT_OFFSET
from warpsan.native.alu.forms import lower
from warpsan.native.form_library import library
from warpsan.native.wgmma import forms as wgmma
from warpsan.ptx.instruction import Group, Integer, Real, Register

MMA = "mma.sync.aligned.m16n8k16.row.col"
WGMMA = "wgmma.mma_async.sync.aligned.m64n32k16.f32.f16.f16"
D, A, B, C = ([Register(start + n, 32) for n in range(4)] for start in (0, 4, 8, 12))
B = B[:2]
SUMS = [Register(16 + n, 32) for n in range(16)]
A_DESCRIPTOR, B_DESCRIPTOR, KEEP = Register(32, 64), Register(33, 64), Register(34, 1)
COMPUTED = 1 << COMPUTED_BIT
LANE = np.arange(32)
ONES = 0x3C003C00  # two halves
SHARED_BYTES = 1 << 15


def group(items):
    return Group(tuple(items))


def tile(warps, registers, part=0):
    """Registers of 32-bit sums, as rows and columns."""
    strips = np.array([warps.get(register, part) for register in registers]).reshape(-1, 2, 2, 8, 4)
    return strips.transpose(1, 3, 0, 4, 2).reshape(16, -1)


def test_taint_follows_rows_of_a_columns_of_b_and_elements_of_c():
    warps = Warps(registers=40)
    warps.taint(A[3], (LANE == 4 * 2 + 1) << 20, 1)
    warps.taint(B[1], LANE == 4 * 5 + 3, 2)
    warps.taint(C[1], LANE == 4 * 3 + 0, 4)
    warps.run(make(f"{MMA}.f32.f16.f16.f32", *map(group, (D, A, B, C))), tracked=True)
    expected = np.zeros((16, 8), np.uint64)
    expected[10] |= np.uint64(1 | COMPUTED)
    expected[:, 5] |= np.uint64(2 | COMPUTED)
    expected[3, 1] |= np.uint64(4 | COMPUTED)
    assert (tile(warps, D, TAINT_OFFSET) == (expected != 0) * 0xFFFFFFFF).all()
    assert (tile(warps, D, ORIGINS_OFFSET) == expected).all()


def test_a_tainted_column_spoils_half_of_a_packed_sum():
    warps = Warps(registers=40)
    warps.taint(B[0], LANE == 4 * 5, 2)
    warps.run(make(f"{MMA}.f16.f16.f16.f16", *map(group, (D[:2], A, B, C[:2]))), tracked=True)
    for register in D[:2]:
        assert (warps.get(register, TAINT_OFFSET) == (LANE % 4 == 2) * 0xFFFF0000).all()


def test_constants_may_stand_for_registers_and_clear_taint():
    warps = Warps(registers=40)
    warps.taint(D[0], 1, 1)
    ones, half = [Integer(ONES)] * 4, [Real(0x3F000000, 32)] * 4
    warps.run(make(f"{MMA}.f32.f16.f16.f32", *map(group, (D, ones, ones[:2], half))), tracked=True)
    assert (tile(warps, D).astype("u4").view("f4") == 16.5).all()
    assert not tile(warps, D, TAINT_OFFSET).any()


def test_movmatrix_moves_taint_with_the_element():
    warps = Warps(registers=40)
    warps.taint(A[0], (LANE == 4 * 2 + 3) * 0x00FF0000, 8)  # row 2, column 7
    warps.run(make("movmatrix.sync.aligned.m8n8.trans.b16", D[0], A[0]), tracked=True)
    assert (warps.get(D[0], TAINT_OFFSET) == (LANE == 4 * 7 + 1) * 0xFF).all()
    assert warps.get(D[0], ORIGINS_OFFSET)[4 * 7 + 1] == 8


@cache
def product(transposed, tracked):
    options = map(Integer, (1, 1, transposed, transposed))
    lowered = wgmma.lower(make(WGMMA, group(SUMS), A_DESCRIPTOR, B_DESCRIPTOR, KEEP, *options))
    code = ctypes.CDLL(library([lowered.form], tracked))
    return lowered, ctypes.CFUNCTYPE(*[ctypes.c_uint64] * 4)((lowered.form.symbol, code))


def run_wgmma(warps, a, b, shared, warp=0, transposed=0, defined=None):
    """The chunks that it lists."""
    lowered, function = product(transposed, defined is not None)
    warps.set(A_DESCRIPTOR, a)
    warps.set(B_DESCRIPTOR, b)
    words, chunks = np.array(list(map(offset, lowered.operands)), np.uint64), np.zeros(1024, np.uint32)
    bits = 0 if defined is None else defined.ctypes.data
    request = np.array([shared.ctypes.data, shared.nbytes, warp, chunks.ctypes.data, bits, 16], np.uint64)
    return chunks[: function(words.ctypes.data, warps.bytes.ctypes.data, request.ctypes.data)].tolist()


def descriptor(start, leading, stride, mode=0, base=0):
    return start | leading << 16 | stride << 32 | base << 49 | mode << 62


descriptors = st.builds(
    descriptor,
    st.integers(0, 500),
    st.integers(0, 128),
    st.integers(0, 128),
    st.integers(0, 3),
    st.integers(0, 7),
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(descriptors, descriptors, st.integers(0, 3), st.integers(0, 1), st.integers(0, 95))
def test_wgmma_lists_just_the_chunks_that_it_reads(a, b, warp, transposed, pick):
    warps, shared = Warps(registers=40), np.zeros(SHARED_BYTES // 16, "V16")
    listed = np.array(run_wgmma(warps, a, b, shared, warp, transposed)) // 16
    defined = np.zeros((len(shared), 16), np.uint8)
    defined[listed] = 0xFF
    run_wgmma(warps, a, b, shared, warp, transposed, defined)
    assert not tile(warps, SUMS, TAINT_OFFSET).any()
    defined[listed[pick], 7] = 0xFE
    run_wgmma(warps, a, b, shared, warp, transposed, defined)
    assert tile(warps, SUMS, TAINT_OFFSET).any()


@pytest.mark.parametrize(("transposed", "mode", "run"), [(0, 0, 8), (0, 1, 2), (1, 0, 8), (1, 2, 4)])
def test_wgmma_lists_adjacent_chunks_in_order(transposed, mode, run):
    both = descriptor(0, 256, 64, mode)
    of_b = run_wgmma(Warps(registers=40), both, both, np.zeros(SHARED_BYTES, np.uint8), 0, transposed)[32:]
    assert all(after == before + 16 for n, (before, after) in enumerate(pairwise(of_b), 1) if n % run)


def test_undefined_shared_memory_spoils_a_row_or_a_column():
    warps, defined = Warps(registers=40), np.full(SHARED_BYTES, 0xFF, np.uint8)
    defined[[256 * 3 + 16 * 2, 4096 + 256 * 2 + 128 + 16]] = 0  # row 26 of A, and column 17 of B
    run_wgmma(warps, descriptor(0, 8, 16), descriptor(256, 8, 16), defined.copy(), warp=1, defined=defined)
    expected = np.zeros((16, 32), np.uint64)
    expected[10] = expected[:, 17] = 16 | COMPUTED
    assert ((tile(warps, SUMS, TAINT_OFFSET) != 0) == (expected != 0)).all()
    assert (tile(warps, SUMS, ORIGINS_OFFSET)[expected != 0] == 16 | COMPUTED).all()


@pytest.mark.parametrize("keep", [0, 1])
def test_an_undefined_accumulator_matters_only_if_it_is_kept(keep):
    warps, defined = Warps(registers=40), np.full(SHARED_BYTES, 0xFF, np.uint8)
    warps.set(KEEP, keep)
    warps.taint(SUMS[5], 1, 1)
    run_wgmma(warps, 0, 0, np.zeros(SHARED_BYTES, np.uint8), defined=defined)
    assert np.count_nonzero(tile(warps, SUMS, TAINT_OFFSET)) == 32 * keep


def test_chunks_outside_shared_memory_are_listed_and_read_as_zero():
    warps, memory = Warps(registers=40), np.full(1024, ONES, np.uint32)
    listed = run_wgmma(warps, descriptor(0, 8, 16), descriptor(0, 8, 16), memory[:128])
    assert max(listed) == 1024 - 16
    assert (tile(warps, SUMS).astype("u4").view("f4") == [16] * 16 + [0] * 16).all()


@pytest.mark.parametrize(
    "opcode",
    [
        "mma.sp.sync.aligned.m16n8k32.row.col.f32.f16.f16.f32",
        "mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f32",
        "mma.sync.aligned.m16n8k32.row.col.kind::f8f6f4.f32.e2m1.e2m1.f32",
        "wgmma.mma_async.sp.sync.aligned.m64n8k32.f32.f16.f16",
        "wgmma.mma_async.sync.aligned.m64n12k16.f32.f16.f16",
    ],
)
def test_other_forms_are_refused_by_name(opcode):
    with pytest.raises(Unsupported, match=f"`{opcode}`"):
        (wgmma.lower if opcode.startswith("wgmma") else lower)(make(opcode, *map(group, (D, A, B, C))))


@pytest.mark.parametrize(
    ("sums", "b", "options", "message"),
    [
        (SUMS, B_DESCRIPTOR, (1, 1), "takes 7 operands"),
        (SUMS[:4], B_DESCRIPTOR, (1, 1, 0), "must be 16 registers"),
        (SUMS, B[0], (1, 1, 0), "must be a descriptor"),
        (SUMS, B_DESCRIPTOR, (2, 1, 0), "scales of 1 or -1"),
    ],
)
def test_malformed_wgmma_is_bad_input(sums, b, options, message):
    with pytest.raises(BadInput, match=message):
        wgmma.lower(make(WGMMA, group(sums), group(A), b, KEEP, *map(Integer, options)))
