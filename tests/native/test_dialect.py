from textwrap import indent
from typing import Annotated

import pytest
from hypothesis import given
from hypothesis import strategies as st
from native_bench import Library, imported

from warpsan.native.compiler import compile_functions
from warpsan.native.dialect import I16, U8, U32, Ptr, Struct, export
from warpsan.native.primitives import V32, c_string, call_c, each, lane_numbers, on_stack, population, symbol


class Record(Struct):
    small: U8
    signed: I16
    lanes: Annotated[Ptr[U32], 32]
    total: int


@export
def vectors(record: Record, mask: int) -> int:
    doubled = (lane_numbers() * 2 + record.small).where(mask, 7)
    doubled.store_lanes(record.lanes.address, mask)
    for lane in each(mask):
        record.total += record.lanes[lane] + record.signed
    mirrored = V32.gather(record.lanes.address, (lane_numbers() ^ 31) << 2, mask)
    return population(mirrored.maximum(V32.load_lanes(record.lanes.address, mask)).above(40))


@export
def digits(number: int) -> int:
    text = on_stack(24)
    before = call_c("strlen", text)
    call_c(symbol("sprintf"), text, c_string("%ld"), number)
    return before + call_c("strlen", text)


@pytest.fixture(scope="module", params=[False, True], ids=["usual", "checked"])
def compiled(request, tmp_path_factory):
    return Library([vectors, digits], tmp_path_factory.mktemp("dialect"), checked=request.param)


@given(mask=st.integers(0, 2**32 - 1), small=st.integers(0, 255))
def test_vectors_and_structs(compiled, mask, small):
    record = Record.new()
    record.small, record.signed = small, -3
    chosen = [lane for lane in range(32) if mask >> lane & 1]
    wanted = [2 * lane + small if lane in chosen else 0 for lane in range(32)]
    large = compiled.run(vectors, record.address, mask)
    assert [record.lanes[lane] for lane in range(32)] == wanted
    assert record.total == sum(wanted) - 3 * len(chosen)
    assert large == sum(max(wanted[lane], wanted[31 - lane]) > 40 for lane in chosen)


@given(number=st.integers(0, 2**63 - 1))
def test_calls_to_c(compiled, number):
    assert compiled.run(digits, number) == len(str(number))


REFUSED = [
    "return [a][0]",
    "return a * 0.5",
    "return a / 2",
    "return a ** 2",
    "return a + 2**63",
    "return 'text'",
    "return None",
    "return on_stack(a)",
    "return +a",
    "return abs(a)",
    "return max(a)",
    "return min(a, 2, key=abs)",
    "return a is a",
    "return a in (1, 2)",
    "return (b := a)",
    "return later; later = 1",
    "return LIMIT; LIMIT = 1",
    "return unknown",
    "return 1 // 0",
    "return padded(a)",
    "return padded(a, b=2)",
    "return padded(*a)",
    "return padded(record, 2)",
    "return gathers(a)",
    "return wrapped(a)",
    "return nothing()",
    "return record",
    "return record == record",
    "return record + 8",
    "return record or a",
    "return record.missing",
    "return record.flag",
    "return Record(record).total",
    "return a.address",
    "return a[0]",
    "return a.bit_length()",
    "return 1 + V32.of(a)",
    "return V32.of(a) == V32.of(a)",
    "return 1 if V32.of(a) else 0",
    "return (V32.of(a) // 2).lane(0)",
    "return (V32.of(a) + V64.of(a)).lane(0)",
    "a = record",
    "b = nothing()",
    "a, b = 1, 2",
    "record.lanes = record.lanes",
    "record.total = record",
    "record.address = 0",
    "global LIMIT",
    "del a",
    "yield a",
    "for i in (1, 2): a += i",
    "for i in range(1, 2, 3, 4): a += i",
    "range = 1\nfor i in range(3): a += i",
    "for i in range(a): a += 1\nreturn i",
    "if a: b = 1\nreturn b",
    "while a: b = a = 0\nb += 1",
]
PRELUDE = """
from functools import cache
from typing import Annotated
from warpsan.native.dialect import U32, Ptr, Struct
from warpsan.native.primitives import V32, V64, on_stack
LIMIT = 5
class Record(Struct):
    total: int
    flag: bool
    lanes: Annotated[Ptr[U32], 32]
def padded(a: int, b: int = 1) -> int: return a + b
def gathers(*many: int) -> int: return 1
@cache
def wrapped(a: int) -> int: return a
def nothing() -> None: return
def sample(a: int, record: Record) -> int:
"""


def refused_line(folder, body):
    module = imported(folder, PRELUDE + indent(body, "    "))
    with pytest.raises(SyntaxError, match=r"not in the dialect.*, line \d+") as refusal:
        compile_functions([module.sample])
    assert refusal.value.filename == module.__file__
    return refusal.value.lineno - PRELUDE.count("\n")


@pytest.mark.parametrize("body", REFUSED)
def test_what_would_mean_something_else_is_refused_with_its_line(tmp_path, body):
    assert refused_line(tmp_path, f"{body}\nreturn 0") == 1 + body.count("\n")


@pytest.mark.parametrize("loop", ["while a:", "for _ in range(a):"])
def test_a_loop_with_an_else_is_refused(tmp_path, loop):
    assert refused_line(tmp_path, f"{loop} a -= 1\nelse: return 1\nreturn 0") == 1


@pytest.mark.parametrize("body", ["if a: return 1", "while True:\n    if a: break\n    return 1"])
def test_falling_off_the_end_is_refused(tmp_path, body):
    assert refused_line(tmp_path, body) == 1 + body.count("\n")
