"""Faults that only some launches show, and correct kernels that some launches would wrong."""

import re
from pathlib import Path

import pytest

from warpsan import api
from warpsan.report.forms import text_form

GUESSES = Path(__file__).parent / "kernels" / "guesses.cu"
KERNELS = re.findall(r"__global__ void (\w+)", GUESSES.read_text())


@pytest.mark.parametrize("kernel", KERNELS)
def test_correct_kernel_is_clean_and_fully_reached(kernel):
    report = api.check(GUESSES, kernel=kernel)
    assert (report.verdict, report.unreached) == ("clean", ()), text_form.render(report)
    assert ("--grid 1 " in report.remarks[0]) == kernel.startswith("one_block")


@pytest.mark.parametrize(
    ("kernel", "kind"),
    [
        *((name, "data-race") for name in KERNELS if name.startswith("several")),
        ("ragged_sum", "uninitialised-read"),
        ("ragged_barrier", "barrier-divergence"),
        ("ragged_shuffle", "warp-mask"),
        *((name, "data-race") for name in ("buckets", "ragged_rows", "scatter_digits", "flip_tile")),
    ],
)
def test_fault_is_found(kernel, kind):
    report = api.check(GUESSES, kernel=kernel, defines=["FAULTY"])
    assert kind in {finding.kind for finding in report.findings}, text_form.render(report)


def test_stated_size_is_not_made_ragged():
    assert (
        api.check(GUESSES, kernel="ragged_sum", defines=["FAULTY"], arguments={"n": 512}).verdict == "clean"
    )


def test_scaled_index_is_not_taken_for_a_start(tmp_path):
    source = tmp_path / "rows.cu"
    source.write_text(
        "__global__ void rows(const int* row, int* out) { out[row[blockIdx.x] * 32 + threadIdx.x] += 1; }"
    )
    report = api.check(source, block=33)
    assert report.verdict == "hazard"
    assert "pass --arg row=FILE.npy" in report.remarks[-1]


def test_members_and_lanes_get_guesses_of_their_own_types(tmp_path, capsys):
    source = tmp_path / "members.cu"
    source.write_text(r"""
        #include <cuda_fp16.h>
        #include <cstdio>
        struct Mean { int count; float total; };
        __global__ void show(Mean mean, __half2 pair, float2 copied, float2* out) {
          *out = copied;
          printf("%d %g %g\n", mean.count, mean.total / mean.count, __high2float(pair));
        }""")
    report = api.check(source, grid=1, block=1)
    assert capsys.readouterr().out == "1 0.5 0.5\n"
    assert "--arg copied+0=0.5 --arg copied+4=0.5" in report.remarks[0]
