import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from warpsan.model import causes
from warpsan.model.findings import Finding
from warpsan.model.parties import Memory, Party
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.report.assemble import assemble
from warpsan.report.forms import json_form, text_form
from warpsan.report.forms.style import printable
from warpsan.report.insertion import barrier_between
from warpsan.source.frames import Frame

HEADER = Frame("/usr/local/cuda/include/device_atomic_functions.hpp", 107)


def race(path, cause=causes.Unordered, **more):
    write = Party("write", (Frame(str(path), 1),), (0, 0, 0), (0, 0, 0), 0, "st.shared.u32")
    atomic = Party("atomic", (HEADER, Frame(str(path), 2)), (32, 0, 0), (0, 0, 0), 1, "atom.shared.add.u32")
    return Finding(cause(), "k", (write, atomic), Memory("shared", 0, 4, 4, "x"), **more)


def report_of(*findings, gaps=(), failures=(), launches=1, **options):
    results = Results()
    for finding in findings:
        results.add(finding)
    results.gaps += gaps
    results.failures += failures
    results.launches.update({"k": launches} if launches else {})
    return assemble(results, Options(**options))


@pytest.mark.parametrize(
    ("report", "verdict", "status"),
    [
        (report_of(), "clean", 0),
        (report_of(race("k.cu"), gaps=["cut short"], failures=["trap"]), "hazard", 1),
        (report_of(gaps=["cut short"], failures=["trap"]), "inconclusive", 3),
        (report_of(launches=0), "inconclusive", 3),
        (report_of(launches=0, failures=["exit status 1"]), "inconclusive", 3),
        (report_of(failures=["trap"]), "inconclusive", 4),
        (report_of(race("k.cu", causes.SameValue)), "clean", 0),
        (report_of(race("k.cu", causes.SameValue), strict=True), "hazard", 1),
        (report_of(race("k.cu", causes.SameValue), strict=True, allow=("same-value",)), "clean", 0),
        (report_of(race("k.cu"), allow=("data-race",)), "clean", 0),
    ],
)
def test_verdict(report, verdict, status):
    assert (report.verdict, report.exit_status) == (verdict, status)


def test_json_has_every_frame_with_the_users_first():
    document = json.loads(json_form.render(report_of(race("k.cu"))))
    places = [(place["file"], place["line"]) for place in document["findings"][0]["locations"]]
    assert places == [("k.cu", 2), ("k.cu", 1), HEADER[:2]]
    assert (document["version"], document["verdict"], document["notes"]) == (1, "hazard", [])


def test_text_hides_cuda_headers_and_survives_a_missing_source():
    text = text_form.render(report_of(race("gone.cu", seed=3)))
    assert "--> gone.cu:2\n" in text
    assert "(source not found)" in text
    assert "`--seed 3`" in text
    assert "device_atomic" not in text


def test_deep_inlining_and_alike_notes_are_folded():
    def note(caller):
        stack = (*(Frame("library.h", line) for line in range(1, 30)), Frame("k.cu", caller))
        return Finding(causes.ExitBeforeBarrier(), "k", (Party("barrier", stack),))

    report = report_of(note(5), note(6), note(7))
    text = text_form.render(report)
    assert (len(report.notes), text.count("note[")) == (3, 1)
    assert "through this call and 28 more" in text
    assert "2 more notes like this" in text


def test_control_characters_in_source_stay_text(tmp_path):
    path = tmp_path / "k.cu"
    path.write_text("x = 1; // \x1b[2J \u202e\natomicAdd(&x, 1);\n", encoding="utf-8")
    assert "x = 1; // \\x1b[2J \\u202e" in text_form.render(report_of(race(path)), coloured=True)


@given(st.text())
def test_printable_is_printable_and_settled(text):
    assert printable(text).isprintable()
    assert printable(printable(text)) == printable(text)


def test_clean_report_lists_the_users_unreached_lines():
    results = Results()
    results.launches["k"] = 2
    results.reached = {Frame("k.cu", line): False for line in (3, 7, 8, 9, 12)}
    results.reached |= {Frame("k.cu", 12, 5): True, HEADER: False}
    text = text_form.render(assemble(results, Options()))
    assert text == "note: no thread reached k.cu:3, 7-9\nwarpsan: clean (2 launches of `k`)\n"


@pytest.mark.parametrize(
    ("source", "lines", "expected"),
    [
        ("{\n  a;\n  b;\n}", (2, 3), 3),
        ("{\n  a;\n  if (t) {\n    b;\n  }\n}", (2, 4), 3),
        ("{\n  if (t) {\n    a;\n    b;\n  }\n}", (3, 4), None),
        ("{\n  if (t)\n    a;\n  else\n    b;\n}", (3, 5), None),
        ("{\n  if (t) {\n    a;\n  }\n  b;\n}", (3, 5), 5),
        ("{\n  for (;;) {\n    a;\n    __syncthreads();\n    b;\n  }\n}", (3, 5), 6),
        ("{\n  a;\n  __syncwarp();\n  b;\n}", (2, 4), None),
        ("{\nif (t) {\na;\nb;\n}\n}", (3, 4), None),
        ("{\na;\nif (t) {\nb;\n}\n}", (2, 4), 3),
        ("{\n  a;\n  // why\n  b;\n}", (2, 4), 4),
        ("{\n  a;\n#pragma unroll\n  for (;;) b;\n}", (2, 4), 3),
        ("{\n  a;\n#ifdef X\n  __syncthreads();\n#endif\n  b;\n}", (2, 6), 6),
        ("{\n  a;\n  EACH(i)\n  b;\n}", (2, 4), None),
        ("{\n  a([] { return 1; });\n  b;\n}", (2, 3), 3),
        ("{\n#if X\n  if (x) {\n#else\n  if (y) {\n#endif\n  }\n}\nK(j) {\n  a;\n  b;\n}", (10, 11), 11),
        pytest.param("{\n  a;\n  " + "if (t) c; else " * 1200 + "c;\n  b;\n}", (2, 4), 4, id="deep"),
    ],
)
def test_where_a_barrier_is_suggested(tmp_path, source, lines, expected):
    path = tmp_path / "k.cu"
    path.write_text(f"NAMESPACE_BEGIN KERNEL BOUNDS(128) k() {source}")
    first, second = (Party("write", (Frame(str(path), line),)) for line in lines)
    suggestion = barrier_between(first, second, "__syncthreads();")
    assert (suggestion and suggestion.at.line) == expected
