"""Each program here has one fault, which -DFIXED repairs. `pytest --bless` rewrites the snapshots."""

import re
from pathlib import Path

import pytest

from warpsan import api
from warpsan.cli.main import parse
from warpsan.model import causes
from warpsan.report.forms import text_form

HERE = Path(__file__).parent
PROGRAMS = sorted(HERE.glob("*.cu"))
each_program = pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.stem)


def header(program, field):
    found = re.search(rf"^// {field}: (.*)", program.read_text(), re.M)
    return found[1] if found else ""


def check(program, *more):
    _, values = parse(["check", program.name, *header(program, "flags").split(), *more])
    values = {name: value for name, value in values.items() if name not in ("format", "output")}
    return api.check(*values.pop("files"), **values)


@each_program
def test_fault_is_reported(program, snapshot, monkeypatch):
    monkeypatch.chdir(HERE)
    report = check(program)
    assert header(program, "expect") in [finding.cause for finding in report.findings]
    snapshot(text_form.render(report), program.with_suffix(".stderr"))


@each_program
def test_repair_is_clean(program, monkeypatch):
    monkeypatch.chdir(HERE)
    report = check(program, "-DFIXED")
    assert (report.verdict, report.notes) == ("clean", ()), text_form.render(report)


def test_every_cause_has_a_program():
    elsewhere = {causes.RelaxedInLibrary}  # its report would quote NVIDIA's headers
    elsewhere.add(causes.WarpReadThenWrite)  # needs Triton; see tests/python
    # Those of other languages have their snapshots beside those languages' tests.
    elsewhere |= {*causes.named("missing-convergent"), *causes.named("missing-wait")}
    elsewhere |= {causes.EndedBeforeBarrier, causes.DifferentFlags, causes.DifferentArguments}
    slugs = {cause.slug for cause in causes.by_code().values() if cause not in elsewhere}
    assert {header(program, "expect") for program in PROGRAMS} == slugs
