"""Which barriers an optimiser may copy, and which pass does."""

from pathlib import Path

import pytest
from llvm_modules import checked, kinds, lines, marked, module, needs_opt, saved

from warpsan import api
from warpsan.bare.check import check_subjects
from warpsan.errors import BadInput
from warpsan.languages.llvm import bisection
from warpsan.languages.llvm.convergence import findings, with_convergent

HERE = Path(__file__).parent
EXAMPLE = HERE.parent.parent / "examples" / "broadcast.ll"
# `?` is where the attribute belongs.
LAPSES = {
    "declaration": module(
        "spir",
        "call spir_func void @_Z7barrierj(i32 1) ; here",
        "declare spir_func void @_Z7barrierj(i32)? ; here",
    ),
    "group": module(
        "amdgpu",
        "call void @llvm.amdgcn.s.barrier() #0 ; here",
        "declare void @llvm.amdgcn.s.barrier()? #0 ; here\n"
        'attributes #0 = { nounwind "convergent" } ; convergent',
    ),
    "wrapper": module(
        "nvptx",
        "call void @outer() ; here",
        "define void @outer() unnamed_addr? { ; here\ncall void @inner()\nret void\n}\n"
        "define internal void @inner() convergent {\ncall void @llvm.nvvm.barrier0()\nret void\n}\n"
        "declare void @llvm.nvvm.barrier0()",
    ),
    "exported": module(
        "nvptx",
        "",
        'define void @sync()? { ; here\ncall void asm "bar.sync 0;", ""() convergent\nret void\n}',
    ),
    "assembly": module(
        "nvptx", 'call void asm sideeffect "{\\0A\\09bar.sync 0;}", "~{memory}"()? nounwind ; here'
    ),
    "pointer": module(
        "nvptx",
        "%f = select i1 true, ptr @sync, ptr null\ncall void %f()? ; here",
        'define void @sync() convergent {\ncall void asm "bar.sync 0;", ""() convergent\nret void\n}',
    ),
}


@pytest.mark.parametrize("text", LAPSES.values(), ids=LAPSES)
def test_a_lapse_is_reported_and_mended(tmp_path, text):
    faulty, mended = text.replace("?", ""), text.replace("?", " convergent")
    report = checked(tmp_path, faulty)
    assert (kinds(report), lines(report)) == ({"missing-convergent"}, marked(text))
    assert not kinds(checked(tmp_path, mended))
    assert with_convergent("\ufeff" + faulty.replace("\n", "\r\n")) == "\ufeff" + mended.replace("\n", "\r\n")
    assert not findings(text.replace("?", " noduplicate"), "kernel.ll")


@pytest.mark.parametrize(
    ("body", "rest"),
    [
        (
            "call void @_Z7barrierj(i32 1) #0",
            "declare void @_Z7barrierj(i32)\nattributes #0 = { convergent }",
        ),
        ("", "declare void @_Z7barrierj(i32)"),
        ("call void @llvm.nvvm.barrier0()", "declare void @llvm.nvvm.barrier0()"),
        ('call void asm sideeffect "barrier.sync 0;", ""()', ""),
        ('call void asm sideeffect "bar.warp.sync -1; // not bar.sync", ""()', ""),
        ('call void asm sideeffect "membar.cta;", ""()', ""),
        ("", 'define internal void @dead() {\ncall void asm "bar.sync 0;", ""() convergent\nret void\n}'),
    ],
)
def test_what_cannot_be_copied_or_may_be(body, rest):
    assert not findings(module("nvptx", body, rest), "kernel.ll")


def test_old_ir_gets_the_attribute_of_its_time():
    text = module(
        "nvptx", "load i32* null\ncall void @llvm.nvvm.barrier0()", "declare void @llvm.nvvm.barrier0()?"
    )
    assert with_convergent(text.replace("?", "")) == text.replace("?", " noduplicate")


