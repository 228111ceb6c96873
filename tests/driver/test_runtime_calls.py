import os
import shlex
import signal
import subprocess
import time
from functools import partial
from pathlib import Path

import pytest
from runtime_support import PROGRAMS, assert_clean, executable, run, scenarios

from warpsan.driver.calls.exports import exported_names
from warpsan.driver.host.elf import Elf
from warpsan.driver.standin import build as standin
from warpsan.model import causes


@pytest.fixture(scope="module")
def program():
    return executable("calls.cu")


def test_answers_are_those_of_an_h100(capfd):
    run(executable("answers.cu"))
    assert capfd.readouterr().out == (PROGRAMS / "answers.txt").read_text()


@pytest.mark.parametrize("scenario", scenarios("calls.cu", "works_"))
def test_scenario_computes_the_right_values(program, scenario, capfd):
    results = run(program, scenario)
    assert capfd.readouterr().out == ""
    assert_clean(results)


def test_the_stand_in_exports_all_that_the_real_runtime_does():
    ours = Elf(os.path.join(standin.library_folder(exported_names()), standin.RUNTIMES[0]))
    real = Elf(standin.real_runtime()).symbols(defined=True)
    assert "cudaMalloc" in real
    assert real <= ours.symbols(defined=True)


def test_properties_follow_the_profile(program, capfd):
    run(program, "properties", multiprocessors=7)
    assert capfd.readouterr().out == "9.0 7 232448 65535 65536 1 2048 1024 0\n"


def test_device_text_appears_at_the_next_wait(program, capfd):
    assert_clean(run(program, "printing"))
    assert capfd.readouterr().out == "before\nlaunched\ndevice 1\nafter\ndevice 2\n"


@pytest.mark.parametrize(("words", "code"), [((), 710), (("trap",), 719)])
def test_a_failed_kernel_fails_every_later_call(program, words, code, capfd):
    results = run(program, "failing", *words)
    printed = capfd.readouterr()
    assert printed.out == f"0 {code} {code} 0 {code}\n"
    assert ("Assertion `traps` failed" in printed.err) == (code == 710)
    assert results.failures


def test_a_hang_stops_the_program_without_blaming_it(program, capfd):
    results = run(program, "hanging")
    assert [type(finding.cause) for finding in results.findings.values()] == [causes.EndlessWait]
    assert (results.failures, capfd.readouterr().out) == ([], "started\n")


def test_waiting_for_the_host_is_inconclusive(program):
    results = run(program, "released_by_host")
    assert not results.findings
    assert "waits for pinned memory" in results.gaps[0]


def test_an_unsupported_call_is_named_and_stops_the_program(program, capfd):
    results = run(program, "unsupported")
    assert results.gaps == ["the program calls cudaIpcGetMemHandle, which warpsan does not support"]
    assert (results.failures, capfd.readouterr().out) == ([], "started\n")


def test_a_refused_launch_leaves_a_gap(program):
    [gap] = run(program, "too_many_threads").gaps
    assert "did not run" in gap and "2048" in gap and "calls.cu" in gap


def test_how_the_program_ended_is_recorded(program):
    assert run(program, "exiting").failures == ["the program exited with status 5"]
    assert "signal 11" in run(program, "bad_host_pointer").failures[0]


def test_every_process_of_a_command_is_checked(program):
    once = f"{shlex.quote(program)} works_copies"
    results = run("sh", "-c", f"{once} & {once} && {once}; wait")
    assert_clean(results)
    assert list(results.launches.values()) == [3]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except OSError:
        return False


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_the_checker(program, warpsan_command, ending):
    command = [*warpsan_command, "run", "sh", "-c", f"{shlex.quote(program)} lingering; true"]
    heed_interrupts = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job ignores them
    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=heed_interrupts) as checker:
        pids = [int(checker.stdout.readline()) for _ in range(2)]
        checker.send_signal(ending)
    for _ in range(1000):
        if survivors := [pid for pid in pids if is_alive(pid)]:
            time.sleep(0.01)
    for pid in survivors:
        os.kill(pid, signal.SIGKILL)
    assert not survivors
