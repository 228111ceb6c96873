"""However IR is written, findings fall on its own lines, and what is not IR gets a clear error."""

import struct

import numpy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from llvm_modules import checked, kinds, lines, marked, module, saved
from llvmlite import binding

from warpsan import api
from warpsan.errors import BadInput, Unsupported
from warpsan.languages.llvm.convergence import findings
from warpsan.languages.llvm.legacy import modernised
from warpsan.languages.llvm.lowering import to_ptx
from warpsan.languages.llvm.newer import readable
from warpsan.options import Options

OPAQUE = """; café: "a quote, and a { brace
target triple = "nvptx64-nvidia-cuda"
@tile = internal addrspace(3) global [2 x [32 x i32]] undef
@text = constant [12 x i8] c"; ret void }"
define ptx_kernel void @k(ptr %out, i32 %n) {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  switch i32 %n, label %go [
    i32 -1, label %stop
  ]
go: %mine = getelementptr i32, ptr addrspace(3) @tile, i32 %t
  store i32 %t, ; here
        ptr addrspace(3) %mine
  %v = load i32, ptr addrspace(3) getelementptr (i32, ptr addrspace(3) @tile, i32 33) ; here
  %p = getelementptr i32, ptr %out, i32 %t  store i32 %v, ptr %p
  br label %stop
stop:
  ret void }
"""
TYPED = """target triple = "nvptx64-nvidia-cuda"
%"struct.a b" = type { i32, i32 }
@"tile" = internal addrspace(3) global [2 x [32 x i32]] undef
define void @"k"(i32* %"out", i32 %n, %"struct.a b"* byval align 4 %unused)
{
"the entry":
  %".1" = call i32 @"llvm.nvvm.read.ptx.sreg.tid.x"()
  %flat = bitcast [2 x [32 x i32]] addrspace(3)* @tile to i32 addrspace(3)*
  %mine = getelementptr i32, i32 addrspace(3)* %flat, i32 %".1"
  store i32 %".1", i32 addrspace(3)* %mine ; here
  %other = getelementptr i32, i32 addrspace(3)* %flat, i32 33
  %v = load i32, i32 addrspace(3)* %other ; here
  %p = getelementptr i32, i32* %out, i32 %".1"
  store i32 %v, i32* %p
  ret void
}
declare i32 @"llvm.nvvm.read.ptx.sreg.tid.x"()
!nvvm.annotations = !{!0}
!0 = !{void (i32*, i32, %"struct.a b"*)* @k, !"kernel", i32 1}
"""
VERSION_3 = """target datalayout = "e-p:64:64:64-i1:8:8-i64:64:64-a0:0:64-s0:64:64-n16:32:64"
target triple = "nvptx64-unknown-cuda"
@tile = linker_private addrspace(3) global [2 x [32 x i32]] undef
define void @k(i32* nocapture %out, i32 %n) nounwind {
  %slot = alloca i32*
  store i32* %out, i32** %slot
  call void @llvm.dbg.declare(metadata !{i32** %slot}, metadata !1), !dbg !2
  %t = call i32 @llvm.ptx.read.tid.x()
  %mine = getelementptr inbounds [2 x [32 x i32]] addrspace(3)* @tile, i32 0, i32 0, i32 %t
  store i32 %t, i32 addrspace(3)* %mine, !tbaa !1 ; here
  %v = load i32 addrspace(3)* getelementptr ([2 x [32 x i32]] addrspace(3)* @tile, i32 0, i32 1, i32 1) ; here
  %again = load i32** %slot, align 8
  %p = getelementptr i32* %again, i32 %t
  %old = cmpxchg i32* %p, i32 0, i32 %v acq_rel
  %sum = add i32 %old, %v
  fence singlethread seq_cst
  store i32 %sum, i32* %p
  ret void
}
declare i32 @llvm.ptx.read.tid.x() nounwind readnone
declare void @llvm.dbg.declare(metadata, metadata) nounwind readnone
!nvvm.annotations = !{!0}
!0 = metadata !{void (i32*, i32)* @k, metadata !"kernel", i32 1}
!1 = metadata !{metadata !"int", null}
!2 = metadata !{i32 3, i32 0, metadata !1, null}
"""
DIALECTS = {"opaque": OPAQUE, "typed": TYPED, "version 3": VERSION_3}


@pytest.mark.parametrize("text", DIALECTS.values(), ids=DIALECTS)
def test_a_race_is_found_on_the_irs_own_lines(tmp_path, text):
    report = checked(tmp_path, text, arguments={"n": 7, "out": [64]})
    assert kinds(report) == {"data-race"}
    assert lines(report) == marked(text)
    assert "`tile[1][1]`" in report.findings[0].message


@pytest.mark.parametrize("name", ["a b.ll", 'é"\\.ll'])
def test_a_file_as_windows_saves_it(tmp_path, name):
    path = saved(tmp_path, "\ufeff" + OPAQUE.replace("\n", "\r\n"), name)
    report = api.check(path, grid=1, block=64)
    assert {frame[:2] for frame in report.findings[0].locations} == {(str(path), n) for n in marked(OPAQUE)}


