"""What a checked build stops at. Each faulty function's last line is the one to be named."""

import inspect
import os
import subprocess
import sys
from typing import Annotated

import pytest
from native_bench import Library

from warpsan.device.memory import Storage
from warpsan.engine.core.arena import allocate
from warpsan.engine.core.records import CHUNK, Cell
from warpsan.engine.core.state import Run, Worker
from warpsan.native.dialect import I8, U32, Ptr, Struct, export
from warpsan.native.guard import EngineCrash
from warpsan.native.primitives import V32, V64, copy, fill, lane_numbers, wrapping_add, wrapping_shift


class Table(Struct):
    fixed: Annotated[Ptr[U32], 4]
    small: I8
    counted: Annotated[Ptr[U32], "count"]
    count: int


def room(worker: Worker) -> int:
    """128 bytes, with neighbours."""
    allocate(worker, 4096)
    middle = allocate(worker, 128)
    allocate(worker, 4096)
    return middle


@export
def asserts(worker: Worker, n: int) -> None:
    assert n < 3


@export
def indexes_a_fixed_array(worker: Worker, n: int) -> None:
    Table(room(worker)).fixed[n] = 1


@export
def indexes_a_counted_array(worker: Worker, n: int) -> None:
    table = Table(room(worker))
    table.counted = table.fixed
    table.count = 2
    table.counted[n] = 1


@export
def indexes_an_allocation(worker: Worker, n: int) -> None:
    Ptr[U32](room(worker))[n] = 1


@export
def converts(worker: Worker, n: int) -> int:
    return Cell(room(worker) + n).first


@export
def loads_a_vector(worker: Worker, n: int) -> int:
    return V32.load(room(worker) + n).lane(0)


@export
def stores_lanes(worker: Worker, n: int) -> None:
    V64.of(0).store_lanes(room(worker) - 8, n)


@export
def gathers(worker: Worker, n: int) -> int:
    return V32.gather(room(worker), lane_numbers() * 8 - 8, n).lane(0)


@export
def fills(worker: Worker, n: int) -> None:
    fill(room(worker), 0, n)


@export
def copies(worker: Worker, n: int) -> None:
    start = room(worker)
    copy(start + n, start, 32)


@export
def takes_a_lane(worker: Worker, n: int) -> int:
    return lane_numbers().lane(n)


@export
def shifts_a_vector(worker: Worker, n: int) -> int:
    return (lane_numbers() << n).lane(0)


@export
def narrows(worker: Worker, n: int) -> None:
    Table(room(worker)).small = n


@export
def wraps_on_purpose(worker: Worker, n: int) -> int:
    return wrapping_shift(wrapping_add(2**63 - 1, 2), n)


# A function, arguments that are fine, arguments that are not, and the complaint.
CASES = [
    (asserts, [2], [3], "`n < 3` does not hold"),
    (indexes_a_fixed_array, [0, 3], [-1, 4], "index out of range"),
    (indexes_a_counted_array, [0, 1], [-1, 2], "index out of range"),
    (indexes_an_allocation, [0, 31], [-1, 32, 500, -500], "out of bounds"),
    (converts, [0, 104], [112, 1024], "out of bounds"),
    (loads_a_vector, [0], [4, -4, 1024], "out of bounds"),
    (stores_lanes, [0, 0x1FFFE], [1, 0x20002], "out of bounds"),
    (gathers, [0, 0x1FFFE], [1, 0x20002], "out of bounds"),
    (fills, [0, 128], [129, -1], "out of bounds"),
    (copies, [32, 96], [31], "a copy that overlaps"),
    (takes_a_lane, [0, 31], [32, -1], "no such lane"),
    (shifts_a_vector, [0, 31], [32], "a shift out of range"),
    (narrows, [-128, 127], [-129, 128], "the value does not fit"),
    (wraps_on_purpose, [0, 63], [64, -1], "a shift out of range"),
]


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    return Library([case[0] for case in CASES], tmp_path_factory.mktemp("checked"), checked=True)


@pytest.fixture
def worker(checked):
    arena, run, worker = Storage(2 * CHUNK), Run.new(), Worker.new()
    run.arena, run.arena_limit, worker.run = arena.address, 2 * CHUNK, run
    checked.run(checked.watch_arena, arena.address, 2 * CHUNK)
    yield worker.address


@pytest.mark.parametrize(("function", "fine", "faulty", "complaint"), CASES)
def test_it_stops_at_a_fault_and_only_there(checked, worker, function, fine, faulty, complaint):
    lines, first = inspect.getsourcelines(function)
    for argument in fine:
        checked.run(function, worker, argument)
    for argument in faulty:
        with pytest.raises(EngineCrash) as crash:
            checked.run(function, worker, argument)
        assert f"{__file__}:{first + len(lines) - 1}: {complaint}" in str(crash.value)


def test_the_usual_build_has_no_checks(tmp_path):
    usual = Library([asserts, wraps_on_purpose], tmp_path, checked=False)
    usual.run(asserts, 0, 3)
    assert usual.run(wraps_on_purpose, 0, 1) == 2


def test_the_variable_chooses_an_engine_that_is_cached_apart():
    script = "from warpsan.engine import library as l; l.disk.file = lambda name, _: exit(name); l.engine()"
    names = [
        subprocess.run(
            [sys.executable, "-c", script],
            env=os.environ | {"WARPSAN_CHECKED_ENGINE": value},
            capture_output=True,
            check=False,
        ).stderr
        for value in ("", "0", "1")
    ]
    assert names[0] == names[1] != names[2] and names[2].startswith(b"engine/")