def test_only_what_the_chosen_kernel_reaches_is_reported(tmp_path):
    text = LAPSES["assembly"].replace("?", "") + "define ptx_kernel void @other() {\nret void\n}\n"
    assert not kinds(checked(tmp_path, text, kernel="other"))
    assert kinds(checked(tmp_path, text, kernel="k")) == {"missing-convergent"}


def test_the_report(warpsan, snapshot):
    done = warpsan("check", EXAMPLE.name, "--block", "64", cwd=EXAMPLE.parent)
    assert done.returncode == 1
    snapshot(done.stderr, HERE / "not_convergent.stderr")


@pytest.mark.parametrize("opt", ["llvmlite", pytest.param("opt-19", marks=needs_opt)])
@pytest.mark.parametrize("padding", [0, 1_000_000], ids=["in turn", "by halving"])
def test_bisect_names_the_pass_and_shows_the_barriers(tmp_path, opt, padding):
    path = saved(tmp_path, EXAMPLE.read_text() + ";" * padding, EXAMPLE.name)
    report = api.bisect(path, passes="default<O3>", opt=opt, block=64)
    (finding,) = report.findings
    assert finding.kind == "barrier-divergence"
    assert finding.message.split()[0] in ("SimpleLoopUnswitch", padding and "simple-loop-unswitch")
    moments = [label.text.split()[0] for label in finding.labels]
    assert (moments.count("before"), moments.count("after")) == (2, 4)
    for file, line, _ in finding.locations:
        assert "@_Z7barrierj(" in Path(file).read_text().split("\n")[line - 1]
    assert "broadcast.ll" in finding.cures[0]


def test_bisect_finds_nothing_once_the_barrier_is_marked(tmp_path):
    path = saved(tmp_path, with_convergent(EXAMPLE.read_text()))
    report = api.bisect(path, passes="default<O3>", opt="llvmlite", block=64)
    assert (report.verdict, "no pass breaks" in str(report)) == ("clean", True)


def test_bisect_names_the_last_pass_and_any_hazard(tmp_path):
    path = saved(tmp_path, module("nvptx", "atomicrmw add ptr addrspace(1) %out, i32 1 monotonic"))
    (finding,) = api.bisect(path, passes="function(sroa),lower-atomic", opt="llvmlite", block=64).findings
    assert (finding.kind, finding.message.split()[0]) == ("data-race", "LowerAtomic")


def test_bisect_keeps_the_launch_that_the_input_passed(tmp_path, monkeypatch):
    path = saved(tmp_path, EXAMPLE.read_text())
    given = []

    def spied(chosen, options, *rest):
        given.append((options.grid, options.block))
        return check_subjects(chosen, options, *rest)

    monkeypatch.setattr(bisection, "check_subjects", spied)
    report = api.bisect(path, passes="default<O1>", opt="llvmlite")
    ((grid, block),) = set(given[1:])
    assert given[0] == (None, None)
    assert f"--grid {grid[0]} --block {block[0]}" in str(report)


def test_bisect_blames_no_pass_for_a_hazard_of_the_input(tmp_path):
    path = saved(tmp_path, module("nvptx", "store i32 %t, ptr addrspace(1) %out"))
    report = api.bisect(path, passes="default<O2>", opt="llvmlite", block=64)
    assert (kinds(report), "nothing to bisect" in str(report)) == ({"data-race"}, True)


@pytest.mark.parametrize(
    ("passes", "opt", "message"),
    [
        ("licm", "llvmlite", "needs LLVM's own opt"),
        ("sroa", "no-such-opt", "no such program"),
        ("sroa", "true", "not LLVM's opt"),
        pytest.param("nonsense", "opt-19", "unknown pass name 'nonsense'", marks=needs_opt),
    ],
)
def test_bisect_says_what_is_wrong_with_its_flags(passes, opt, message):
    with pytest.raises(BadInput, match=message):
        api.bisect(EXAMPLE, passes=passes, opt=opt, block=64)
