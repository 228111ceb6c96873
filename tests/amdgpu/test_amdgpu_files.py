"""Whole files: the command's report, and what clang and llvm-objdump really write."""

import shutil
import subprocess
from pathlib import Path

import pytest

from warpsan import api
from warpsan.languages.amdgpu.check import check_compiled
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.report.assemble import assemble

HERE = Path(__file__).parent
SPLIT = HERE / "split_workgroup.s"
needs_llvm = pytest.mark.skipif(
    not all(map(shutil.which, ("clang-19", "llvm-objdump-19", "ld.lld-19"))), reason="needs LLVM 19"
)


def output(*command):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout


def clang(arch, *flags, source=HERE / "exchange.cl"):
    return output(
        "clang-19", "-target", "amdgcn-amd-amdhsa", f"-mcpu={arch}", "-nogpulib", "-O2", *flags, source
    )


def test_report_with_explanations(warpsan, snapshot):
    done = warpsan("check", "--explain", SPLIT.name, cwd=HERE)
    assert done.returncode == 1
    snapshot(done.stderr, SPLIT.with_suffix(".stderr"))


def test_kernels_can_be_chosen():
    assert api.check(SPLIT, kernel="shared_l1").verdict == "clean"
    assert api.check(SPLIT, skip_kernels=["^split"]).analysed == ("shared_l1",)
    with pytest.raises(api.BadInput, match="found shared_l1, split"):
        api.check(SPLIT, kernel="absent")


def test_a_file_as_windows_saves_it(tmp_path):
    path = tmp_path / "my kernel.s"
    text = SPLIT.read_text().replace("\ts_barrier", "\t/* s_waitcnt 0 */ s_barrier // café")
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert [finding.locations[0].line for finding in api.check(path).findings] == [12, 12]


def test_other_assembly_is_refused(tmp_path):
    path = tmp_path / "host.s"
    path.write_text("main:\n\txorl %eax, %eax\n\tretq\n")
    with pytest.raises(api.BadInput, match="no AMDGPU instructions"):
        api.check(path)


@needs_llvm
@pytest.mark.parametrize("arch", ["gfx900", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1200"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_fenced_code_is_clean(tmp_path, arch, level):
    clang(arch, level, "-DFENCED", "-S", "-o", tmp_path / "k.s")
    assert api.check(tmp_path / "k.s").verdict == "clean"


@needs_llvm
@pytest.mark.parametrize(("define", "verdict"), [("-DFENCED", "clean"), ("-DBARE", "hazard")])
def test_listings(tmp_path, define, verdict):
    clang("gfx90a", define, "-c", "-o", tmp_path / "k.o")
    output("ld.lld-19", "-shared", tmp_path / "k.o", "-o", tmp_path / "k.so")
    for *flags, name in (("-dr", "k.o"), ("-d", "k.so"), ("-D", "--symbolize-operands", "k.so")):
        (tmp_path / "k.dis").write_text(output("llvm-objdump-19", *flags, tmp_path / name))
        report = api.check(tmp_path / "k.dis", arch="gfx90a")
        assert (report.verdict, report.gaps, report.analysed) == (verdict, (), ("exchange",))


@needs_llvm
def test_compiled_code_is_reported_on_the_source(tmp_path):
    source = Path(shutil.copy(HERE / "exchange.cl", tmp_path / "café au lait.cl"))
    assembly = clang("gfx90a", "-gline-tables-only", "-S", "-o", "-", source=source)
    options, results = Options(arch="gfx90a"), Results()
    check_compiled(assembly, str(source), options, results)
    (finding,) = assemble(results, options).findings
    assert [frame[:2] for frame in finding.locations] == [(str(source), line) for line in (20, 19, 21)]
    assert "__builtin_amdgcn_fence" in " ".join(finding.cures)
