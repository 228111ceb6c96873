from pathlib import Path

import pytest

from warpsan.checking.build import program_of
from warpsan.checking.program import run_program
from warpsan.languages.table import source_file
from warpsan.model.results import Results
from warpsan.options import Options

WAYS = ["atomic_wait", "semaphore", "poll_in_callee", "call_beside_poll", "time_limit_that_traps"]


@pytest.fixture(scope="module", params=[False, True], ids=["optimised", "debug"])
def causes(request):
    options = Options(device_debug=request.param, max_steps=5_000_000)
    source = source_file(str(Path(__file__).with_name("programs") / "hangs.cu"), options)
    program = program_of([source], options)

    def run(*words):
        results = Results()
        run_program([program, *map(str, words)], options, results, None)
        assert (results.gaps, results.failures) == ([], [])
        return [finding.cause.slug for finding in results.findings.values()]

    return run


@pytest.mark.parametrize("way", range(len(WAYS)), ids=WAYS)
def test_a_wait_is_a_hang_only_if_nobody_ends_it(causes, way):
    assert causes(way) == ["endless-wait"]
    assert causes(way, "set") == []


def test_a_callee_may_end_the_wait_through_a_local_variable(causes):
    assert causes(len(WAYS)) == []
