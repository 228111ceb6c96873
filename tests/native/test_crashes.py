"""A crash in native code is named and inconclusive. A crash in the user's own code stays theirs."""

import ctypes
import mmap
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from native_bench import Library

from warpsan.engine.core.arena import lock
from warpsan.engine.core.state import Run
from warpsan.native.dialect import Ptr, export
from warpsan.native.guard import EngineCrash, GuardedThread
from warpsan.native.primitives import crash, load_acquire, store_release

EXAMPLES = Path(__file__).parents[2] / "examples"


@export
def reads(address: int) -> int:
    return load_acquire(address)


@export
def traps(_: int) -> int:
    crash()
    return 0


@export
def divides(by: int) -> int:
    return 1000 // by


@export
def recurses(address: int) -> int:
    depth = recurses(address)
    store_release(address, depth)
    return depth + 1


@export
def locks(run: Run) -> int:
    Ptr[int](run.arena)[1] = 1
    lock(run, run.arena)
    return 0


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return Library(
        [reads, traps, divides, recurses, locks], tmp_path_factory.mktemp("crashes"), checked=False
    )


@pytest.fixture
def library(built):
    yield built
    built.revive()


@pytest.fixture
def past_its_file(tmp_path):
    with open(tmp_path / "mapped", "w+b") as file:
        file.truncate(mmap.PAGESIZE)
        memory = mmap.mmap(file.fileno(), mmap.PAGESIZE)
        file.truncate(0)
    yield ctypes.addressof(ctypes.c_char.from_buffer(memory))


@pytest.mark.parametrize("on_a_worker", [False, True])
@pytest.mark.parametrize(
    ("function", "name"),
    [(reads, "SIGSEGV"), (reads, "SIGBUS"), (traps, "SIGILL"), (divides, "SIGFPE"), (recurses, "SIGSEGV")],
)
def test_each_kind_of_crash_is_an_exception(library, past_its_file, function, name, on_a_worker):
    argument = past_its_file if name == "SIGBUS" else 0
    with pytest.raises(EngineCrash, match=rf"crashed \({name}\), which is a fault in warpsan itself"):
        if on_a_worker:
            GuardedThread(library, function.__name__, argument).join()
            library.raise_if_crashed()
        else:
            library.run(function, argument)


def test_nothing_runs_after_a_crash(library):
    GuardedThread(library, "traps", 0).join()
    with pytest.raises(EngineCrash, match="SIGILL"):
        library.run(divides, 1)


def test_no_worker_waits_for_ever_on_the_lock_of_one_that_crashed(library):
    run, words = Run.new(), Run.new()
    run.parallel, run.arena = 2, words.address
    held = Ptr[int](words.address)
    held[0] = 1
    waiter = GuardedThread(library, "locks", run.address)
    while not held[1]:
        time.sleep(0.001)
    GuardedThread(library, "reads", 0).join()
    waiter.join()
    with pytest.raises(EngineCrash, match="SIGSEGV"):
        library.raise_if_crashed()


KERNEL = """.version 8.0
.target sm_90
.address_size 64
.visible .entry idle() { ret; }
"""
# As sitecustomize.py, each of these spoils every Python process that a test starts.
WILD_JUMP = """
import ctypes
from warpsan.device.program import Linked
link = Linked.__init__
def spoil(self, *arguments):
    link(self, *arguments)
    ctypes.c_int64.from_address(self.address).value = 8
Linked.__init__ = spoil
"""
WILD_WORKER = """
from warpsan.native.guard import GuardedThread
start = GuardedThread.__init__
GuardedThread.__init__ = lambda self, library, name, worker: start(self, library, name, 8)
"""
LAUNCH = "from warpsan import api\nreport = api.launch('idle.ptx', grid=1, block=32)\n"
CAPTURED_LAUNCH = """
import ctypes
from warpsan.frameworks.in_process.service import service

def test_launch():
    driver, module, kernel = service().libraries.driver, ctypes.c_void_p(), ctypes.c_void_p()
    driver.cuModuleLoadData(ctypes.byref(module), open("idle.ptx", "rb").read())
    driver.cuModuleGetFunction(ctypes.byref(kernel), module, b"idle")
    driver.cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, None, None, None)

if __name__ == "__main__":
    test_launch()
"""
OURS = "fault in warpsan itself"


