import re
from pathlib import Path

from warpsan.checking.build import program_of
from warpsan.checking.program import run_program
from warpsan.languages.table import source_file
from warpsan.model.results import Results
from warpsan.options import Options

PROGRAMS = Path(__file__).parent / "programs"


def build(paths, options):
    return program_of([source_file(path, options) for path in paths], options)


def executable(name, **options):
    return build([str(PROGRAMS / name)], Options(**options))


def scenarios(name, prefix):
    return re.findall(rf"SCENARIO\(({prefix}\w*)\)", (PROGRAMS / name).read_text())


def run(*command, **options):
    results = Results()
    run_program([str(word) for word in command], Options(**options), results, None)
    return results


def assert_clean(results):
    assert (list(results.findings.values()), results.gaps, results.failures) == ([], [], [])
    assert results.launches
