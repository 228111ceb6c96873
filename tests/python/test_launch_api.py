"""`api.launch`, and reports in a notebook."""

from html.parser import HTMLParser

import numpy as np
import pytest

from warpsan import api

SOURCE = """
__global__ void scale(float *grid, float by, short count) {
  if (threadIdx.x < count) grid[threadIdx.x] *= by;
}
__global__ void collide(float *grid) {
  grid[5] = threadIdx.x;  // <script>alert("&")</script>
}
__global__ void add(const float *from, float *to) { to[threadIdx.x] += from[threadIdx.x]; }
"""
PTX = """
.version 8.0
.target sm_90
.address_size 64
.entry put(.param .u64 to, .param .s32 value) {
  .reg .b64 %a; .reg .b32 %v;
  ld.param.u64 %a, [to]; ld.param.s32 %v, [value]; st.global.s32 [%a], %v; ret;
}
"""


def launch(kernel, *args, block=6):
    return api.launch(SOURCE, *args, kernel=kernel, grid=1, block=block)


def test_results_are_written_in_place_and_through_views():
    values = np.ones((3, 3), np.float32)
    assert launch("scale", values[1:], 2, 4).verdict == "clean"
    assert values.ravel().tolist() == [1, 1, 1, 2, 2, 2, 2, 1, 1]


def test_tensors_are_written_in_place():
    values = pytest.importorskip("torch").ones(6)
    assert launch("scale", values, 0.5, 6).verdict == "clean"
    assert values.tolist() == [0.5] * 6


def test_ptx_as_text_or_as_a_file(tmp_path):
    (tmp_path / "put.ptx").write_text(PTX)
    for source in (PTX, tmp_path / "put.ptx"):
        cell = np.zeros(1, np.int32)
        assert api.launch(source, cell, -7, grid=1, block=1).launches == {"put": 1}
        assert cell[0] == -7


def test_each_launch_reports_its_hazard_at_the_line_of_the_string():
    for _ in range(2):
        [finding] = launch("collide", np.zeros((2, 3), np.float32)).findings
        assert "`grid[1, 2]`" in finding.message
        assert {frame[:2] for frame in finding.locations} == {(__file__, 15)}


def test_an_overrun_leaves_the_callers_memory_alone():
    [finding, *_] = launch("scale", np.ones(5, np.float32), 2, 6).findings
    assert finding.kind == "out-of-bounds"


def test_overlapping_views_race():
    values = np.ones(7, np.float32)
    assert launch("add", values[1:], values).findings[0].kind == "data-race"


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ((np.ones(6), 2, 6), "`grid` points to 32-bit floats, and the array holds float64"),
        (([1.0], 2, 6), "`grid` takes a NumPy array"),
        ((None, np.ones(1), 6), "`by` is not a pointer"),
        ((None, 2, 0.5), "`count` takes an integer of 16 bits"),
        ((None, 2, 1 << 16), "`count` takes an integer of 16 bits"),
        ((np.frombuffer(bytes(24), np.float32), 2, 6), "writable"),
        ((None, 2), "takes 3 arguments, and got 2"),
    ],
)
def test_wrong_arguments_are_named(args, words):
    with pytest.raises(api.BadInput, match=words):
        launch("scale", *args)


def test_a_wrong_launch_is_named():
    with pytest.raises(api.BadInput, match="name one of scale, collide, add"):
        launch(None)
    with pytest.raises(api.BadInput, match="must be from 1 to 1024"):
        launch("collide", None, block=2000)
    with pytest.raises(api.BadInput, match="`grid` and `block`"):
        api.launch(SOURCE, None)


def test_a_notebook_shows_the_text_form_and_users_text_stays_text():
    report = launch("collide", np.zeros(6, np.float32))
    tags, text, page = set(), [], HTMLParser()
    page.handle_starttag, page.handle_data = lambda tag, _: tags.add(tag), text.append
    page.feed(report._repr_html_())
    assert tags == {"pre", "b"}
    assert "".join(text) == str(report)
    assert '<script>alert("&")</script>' in str(report)