def test_a_stated_buffer_has_the_elements_that_the_kernel_accesses(tmp_path):
    text = module(
        "amdgpu",
        "%p = getelementptr double, ptr addrspace(1) %out, i32 %t\nstore double 1.0, ptr addrspace(1) %p",
    )
    assert not kinds(checked(tmp_path, text, arguments={"out": "[64]"}))
    (finding,) = checked(tmp_path, text, arguments={"out": "[63]"}).findings
    assert (finding.kind, "`out[63]`" in finding.message) == ("out-of-bounds", True)


def test_sycl_reads_indices_from_variables(tmp_path):
    ids = "ptr addrspace(1) @__spirv_BuiltInLocalInvocationId"
    body = f"""%all = load <3 x i64>, {ids}
%x = extractelement <3 x i64> %all, i32 0
%y = load i64, ptr addrspace(1) getelementptr (i8, {ids}, i64 8)
%p = getelementptr [2 x i64], ptr addrspace(1) %out, i64 %y, i64 %x
store i64 %y, ptr addrspace(1) %p"""
    text = module(
        "spir", body, "@__spirv_BuiltInLocalInvocationId = external addrspace(1) constant <3 x i64>"
    )
    out = numpy.full(6, -1)
    assert not kinds(api.launch(saved(tmp_path, text), out, grid=1, block=(2, 3)))
    assert out.tolist() == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize(("holder", "verdict"), [("ptr", "clean"), ("[2 x ptr]", "inconclusive")])
def test_a_32_bit_pointer_fits_only_a_variable_of_its_own(tmp_path, holder, verdict):
    text = module("spir", f"%slot = alloca {holder}\nstore ptr addrspace(1) %out, ptr %slot")
    report = checked(tmp_path, text.replace("spir64", "spir"))
    assert report.verdict == verdict
    assert all("32_bit_pointer" in gap and "kernel.ll:9" in gap for gap in report.gaps)


def test_bitcode_is_reported_on_a_listing(tmp_path):
    path = tmp_path / "kernel.bc"
    path.write_bytes(binding.parse_assembly(OPAQUE).as_bitcode())
    report = api.check(path, grid=1, block=64, arguments={"n": 1})
    file, line, _ = report.findings[0].locations[0]
    with open(file, encoding="utf-8") as listing:
        assert "addrspace(3)" in listing.readlines()[line - 1]
    assert any(file in remark for remark in report.remarks)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (module("nvptx", "%x = add i32 %t, %nothing"), r"kernel.ll:6: use of undefined value '%nothing'"),
        (module("nvptx", "%x = add i32 %y, 1\n%y = add i32 %t, 1"), "does not dominate all uses"),
        (module("nvptx", "")[:-12], r"kernel.ll:\d+: "),
        ('target triple = "x86_64-pc-linux-gnu"\n', "is IR for x86_64"),
        ("BC\xc0\xde\0", "is not text"),
    ],
)
def test_what_is_not_device_ir_is_bad_input(tmp_path, text, message):
    with pytest.raises(BadInput, match=message):
        checked(tmp_path, text)


def test_what_is_not_bitcode_is_bad_input(tmp_path):
    with pytest.raises(BadInput, match="is not LLVM bitcode"):
        api.check(saved(tmp_path, OPAQUE, "kernel.bc"))


def test_a_fatal_error_in_the_back_end_is_inconclusive_and_the_next_check_works(tmp_path):
    body = (
        "%v = call i32 @llvm.nvvm.shfl.down.i32(i32 %t, i32 1, i32 31)\nstore i32 %v, ptr addrspace(1) %out"
    )
    assert "llvm.nvvm.shfl.down.i32" in checked(tmp_path, module("nvptx", body)).gaps[0]
    assert not kinds(checked(tmp_path, module("nvptx", "")))


@settings(max_examples=150)
@given(
    st.sampled_from(list(DIALECTS.values())),
    st.floats(0, 1),
    st.integers(0, 40),
    st.sampled_from(' \n"({}*,@%'),
)
def test_damaged_ir_is_lowered_or_refused(text, where, length, filling):
    at = int(where * len(text))
    damaged = text[:at] + filling + text[at + length :]
    findings(damaged, "kernel.ll")
    try:
        assert ".version" in to_ptx(damaged, "kernel.ll", Options(), own_lines=True)
    except (BadInput, Unsupported) as error:
        assert "kernel.ll" in str(error)


@pytest.mark.parametrize("text", DIALECTS.values(), ids=DIALECTS)
def test_modernising_keeps_lines_and_is_done_once(text):
    assert modernised(text).count("\n") == text.count("\n")
    assert modernised(modernised(text)) == modernised(text)


@given(st.floats(width=32, allow_nan=False), st.booleans())
def test_llvm_23_spells_the_same_float(value, as_bits):
    single = numpy.float32(value)
    spelt = f"{single:+}" if numpy.isinf(single) else numpy.format_float_scientific(single, min_digits=1)
    spelt = f"f0x{struct.pack('>f', value).hex()}" if as_bits else spelt
    wanted = f"@x = global float 0x{struct.pack('>d', value).hex()}"
    assert str(binding.parse_assembly(readable(f"@x = global float {spelt}"))) == str(
        binding.parse_assembly(wanted)
    )
