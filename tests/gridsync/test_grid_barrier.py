"""The header, checked by warpsan: it is clean, and no ordering or scope in it can be spared."""

import re
import subprocess
from pathlib import Path

import pytest

from warpsan import api, include_dir
from warpsan.compilers.toolchain import compile_ptx, find_nvcc
from warpsan.gridsync import HEADER
from warpsan.options import Options

EXCHANGE = Path(__file__).parent / "programs" / "exchange.cu"
WEAKER = {
    r"\.gpu\b": [".cluster", ".cta"],
    r"(?<=atom)\.acq_rel": [".acquire", ".release"],
    r"(?<=ld)\.acquire": [".relaxed"],
    r"(?<=ld)\.relaxed\.gpu": [""],
    r"(?<=fence)\.release": [".acquire"],
    r"(?<=fence)\.acquire": [".release"],
    r"\b(fence\.\w+\.gpu|bar\.sync\s+0);": [""],
}
# With one round, or a block of one thread, some orderings would have nothing to order.
KERNEL = """
extern "C" __global__ void rotate(warpsan::GridBarrier* barrier, int* values, int rounds) {
  unsigned own = blockIdx.x * blockDim.x + threadIdx.x, total = gridDim.x * blockDim.x;
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
    values[round % 2 * total + own] += values[(round + 1) % 2 * total + (own + 3) % total];
    MEET;
  }
}
"""
MEETINGS = {"sync": "barrier->sync()", "split": "barrier->wait(barrier->arrive())"}


def exchange(*scenarios, **settings):
    return api.check(EXCHANGE, args=scenarios, strict=True, **settings)


@pytest.mark.parametrize(("scenario", "schedules"), [("few", 100), ("many", 12), ("shapes", 5), ("split", 5)])
def test_clean_under_many_schedules_and_past_wrap_around(scenario, schedules):
    report = exchange(scenario, schedules=schedules)
    assert (report.verdict, report.failures) == ("clean", ()), str(report)


def test_clean_on_the_oldest_architecture():
    report = exchange("few", "many", arch="sm_75", defines=["MANY_BLOCKS=1003"], schedules=2)
    assert (report.verdict, report.failures) == ("clean", ()), str(report)


def test_the_helper_sizes_the_grid_and_refuses_one_that_would_hang():
    report = exchange("fit", multiprocessors=4)
    assert (report.findings, report.failures) == ((), ()), str(report)
    assert "the cooperative grid has 9 blocks, and 8 fit" in str(report)


@pytest.mark.parametrize(
    ("scenario", "kind", "cure"),
    [
        ("ordinary", "residency", "warpsan::launch_resident"),
        ("skipped", "deadlock", "have every block make the same calls"),
        ("too-early", "data-race", ""),
    ],
)
def test_misuse_is_reported_in_the_users_file(scenario, kind, cure):
    report = exchange(scenario)
    assert {finding.kind for finding in report.findings} == {kind}
    assert cure in report.findings[0].cures[0]
    assert "grid_barrier.cuh" not in str(report)


def weakened(ptx):
    """Each way of weakening one instruction."""
    for pattern, replacements in WEAKER.items():
        for found in re.finditer(pattern, ptx):
            for weaker in replacements:
                line = ptx[: found.start()].count("\n")
                yield (
                    f"{ptx.splitlines()[line].strip()}: {weaker}",
                    (ptx[: found.start()] + weaker + ptx[found.end() :]),
                )


@pytest.mark.parametrize(("arch", "meeting"), [("sm_90", "sync"), ("sm_90", "split"), ("sm_75", "sync")])
def test_every_weakening_is_reported(arch, meeting, tmp_path):
    def is_reported(ptx):
        (path := tmp_path / "rotate.ptx").write_text(ptx)
        launch = {"block": 2, "cooperative": True, "arguments": {"2": 3}, "arch": arch, "strict": True}
        return any(api.check(path, grid=grid, **launch).verdict == "hazard" for grid in (5, 35))

    # So that a small grid takes the path of a large one.
    header, count = re.subn(r"(?<=ONE_COUNTER_LIMIT = ).*;", "8;", Path(HEADER).read_text())
    assert count == 1
    (source := tmp_path / "rotate.cu").write_text(header + KERNEL.replace("MEET", MEETINGS[meeting]))
    ptx = compile_ptx(str(source), Options(arch=arch))
    assert not is_reported(ptx)
    mutants = [one for one in weakened(ptx) if arch == "sm_90" or "fence" in one[0]]
    mutants = [one for one in mutants if arch == "sm_90" or not one[0].endswith(".cluster")]
    assert len(mutants) >= (40 if arch == "sm_90" else 4)
    assert [name for name, mutant in mutants if not is_reported(mutant)] == []


@pytest.mark.parametrize(("arch", "standard"), [("sm_75", "c++11"), ("sm_120", "c++20")])
def test_it_assembles_with_no_warning(arch, standard, tmp_path):
    (tmp_path / "rotate.cu").write_text(
        "#include <warpsan/grid_barrier.cuh>" + KERNEL.replace("MEET", MEETINGS["sync"])
    )
    flags = [f"-arch={arch}", f"-std={standard}", f"-I{include_dir()}", "-Werror=all-warnings", "-cubin"]
    subprocess.run([find_nvcc(Options()), *flags, "rotate.cu"], cwd=tmp_path, check=True)
    assert (tmp_path / "rotate.cubin").stat().st_size
