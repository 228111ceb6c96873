"""OpenCL's barriers, fences and events, on short PTX."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ptx_bench import run

from warpsan.model.parties import Lack

FLAGS = {"shared": 1, "global": 2}
# %r1 and %d1 are the slots of a thread in the other warp.
OTHER = "xor.b32 %r2, %t, 32; mad.lo.u32 %r1, %r2, 16, %tile; mad.wide.u32 %d1, %r2, 16, %g;\n"
STORE = {"shared": "st.shared.u32 [%mine], %t;\n", "global": "st.global.u32 [%own], %t;\n"}
OVERWRITE = {"shared": "st.shared.u32 [%r1], 99;\n", "global": "st.global.u32 [%d1], 99;\n"}


def lacks(outcome):
    return {miss.lack for finding in outcome.results.findings.values() for miss in finding.near_misses}


@pytest.mark.parametrize("space", FLAGS)
@pytest.mark.parametrize("flags", range(4))
@pytest.mark.parametrize("barrier", ["bar.sync.opencl", "bar.warp.sync.opencl"])
def test_a_barrier_orders_only_what_its_flags_name(space, flags, barrier):
    other = OTHER.replace("%t, 32", "%t, 1") if "warp" in barrier else OTHER
    at_run_time = f"ld.global.u32 %r3, [%g+4000]; sub.u32 %r3, %r3, {1000 - flags}; {barrier} %r3;\n"
    for middle in (f"{barrier} {flags};\n", at_run_time):
        outcome = run(
            other + STORE[space] + middle + OVERWRITE[space], threads=48 + 16 * ("warp" not in barrier)
        )
        assert outcome.causes == ([] if flags & FLAGS[space] else ["unordered"])
        wanted = Lack.NO_LOCAL_FLAG if space == "shared" else Lack.NO_GLOBAL_FLAG
        assert lacks(outcome) == (set() if flags & FLAGS[space] else {wanted})


@pytest.mark.parametrize("barrier", ["bar.sync.opencl", "bar.warp.sync.opencl"])
def test_ending_before_a_barrier_is_divergence(barrier):
    outcome = run(f"@%second ret;\n{barrier} 1;", threads=20)
    assert outcome.causes == ["ended-before-barrier"]
    assert outcome.facts == {"ended": (1, 0, 0), "arrived": 19, "expected": 20}


def test_a_whole_sub_group_may_skip_its_own_barrier_but_not_the_work_groups():
    skip = "setp.ge.u32 %p1, %t, 32; @%p1 ret;\n"
    assert run(skip + "bar.warp.sync.opencl 1;", threads=64).causes == []
    assert run(skip + "bar.sync.opencl 0;", threads=64).causes == ["ended-before-barrier"]


@pytest.mark.parametrize("barrier", ["bar.sync.opencl", "bar.warp.sync.opencl"])
def test_all_must_bring_the_same_to_the_same_barrier(barrier):
    assert run(f"selp.u32 %r1, 1, 2, %first; {barrier} %r1;").causes == ["different-flags"]
    assert run(f"selp.u32 %r1, 256, 512, %first; {barrier} %r1;").causes == ["different-arguments"]
    assert run(f"@%first {barrier} 1;\n@!%first {barrier} 1;").causes == ["different-barriers"]


def message(data, flag, release, acquire):
    """Thread 0 passes a word to thread 32."""
    data, flag = ({"shared": ("shared", "%tile"), "global": ("global", "%g")}[one] for one in (data, flag))
    return f"""@%first st.{flag[0]}.u32 [{flag[1]}+64], 0;
    bar.sync.opencl 3;
    @!%first bra READER;
    st.{data[0]}.u32 [{data[1]}], 7;
    {release.format(space=flag[0], at=f"[{flag[1]}+64]")}
    ret;
    READER: setp.ne.u32 %p1, %t, 32; @%p1 ret;
    POLL: {acquire[0]}.{flag[0]}.u32 %r1, [{flag[1]}+64]; setp.eq.u32 %p2, %r1, 0; @%p2 bra POLL;
    {acquire[1]}
    st.{data[0]}.u32 [{data[1]}], 8;"""


@pytest.mark.parametrize("data", FLAGS)
@pytest.mark.parametrize("before", range(4))
@pytest.mark.parametrize("after", range(4))
def test_a_fence_orders_only_what_its_flags_name(data, before, after):
    release = f"fence.release.cta.opencl {before};\nst.relaxed.cta.{{space}}.u32 {{at}}, 1;"
    body = message(data, "global", release, ("ld.relaxed.cta", f"fence.acquire.cta.opencl {after};"))
    assert run(body, threads=64).causes == ([] if before & after & FLAGS[data] else ["unordered"])


@pytest.mark.parametrize(("reader", "causes"), [(1, []), (32, ["unordered"])])
def test_a_load_observes_a_store_of_sub_group_scope_only_within_the_sub_group(reader, causes):
    body = f"""@%first st.relaxed.cta.sub_group.global.u32 [%g+4], 0;
    setp.ne.u32 %p1, %t, {reader}; @%p1 ret;
    ld.relaxed.cta.global.u32 %r1, [%g+4]; st.global.u32 [%g+8], %r1;
    st.release.cta.global.u32 [%g+12], 1;"""
    assert run(body, threads=64, schedules=1).causes == causes


def test_fences_of_one_space_add_up():
    release = "fence.sc.cta.opencl 2;\nfence.sc.cta.opencl 1;\nst.relaxed.cta.{space}.u32 {at}, 1;"
    acquire = ("ld.relaxed.cta", "fence.sc.cta.opencl 1;\nfence.sc.cta.opencl 2;")
    assert [run(message(data, "shared", release, acquire), threads=64).causes for data in FLAGS] == [[], []]


@pytest.mark.parametrize("data", FLAGS)
@pytest.mark.parametrize("flag", FLAGS)
def test_an_atomic_orders_only_its_own_space(data, flag):
    body = message(data, flag, "st.release.cta.opencl.{space}.u32 {at}, 1;", ("ld.acquire.cta.opencl", ""))
    assert run(body, threads=64).causes == ([] if data == flag else ["unordered"])


@pytest.mark.parametrize("flags", range(4))
def test_a_release_passes_on_only_what_the_barrier_before_it_ordered(flags):
    body = f"""setp.eq.u32 %p1, %b, 1; @%p1 bra READER;
    st.global.u32 [%own], 7;
    bar.sync.opencl {flags};
    @%first st.release.gpu.opencl.global.u32 [%g+4], 0;
    ret;
    READER: @!%first ret;
    POLL: ld.acquire.gpu.opencl.global.u32 %r1, [%g+4]; setp.ne.u32 %p2, %r1, 0; @%p2 bra POLL;
    st.global.u32 [%g+640], 8;"""
    assert run(body, threads=64, blocks=2).causes == ([] if flags & 2 else ["unordered"])


def copy(event, offset, joins=0):
    return f"""bar.sync.opencl 0; event.record {event}, {joins};
    ld.in_flight.global.u32 %r9, [%own]; st.in_flight.shared.u32 [%mine+{offset}], %r9;
    """


def wait(event):
    return f"bar.sync.opencl 0; event.wait {event}; bar.sync.opencl 0;\n"


def test_a_copy_is_in_flight_until_its_own_event_is_waited_for():
    both = OTHER + copy("%r4", 0) + copy("%r5", 4)
    use = "ld.shared.u32 %r6, [%r1]; st.global.u32 [%own+4], %r6;\n"
    right = run(both + wait("%r4") + use + wait("%r5"), threads=64)
    assert (right.causes, right.words[1]) == ([], 128)
    assert run(both + wait("%r5") + use + wait("%r4"), threads=64).causes == ["still-in-flight"]
    assert run(both + wait("%r4") + use, threads=64).causes == ["exit-during-copy"]
    assert run(OTHER + copy("%r4", 4) + copy("%r5", 0, "%r4") + wait("%r4") + use, threads=64).causes == []


def test_a_copy_does_not_follow_the_thread_that_happens_to_make_it():
    body = "@%first st.global.u32 [%own], 5;\n{}" + copy("%r4", 0) + wait("%r4")
    assert run(body.format("")).causes == ["unordered"]
    assert run(body.format("bar.sync.opencl 2;")).causes == []
    assert run(body.format(""), threads=1).causes == []


_STORES = st.tuples(st.just("store"), st.sampled_from(list(FLAGS)), st.sampled_from([0, 1, 32]))
_BARRIERS = st.tuples(st.sampled_from(["bar.sync", "bar.warp.sync"]), st.integers(0, 3))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(_STORES | _BARRIERS, min_size=2, max_size=8))
def test_races_are_the_pairs_that_no_flagged_barrier_separates(program):
    """Each store goes to the slot of the thread whose index differs in the given bits."""
    body, races = "", False
    for at, (what, *operands) in enumerate(program):
        if what != "store":
            body += f"{what}.opencl {operands[0]};\n"
            continue
        space, bits = operands
        body += OTHER.replace("%t, 32", f"%t, {bits}") + OVERWRITE[space].replace("99", str(100 + at))
        for start, earlier in enumerate(program[:at]):
            if earlier[:2] == ("store", space) and earlier[2] != bits:
                enough = ("bar.sync",) if (earlier[2] ^ bits) & 32 else ("bar.sync", "bar.warp.sync")
                races |= not any(one[0] in enough and one[1] & FLAGS[space] for one in program[start:at])
    assert run(body, threads=64).causes == ["unordered"] * races