@pytest.fixture
def python(tmp_path):
    (tmp_path / "idle.ptx").write_text(KERNEL)
    (tmp_path / "test_it.py").write_text(CAPTURED_LAUNCH)

    def run(*words, spoiled=""):
        (tmp_path / "sitecustomize.py").write_text(spoiled)
        done = subprocess.run(
            [sys.executable, *map(str, words)],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(tmp_path)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        return done.returncode, " ".join(done.stdout.split())

    return run


@pytest.mark.parametrize(
    "words",
    [
        ["check", "idle.ptx"],
        ["check", EXAMPLES / "block_sum.cu"],
        ["run", "test_it.py"],
        ["fix", EXAMPLES / "moving_average.cu"],
    ],
    ids=["bare", "program", "script", "fix"],
)
def test_a_command_is_inconclusive(python, words):
    status, output = python("-m", "warpsan", *words, spoiled=WILD_JUMP)
    assert status == 3 and "(SIGSEGV)" in output and OURS in output, output
    assert "the program exited" not in output and "the program was ended" not in output


def test_a_crash_on_a_worker_thread_ends_the_launch(python):
    words = ["check", "idle.ptx", "--grid", "1000000", "--block", "256", "--jobs", "2"]
    status, output = python("-m", "warpsan", *words, spoiled=WILD_WORKER)
    assert status == 3 and OURS in output, output


def test_a_job_in_another_process_is_inconclusive(python, tmp_path):
    (tmp_path / "other.ptx").write_text(KERNEL)
    only_others = "from warpsan.checking import spreading; spreading._SECONDS_ALONE = -1"
    words = ["check", "--each", "idle.ptx", "other.ptx", "--jobs", "2"]
    status, output = python("-m", "warpsan", *words, spoiled=WILD_JUMP + only_others)
    assert status == 3 and OURS in output, output


def test_the_api_returns_a_report(python):
    status, output = python("-c", LAUNCH + "print(report); exit(report.exit_status)", spoiled=WILD_JUMP)
    assert status == 3 and OURS in output, output


def test_pytest_fails_the_test_and_lives(python):
    status, output = python("-m", "pytest", "--warpsan", "test_it.py", spoiled=WILD_JUMP)
    assert status == 1 and OURS in output and "1 failed" in output, output


@pytest.mark.parametrize("fault", ["ctypes.string_at(8)", "os.abort()", "overflow()"])
@pytest.mark.parametrize("when", ["parse", "launch"])
def test_a_crash_in_a_library_that_a_command_runs(python, fault, when):
    victim = "module.LoadedModule.__init__" if when == "parse" else "transaction.Transaction.commit"
    spoiled = (
        "import ctypes, os, sys\nfrom warpsan.device import module, transaction\n"
        "def overflow(): sys.setrecursionlimit(10**9); deeper()\n"
        "def deeper(_=0): return next(map(deeper, [0]))\n"
        f"{victim} = lambda *_: {fault}"
    )
    status, output = python("-m", "warpsan", "check", "idle.ptx", spoiled=spoiled)
    assert status == 3 and OURS in output, output


# Another thread's launch is under way, as far as the handlers can tell.
DURING = LAUNCH + "from warpsan.engine.library import engine\nengine().hold_signals()\n"


@pytest.mark.parametrize("before", [LAUNCH, DURING], ids=["after", "during"])
class TestTheUsersOwnCrash:
    def test_kills_the_process_as_ever(self, python, before):
        assert python("-c", f"{before}import ctypes; ctypes.string_at(8)") == (-signal.SIGSEGV, "")

    def test_reaches_their_handler(self, python, before):
        status, output = python("-X", "faulthandler", "-c", f"{before}import ctypes; ctypes.string_at(8)")
        assert status == -signal.SIGSEGV and "in string_at" in output and OURS not in output

    def test_may_be_survived(self, python, before):
        theirs = "import signal\nsignal.signal(signal.SIGFPE, lambda *_: print('handled'))\n"
        assert python("-c", f"{theirs}{before}signal.raise_signal(signal.SIGFPE)") == (0, "handled")


def test_a_script_that_crashes_is_blamed_for_it(python, tmp_path):
    (tmp_path / "own.py").write_text(CAPTURED_LAUNCH + "ctypes.string_at(8)")
    status, output = python("-m", "warpsan", "run", "own.py")
    assert status and "the program was ended by signal 11" in output and OURS not in output, output


def test_a_handler_that_comes_later_does_not_take_the_engines_crash(python):
    later = f"import faulthandler; faulthandler.enable()\n{WILD_JUMP}"
    script = f"{LAUNCH}{later}print(api.check('idle.ptx'))"
    status, output = python("-c", script)
    assert status == 0 and OURS in output and "Fatal Python error" not in output, output
