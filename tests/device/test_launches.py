import pytest
from ptx_bench import run

from warpsan.device.launch import Ending

COUNT_TO = "mov.u32 %r1, 0;\nLOOP: add.u32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, {}; @%p1 bra LOOP;\n"
TICKET = "@!%first exit;\natom.global.add.u32 %r1, [%g], 1;\n"


@pytest.mark.parametrize("jobs", [1, 2, 16])
def test_a_late_conflict_is_rolled_back_and_run_in_order(jobs):
    last = "setp.eq.u32 %p2, %b, 99; @%p2 st.global.u32 [%g], 77;\n"
    update = "ld.global.u32 %r2, [%own]; add.u32 %r2, %r2, %r1; st.global.u32 [%own], %r2;\n"
    done = run(COUNT_TO.format(5000) + update + last, threads=1, blocks=100, jobs=jobs)
    assert done.causes == ["unordered"]
    assert done.words[:400:4] == [77, *(index + 5000 for index in range(4, 400, 4))]


def test_the_program_gets_the_first_schedules_results():
    done = run(TICKET + "st.global.u32 [%own+4], %r1;\n", blocks=8)
    assert (done.causes, done.words[0], done.words[1:1024:128]) == ([], 8, list(range(8)))


def test_a_race_that_only_another_order_shows_names_its_seed():
    body = TICKET + "setp.ne.u32 %p1, %r1, %b;\n@%p1 st.global.u32 [%g+4], %b;\n"
    (finding,) = run(body, blocks=4).results.findings.values()
    assert finding.seed > 0
    assert run(body, blocks=4, seed=0).causes == []
    assert run(body, blocks=4, seed=finding.seed).causes == ["unordered"]


def test_an_endless_kernel_stops_at_the_limit():
    done = run(COUNT_TO.format(2**32 - 1), max_steps=100_000)
    assert done.outcome.ending == Ending.ABANDONED
    assert "--max-steps" in done.results.gaps[0]


@pytest.mark.parametrize("address", [0, 8, -8, 0x7FFF_FFFF_F000, 0x1000_0000_4000, 0x1_0001_0010_0000])
def test_a_wild_pointer_is_a_finding(address):
    assert run(f"mov.u64 %d1, {address};\nst.u64 [%d1], %g;\n", threads=1).causes == ["outside"]


def test_what_is_not_supported_counts_only_if_it_runs():
    unknown = "setp.eq.u32 %p1, %b, 1;\n@%p1 tcgen05.fence::before_thread_sync;\n"
    assert run(unknown).results.gaps == []
    assert "tcgen05.fence::before_thread_sync" in run(unknown, blocks=2).results.gaps[0]


def test_a_long_chain_of_locks_survives_clock_collection():
    lock = "SPIN: atom.acquire.gpu.global.cas.b32 %r1, [%g], 0, 1; setp.ne.u32 %p1, %r1, 0; @%p1 bra SPIN;\n"
    update = "ld.global.u32 %r2, [%g+4]; add.u32 %r2, %r2, 1; st.global.u32 [%g+4], %r2;\n"
    done = run(lock + update + "st.release.gpu.global.u32 [%g], 0;\n", threads=64, blocks=100)
    assert (done.causes, done.words[1]) == ([], 6401)


def test_the_shared_filter_outlasts_its_time_stamps():
    exchange = "st.shared.u32 [%mine], %r1; bar.sync 0; xor.b32 %r2, %mine, 16; ld.shared.u32 %r3, [%r2];\n"
    rounds = f"mov.u32 %r1, 0;\nLOOP: {exchange} add.u32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, 300000;\n"
    assert run(rounds + "bar.sync 0; @%p1 bra LOOP;\nst.global.u32 [%own], %r3;\n").causes == []
    late_race = "bar.sync 0; @%p1 bra LOOP;\nst.shared.u32 [tile], %t;\n"
    assert run(rounds + late_race).causes == ["unordered"]


