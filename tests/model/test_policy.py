"""One place decides what a finding counts as."""

import ast
from functools import cache
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import warpsan
from warpsan.model import causes, policy
from warpsan.model.findings import Circumstance, Finding
from warpsan.model.parties import Lack, Memory, NearMiss, Party
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.report.assemble import assemble
from warpsan.source.frames import Frame

SOURCE = Path(warpsan.__file__).parent
POLICY, RESULTS = "model/policy.py", "model/results.py"


@cache
def nodes():
    return {path: list(ast.walk(ast.parse(path.read_bytes()))) for path in SOURCE.rglob("*.py")}


def files_with(matches):
    return {path.relative_to(SOURCE).as_posix() for path, own in nodes().items() if any(map(matches, own))}


def reads(*names):
    return lambda node: isinstance(node, ast.Attribute) and node.attr in names


def test_only_the_policy_asks_whether_a_cause_is_a_note():
    assert files_with(reads("is_note")) - {"report/explanations.py", "model/causes/record.py"} == {POLICY}


def test_only_the_policy_obeys_strict_and_allow():
    def reads_the_option(node):
        return reads("strict", "allow")(node) and ast.unparse(node.value).endswith("options")

    # These check the names, add a test's own, and write a command line.
    passed_on = {"settings.py", "pytest_checker.py", "prove/replay.py"}
    assert files_with(reads_the_option) - passed_on == {POLICY}


def test_only_the_policy_changes_a_findings_cause():
    def changes_cause(node):
        is_replace = isinstance(node, ast.Call) and reads("_replace")(node.func)
        return is_replace and any(keyword.arg == "cause" for keyword in node.keywords)

    assert files_with(changes_cause) == {POLICY}


def test_nothing_takes_a_finding_out_of_the_results():
    def of_other_results(node):
        return reads("_findings")(node) and not (isinstance(node.value, ast.Name) and node.value.id == "self")

    assert files_with(of_other_results) == {RESULTS}
    with pytest.raises(AttributeError):
        Results().findings = {}


def test_only_a_verdict_on_okls_barriers_leaves_out_kinds():
    callers = files_with(reads("narrow"))
    assert {one for one in callers if not one.startswith(("engine/", "isa/", "native/"))} == {
        "languages/okl/check.py"
    }


def race(first="ld.global.u32", second="st.global.u32", *, space="global", warps=(0, 0), lines=(1, 2)):
    parties = tuple(
        Party(
            "read" if opcode.startswith("ld") else "write", (Frame("k.cu", line),),
            (32 * warp + at, 0, 0), (0, 0, 0), warp, opcode,
        )
        for at, (opcode, warp, line) in enumerate(zip((first, second), warps, lines, strict=True))
    )  # fmt: skip
    return Finding(causes.Unordered(), "k", parties, Memory(space, 0, 4, 128, "x"))


def report_of(*findings, **options):
    results = Results()
    results.launches["k"] = 1
    for finding in findings:
        results.add(finding)
    return assemble(results, Options(**options))


REPLICATED_STORE = race("st.shared.u32", "st.shared.u32", space="shared", warps=(0, 1), lines=(1, 1))
RELAXED = (NearMiss(Lack.NO_RELEASE, (Frame("k.cu", 3),), "st.relaxed.gpu.global.u32"),)


@pytest.mark.parametrize(
    ("finding", "circumstance", "cause"),
    [
        (race(), Circumstance.REPLICATED_LANES, causes.WarpReadThenWrite),
        (race(warps=(0, 1)), Circumstance.REPLICATED_LANES, causes.Unordered),
        (race("st.global.u32", "ld.global.u32"), Circumstance.REPLICATED_LANES, causes.Unordered),
        (race()._replace(near_misses=RELAXED), Circumstance.IN_TOOLKIT, causes.RelaxedInLibrary),
        (race()._replace(near_misses=RELAXED), Circumstance.NONE, causes.Unordered),
        (race(), Circumstance.IN_TOOLKIT, causes.Unordered),
        (race("st.global.u32"), Circumstance.EQUAL_VALUES, causes.SameValue),
    ],
)
def test_a_race_becomes_a_note_only_in_its_own_circumstances(finding, circumstance, cause):
    assert policy.judged(finding.given(circumstance)).cause == cause()


def test_what_was_not_modelled_is_inconclusive():
    report = report_of(race()._replace(unmodelled="a reason"))
    assert (report.verdict, report.gaps, report.findings) == ("inconclusive", ("a reason",), ())


def test_a_note_in_the_compilers_memory_is_counted():
    report = report_of(REPLICATED_STORE.given(Circumstance.COMPILERS_MEMORY))
    assert (report.verdict, report.notes) == ("clean", ())
    assert report.remarks == ("--strict reports 1 note on generated or library code in `k`",)


def test_a_counted_note_hides_no_race_on_the_same_lines():
    own = race("st.global.u32", "st.global.u32", warps=(0, 1), lines=(1, 1))
    assert report_of(REPLICATED_STORE.given(Circumstance.COMPILERS_MEMORY), own).verdict == "hazard"


@given(
    st.sampled_from([race(), race(warps=(0, 1))._replace(near_misses=RELAXED), REPLICATED_STORE]),
    st.sets(st.sampled_from(Circumstance)),
)
def test_no_circumstance_hides_a_race_or_gets_it_past_strict(finding, circumstances):
    for circumstance in circumstances:
        finding = finding.given(circumstance)
    report = report_of(finding)
    assert report.findings or report.notes or report.remarks
    assert report_of(finding, strict=True).verdict == "hazard"
