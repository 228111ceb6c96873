"""Edits to source text, with no compiler."""

import ast
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from warpsan.languages.cuda.words import CUDA
from warpsan.languages.python.words import numba
from warpsan.repair import patch
from warpsan.repair.editing import EditableSyntax
from warpsan.repair.places import marking, places
from warpsan.repair.rewrites.branches import cut_branch, guard_instead_of_leaving
from warpsan.repair.rewrites.loops import loop_out_of_branch
from warpsan.source.edits import applied

NUMBA = numba()


def statement(syntax, start):
    return next(one for body in syntax.bodies for one in body.statements if syntax[one].startswith(start))


def function(body):
    return EditableSyntax(f"void k() {{\n{body}\n}}\n", CUDA)


def edited(syntax, edits):
    return applied(syntax.text, edits).removeprefix("void k() {\n").removesuffix("\n}\n")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("  a();  // first\n  // second\n  b();", "  a();  // first\n  B;\n  // second\n  b();"),
        ("  a(); b();", "  a(); B; b();"),
        ("  a();\n#pragma unroll\n  b();", "  a();\n  B;\n#pragma unroll\n  b();"),
        ("  for (;;)\n    b();", "  for (;;) {\n    B;\n    b();\n  }"),
        ("  if (x) b(); else c();", "  if (x) { B; b(); } else c();"),
        ("  if (x) // why\n    b(); // so", "  if (x) { // why\n    B;\n    b(); // so\n  }"),
        ("#ifdef X\n  b();\n#endif", "#ifdef X\n  B;\n  b();\n#endif"),
    ],
)
def test_insertion_follows_the_layout(before, after):
    syntax = function(before)
    assert edited(syntax, syntax.inserted(syntax.point_before(statement(syntax, "b(")), "B;")) == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("  a();\n  b();\n  c();", "  a();\n  c();"),
        ("  a(); b(); c();", "  a(); c();"),
        ("  a(); b();", "  a();"),
        ("  b();  // why", "  // why"),
        ("  if (x) b();\n  c();", "  if (x) {}\n  c();"),
    ],
)
def test_removal_keeps_the_rest(before, after):
    syntax = function(before)
    assert edited(syntax, [syntax.removed(statement(syntax, "b("))]) == after


def test_no_marker_comes_between_a_macro_and_its_body():
    syntax = function("  EACH(i, n) a[i] = 0;\n  EACH(i, n) { b(); }\n  UNROLL for (;;) c();")
    marked = "".join(applied(syntax.text, marking(syntax, places(syntax, {0}, trim=False))).split())
    assert "EACH(i,n)a[i]=0;" in marked
    assert "EACH(i,n){" in marked
    assert "UNROLLfor" in marked


def cut(body):
    syntax = function(body)
    point = syntax.point_before(statement(syntax, "b("))
    return " ".join(edited(syntax, cut_branch(syntax, point.body.owner, [point], hoist=False)).split())


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("if (t) { const int x = 1; b(x); }", "int x; if (t) { x = 1; } if (t) { b(x); }"),
        ("if (t) { const int* const p = q; b(p); }", "const int* p; if (t) { p = q; } if (t) { b(p); }"),
        ("if (t) { int *p = q, x = 1; b(x); }", "int *p; int x; if (t) { p = q; x = 1; } if (t) { b(x); }"),
        ("if (t) { --t; b(); }", "const bool taken = t; if (taken) { --t; } if (taken) { b(); }"),
        ("if (s[0]) { a(); b(); }", "const bool taken = s[0]; if (taken) { a(); } if (taken) { b(); }"),
        ("if (t) { int x = 1; b(x); } c(x);", "int x2; if (t) { x2 = 1; } if (t) { b(x2); } c(x);"),
        ("if (t) { a(); } else { c(); b(); }", "if (t) { a(); } else { c(); } if (!t) { b(); }"),
        ("if (t) { int& x = s[t]; b(x); }", "if (t) { int& x = s[t]; b(x); }"),
        ("if (t) { a(x); int x = 1; b(x); }", "int x2; if (t) { a(x); x2 = 1; } if (t) { b(x2); }"),
        ("if (t) { int a[2]; p = a; b(p); }", "int a[2]; if (t) { p = a; } if (t) { b(p); }"),
        ("if (t) { Lock lock(m); b(); }", "if (t) { Lock lock(m); b(); }"),
    ],
)
def test_cutting_a_branch(before, after):
    assert cut(before) == after


def values(text, t):
    space = {}
    exec(text, space)
    log = []
    space["k"](t, log)
    return log


CONDITIONS = st.sampled_from(["t < 2", "x > 1", "t % 2 and x", "log[:1] == []", "not x"])
SIMPLE = st.sampled_from(["x += t", "log.append(x)", "x = 1 - x", "t += 1", "log.append(t)"])
RUNS = st.lists(SIMPLE, min_size=1, max_size=3)


def block(depth, lines):
    return "".join(f"{'    ' * depth}{line}\n" for line in lines)


@settings(max_examples=150)
@given(CONDITIONS, RUNS, RUNS, RUNS, st.lists(SIMPLE, max_size=2), st.sampled_from(["cut", "leave", "loop"]))
def test_no_rewrite_changes_what_a_thread_computes(condition, first, second, third, otherwise, kind):
    text = f"def k(t, log):\n    x = t\n    if {condition}:\n" + block(2, first)
    if kind == "leave":
        text += block(2, ["return"]) + block(1, second)
    else:
        loop = block(2, ["i = 1", "while i < 4:"]) + block(3, [*second, "i *= 2"])
        text += (loop if kind == "loop" else "") + block(2, third)
        text += block(1, ["else:"]) + block(2, otherwise) if otherwise else ""
    text += block(1, ["log.append((t, x))"])
    syntax = EditableSyntax(text, NUMBA)
    branch = statement(syntax, "if")
    if kind == "loop":
        after = loop_out_of_branch(syntax, statement(syntax, "while"))
    elif kind == "leave":
        after = applied(text, guard_instead_of_leaving(syntax, branch))
    else:
        point = syntax.point_before(syntax.bodies_of(branch)[0].statements[len(first)])
        after = applied(text, cut_branch(syntax, branch, [point], hoist=False))
    assert ast.dump(ast.parse(after)) != ast.dump(ast.parse(text))
    assert [values(after, t) for t in range(4)] == [values(text, t) for t in range(4)]


LINES = st.lists(st.sampled_from(["a\n", "b\r\n", "é\n", "\udce9\n", "\f\n", "\n"]), max_size=8).map("".join)


@settings(max_examples=25)
@given(LINES, LINES, st.sampled_from(["", "end"]))
def test_git_applies_the_diff(tmp_path_factory, before, after, end):
    folder = tmp_path_factory.mktemp("diff")
    (folder / "a b.cu").write_bytes(patch.encoded(before + end))
    diff = patch.encoded(patch.diff("a b.cu", before + end, f"x\n{after}"))
    subprocess.run(["git", "apply", "-p0", "--whitespace=nowarn"], input=diff, cwd=folder, check=True)
    assert patch.read(str(folder / "a b.cu")) == f"x\n{after}"