@pytest.mark.parametrize(("fence", "causes"), [("fence.sc.gpu", []), ("fence.acq_rel.gpu", ["unordered"])])
@pytest.mark.parametrize(("barrier", "threads"), [("bar.sync 0", 64), ("bar.warp.sync -1", 32)])
def test_sequential_fences_order_across_a_barrier(fence, barrier, threads, causes):
    done = run(
        f"""setp.eq.u32 %p1, %b, 0; @!%p1 bra READ;
        st.global.u32 [%own+4], 1;
        {fence}; {barrier}; @%first st.relaxed.gpu.global.u32 [%g], 1; exit;
        READ: @!%first bra SEEN;
        POLL: ld.relaxed.gpu.global.u32 %r1, [%g]; setp.eq.u32 %p2, %r1, 0; @%p2 bra POLL;
        SEEN: {barrier}; {fence};
        ld.global.u32 %r2, [%own+{4 - 16 * threads}];
        st.global.u32 [%own], %r2;""",
        threads=threads,
        blocks=2,
    )
    assert done.causes == causes


def test_an_unused_acquire_does_not_order_by_luck():
    count = "st.global.u32 [%own+4], 1;\natom.acq_rel.gpu.global.add.u32 %r1, [%g], 1;\n"
    total = "setp.eq.u32 %p1, %b, 1; @!%p1 exit;\nld.global.u32 %r2, [%g+4];\nst.global.u32 [%own], %r2;\n"
    assert run(count + total, threads=1, blocks=2).causes == ["unordered"]


def test_locks_taken_in_opposite_orders_deadlock():
    def lock(address):
        swap = f"atom.global.cas.b32 %r1, [{address}], 0, 1;"
        return f"{{ SPIN: {swap} setp.ne.u32 %p1, %r1, 0; @%p1 bra SPIN; }}\n"

    places = "xor.b32 %r2, %b, 1; cvt.u64.u32 %d1, %r2; mul.wide.u32 %d2, %b, 4; mad.lo.u64 %d1, %d1, 4, %g;"
    places += "add.u64 %d2, %d2, %g; @%first atom.global.and.b32 %r3, [%g+4], -2;\n"
    unlock = "atom.global.exch.b32 %r1, [%d1], 0;\natom.global.exch.b32 %r1, [%d2], 0;\n"
    assert run(places + lock("%d1") + lock("%d2") + unlock, threads=1, blocks=2).causes == ["endless-wait"]


def test_waiters_that_give_back_what_they_took_are_no_deadlock():
    done = run(
        """bra TAKE;
        GIVE: atom.global.add.u32 %r2, [%g], -1;
        TAKE: atom.acquire.gpu.global.add.u32 %r1, [%g], 1; setp.ne.u32 %p1, %r1, 0; @%p1 bra GIVE;
        ld.global.u32 %r3, [%g+4]; add.u32 %r3, %r3, 1; st.global.u32 [%g+4], %r3;
        red.release.gpu.global.add.u32 [%g], -1;""",
        threads=40,
    )
    assert (done.causes, done.words[:2]) == ([], [0, 41])


def test_a_vector_load_of_what_each_thread_stored_is_only_a_note():
    stores = "st.global.u32 [%g], 7;\nst.global.u32 [%g+4], 7;\n"
    load = "ld.global.v2.u32 {%r1, %r2}, [%g];\nst.global.u32 [%own+16], %r1;\n"
    assert run(stores + load, threads=64).causes == ["same-value"]


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("threads", [4, 64])
@pytest.mark.parametrize(
    ("store", "load"),
    [
        ("st.global.u32 [%g+28], 1;", "ld.global.v4.u32 {%r1, %r1, %r1, %r2}, [%own];"),
        ("st.global.u16 [%g+16], 2;", "ld.global.u32 %r2, [%own];"),
    ],
)
def test_one_lane_may_load_more_than_the_value_that_all_stored(store, load, threads, seed):
    body = f"{store}\n{load}\nst.global.u32 [%own+8], %r2;"
    assert set(run(body, threads=threads, seed=seed).causes) == {"same-value"}


