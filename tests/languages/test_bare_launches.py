"""Launches that warpsan chooses must raise no false alarm, and must still show a missing barrier."""

import re
import shlex
from pathlib import Path

import pytest

from warpsan import api
from warpsan.compilers.toolchain import compile_ptx
from warpsan.options import Options
from warpsan.report.forms import text_form

TEXTBOOK = Path(__file__).parent / "kernels" / "textbook.cu"
KERNELS = re.findall(r"__global__ void (\w+)", TEXTBOOK.read_text())


@pytest.mark.parametrize("kernel", KERNELS)
def test_correct_kernel_is_clean_and_fully_reached(kernel):
    report = api.check(TEXTBOOK, kernel=kernel)
    assert (report.verdict, report.unreached) == ("clean", ()), text_form.render(report)


@pytest.mark.parametrize("kernel", [name for name in KERNELS if name.startswith("guarded")])
def test_missing_barrier_is_a_race(kernel):
    report = api.check(TEXTBOOK, kernel=kernel, defines=["FAULTY"])
    kinds = {finding.kind for finding in report.findings}
    assert kinds == {"data-race"}, text_form.render(report)


@pytest.mark.parametrize("device_debug", [False, True])
def test_every_kernel_is_launched_when_none_is_named(device_debug):
    report = api.check(TEXTBOOK, device_debug=device_debug)
    assert (report.verdict, set(report.launches)) == ("clean", set(KERNELS)), text_form.render(report)


def test_ptx_with_no_source_gets_the_same_verdicts(tmp_path):
    ptx = compile_ptx(str(TEXTBOOK), Options(defines=("FAULTY",)))
    path = tmp_path / "kernels.ptx"
    path.write_text(re.sub(r"(?m)^\s*\.(loc|file)\s.*$", "", ptx))
    report = api.check(path)
    # Only its parameter's name tells that `guarded_rotation` should shift by a little.
    expected = {name for name in KERNELS if name.startswith("guarded")} - {"guarded_rotation"}
    assert {finding.kernel for finding in report.findings} == expected
    assert not report.gaps
    assert {location.file for finding in report.findings for location in finding.locations} == {str(path)}


@pytest.mark.parametrize("kernel", ["guarded_matmul", "guarded_cached_filter", "guarded_dynamic_sum"])
def test_printed_flags_repeat_the_run(kernel, warpsan):
    first = warpsan("check", TEXTBOOK, "--kernel", kernel, "-DFAULTY")
    flags = re.findall(r"ran with (.*)", first.stderr)[-1]
    again = warpsan("check", TEXTBOOK, "-DFAULTY", *shlex.split(flags))
    assert (first.returncode, again.returncode) == (1, 1)
    assert again.stderr.partition("note: ran with")[0] == first.stderr.partition("note: ran with")[0]


def test_stated_block_is_not_second_guessed():
    report = api.check(TEXTBOOK, kernel="guarded_small_tile", block=128)
    assert "out-of-bounds" in {finding.kind for finding in report.findings}


def test_stated_buffer_sets_the_size():
    report = api.check(TEXTBOOK, kernel="saxpy", arguments={"x": "[1000]", "y": 1000})
    assert report.verdict == "clean"
    assert "--arg n=1000" in report.remarks[0]


def test_stated_size_sets_the_grid():
    assert "--grid 40 --block 256" in api.check(TEXTBOOK, kernel="saxpy", arguments={"n": 10_000}).remarks[0]
