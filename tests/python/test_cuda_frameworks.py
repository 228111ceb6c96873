"""Numba, CuPy and TVM programs, unmodified, under `warpsan run`."""

import json
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

import pytest

HERE = Path(__file__).parent
INSTALLED = {distribution.name.replace("_", "-") for distribution in distributions()}
numba, cupy, tvm = (
    pytest.mark.skipif(name not in INSTALLED, reason=f"{name} is not installed")
    for name in ("numba-cuda", "cupy-cuda13x", "apache-tvm")
)


@pytest.fixture
def run(warpsan, tmp_path):
    def checked(program):
        env = {"CUPY_CACHE_DIR": str(tmp_path / "cupy")}
        done = warpsan("run", "--format", "json", "--output", "report.json", HERE / program, env=env)
        report = json.loads((tmp_path / "report.json").read_text())
        assert not report["failures"], done.stderr
        return report, done.stdout

    return checked


def lines(finding, program):
    return {place["line"] for place in finding["locations"] if place["file"].endswith(program)}


def marked(program, name):
    numbered = enumerate((HERE / program).read_text().splitlines(), 1)
    return {number for number, line in numbered if line.endswith((f"# {name}", f"// {name}"))}


def assert_found(report, program, kernel, kind, words):
    [finding] = [one for one in report["findings"] if one["kernel"] == kernel and one["kind"] == kind]
    assert words in finding["message"]
    assert lines(finding, program) == marked(program, kernel)


@numba
def test_correct_numba_is_clean_and_gets_its_results(run):
    report, output = run("numba_programs/right.py")
    assert (report["verdict"], report["notes"]) == ("clean", [])
    assert report["launches"] == {"bump": 4, "mixed": 1, "mirror": 1, "picky": 2}
    assert output.splitlines() == ["from the device 0", "raised three"]
    assert not list(HERE.glob("numba_programs/**/*.nbi"))


@numba
def test_numba_hazards_are_told_in_pythons_terms(run):
    program = "numba_programs/wrong.py"
    report, _ = run(program)
    assert_found(report, program, "transpose", "data-race", "`tile[")
    assert_found(report, program, "tally", "data-race", "`pair[1][1, 2]`")
    assert_found(report, program, "overrun", "out-of-bounds", "element 31 of `data`")
    assert_found(report, program, "stuck", "deadlock", "`flag[0]`")
    assert_found(report, program, "fill", "data-race", "")
    assert not report["gaps"]
    assert "Numba" in json.dumps(report["findings"][-1])


@cupy
def test_correct_cupy_is_clean_and_gets_its_results(run):
    report, _ = run("cupy_programs/right.py")
    assert report["verdict"] == "clean"
    assert report["launches"]["scale<float>"] == 2


@cupy
def test_cupy_hazards_point_into_the_python_string_and_closed_libraries_are_named(run):
    program = "cupy_programs/wrong.py"
    report, _ = run(program)
    assert_found(report, program, "reverse", "data-race", "`slots")
    assert_found(report, program, "overrun", "out-of-bounds", "`values[64]`")
    assert_found(report, program, "gather", "data-race", "element 0 of `total`")
    assert_found(report, program, "count", "data-race", "element 0 of `h`")
    assert [one["cause"] for one in report["findings"] if "negative" in one["kernel"]] == ["between-streams"]
    first, second = report["gaps"]
    assert "cuBLAS" in first and "thrust" in second


@tvm
def test_tvm_gets_its_results_and_a_race_shows_the_generated_line(run):
    report, _ = run("tvm_programs/reverse.py")
    [finding] = report["findings"]
    assert finding["kernel"] == "unordered_kernel"
    place = finding["locations"][0]
    assert "scratch" in Path(place["file"]).read_text().splitlines()[place["line"] - 1]
    [line] = marked("tvm_programs/reverse.py", "the launch")
    assert f"reverse.py:{line}" in json.dumps(finding)


NUMBA_ON_CUPY = """
import cupy
from numba import cuda
from warpsan import api

@cuda.jit
def collide(x):
    x[0] = cuda.threadIdx.x

with api.checking() as first:
    x = cupy.arange(4)
with api.checking() as second:
    collide[1, 2](x)
assert first.report.verdict == "clean", first.report
assert "writes of `x[0]`" in second.report.findings[0].message, second.report
"""
TVM_TENSOR = """
import numpy, tvm
from warpsan import api

with api.checking():
    assert tvm.runtime.tensor(numpy.ones(2, "f"), tvm.cuda(0)).numpy().sum() == 2
"""


@pytest.mark.parametrize(
    "source",
    [
        pytest.param(NUMBA_ON_CUPY, marks=[numba, cupy], id="numba"),
        pytest.param(TVM_TENSOR, marks=tvm, id="tvm"),
    ],
)
def test_checking_takes_over_frameworks_that_are_already_imported(tmp_path, monkeypatch, source):
    monkeypatch.setenv("CUPY_CACHE_DIR", str(tmp_path))
    (tmp_path / "late.py").write_text(source)
    done = subprocess.run([sys.executable, tmp_path / "late.py"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


@numba
def test_numbas_simulator_is_not_called_clean(warpsan, tmp_path):
    (tmp_path / "simulated.py").write_text("from numba import cuda")
    done = warpsan("run", "simulated.py", env={"NUMBA_ENABLE_CUDASIM": "1"})
    assert done.returncode == 3 and "NUMBA_ENABLE_CUDASIM" in done.stderr