@pytest.mark.parametrize("seed", [0, 1])
def test_lanes_may_each_have_stored_another_part_of_their_loads(seed):
    done = run(
        """and.b32 %r1, %t, 31; mad.wide.u32 %d1, %r1, 8, %g;
        and.b32 %r2, %t, 1; mad.wide.u32 %d2, %r2, 4, %d1; st.global.u32 [%d2], 5;
        ld.global.v2.u32 {%r2, %r3}, [%d1]; add.u32 %r2, %r2, %r3;
        st.global.u32 [%own+256], %r2;""",
        threads=64,
        seed=seed,
    )
    assert set(done.causes) == {"same-value"}


@pytest.mark.parametrize(("changed", "causes"), [(0, {"same-value"}), (4, {"unordered"})])
def test_a_load_keeps_its_own_bytes_when_those_beside_them_change(changed, causes):
    done = run(
        f"""@%first st.global.u32 [%g+4], 5;
        @%first ld.global.v2.u32 {{%r2, %r3}}, [%g];
        @%first st.global.u32 [%g+8], %r3;
        @%first st.global.u32 [%g+{changed}], 6;
        setp.eq.u32 %p1, %t, 32; @%p1 st.global.u32 [%g+4], 5;""",
        threads=64,
        seed=0,
    )
    assert set(done.causes) == causes


@pytest.mark.parametrize("seed", range(8))
def test_no_schedule_tears_a_strong_vector(seed):
    done = run(
        """add.u32 %r1, %t, 5; and.b32 %r2, %t, 1; setp.eq.u32 %p1, %r2, 0;
        @%p1 st.relaxed.gpu.global.v2.u32 [%g], {%r1, %r1};
        @!%p1 ld.relaxed.gpu.global.v2.u32 {%r1, %r3}, [%g];
        setp.gt.and.u32 %p2, %r1, 0, !%p1; setp.ne.and.u32 %p2, %r1, %r3, %p2; @%p2 trap;""",
        threads=128,
        blocks=8,
        seed=seed,
    )
    assert (done.causes, done.results.failures) == ([], [])


def test_a_lock_that_tests_and_then_sets_is_a_race():
    done = run(
        """SPIN: ld.acquire.gpu.global.u32 %r1, [%g]; setp.ne.u32 %p1, %r1, 0; @%p1 bra SPIN;
        st.relaxed.gpu.global.u32 [%g], 1;
        st.global.u32 [%g+4], %b;
        st.release.gpu.global.u32 [%g], 0;""",
        threads=1,
        blocks=2,
    )
    assert "unordered" in done.causes


@pytest.mark.parametrize(
    ("file", "cause"), [("mine.cu", "unordered"), ("/cuda/include/cccl/cub/agent.cuh", "relaxed-in-library")]
)
def test_only_nvidias_own_kernels_may_trust_relaxed_flags(file, cause):
    done = run(
        """setp.eq.u32 %p1, %b, 1; @%p1 bra POLL;
        ld.global.u32 %r1, [%g+4];
        st.relaxed.gpu.global.u32 [%g], %r1; exit;
        POLL: ld.relaxed.gpu.global.u32 %r2, [%g]; setp.eq.u32 %p2, %r2, 0; @%p2 bra POLL;
        st.global.u32 [%g+4], 9;""",
        threads=1,
        blocks=2,
        file=file,
    )
    assert done.causes == [cause]


