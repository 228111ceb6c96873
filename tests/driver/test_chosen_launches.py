import pytest
from runtime_support import assert_clean, executable, run

from warpsan import api


def chosen(*steps, **options):
    return run(executable("choices.cu"), *steps, **options)


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("skipped", ["reverse", "add_up"])
def test_an_unchecked_launch_computes_and_initialises(skipped, jobs):
    results = chosen("sum", skip_kernels=(skipped,), jobs=jobs)
    assert_clean(results)
    assert [skipped in name for name in results.unchecked] == [True]


@pytest.mark.parametrize(
    ("options", "checked"),
    [
        ({"only_kernels": ("^steps::racy<1>$",)}, 3),
        ({"only_kernels": ("_ZN5steps",)}, 3),
        ({"only_kernels": ("racy",), "launch_skip": 1}, 2),
        ({"only_kernels": ("racy",), "launch_skip": 1, "launch_count": 1}, 1),
        ({"only_kernels": ("racy", "stray"), "skip_kernels": ("stray",), "launch_skip": 3}, 0),
    ],
)
def test_only_matching_launches_are_counted_even_across_a_reset(options, checked):
    results = chosen("stray", "racy", "reset", "racy", "undefined", "racy", **options)
    assert (sum(results.launches.values()), sum(results.unchecked.values())) == (checked, 5 - checked)
    assert {one.cause.kind for one in results.findings.values()} == ({"data-race"} if checked else set())


def test_an_unchecked_launch_still_signals_the_host():
    assert_clean(chosen("signal", skip_kernels=("publish",)))


def test_an_unchecked_launch_that_cannot_finish_says_why():
    assert {one.cause.kind for one in chosen("diverge", skip_kernels=(".",)).findings.values()} >= {
        "deadlock"
    }
    assert "failed an assertion" in chosen("fail", skip_kernels=(".",)).failures[0]


def test_the_report_says_what_was_left_out():
    report = api.run(executable("choices.cu"), "racy", "sum", skip_kernels=["racy"])
    assert (report.verdict, report.unchecked) == ("clean", {"steps::racy<1>": 1})
    assert "1 launch of `steps::racy<1>` ran unchecked" in str(report)
    assert api.run(executable("choices.cu"), "racy", only_kernels=["absent"]).verdict == "inconclusive"


def test_launches_from_python_are_chosen_too(warpsan, tmp_path):
    pytest.importorskip("numba_cuda")
    (tmp_path / "script.py").write_text(
        "import numpy\nfrom numba import cuda\n"
        "@cuda.jit\ndef racy(out):\n    out[0] = cuda.threadIdx.x\n"
        "@cuda.jit\ndef fill(out):\n    out[cuda.threadIdx.x] = 2\n"
        "out = cuda.to_device(numpy.zeros(64))\n"
        "racy[1, 64](out); fill[1, 64](out); fill[1, 64](out)\n"
        "assert out.copy_to_host().sum() == 128\n"
    )
    done = warpsan("run", "--skip", "racy", "--launch-count", "1", "script.py")
    assert done.returncode == 0 and "left out: 2 launches" in done.stderr, done.stderr
