import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from runtime_support import executable

CTEST_DEFECT = re.compile(r"== [A-Z][a-z]")


@pytest.fixture
def sanitizer(tmp_path):
    def run(options, *steps):
        command = [
            Path(sys.executable).parent / "warpsan-sanitizer",
            *options.split(),
            executable("choices.cu"),
        ]
        environment = os.environ | {"JOB": "nightly"}
        return subprocess.run(
            [*command, *steps], cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
        )

    return run


@pytest.mark.parametrize(
    ("step", "headline"),
    [
        ("racy", r"Error: Race reported between Write access at \S+choices\.cu:6 and Write access"),
        ("stray", "Invalid __global__ write of size 4$"),
        ("undefined", "Uninitialized __global__ memory read of size 4$"),
        ("diverge", "Barrier error detected|Error: deadlock detected"),
        ("fail", "Kernel failed: "),
        ("unserved", "Not checked: .*cudaIpcCloseMemHandle"),
    ],
)
def test_each_error_fails_the_run_and_is_one_defect(sanitizer, step, headline):
    done = sanitizer("", step)
    lines = done.stdout.splitlines()
    [defect] = filter(CTEST_DEFECT.search, lines)
    assert re.search(headline, defect) and all(line.startswith("=" * 9) for line in lines)
    assert done.returncode and lines[-1] == "========= ERROR SUMMARY: 1 error"


@pytest.mark.parametrize(
    ("options", "steps", "status", "summary"),
    [
        ("--tool racecheck", "racy", 1, "RACECHECK SUMMARY: 1 hazard displayed (1 error, 0 warnings)"),
        ("--tool=racecheck", "signal", 0, "RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)"),
        ("--error-exitcode=86 --print-limit 1", "racy stray", 86, "ERROR SUMMARY: 2 errors"),
        ("--error-exitcode 256", "racy", 1, "ERROR SUMMARY: 1 error"),
        ("--error-exitcode 0", "racy", 0, "ERROR SUMMARY: 1 error"),
        ("--error-exitcode 0", "racy exit", 77, "ERROR SUMMARY: 1 error"),
        ("--error-exitcode 1", "exit", 77, "ERROR SUMMARY: 0 errors"),
        ("", "", 3, "ERROR SUMMARY: 1 error"),
        ("--require-cuda-init no", "", 0, "ERROR SUMMARY: 0 errors"),
        ("--require-cuda-init no", "unserved", 3, "ERROR SUMMARY: 1 error"),
        ("--kernel-name kns=publish,kne=_Z4bumpPi", "racy signal", 0, "ERROR SUMMARY: 0 errors"),
        ("--kernel-name-exclude regex=r.{1,2}y", "racy stray signal", 0, "ERROR SUMMARY: 0 errors"),
        ("-s 1 -c 2", "racy signal stray", 0, "ERROR SUMMARY: 0 errors"),
        ("--track-unused-memory yes --xml=no --kill no", "signal", 0, "ERROR SUMMARY: 0 errors"),
        ("--launch-count 0", "signal racy", 1, "ERROR SUMMARY: 1 error"),
        ("--allow data-race", "racy --tool -s", 0, "ERROR SUMMARY: 0 errors"),
    ],
)
def test_status_and_summary(sanitizer, options, steps, status, summary):
    done = sanitizer(options, *steps.split())
    assert (done.returncode, done.stdout.splitlines()[-1]) == (status, f"========= {summary}")


def test_the_log_and_the_report_go_to_files(sanitizer, tmp_path):
    tuning = "--leak-check full --padding=32 --target-processes all --nvtx true --force-blocking-launches"
    done = sanitizer(f"{tuning} --log-file %q{{JOB}}-%%-%p.log --format json --output r.json", "racy")
    [log] = tmp_path.glob("nightly-%-[0-9]*.log")
    assert done.stdout == "" and "note: warpsan ignores --leak-check\n" in log.read_text()
    assert json.loads((tmp_path / "r.json").read_text())["verdict"] == "hazard"


def test_an_html_report_has_its_timeline(sanitizer, tmp_path):
    sanitizer("--format html --output r.html", "racy")
    assert "What the two threads did" in (tmp_path / "r.html").read_text()


def test_quiet_prints_nothing_for_a_clean_run(sanitizer):
    assert sanitizer("--quiet", "signal").stdout == ""


@pytest.mark.parametrize(
    "options",
    ["--tool leakcheck", "--log-file %z", "--log-file absent/log", "--kernel-name racy", "--format sarif",
     "--kernel-name regex=(", "--mode attach", "--launch-skip -1"],
)  # fmt: skip
def test_bad_options_are_refused(sanitizer, options):
    done = sanitizer(options, "racy")
    assert done.returncode == 2 and "error:" in done.stderr and "Traceback" not in done.stderr