@pytest.mark.parametrize(
    ("filled", "last_read", "causes"),
    [
        (256, "ld.shared.u32 %r3, [%r2];", []),
        (255, "ld.shared.u32 %r3, [tile+4092];", ["uninitialised"]),
        (256, "ld.shared.u32 %r3, [%r2+16];", ["outside"]),
        (256, "st.shared.u32 [%mine], 1; ld.shared.u32 %r3, [%r2];", ["unordered"]),
    ],
)
def test_many_harmless_reads_do_not_hide_a_later_fault(filled, last_read, causes):
    done = run(
        f"""setp.lt.u32 %p1, %t, {filled}; @%p1 st.shared.v4.b32 [%mine], {{%t, %t, %t, %t}}; bar.sync 0;
        xor.b32 %r2, %t, 1; mad.lo.u32 %r2, %r2, 16, %tile; mov.u32 %r1, 0;
        LOOP: ld.shared.u32 %r3, [tile]; add.u32 %r1, %r1, 1; setp.lt.u32 %p2, %r1, 200; @%p2 bra LOOP;
        {last_read}
        add.u32 %r3, %r3, 1; st.global.u32 [%own], %r3;""",
        threads=256,
    )
    assert done.causes == causes


def test_a_wider_store_that_keeps_the_overlapping_word_is_only_a_note():
    stores = "@%first st.global.u32 [%g+4], 2;\n@%second st.global.v4.u32 [%g], {2, 2, 2, 2};\n"
    assert run(stores).causes == ["same-value"]
    assert run(stores.replace("{2, 2", "{2, 3")).causes == ["unordered"]


def test_a_wait_for_too_few_blocks_is_a_race():
    done = run(
        """setp.eq.u32 %p1, %b, 4; @%p1 bra POLL;
        st.global.u32 [%own+4], 1;
        red.release.gpu.global.add.u32 [%g], 1; exit;
        POLL: ld.acquire.gpu.global.u32 %r1, [%g]; setp.lt.u32 %p2, %r1, 3; @%p2 bra POLL;
        ld.global.u32 %r2, [%g+4];
        st.global.u32 [%own], %r2;""",
        threads=1,
        blocks=5,
    )
    assert done.causes == ["unordered"]


def test_a_read_only_load_of_the_threads_own_store_may_be_stale():
    body = "st.global.u32 [%own], 1;\nld.global.nc.u32 %r1, [%own];\nst.global.u32 [%own+4], %r1;\n"
    assert run(body).causes == ["stale-read-only-load"]


def test_a_load_of_an_own_store_races_once_the_value_changes():
    first = "@%first st.global.u32 [%g], 0; bar.sync 0;\n@%first ld.global.u32 %r1, [%g];\n"
    second = "@%first st.global.u32 [%g+4], %r1;\n"
    second += "@%first st.global.u32 [%g], 1;\n@%second st.global.u32 [%g], 1;\n"
    assert "unordered" in run(first + second, seed=0).causes


def test_many_threads_may_store_one_value_and_load_it():
    body = "st.volatile.global.u32 [%g], 1;\nbar.arrive 1, 256;\nld.volatile.global.u32 %r1, [%g];\n"
    assert run(body + "st.global.u32 [%own+4], %r1;\n", threads=256).causes == ["same-value"]


@pytest.mark.parametrize(("other_byte", "causes"), [(3, ["same-value"]), (2, ["unordered"])])
@pytest.mark.parametrize("seed", [0, 1])
def test_a_wide_load_need_own_only_the_bytes_that_race(seed, other_byte, causes):
    done = run(
        f"""@%first st.global.u8 [%g+3], 0;
        @%first ld.global.u32 %r1, [%g];
        @%first st.global.u32 [%g+4], %r1;
        setp.eq.u32 %p1, %t, 32; @%p1 st.global.u8 [%g+{other_byte}], 0;""",
        threads=64,
        seed=seed,
    )
    assert done.causes == causes


def test_unused_racing_loads_do_not_hide_a_used_one():
    unused = "".join(f"@%first ld.global.u32 %r{2 + index}, [%g];\n" for index in range(12))
    used = "@%first ld.global.u32 %r1, [%g];\n@%first st.global.u32 [%g+4], %r1;\n"
    assert run(unused + "@%second st.global.u32 [%g], 7;\n").causes == []
    assert run(used + unused + "@%second st.global.u32 [%g], 7;\n").causes == ["unordered"]
