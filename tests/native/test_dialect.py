import ctypes
from typing import Annotated

import pytest
from hypothesis import given
from hypothesis import strategies as st

from warpsan.native.compiler import compile_functions
from warpsan.native.dialect import I16, U8, U32, Ptr, Struct, export
from warpsan.native.library import link, object_code
from warpsan.native.primitives import V32, each, lane_numbers, population


class Record(Struct):
    small: U8
    signed: I16
    lanes: Annotated[Ptr[U32], 32]
    total: int


@export
def arithmetic(a: int, b: int) -> int:
    total = 0
    for step in range(1, 9, 2):
        if (a > b and step != 3) or not b:
            continue
        total += max(a, -b) * step - (~a >> 2) + (a & 255) // step % 7
        while total > 1000:
            total >>= 1
            if total & 1:
                break
    return total if a else b


@export
def vectors(record: Record, mask: int) -> int:
    doubled = (lane_numbers() * 2 + record.small).where(mask, 7)
    doubled.store_lanes(record.lanes.address, mask)
    for lane in each(mask):
        record.total += record.lanes[lane] + record.signed
    mirrored = V32.gather(record.lanes.address, (lane_numbers() ^ 31) << 2, mask)
    return population(mirrored.maximum(V32.load_lanes(record.lanes.address, mask)).above(40))


def uses_a_list(a: int) -> int:
    return [a][0]


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    path = str(tmp_path_factory.mktemp("dialect") / "sample.so")
    link([object_code(compile_functions([arithmetic, vectors]))], path)
    library = ctypes.CDLL(path)
    for function in (library.arithmetic, library.vectors):
        function.argtypes, function.restype = [ctypes.c_int64] * 2, ctypes.c_int64
    return library


@given(a=st.integers(-(2**40), 2**40), b=st.integers(-(2**40), 2**40))
def test_compiled_code_agrees_with_python(compiled, a, b):
    assert compiled.arithmetic(a, b) == arithmetic(a, b)


@given(mask=st.integers(0, 2**32 - 1), small=st.integers(0, 255))
def test_vectors_and_structs(compiled, mask, small):
    record = Record.new()
    record.small, record.signed = small, -3
    chosen = [lane for lane in range(32) if mask >> lane & 1]
    wanted = [2 * lane + small if lane in chosen else 0 for lane in range(32)]
    large = compiled.vectors(record.address, mask)
    assert [record.lanes[lane] for lane in range(32)] == wanted
    assert record.total == sum(wanted) - 3 * len(chosen)
    assert large == sum(max(wanted[lane], wanted[31 - lane]) > 40 for lane in chosen)


def test_other_python_is_refused_with_its_line():
    with pytest.raises(SyntaxError, match="not in the dialect") as refusal:
        compile_functions([uses_a_list])
    assert refusal.value.lineno == uses_a_list.__code__.co_firstlineno + 1
