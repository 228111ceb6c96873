"""Triton programs, through the real command. Each takes seconds to start, so each checks several things."""

import json
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(
    not (find_spec("torch") and find_spec("triton")), reason="needs warpsan[triton]"
)
PROGRAMS = Path(__file__).parent / "triton_programs"


@pytest.fixture
def run(warpsan, tmp_path):
    def report(name, folder=tmp_path, **env):
        folder.mkdir(exist_ok=True)
        shutil.copy(PROGRAMS / name, folder)
        caches = {
            "TRITON_CACHE_DIR": str(tmp_path / "triton"),
            "TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "own"),
        }
        words = ("--format", "json", "--output", "report.json", name)
        done = warpsan("run", *words, cwd=folder, env=caches | env)
        return json.loads((folder / "report.json").read_text()) | {"output": done.stdout + done.stderr}

    return report


def marked(name, mark):
    lines = (PROGRAMS / name).read_text().splitlines()
    return {number for number, line in enumerate(lines, 1) if line.endswith(f"# {mark}")}


def lines(finding):
    return {label["stack"][-1]["line"] for label in finding["labels"]}


@pytest.mark.parametrize("name", ["arguments.py", "descriptors.py", "placement.py"])
def test_correct_programs_get_right_results_and_no_note(run, name):
    report = run(name)
    assert (report["verdict"], report["notes"]) == ("clean", []), report


def test_an_amd_target_is_named_as_not_checked(warpsan):
    done = warpsan("run", "--arch", "gfx90a", PROGRAMS / "arguments.py")
    assert done.returncode == 3
    assert "not checked: Triton and PyTorch are not checked for AMD's gfx90a" in done.stderr


def test_faults_are_told_in_tritons_terms_wherever_the_file_lies(run, tmp_path):
    for folder in (tmp_path / "first", tmp_path / "café au lait"):  # the second gets Triton's cached PTX
        report = run("faults.py", folder)
        found = {finding["kernel"]: finding for finding in report["findings"]}
        assert sorted(found) == ["overlapping_tiles", "reverse", "shift", "unmasked"], report
        for kernel, finding in found.items():
            assert lines(finding) == marked("faults.py", kernel)
            assert {place["file"] for place in finding["locations"]} == {"faults.py"}
            assert finding["compiler"].startswith("Triton 3.")
            assert all(" of program (" in label["text"] for label in finding["labels"])
        assert found["overlapping_tiles"]["configurations"] == ["BLOCK=256, num_warps=4, num_stages=3"]
        assert "`out[1, 0]`" in found["overlapping_tiles"]["message"]
        assert "element 100 of `x`" in found["unmasked"]["message"]
        notes = {(note["kernel"], note["cause"]) for note in report["notes"]}
        assert notes == {("normalise", "warp-read-then-write")}
        assert "tl.debug_barrier()" in found["reverse"]["cures"][0]
        (launch,) = marked("faults.py", "launch")
        assert any(
            detail.endswith(f"launched at faults.py:{launch}") for detail in found["reverse"]["details"]
        )
        assert report["gaps"] == [
            "`reverse` was launched on a stream other than the default; "
            "races with other launches are not checked"
        ]


def test_a_wait_on_an_atomic_is_not_blamed_on_the_compiler(run):
    found = {finding["kernel"]: finding for finding in run("waits.py")["findings"]}
    kinds = {kernel: finding["kind"] for kernel, finding in found.items()}
    assert kinds == {"meet": "residency", "never_unlock": "deadlock"}
    for kernel, finding in found.items():
        assert lines(finding) == marked("waits.py", kernel)
        assert "shared memory" not in finding["message"] + finding["cures"][0]


def test_the_interpreter_is_not_called_clean(run):
    report = run("placement.py", TRITON_INTERPRET="1")
    assert report["verdict"] == "inconclusive"
    assert "TRITON_INTERPRET" in report["gaps"][0]


def test_torch_compile_generates_kernels_and_a_finding_shows_the_generated_line(run, tmp_path):
    report = run("compiled.py")
    assert (report["failures"], report["gaps"]) == ([], []), report["output"]
    assert sum(name.startswith("triton_") for name in report["launches"]) >= 3
    (finding,) = report["findings"]
    place = finding["locations"][0]
    assert finding["kind"] == "data-race"
    assert "tl.store" in (tmp_path / place["file"]).read_text().splitlines()[place["line"] - 1]
