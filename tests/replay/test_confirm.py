import json
from pathlib import Path

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st

from warpsan import api
from warpsan.device.launch import Launch

KERNELS = Path(__file__).with_name("kernels.cu")
EXAMPLES = Path(__file__).parents[2] / "examples"


def launch(kernel, *arguments, grid=1, block=64, **settings):
    return api.launch(KERNELS, *arguments, kernel=kernel, grid=grid, block=block, **settings)


def confirmed(kernel, *arguments, **settings):
    (finding,) = launch(kernel, *arguments, confirm=True, **settings).findings
    return finding.confirmation


def changes(confirmation):
    assert confirmation.outcome == "changed"
    return [(value.element, value.before, value.after) for value in confirmation.values]


@pytest.mark.parametrize(
    ("kernel", "kind", "grid", "expected"),
    [
        ("neighbour", "f4", 1, ("`out[7]`", "2.5", "-1.0")),
        ("lanes", "i2", 1, ("`out[1]`", "-9", "1")),
        ("far_blocks", "f8", 5000, ("`data[1]`", "0.25", "0.0")),
        ("last_writer", "i4", 9, ("`out[0]`", "9", "1")),
        ("mailbox", "i4", 2, ("`out[0]`", "42", "0")),
    ],
)
def test_the_other_order_changes_an_output_and_the_program_keeps_the_first(kernel, kind, grid, expected):
    plain, replayed = numpy.zeros(100, kind), numpy.zeros(100, kind)
    block = 32 if kernel == "lanes" else 64
    assert changes(confirmed(kernel, replayed, grid=grid, block=block)) == [expected]
    assert all(one.confirmation is None for one in launch(kernel, plain, grid=grid, block=block).findings)
    assert replayed.any() and (plain == replayed).all()


def test_a_copy_that_nobody_waits_for_may_land_after_the_read():
    out = numpy.full(33, 8, "i4")
    ((_, before, after),) = changes(confirmed("unwaited", out, block=32))
    assert (before, after) == ("8", "-1")
    assert (out == 8).all()


def test_what_only_the_delay_reorders_is_not_blamed_on_the_race():
    assert confirmed("harmless", numpy.zeros(100, "i4")).outcome == "unchanged"


def test_what_another_race_changes_is_not_blamed_on_this_one():
    findings = launch("two_readers", numpy.zeros(2, "i4"), block=96, confirm=True).findings
    outcomes = {one.labels[0].thread[0]: one.confirmation.outcome for one in findings}
    assert outcomes == {32: "changed", 64: "unchanged"}


def test_two_writes_that_a_flag_keeps_in_order_are_not_forced():
    program = api.check(KERNELS, kernel="overwritten", grid=2, block=32, confirm=True)
    confirmation = program.findings[0].confirmation
    assert confirmation.outcome == "not-forced"
    assert "does not get to its access" in confirmation.summary


def test_the_racing_iteration_is_the_one_held_and_an_array_keeps_its_indices():
    out = numpy.zeros((4, 4), "i4")
    confirmation = confirmed("tiles", out, 40)
    assert confirmation.changed == 8
    assert changes(confirmation)[2] == ("`out[1, 1]`", "30", "31")


def test_printed_lines_and_traps_count_as_changes(capsys):
    printing, *_ = launch("checked", numpy.zeros(1, "i4"), confirm=True).findings
    assert printing.confirmation.details == ('printed: "count 7" -> "count 0"',)
    assert capsys.readouterr().out == "count 7\n"
    report = launch("checked", numpy.ones(1, "i4"), confirm=True)
    assert any("the kernel traps" in one.confirmation.summary for one in report.findings)
    assert not report.failures


def test_a_program_prints_the_same_and_another_pair_is_tried_if_the_first_sees_equal_values(warpsan):
    source = EXAMPLES / "moving_average.cu"
    plain, text = warpsan("check", source), warpsan("check", source, "--confirm")
    assert (text.returncode, text.stdout) == (1, plain.stdout)
    assert "`out[511]`: 447.5 -> 255.5" in text.stderr
    (finding,) = json.loads(warpsan("check", source, "--confirm", "--format", "json").stderr)["findings"]
    expected = {"buffer": "out", "element": "`out[511]`", "offset": 2044, "before": "447.5", "after": "255.5"}
    assert finding["confirmation"]["values"] == [expected]


def timeline(kernel, *arguments, **settings):
    (finding,) = launch(kernel, *arguments, timelines=True, **settings).findings
    events = [(one.sides, one.action + "!" * one.is_racing, one.times) for one in finding.timeline]
    return events, finding.element_map


def test_a_timeline_has_the_barriers_that_ran_and_a_map_has_the_declared_shape():
    events, drawn = timeline("tiles", numpy.zeros(16, "i4"), 40)
    assert [event[:2] for event in events[3:7]] == [
        ((0, 1), "barrier"),
        ((0,), "read!"),
        ((1,), "write!"),
        ((0, 1), "barrier"),
    ]
    assert events[0] == ((0, 1), "omitted", 58)
    assert drawn.columns == 16 and len(drawn.cells) == 64
    assert [name for name, racing, _ in drawn.cells if racing] == [f"tile[3][{x}]" for x in range(1, 16, 2)]


def test_a_timeline_has_the_flags_and_fences_of_each_thread():
    report = api.check(KERNELS, kernel="mailbox", grid=2, block=32, timelines=True)
    assert [(one.sides, one.action, one.value) for one in report.findings[0].timeline] == [
        ((0,), "write", None),
        ((0,), "fence", None),
        ((0,), "atomic", 0),
        ((0,), "exit", None),
        ((1,), "atomic", 1),
        ((1,), "fence", None),
        ((1,), "read", None),
        ((1,), "exit", None),
    ]


def test_a_large_buffer_is_mapped_in_stretches():
    _, drawn = timeline("far_blocks", numpy.zeros(1 << 20), grid=3)
    assert [cell for cell in drawn.cells if cell[1]] == [("data[0..2047]", 1, 2048)]
    assert sum(cell[2] for cell in drawn.cells) == 1 << 20


sizes = st.tuples(*[st.integers(1, 4)] * 3)


@given(sizes, sizes, sizes, st.integers(0, 4095), st.integers(0, 63))
def test_a_threads_number_and_its_coordinates_agree(clusters, cluster, block, index, thread):
    shape = Launch(tuple(numpy.multiply(clusters, cluster)), block, b"", cluster=cluster)
    number = index % numpy.prod(shape.grid) << 10 | thread % numpy.prod(block)
    assert shape.number_of(*shape.thread_at(number)) == number
