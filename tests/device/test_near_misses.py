import pytest
from ptx_bench import run

from warpsan.device.near_misses import MOST_PROBES
from warpsan.model.parties import Lack

LAST_BLOCK = """
@%first st.shared.u32 [tile], 0; bar.sync 0; mov.u32 %r1, 0;
more: atom.shared.add.f32 %r2, [tile], 0f3F800000;
add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, {adds}; @%p0 bra more;
@!%first ret; mad.wide.u32 %d0, %b, 4, %g;
st.volatile.global.u32 [%d0+4], %b;
membar.gl;
atom.global.add.u32 %r3, [%g], 1;
setp.ne.u32 %p1, %r3, 31; @%p1 ret;
ld.volatile.global.u32 %r4, [%g+4];
st.global.u32 [%g], %r4;
"""


@pytest.mark.parametrize("adds", [1, 400])
def test_a_near_miss_is_named_though_its_cures_make_the_run_slower(adds):
    findings = run(LAST_BLOCK.format(adds=adds), blocks=32).results.findings.values()
    assert [[miss.lack for miss in one.near_misses] for one in findings] == [[Lack.NO_ACQUIRE]]


COUNTED_ARRIVALS = """
@!%first ret; setp.eq.u32 %p0, %b, 1; @%p0 bra wait;
st.global.u32 [%g+4], 7;
red.global.add.u32 [%g], 1;
ret;
wait: ld.acquire.gpu.global.u32 %r1, [%g]; setp.eq.u32 %p1, %r1, 0; @%p1 bra wait;
ld.global.u32 %r2, [%g+4];
st.global.u32 [%g+8], %r2;
"""


def test_a_counter_whose_result_is_unused_may_still_be_the_flag():
    findings = run(COUNTED_ARRIVALS, blocks=2).results.findings.values()
    assert [[miss.lack for miss in one.near_misses] for one in findings] == [[Lack.NO_RELEASE]]


def test_a_near_miss_is_named_among_more_atomics_than_there_are_probes():
    tickets = "".join(f"atom.shared.add.u32 %r5, [tile+{4 * n + 4}], %r5;\n" for n in range(MOST_PROBES))
    body = LAST_BLOCK.format(adds=1).replace("@!%first ret;", f"@!%first ret; mov.u32 %r5, 1; {tickets}")
    zeroing = "st.shared.v4.u32 [%mine], {0, 0, 0, 0}; bar.sync 0;"
    (finding,) = run(zeroing + body, blocks=32).results.findings.values()
    assert [miss.lack for miss in finding.near_misses] == [Lack.NO_ACQUIRE]


def test_a_probe_that_is_cut_short_names_nothing(monkeypatch):
    monkeypatch.setattr("warpsan.device.transaction.PROBE_STEPS", 1000)
    (finding,) = run(LAST_BLOCK.format(adds=400), blocks=32).results.findings.values()
    assert not finding.near_misses
