import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ptx_bench import run

from warpsan.device.device import Device
from warpsan.device.launch import Launch
from warpsan.model.results import Results
from warpsan.options import Options

SIZE = 400
TESTS_A_BYTE = """.version 8.7
.target sm_90
.address_size 64
.visible .entry test(.param .u64 byte) {
.reg .pred %p; .reg .b32 %r; .reg .b64 %d;
ld.param.u64 %d, [byte]; ld.global.u8 %r, [%d]; setp.eq.u32 %p, %r, 255; @%p trap; ret;
}
.visible .entry move(.param .u64 to, .param .u64 from) {
.reg .b32 %r; .reg .b64 %d<2>;
ld.param.u64 %d0, [to]; ld.param.u64 %d1, [from]; ld.global.u8 %r, [%d1]; st.global.u8 [%d0], %r; ret;
}
"""
offsets = st.sampled_from([0, 1, 127, 128, 200, SIZE - 1])
places = st.tuples(st.integers(0, 1), offsets)
steps = st.tuples(
    st.sampled_from(["fill", "copy", "kernel"]), places, places, st.sampled_from([1, 128, SIZE])
)


@given(st.lists(steps, max_size=6), st.lists(places, min_size=1, max_size=4))
def test_values_and_definedness_follow_fills_copies_and_kernels(program, probes):
    device = Device(Options(), Results())
    module = device.load(TESTS_A_BYTE, "bytes.ptx")
    starts = [device.memory.allocate(SIZE).address for _ in range(2)]
    model = [[None] * SIZE, [None] * SIZE]

    def launch(name, *addresses):
        device.results = Results()
        device.launch(
            module.kernel(name), Launch((1, 1, 1), (1, 1, 1), struct.pack(f"{len(addresses)}Q", *addresses))
        )
        return [finding.cause.slug for finding in device.results.findings.values()]

    for number, (action, (to, at), (source, start), most) in enumerate(program, 1):
        size = 1 if action == "kernel" else min(most, SIZE - at, SIZE - start)
        model[to][at : at + size] = (
            [number] * size if action == "fill" else model[source][start : start + size]
        )
        if action == "fill":
            device.memory.fill(starts[to] + at, number, size)
        elif action == "copy":
            device.memory.copy(starts[to] + at, starts[source] + start, size)
        else:
            assert launch("move", starts[to] + at, starts[source] + start) == []
    for region, at in probes:
        value = model[region][at]
        assert launch("test", starts[region] + at) == (["uninitialised"] if value is None else [])
        assert device.memory.read(starts[region] + at, 1) == bytes([value or 0])


@pytest.mark.parametrize(("used", "causes"), [(0, ["unordered"]), (1, ["unordered"]), (2, [])])
@pytest.mark.parametrize("loads", ["setp.eq.u32 %p3, %t, 0;", "setp.eq.u32 %p3, %t, %r3;"])
def test_an_unused_load_does_not_hide_an_earlier_one_by_the_same_instruction(loads, used, causes):
    """One thread loads on both trips of a loop, or a thread of each warp does on one."""
    body = f"""setp.eq.u32 %p1, %b, 1; @%p1 bra WRITER;
    mov.u32 %r2, 0;
    LOOP: mul.lo.u32 %r3, %r2, 32; {loads} setp.eq.and.u32 %p2, %r2, {used}, %p3;
    @%p3 ld.global.u32 %r1, [%g];
    @%p2 st.global.u32 [%g+64], %r1;
    bar.sync 0; add.u32 %r2, %r2, 1; setp.lt.u32 %p4, %r2, 2; @%p4 bra LOOP;
    ret;
    WRITER: @%first st.global.u32 [%g], 5;"""
    assert run(body, threads=64, blocks=2, schedules=1).causes == causes


@pytest.mark.parametrize("flag", ["[%g]", "[tile]"])
def test_a_volatile_store_is_strong_where_a_weak_load_polls(flag):
    """The poll races with the flag's stores, but the acquire after it orders the data."""
    space = "shared" if "tile" in flag else "global"
    body = f"""@%first st.{space}.u32 {flag}, 0;
    bar.sync 0; @!%first bra READER;
    st.global.u32 [%g+4], 7;
    fence.acq_rel.gpu; st.global.u32 [%g+8], 7;
    st.volatile.{space}.u32 {flag}, 1;
    ret;
    READER: setp.ne.u32 %p1, %t, 32; @%p1 ret;
    POLL: ld.{space}.u32 %r1, {flag}; setp.eq.u32 %p2, %r1, 0; @%p2 bra POLL;
    ld.acquire.gpu.{space}.u32 %r2, {flag};
    st.global.u32 [%g+4], 8;"""
    (finding,) = run(body, threads=64).results.findings.values()
    assert sorted(party.action for party in finding.parties) == ["read", "write"]
