import os
import pty
import signal
import subprocess
from contextlib import suppress

import pytest

# One quick launch, which races if there is an argument, then launches that go on until they are stopped.
ENDLESS = r"""
#include <cstdio>
#include <unistd.h>
__global__ void quick(int* cell) { *cell = threadIdx.x; }
__global__ void slow(unsigned* out, int trips) {
  unsigned state = threadIdx.x;
  for (int trip = 0; trip < trips; ++trip) state = state * state + trip;
  out[blockIdx.x * blockDim.x + threadIdx.x] = state;
}
int main(int argc, char**) {
  unsigned* out;
  cudaMalloc(&out, 4096 * 256 * sizeof(unsigned));
  quick<<<1, argc>>>((int*)out);
  cudaDeviceSynchronize();
  printf("%d\n", getpid());
  fflush(stdout);
  for (;;) slow<<<4096, 256>>>(out, 10000), cudaDeviceSynchronize();
}
"""

IN_PLACE = r"""
#include <cstdio>
__global__ void smooth(int* data) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  data[i] += data[i + 1] + 1;
  if (i == 0) printf("first block\n");
}
int main() {
  int* data;
  cudaMalloc(&data, (64 * 128 + 1) * sizeof(int));
  cudaMemset(data, 0, (64 * 128 + 1) * sizeof(int));
  smooth<<<64, 128>>>(data);
  return cudaDeviceSynchronize();
}
"""


@pytest.fixture(scope="module")
def endless(tmp_path_factory):
    path = tmp_path_factory.mktemp("endless") / "endless.cu"
    path.write_text(ENDLESS)
    return path


def test_racy_kernel_prints_once_and_reports_alike_on_any_number_of_cores(warpsan, tmp_path):
    (tmp_path / "smooth.cu").write_text(IN_PLACE)
    one, many = (warpsan("check", "smooth.cu", "--jobs", jobs) for jobs in (1, 16))
    assert (one.returncode, one.stdout) == (1, "first block\n")
    assert (many.returncode, many.stdout, many.stderr) == (1, one.stdout, one.stderr)


@pytest.mark.parametrize(
    ("stop", "args", "status", "verdict"),
    [
        (signal.SIGINT, [], 130, "inconclusive"),
        (signal.SIGINT, ["race"], 1, "1 hazard"),
        (signal.SIGTERM, [], 130, "inconclusive"),
    ],
)
def test_interrupt_reports_what_was_found_and_stops_the_program(
    warpsan_command, endless, stop, args, status, verdict
):
    with subprocess.Popen(
        [*warpsan_command, "check", endless, "--", *args],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as checker:
        program = int(checker.stdout.readline())
        checker.send_signal(stop)
        report = checker.communicate()[1]
    assert checker.returncode == status
    assert f"not checked: the check was interrupted\nwarpsan: {verdict} (" in report
    with pytest.raises(ProcessLookupError):
        os.kill(program, 0)


def on_terminal(command, stop_at=None, **environment):
    """What the command writes to a terminal. It is stopped once `stop_at` has appeared."""
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | environment
    shown = b""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=terminal, env=environment) as checker:
        os.close(terminal)
        with suppress(OSError):  # Linux's way to say that the other end has closed
            while chunk := os.read(screen, 4096):
                shown += chunk
                if stop_at and stop_at in shown:
                    checker.terminate()
                    stop_at = None
    os.close(screen)
    return shown.decode()


def test_progress_bar_appears_on_a_terminal_and_gives_the_cursor_back(warpsan_command, endless):
    shown = on_terminal([*warpsan_command, "check", endless], stop_at=b"/4096")
    assert "checking slow" in shown
    assert shown.rindex("\x1b[?25h") > shown.rindex("\x1b[?25l")


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal(warpsan_command, tmp_path, no_color, coloured):
    (tmp_path / "empty.ptx").write_text(".version 8.0\n.target sm_90\n.address_size 64\n")
    shown = on_terminal([*warpsan_command, "check", tmp_path / "empty.ptx"], NO_COLOR=no_color)
    assert "inconclusive" in shown
    assert ("\x1b[" in shown) == coloured
