import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from warpsan import __version__

ROOT = Path(__file__).parents[2]
CLEAN = ROOT / "examples" / "block_sum.cu"
RACY = ROOT / "examples" / "moving_average.cu"


def test_version(warpsan):
    assert warpsan("--version").stdout == f"warpsan {__version__}\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "required: COMMAND"),
        (["explain", "typo"], "the kinds are data-race"),
        (["check", "absent.cu"], "absent.cu does not exist"),
        (["check", "."], "is a directory"),
        (["check", "kernel.metal"], "reads files that end in .cu"),
        (["check", "broken.cu"], 'identifier "oops" is undefined'),
        (["check", "broken.ptx"], "broken.ptx:4"),
        (["check", CLEAN, "--grid", "0"], "positive integers"),
        (["check", CLEAN, "--block", "1,2,3,4"], "positive integers"),
        (["check", CLEAN, "--jobs", "0"], "--jobs is 0"),
        (["check", CLEAN, "--arch", "90"], "sm_90"),
        (["check", CLEAN, "--allow", "races"], "no such kind"),
        (["check", CLEAN, "--arg", "n"], "NAME=VALUE"),
        (["check", CLEAN, "--seed", "1", "--schedules", "2"], "cannot go with"),
        (["check", CLEAN, "--", "5"], "are for a main()"),
        (["check", RACY, "--grid", "2"], "makes its own launches"),
        (["check", CLEAN, "--output", "absent/report.txt"], "--output absent/report.txt: No such file"),
        (["check", CLEAN, "--output", "/dev/full"], "No space left"),
        (["check", "broken.cu", "--output", "broken.cu"], "would overwrite"),
        (["run"], "name a program"),
        (["run", "./absent"], "absent"),
    ],
)
def test_bad_input_gets_a_message_and_status_2(warpsan, tmp_path, words, message):
    (tmp_path / "kernel.metal").write_text("kernel void k() {}")
    (tmp_path / "broken.cu").write_text("__global__ void k() { oops; }")
    (tmp_path / "broken.ptx").write_text(".version 8.0\n.target sm_90\n.address_size 64\n.entry (\n")
    done = warpsan(*words)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_cache_that_cannot_be_made(warpsan, tmp_path):
    (tmp_path / "file").touch()
    done = warpsan("check", CLEAN, env={"WARPSAN_CACHE": str(tmp_path / "file" / "cache")})
    assert done.returncode == 2
    assert "set WARPSAN_CACHE" in done.stderr


def test_file_with_no_kernel_is_inconclusive(warpsan, tmp_path):
    (tmp_path / "empty.cu").touch()
    done = warpsan("check", "empty.cu")
    assert (done.returncode, done.stderr.splitlines()[-1]) == (3, "warpsan: inconclusive")


def test_json_goes_to_the_file_and_the_programs_output_is_untouched(warpsan, tmp_path):
    done = warpsan("check", "--format", "json", RACY, "--output", "report.json", "-DFIXED")
    assert (done.returncode, done.stdout, done.stderr) == (0, "out[31] = 31.5\n", "")
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["verdict"], report["launches"]) == ("clean", {"moving_average": 1})


def test_reader_that_has_gone_does_not_change_the_verdict(warpsan_command):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*warpsan_command, "check", CLEAN], stdout=writer, stderr=writer, check=False)
    os.close(writer)
    assert done.returncode == 0


def test_source_as_windows_saves_it(warpsan, tmp_path):
    source = (ROOT / "examples" / "mailbox.cu").read_text().replace("One block", "Un bloc é")
    (tmp_path / "my kernel.cu").write_text(source, encoding="utf-8")
    plain = warpsan("check", "my kernel.cu")
    (tmp_path / "my kernel.cu").write_text(source, encoding="utf-8-sig", newline="\r\n")
    assert plain.returncode == 1
    assert warpsan("check", "my kernel.cu").stderr == plain.stderr


def test_readme_shows_the_real_report(warpsan):
    done = warpsan("check", "examples/moving_average.cu", cwd=ROOT)
    assert done.returncode == 1
    assert done.stderr.partition("\n\n")[0] in (ROOT / "README.md").read_text()


def test_python_example():
    done = subprocess.run(
        [sys.executable, ROOT / "examples" / "from_python.py"], capture_output=True, check=True
    )
    assert done.stdout == b"hazard\ndata-race [8, 12, 18]\n"


@pytest.mark.parametrize("example", [CLEAN, RACY], ids=lambda path: path.stem)
def test_warm_check_imports_nothing_heavy(warpsan, example):
    warpsan("check", example)
    imported = warpsan("check", example, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "warpsan.device.device" in imported
    assert not re.findall(r"\| +(numpy|llvmlite|rich|warpsan\.ptx\.module)$", imported, re.M)
