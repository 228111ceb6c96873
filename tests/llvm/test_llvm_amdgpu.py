"""AMDGPU's intrinsics compute the right values, or are named as not modelled."""

import math

import numpy
import pytest
from llvm_modules import checked, kinds, module, saved

from warpsan import api

WAVE_32 = '"target-cpu"="gfx1100"'
STORE = "%own = getelementptr {kind}, ptr addrspace(1) %out, i32 %t\nstore {kind} %r, ptr addrspace(1) %own"


def computed(folder, body, rest="", attributes="", kind="i32", block=128):
    out = numpy.zeros(block, {"i32": "i4", "float": "f4"}[kind])
    text = module("amdgpu", f"{body}\n{STORE.format(kind=kind)}", rest, attributes=attributes)
    assert not kinds(api.launch(saved(folder, text), out, grid=1, block=block))
    return out.tolist()


@pytest.mark.parametrize(
    ("record", "offset", "kind", "value"),
    [
        ("dispatch", 4, "i16", 128),
        ("dispatch", 6, "i16", 1),
        ("dispatch", 12, "i32", 128),
        ("implicitarg", 0, "i32", 1),
        ("implicitarg", 12, "i16", 128),
        ("implicitarg", 18, "i16", 0),
        ("implicitarg", 64, "i16", 1),
    ],
)
def test_the_launch_is_in_the_dispatch_packet_and_implicit_arguments(tmp_path, record, offset, kind, value):
    body = f"""%record = call ptr addrspace(4) @llvm.amdgcn.{record}.ptr()
%field = getelementptr i8, ptr addrspace(4) %record, i64 {offset}
%v = load {kind}, ptr addrspace(4) %field
%r = {"zext" if kind == "i16" else "bitcast"} {kind} %v to i32"""
    assert computed(tmp_path, body) == [value] * 128


LANE = """%lo = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
%r = call i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 %lo)"""
FIRST = "%r = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %t)"
PERMUTE = (
    "%at = xor i32 %t, 1\n%byte = shl i32 %at, 2\n%r = call i32 @llvm.amdgcn.ds.bpermute(i32 %byte, i32 %t)"
)
BALLOT = "%low = icmp ult i32 %t, 35\n%r = call i32 @llvm.amdgcn.ballot.i32(i1 %low)"


