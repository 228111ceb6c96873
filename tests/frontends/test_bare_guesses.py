"""Faults that only some launches show, and correct kernels that some launches would wrong."""

import re
from pathlib import Path

import pytest

from warpsan import api
from warpsan.report import text_form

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
        ("buckets", "data-race"),
    ],
)
def test_fault_is_found(kernel, kind):
    report = api.check(GUESSES, kernel=kernel, defines=["FAULTY"])
    assert kind in {finding.kind for finding in report.findings}, text_form.render(report)


def test_stated_size_is_not_made_ragged():
    assert (
        api.check(GUESSES, kernel="ragged_sum", defines=["FAULTY"], arguments={"n": 512}).verdict == "clean"
    )
