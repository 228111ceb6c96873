"""Each kernel in reports/ has one fault, which -DFIXED repairs. `pytest --bless` rewrites the snapshots."""

import re
from pathlib import Path

import pytest
from opencl_bench import needs_clang, needs_libclc

from warpsan import api
from warpsan.compilers import clang
from warpsan.errors import BadInput

pytestmark = needs_clang
REPORTS = Path(__file__).with_name("reports")
each_kernel = pytest.mark.parametrize("kernel", sorted(REPORTS.glob("*.cl")), ids=lambda kernel: kernel.stem)
LAUNCH = {"grid": 2, "block": 64}
REVERSE = """kernel void reverse(global float* data,
                    local float* tile)
{
  int i = get_local_id(0);  // café
  tile[i] = data[get_global_id(0)];
  barrier(FLAGS);
  data[get_global_id(0)] = tile[get_local_size(0) - 1 - i];
}
"""


@pytest.fixture
def check(tmp_path):
    def checked(source, **settings):
        (tmp_path / "kernel.cl").write_text(source, encoding="utf-8")
        return api.check(tmp_path / "kernel.cl", **settings)

    return checked


@each_kernel
def test_fault_is_reported_in_opencls_words(kernel, snapshot, monkeypatch):
    monkeypatch.chdir(REPORTS)
    report = api.check(kernel.name, **LAUNCH)
    assert re.match(r"// expect: (.*)", kernel.read_text())[1] in [one.cause for one in report.findings]
    assert not re.search(r"(?<!-)\b(thread|block|warp|shared|cuda|PTX)s?\b|__sync", str(report))
    snapshot(str(report), kernel.with_suffix(".stderr"))


@each_kernel
def test_repair_is_clean(kernel):
    report = api.check(kernel, defines=["FIXED"], **LAUNCH)
    assert (report.verdict, report.notes) == ("clean", ()), str(report)


def test_a_local_argument_has_bounds_once_its_size_is_given(check):
    settings = {"defines": ["FLAGS=CLK_LOCAL_MEM_FENCE"], **LAUNCH}
    assert check(REVERSE, **settings).verdict == "clean"
    assert check(REVERSE, arguments={"tile": "[256B]"}, **settings).verdict == "clean"
    first, *_ = check(REVERSE, arguments={"tile": 63}, **settings).findings
    assert (first.kind, first.why) == (
        "out-of-bounds",
        "`tile` has 63 elements, and the access goes past its end",
    )
    with pytest.raises(BadInput, match="takes only a size"):
        check(REVERSE, arguments={"tile": "null"}, **settings)


def test_flags_may_be_an_argument(check):
    source = REVERSE.replace("tile)", "tile, uint FLAGS)")
    verdicts = [check(source, arguments={"FLAGS": flags}, **LAUNCH).verdict for flags in range(4)]
    assert verdicts == ["hazard", "clean", "hazard", "clean"]


@pytest.mark.parametrize("qualifier", ["inline", "static inline", "extern inline", "__inline", "kernel"])
def test_a_called_function_is_followed(check, qualifier):
    source = f"""{qualifier} void mark(global int* data) {{ data[get_global_id(0)] = 1; }}
    kernel void k(global int* data) {{ mark(data); barrier(FLAGS); data[get_global_id(0) ^ 1] = 2; }}"""
    assert check(source, defines=["FLAGS=CLK_GLOBAL_MEM_FENCE"], **LAUNCH).verdict == "clean"
    (race,) = check(source, defines=["FLAGS=0"], **LAUNCH).findings
    assert {frame.line for frame in race.locations} == {1, 2}


@needs_libclc
def test_waits_are_checked_around_the_atomics_of_2_0(check):
    source = """kernel void k(global atomic_int* count, global atomic_flag* flag, global int* out) {
      local atomic_int tile[256];
      int t = get_local_id(0), seen = atomic_load(count);
      atomic_init(tile + t, atomic_fetch_add_explicit(count, 1, memory_order_relaxed));
      atomic_compare_exchange_weak(count, &seen, atomic_flag_test_and_set(flag));
      atomic_flag_clear_explicit(flag, memory_order_release, memory_scope_device);
      atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_release, memory_scope_device);
      work_group_barrier(CLK_LOCAL_MEM_FENCE);
      out[t] = atomic_load_explicit(tile + 255 - t, memory_order_relaxed, memory_scope_work_group); }"""
    report = check(source, arch="gfx1100", grid=1, block=256, explain=True)
    assert (report.verdict, "lgkmcnt wait for LDS: needed" in str(report)) == ("clean", True), str(report)