@pytest.mark.parametrize(
    ("body", "attributes", "value"),
    [
        (LANE, "", lambda t: t % 64),
        (LANE, WAVE_32, lambda t: t % 32),
        (FIRST, "", lambda t: t & -64),
        (f"br label %next\nnext:\n{FIRST}", WAVE_32, lambda t: t & -32),
        (PERMUTE, WAVE_32, lambda t: t ^ 1),
        (BALLOT, WAVE_32, lambda t: [-1, 7, 0, 0][t // 32]),
    ],
)
def test_lanes(tmp_path, body, attributes, value):
    assert computed(tmp_path, body, attributes=attributes) == [value(t) for t in range(128)]


@pytest.mark.parametrize(
    ("body", "name"),
    [
        (PERMUTE, "llvm.amdgcn.ds.bpermute.wave64"),
        ('%r = call i32 asm "v_mov_b32 $0, 1", "=v"()', "v_mov_b32"),
    ],
)
def test_what_is_not_modelled_is_named(tmp_path, body, name):
    report = checked(tmp_path, module("amdgpu", f"{body}\n{STORE.format(kind='i32')}"))
    assert (report.verdict, name in report.gaps[0]) == ("inconclusive", True)


@pytest.mark.parametrize(
    ("function", "value"),
    [("llvm.sin.f32", math.sin), ("__ocml_log1p_f32", math.log1p), ("llvm.amdgcn.sqrt.f32", math.sqrt)],
)
def test_mathematics(tmp_path, function, value):
    body = f"%x = uitofp i32 %t to float\n%r = call float @{function}(float %x)"
    found = computed(tmp_path, body, f"declare float @{function}(float)", kind="float", block=8)
    assert found == pytest.approx([value(t) for t in range(8)], abs=1e-6)


def test_mathematics_on_vectors_and_with_two_results(tmp_path):
    body = """%x = uitofp i32 %t to float
%both = insertelement <2 x float> <float 2.0, float 2.0>, float %x, i32 0
%powers = call <2 x float> @llvm.pow.v2f32(<2 x float> %both, <2 x float> <float 2.0, float 3.0>)
%square = extractelement <2 x float> %powers, i32 0
%slot = alloca float, addrspace(5)
%sine = call float @__ocml_sincos_f32(float %square, ptr addrspace(5) %slot)
%cosine = load float, ptr addrspace(5) %slot
%r = fsub float %sine, %cosine"""
    rest = "declare float @__ocml_sincos_f32(float, ptr addrspace(5))"
    found = computed(tmp_path, body, rest, kind="float", block=4)
    assert found == pytest.approx([math.sin(t * t) - math.cos(t * t) for t in range(4)], abs=1e-5)


def test_a_buffer_gives_zero_past_its_end(tmp_path):
    body = """%all = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(
    ptr addrspace(1) @table, i16 0, i64 8, i32 0)
%byte = shl i32 %t, 2
%r = call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32(ptr addrspace(8) readonly %all, i32 %byte, i32 0, i32 0)"""
    rest = "@table = addrspace(1) global [2 x i32] [i32 5, i32 6]"
    assert computed(tmp_path, body, rest, block=4) == [5, 6, 0, 0]


BARRIER = "call void @llvm.amdgcn.s.barrier()"
RELEASE, ACQUIRE = 'fence syncscope("workgroup") release', 'fence syncscope("workgroup") acquire'
SPLIT = "call void @llvm.amdgcn.s.barrier.signal(i32 -1)\ncall void @llvm.amdgcn.s.barrier.wait(i16 -1)"


@pytest.mark.parametrize(
    ("barrier", "is_enough"),
    [
        (f"{RELEASE}\n{BARRIER}\n{ACQUIRE}", True),
        (f"{RELEASE}\n{SPLIT}\n{ACQUIRE}", True),
        (f"{RELEASE}, !mmra !0\n{BARRIER}\n{ACQUIRE}, !mmra !0", True),
        (f"call void @llvm.amdgcn.s.waitcnt(i32 0)\n{BARRIER}", True),
        ('call void asm sideeffect "s_waitcnt lgkmcnt(0)\\0As_barrier", ""() convergent', True),
        (f"{RELEASE}, !mmra !1\n{BARRIER}\n{ACQUIRE}, !mmra !1", False),
        (BARRIER, False),
        (f"{RELEASE}\n{ACQUIRE}", False),
    ],
)
def test_a_barrier_orders_what_its_fence_covers(tmp_path, barrier, is_enough):
    body = f"""%mine = getelementptr i32, ptr addrspace(3) @tile, i32 %t
store i32 %t, ptr addrspace(3) %mine
{barrier}
%r = load i32, ptr addrspace(3) @tile
{STORE.format(kind="i32")}"""
    rest = """@tile = addrspace(3) global [128 x i32] undef
!0 = !{!"amdgpu-synchronize-as", !"local"}
!1 = !{!"amdgpu-as", !"global"}"""
    assert kinds(checked(tmp_path, module("amdgpu", body, rest), block=128)) == (
        set() if is_enough else {"data-race"}
    )


@pytest.mark.parametrize(
    ("query", "axis", "value"),
    [
        ("local_id", 0, lambda t: t),
        ("global_id", 0, lambda t: t),
        ("local_size", 0, lambda t: 128),
        ("global_size", 1, lambda t: 1),
        ("num_groups", 3, lambda t: 1),
        ("global_offset", 0, lambda t: 0),
    ],
)
def test_the_device_librarys_work_item_functions(tmp_path, query, axis, value):
    body = f"%wide = call i64 @__ockl_get_{query}(i32 {axis})\n%r = trunc i64 %wide to i32"
    found = computed(tmp_path, body, f"declare i64 @__ockl_get_{query}(i32)")
    assert found == [value(t) for t in range(128)]
