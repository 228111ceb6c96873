"""`pytest --warpsan`, on kernels that are launched through the served driver, so no framework is needed."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest

CONFTEST = '''
import ctypes
import pytest

PTX = b""".version 8.0
.target sm_90
.address_size 64
.entry collide() { .shared .u32 cell; .reg .b32 %t; mov.u32 %t, %tid.x; st.shared.u32 [cell], %t; ret; }
.entry strange() { frobnicate; ret; }
"""


@pytest.fixture
def launch():
    from warpsan.frameworks.in_process.service import service

    driver, module, kernel = service().libraries.driver, ctypes.c_void_p(), ctypes.c_void_p()

    def run(threads, name=b"collide"):
        driver.cuModuleLoadData(ctypes.byref(module), PTX)
        driver.cuModuleGetFunction(ctypes.byref(kernel), module, name)
        driver.cuLaunchKernel(kernel, 1, 1, 1, threads, 1, 1, 0, None, None, None)

    return run
'''
TESTS = """
import pytest
warpsan = pytest.mark.warpsan

@pytest.fixture
def racy_setup(launch): launch(2)

def test_clean(launch): launch(1)
def test_racy(launch): launch(2)
def test_racy_again(launch): launch(2)
def test_clean_after(launch): launch(1)
def test_in_setup(racy_setup): pass
def test_inconclusive(launch): launch(1, b"strange")
def test_skips(launch): launch(2); pytest.skip()
def test_fails_too(launch): launch(2); assert "own reason" == ""

@warpsan(allow="data-race")
def test_allowed(launch): launch(2)
@warpsan(allow=["deadlock"])
def test_other_allowed(launch): launch(2)
@warpsan(allow="inconclusive")
def test_inconclusive_allowed(launch): launch(1, b"strange")
@warpsan(expect="data-race")
def test_expected(launch): launch(2)
@warpsan(expect="data-race")
def test_expected_in_vain(launch): launch(1)
@warpsan(allow="data-rice")
def test_misspelt(): pass
"""
COMPLAINTS = {
    **dict.fromkeys(("clean", "clean_after", "allowed", "inconclusive_allowed", "expected"), None),
    **dict.fromkeys(("racy", "racy_again", "in_setup", "skips", "other_allowed"), "error[data-race]"),
    "fails_too": "error[data-race]",
    "inconclusive": "frobnicate",
    "expected_in_vain": "expected data-race, and found none",
    "misspelt": "data-rice: no such kind",
}


def run_pytest(folder, tests, *flags, conftest=CONFTEST):
    (folder / "conftest.py").write_text(conftest)
    (folder / "test_it.py").write_text(tests)
    command = [sys.executable, "-m", "pytest", "--strict-markers", "--junitxml=out.xml", *flags]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("flags", [(), ("-n", "2")])
def test_each_test_is_judged_by_its_own_launches(tmp_path, flags):
    done = run_pytest(tmp_path, TESTS, "--warpsan", *flags)
    cases = {
        case.get("name")[5:]: list(case) for case in ElementTree.parse(tmp_path / "out.xml").iter("testcase")
    }
    assert cases.keys() == COMPLAINTS.keys(), done.stdout
    for name, words in COMPLAINTS.items():
        assert words in cases[name][0].text if words else not cases[name], name
    assert "own reason" in cases["fails_too"][0].text
    assert "warpsan: the tests made 13 launches" in done.stdout


def test_a_hook_that_does_not_fit_fails_every_test(tmp_path):
    (tmp_path / "triton.py").write_text("__version__ = '0.1'")
    tests = "def test_one(): pass\ndef test_two(): pass"
    done = run_pytest(tmp_path, tests, "--warpsan", conftest="import triton")
    assert "2 failed" in done.stdout and "and this is 0.1" in done.stdout


def test_without_the_flag_nothing_more_is_imported(tmp_path):
    tests = """
import sys, pytest
@pytest.mark.warpsan(expect="data-race")
def test_light():
    loaded = {name for name in sys.modules if name.startswith("warpsan")}
    assert loaded == {"warpsan", "warpsan.pytest_plugin"}
"""
    done = run_pytest(tmp_path, tests)
    assert done.returncode == 0, done.stdout


def test_ctrl_c_during_a_served_launch_reaches_the_caller(tmp_path):
    tests = """
from warpsan.device.device import Device
def interrupted(*_): raise KeyboardInterrupt
def test_stopped(launch, monkeypatch):
    monkeypatch.setattr(Device, "launch", interrupted)
    launch(1)
def test_never_run(): pass
"""
    done = run_pytest(tmp_path, tests, "--warpsan")
    assert done.returncode == pytest.ExitCode.INTERRUPTED and "passed" not in done.stdout