def test_the_required_work_group_size_is_launched(check):
    report = check("__attribute__((reqd_work_group_size(12, 3, 1))) " + REVERSE.replace("FLAGS", "3"))
    assert "--block 12,3" in report.remarks[0]


def test_a_file_as_people_save_it_and_an_edit_to_its_header(tmp_path):
    folder = tmp_path / "mes noyaux $é#"
    folder.mkdir()
    (folder / "all.cl").write_text('#include "the kernel.h"\n')
    for flags, kinds in (("1", []), ("2", ["data-race"])):
        text = REVERSE.replace("FLAGS", flags).replace("\n", "\r\n")
        (folder / "the kernel.h").write_bytes(text.encode("utf-8-sig"))
        findings = api.check(folder / "all.cl", **LAUNCH).findings
        assert [one.kind for one in findings] == kinds
    assert {frame[:2] for frame in findings[0].locations} == {
        (str(folder / "the kernel.h"), at) for at in (5, 6, 7)
    }
    assert "`tile[" in findings[0].message
    assert "(local memory)" in findings[0].message


def test_bad_input_is_named(check, tmp_path):
    with pytest.raises(BadInput, match=r"kernel.cl:6:11: error: use of undeclared identifier 'FLAGS'"):
        check(REVERSE)
    (tmp_path / "wide.cl").write_text(REVERSE, encoding="utf-16")
    with pytest.raises(BadInput, match="UTF-16"):
        api.check(tmp_path / "wide.cl")


def test_what_is_missing_is_named_with_its_package(check, monkeypatch):
    source = "kernel void k(global float4* v) { v[get_global_id(0)] = normalize(v[get_global_id(0)]); }"
    monkeypatch.setattr(clang, "_LIBCLC_FOLDERS", ())
    report = check(source)
    assert (report.verdict, "`normalize`" in report.gaps[0]) == ("inconclusive", True)
    assert "apt install libclc-19" in report.remarks[0]
    monkeypatch.setenv("PATH", "")
    with pytest.raises(BadInput, match="apt install clang-19 libclc-19"):
        check(source)


@needs_libclc
def test_the_chosen_clang_reads_libclc_too(check, monkeypatch):
    chosen = clang.installed()
    monkeypatch.setattr(clang, "installed", lambda: None)
    # `normalize` is libclc's and `sqrt` is ours, and both call one intrinsic.
    source = "kernel void k(global float3* v) { v += get_global_id(0); *v = normalize(*v) + sqrt(v->x); }"
    assert check(source, clang=chosen).verdict == "clean"


def test_images_are_inconclusive(check):
    report = check("""kernel void k(read_only image2d_t in, global float4* out) {
      const sampler_t nearest = CLK_FILTER_NEAREST;
      out[get_global_id(0)] = read_imagef(in, nearest, (int2)0); }""")
    assert (report.verdict, "`read_imagef`" in report.gaps[0]) == ("inconclusive", True)


@needs_libclc
@pytest.mark.parametrize("arch", ["gfx90a", "gfx1100"])
def test_an_amd_target_has_its_waits_checked_too(check, arch):
    report = check(REVERSE.replace("barrier(FLAGS", "work_group_barrier(1"), arch=arch, **LAUNCH)
    assert (report.verdict, report.analysed) == ("clean", ("reverse",)), str(report)


@needs_libclc
def test_sub_groups_of_64_are_inconclusive(check):
    report = check(
        "kernel void k(global int* out) { out[get_global_id(0)] = get_sub_group_id(); }", arch="gfx90a"
    )
    assert "sub-groups ran with 32 work-items, and on gfx90a have 64" in report.gaps
