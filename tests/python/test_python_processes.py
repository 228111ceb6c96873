"""What `warpsan run` does for any Python program. The frameworks here are made up."""

import json
import os

import pytest

PTX = """.version 8.0
.target sm_90
.address_size 64
.visible .entry number(.param .u64 out) {
  .reg .b32 %r; .reg .b64 %p;
  ld.param.u64 %p, [out];
  mov.u32 %r, %tid.x;
  st.global.u32 [%p], %r;
  ret;
}
"""
LAUNCH = f"""
import ctypes, os, subprocess, sys
from warpsan.frameworks.host_arrays import HostArray
from warpsan.frameworks.session import session
from warpsan.device.launch import Launch

def launch(threads):
    word = ctypes.c_int(-1)
    array = HostArray(ctypes.addressof(word), ctypes.addressof(word), 4, word)
    shape = Launch((1, 1, 1), (threads, 1, 1), b"")
    session.launch(session.load({PTX!r}, "number.ptx"), "number", shape, lambda finding: finding, [array])
    return word.value
"""


@pytest.fixture
def run(warpsan, tmp_path):
    def report(text, *command, **env):
        (tmp_path / "launching.py").write_text(LAUNCH)
        (tmp_path / "script.py").write_text(text)
        words = ("--format", "json", "--output", "report.json", *(command or ["script.py"]))
        done = warpsan("run", *words, env=env)
        return json.loads((tmp_path / "report.json").read_text()) | {"output": done.stdout}

    return report


def test_a_script_gets_its_arguments_and_its_results(run):
    report = run("from launching import *\nprint(sys.argv[1:], launch(1))", "script.py", "--seed", "a b")
    assert (report["verdict"], report["output"]) == ("clean", "['--seed', 'a b'] 0\n")


def test_findings_survive_a_crash(run):
    report = run("from launching import *\nlaunch(2)\nos.kill(os.getpid(), 9)")
    assert [finding["kind"] for finding in report["findings"]] == ["data-race"]
    assert "signal 9" in report["failures"][0]


def test_children_are_checked_however_they_start(run):
    report = run(
        "from launching import *\nlaunch(1)\n"
        "subprocess.run([sys.executable, '-c', 'from launching import *; launch(2)'])\n"
        "os.wait() if os.fork() else os._exit(launch(1))\nlaunch(1)"
    )
    assert (report["verdict"], report["launches"]) == ("hazard", {"number": 4})


def test_a_child_that_dies_in_a_launch_is_not_clean(run):
    report = run(
        "from launching import *\nlaunch(1)\n"
        "if not os.fork():\n  session.device.launch = lambda *_: os._exit(0)\n  launch(1)\nos.wait()"
    )
    assert report["gaps"] == ["a process ended during a launch of `number`"]


def test_a_refused_launch_counts_even_if_the_program_catches_it(run):
    report = run("from launching import *\nlaunch(1)\ntry: launch(2000)\nexcept RuntimeError: pass")
    assert report["verdict"] == "inconclusive"
    assert "a launch of `number` did not run" in report["gaps"][0]


def test_pytest_is_a_program_like_any_other(run):
    report = run("from launching import *\ndef test_it(): launch(2)", "pytest", "script.py")
    assert report["verdict"] == "hazard"
    assert "1 passed" in report["output"]


def test_the_users_own_sitecustomize_still_runs(run, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text("print('mine')")
    path = os.pathsep.join([str(tmp_path / "site"), *filter(None, [os.environ.get("PYTHONPATH")])])
    assert run("print('script')", PYTHONPATH=path)["output"].count("mine\n") == 2  # and warpsan's own


def test_another_version_of_a_framework_fails_by_name(run, tmp_path):
    (tmp_path / "triton.py").write_text("__version__ = '2.1.0'")
    report = run("import triton\nfrom launching import *\nlaunch(1)")
    assert report["verdict"] == "inconclusive"
    assert "this is 2.1.0" in report["gaps"][0]
    assert "does not fit Triton 2.1.0" in report["gaps"][1]


def test_a_missing_framework_gives_the_install_command(run):
    report = run("import sys\nsys.path.clear()\nimport triton")
    assert report["remarks"] == ["`triton` is not installed; run `pip install 'warpsan[triton]'`"]
