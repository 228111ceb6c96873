from pathlib import Path

import numpy
import pytest

from warpsan import api

AWKWARD = Path(__file__).parent / "kernels" / "awkward.cu"
TEMPLATES = AWKWARD.with_name("templates.cu")


def causes(diagnostics):
    return [diagnostic.cause for diagnostic in diagnostics]


def test_stated_values_reach_the_kernel(tmp_path, capsys):
    numpy.save(tmp_path / "noise.npy", numpy.array([1.5, 2.5], dtype=">f4"))
    values = {"tiny": -3, "wide": "0x10000000000", "2": 0.25, "flag": False, "noise": tmp_path / "noise.npy"}
    assert api.check(AWKWARD, kernel="show", arguments=values).verdict == "clean"
    assert capsys.readouterr().out == f"-3 {2**40} 0.25 0 2 2.5\n"


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("tiny", "300", "8-bit integer"),
        ("wide", "1.5", "64-bit integer"),
        ("real", "[4]", "64-bit number"),
        ("counts", "1.5", "is a pointer"),
        ("counts", "[99999999999]", "at most 4 GiB"),
        ("counts", "absent.npy", "No such file"),
        ("count", "1", "no such parameter; found tiny, wide"),
    ],
)
def test_bad_value_is_refused(name, value, message):
    with pytest.raises(api.BadInput, match=message):
        api.check(AWKWARD, kernel="show", arguments={name: value})


def test_array_of_another_type_is_refused(tmp_path):
    numpy.save(tmp_path / "doubles.npy", numpy.zeros(4))
    with pytest.raises(api.BadInput, match="holds float64, and the kernel takes 32-bit floats"):
        api.check(AWKWARD, kernel="show", arguments={"noise": tmp_path / "doubles.npy"})


def test_null_pointer_is_the_kernels_fault():
    report = api.check(AWKWARD, kernel="optional", arguments={"bias": "null"})
    assert [finding.why for finding in report.findings] == ["the pointer is null"]


def test_buffer_of_unstated_size_has_no_bounds():
    assert api.check(AWKWARD, kernel="far_apart", block=32, arguments={"gap": 20_000}).verdict == "clean"


def test_reach_past_the_limit_is_inconclusive():
    report = api.check(AWKWARD, kernel="far_apart", block=2, arguments={"gap": 100_000_000})
    assert report.verdict == "inconclusive"
    assert "more than 256 MiB from `data`" in report.gaps[0]


def test_pointer_inside_a_structure_is_inconclusive():
    report = api.check(AWKWARD, kernel="linked")
    assert report.verdict == "inconclusive"
    assert "could not make up" in report.gaps[0]


def test_race_on_duplicates_is_a_note_until_the_user_supplies_them(tmp_path):
    report = api.check(AWKWARD, kernel="scatter")
    assert (report.verdict, causes(report.notes)) == ("clean", ["duplicate-indices"])
    numpy.save(tmp_path / "targets.npy", numpy.zeros(64, dtype=numpy.int32))
    report = api.check(AWKWARD, kernel="scatter", arguments={"targets": tmp_path / "targets.npy"})
    assert causes(report.findings) == ["unordered"]


def test_assert_fails_the_program_only_on_the_users_own_values():
    assert api.check(AWKWARD, kernel="picky").exit_status == 3
    assert api.check(AWKWARD, kernel="picky", grid=1, block=1, arguments={"n": 1}).exit_status == 4


def test_overrun_at_the_launch_bound_is_reported():
    [finding] = api.check(AWKWARD, kernel="off_by_one").findings
    assert finding.message == "out-of-bounds write of `tile[128]` (shared memory) in kernel `off_by_one`"


def test_read_past_a_full_tile_is_not_put_down_to_the_block():
    assert causes(api.check(AWKWARD, kernel="no_halo").findings) == ["outside"]


def test_impossible_launch_is_refused():
    with pytest.raises(api.BadInput, match="launch bound is 128"):
        api.check(AWKWARD, kernel="off_by_one", block=256)


def test_templates_are_instantiated_or_named():
    report = api.check(TEMPLATES)
    assert set(report.launches) == {"tiles::reverse<float, 128, true>", "flip<int>"}
    [gap] = report.gaps
    assert "--kernel 'configured<...>'" in gap


def test_named_instance_is_checked():
    report = api.check(TEMPLATES, kernel="tiles::reverse<double, 64, false>")
    assert "unordered" in causes(report.findings)


def test_unknown_kernel_lists_the_known_ones():
    with pytest.raises(api.BadInput, match=r"found tiles::reverse<\.\.\.>, flip"):
        api.check(TEMPLATES, kernel="revers")


def test_single_elements_of_a_made_up_buffer_can_be_set(warpsan, tmp_path):
    (tmp_path / "k.cu").write_text(
        "#include <cstdio>\n"
        '__global__ void k(const int* a) { printf("%d %d %d\\n", a[-2], a[3], a[100000]); }\n'
    )
    done = warpsan("check", "k.cu", "--arg", "a={-2:7,100000:-1}")
    assert (done.returncode, done.stdout) == (0, "7 3 -1\n")
    assert "expected {INDEX:VALUE,...}" in warpsan("check", "k.cu", "--arg", "a={1}").stderr
