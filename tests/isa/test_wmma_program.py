from pathlib import Path

import pytest

from warpsan import api


@pytest.mark.parametrize(
    ("race", "unset", "kind"), [(0, 0, None), (1, 0, "data-race"), (0, 1, "uninitialised-read")]
)
def test_fragments_are_checked_like_other_accesses(race, unset, kind):
    report = api.check(Path(__file__).with_name("wmma.cu"), args=[str(race), str(unset)])
    assert report.verdict == ("hazard" if kind else "clean")
    assert not kind or kind in {finding.kind for finding in report.findings}
