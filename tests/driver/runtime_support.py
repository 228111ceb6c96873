import re
from pathlib import Path

from warpsan.checking.program import run_program
from warpsan.compilers.build import build
from warpsan.model.results import Results
from warpsan.options import Options

PROGRAMS = Path(__file__).parent / "programs"


def executable(name, **options):
    return build([str(PROGRAMS / name)], Options(**options)).executable


def scenarios(name, prefix):
    return re.findall(rf"SCENARIO\(({prefix}\w*)\)", (PROGRAMS / name).read_text())


def run(*command, **options):
    results = Results()
    run_program([str(word) for word in command], Options(**options), results, None)
    return results


def assert_clean(results):
    assert (list(results.findings.values()), results.gaps, results.failures) == ([], [], [])
    assert results.launches
