import os
import signal
import threading
import time

import pytest
from distributed import Client, LocalCluster
from racy_project import kernel, write

from warpsan import api

# Only a block that takes a ticket out of turn stores, and only some schedules let two do so.
TICKETS = """
__device__ unsigned tickets;
__global__ void out_of_turn(int* out) {
  if (atomicAdd(&tickets, 1) != blockIdx.x) *out = blockIdx.x;
}
__global__ void own(int* out) { out[blockIdx.x] = 1; printf("block %d\\n", blockIdx.x); }
"""


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return [write(tmp_path / f"{n}.ptx", kernel(f"bad{n}"), kernel(f"good{n}", racy=False)) for n in range(6)]


@pytest.fixture
def cluster():
    with LocalCluster(2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as started:
        yield started


def test_cores_give_the_report_of_one_process(files, monkeypatch):
    alone = api.check(*files, jobs=1)
    monkeypatch.setattr("warpsan.checking.spreading._SECONDS_ALONE", -1)
    assert len(alone.findings) == 6
    assert api.check(*files, jobs=2) == api.check(*files, jobs=2, each=True) == alone


def test_shares_of_schedules_give_the_report_and_output_of_one_process(tmp_path, monkeypatch, capsys):
    path = tmp_path / "tickets.cu"
    path.write_text("#include <cstdio>" + TICKETS)
    alone = api.check(path, grid=3, block=1, schedules=96, jobs=1)
    printed = capsys.readouterr().out
    monkeypatch.setattr("warpsan.checking.spreading._SECONDS_ALONE", -1)
    assert api.check(path, grid=3, block=1, schedules=96, jobs=2) == alone
    assert capsys.readouterr().out == printed == "block 0\nblock 1\nblock 2\n"
    assert alone.findings[0].seed > 0 and alone.launches == {"out_of_turn": 1, "own": 1}


def test_each_program_is_built_and_run_alone(warpsan, tmp_path):
    for name, threads in (("a", 1), ("b", 2)):
        (tmp_path / f"{name}.cu").write_text(
            f"__device__ int x;\n__global__ void {name}() {{ x = threadIdx.x; }}\n"
            f"int main() {{ {name}<<<1, {threads}>>>(); return cudaDeviceSynchronize(); }}\n"
        )
    (tmp_path / "c.cu").write_text("int helper() { return 1; }\n")
    done = warpsan("check", "--each", "a.cu", "b.cu", "c.cu")
    assert done.returncode == 1 and "1 hazard (2 launches of `a`, `b`)" in done.stderr
    assert "not checked" not in done.stderr


def test_bad_input_in_another_process_is_reported(files, monkeypatch):
    monkeypatch.setattr("warpsan.checking.spreading._SECONDS_ALONE", -1)
    files[3].write_text("not ptx")
    with pytest.raises(api.BadInput, match=r"3\.ptx"):
        api.check(*files, jobs=2, each=True)


def test_dask_gives_the_report_of_one_process_even_if_a_worker_is_killed(files, cluster, warpsan):
    alone, address = api.check(*files, jobs=1), cluster.scheduler_address
    assert warpsan("check", *files, "--cluster", address).stderr == str(alone)
    killed = []

    def kill_a_busy_worker(pids):
        deadline = time.monotonic() + 60
        while not killed and time.monotonic() < deadline:
            for name, worker in list(cluster.scheduler.workers.items()):
                if worker.processing and not killed:
                    os.kill(pids[name], signal.SIGKILL)
                    killed.append(name)
            time.sleep(0.01)

    with Client(cluster, set_as_default=False) as client:
        killer = threading.Thread(target=kill_a_busy_worker, args=[client.run(os.getpid)])
    killer.start()
    assert api.check(*files, scheduler=address) == alone
    killer.join()
    assert killed


def test_each_checks_the_kernels_of_a_program_that_needs_other_files(warpsan, tmp_path):
    (tmp_path / "a.cu").write_text(
        "__global__ void a(int* x) { *x = threadIdx.x; }\n"
        "int elsewhere();\nint main() { return elsewhere(); }\n"
    )
    done = warpsan("check", "--each", "a.cu")
    assert done.returncode == 1 and "its main() was not run" in done.stderr
    done = warpsan("check", "a.cu")
    assert done.returncode == 2 and "name all of the program's files" in done.stderr


def test_each_passes_a_file_with_nothing_to_check_but_not_a_program_that_launches_nothing(warpsan, tmp_path):
    write(tmp_path / "empty.ptx")
    done = warpsan("check", "--each", "empty.ptx")
    assert done.returncode == 0 and "there is no kernel" in done.stderr
    (tmp_path / "idle.cu").write_text("__global__ void k() {}\nint main() {}\n")
    done = warpsan("check", "--each", "idle.cu", write(tmp_path / "a.ptx", kernel("k", racy=False)))
    assert done.returncode == 3 and "idle.cu launched no kernel" in done.stderr


@pytest.mark.parametrize("command", [["fix", "a.cu"], ["bisect", "a.ll", "--passes", "sroa"]])
def test_a_command_of_one_job_refuses_a_cluster(warpsan, command):
    done = warpsan(*command, "--cluster", "unused:0")
    assert done.returncode == 2 and "is one job" in done.stderr
