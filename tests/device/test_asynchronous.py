import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ptx_bench import run

COPY = "cp.async.cg.shared.global [%mine], [%own], 16;\n"
COMMIT, WAIT = "cp.async.commit_group;\n", "cp.async.wait_group 0;\n"
USE_OWN = "ld.shared.u32 %r1, [%mine+4];\nst.global.u32 [%own+8192], %r1;\n"
USE_OTHER = "xor.b32 %r2, %mine, 16;\nld.shared.u32 %r1, [%r2];\nst.global.u32 [%own+8192], %r1;\n"
BLOCK, WARP, PROXY = "bar.sync 0;\n", "bar.warp.sync -1;\n", "fence.proxy.async;\n"
CLUSTER = "barrier.cluster.arrive;\nbarrier.cluster.wait;\n"
RELAXED_CLUSTER = "barrier.cluster.arrive.relaxed;\nbarrier.cluster.wait;\n"
FILL = "st.shared.v4.b32 [%mine], {%t, %t, %t, %b};\n"
BULK_OUT = (
    "cp.async.bulk.global.shared::cta.bulk_group [%g+8192], [tile], 512;\ncp.async.bulk.commit_group;\n"
)
BULK_IN = (
    "@%first cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [%g], 512, [bar];\n"
)
TRY_ONCE = "mbarrier.try_wait.parity.shared.b64 %p3, [bar], 0;\n"
PEER = "mov.u32 %r3, %cluster_ctarank; xor.b32 %r3, %r3, 1;\n"
REMOTE_READ = PEER + "mapa.shared::cluster.u32 %r4, %mine, %r3;\nld.shared::cluster.u32 %r5, [%r4+12];\n"
REMOTE_READ += "st.global.u32 [%own], %r5;\n"
REMOTE_BAR = PEER + "mov.u32 %r6, bar; mapa.shared::cluster.u32 %r6, %r6, %r3;\n"


def by_first(lines):
    return "".join(f"@%first {line}\n" for line in lines.splitlines())


def init(count):
    return f"@%first mbarrier.init.shared.b64 [bar], {count};\n"


def expect(count):
    return f"@%first mbarrier.arrive.expect_tx.shared.b64 _, [bar], {count};\n"


def wait(parity, scope=""):
    return f"{{ AGAIN: mbarrier.try_wait.parity{scope}.shared.b64 %p1, [bar], {parity}; @!%p1 bra AGAIN; }}\n"


ONE_PHASE = init(1) + BLOCK + expect(0) + wait(0)
INVALIDATE = "@%first mbarrier.inval.shared.b64 [bar];\n"
ALIGNED = "barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;\n"


@pytest.mark.parametrize(
    ("body", "causes"),
    [
        (COPY + COMMIT + WAIT + USE_OWN, []),
        (COPY + "cp.async.wait_all;\n" + WARP + USE_OTHER, []),
        (COPY + COMMIT + WAIT + BLOCK + USE_OTHER, []),
        (COPY + WAIT + USE_OWN, ["still-in-flight"]),
        (COPY + COMMIT + BLOCK + USE_OWN, ["still-in-flight"]),
        (COPY + COMMIT + WAIT + USE_OTHER, ["still-in-flight"]),
        (COPY + COMMIT + by_first(WAIT) + BLOCK + USE_OTHER, ["still-in-flight"]),
        (COPY + "st.global.u32 [%own], 7;\n" + COMMIT + WAIT, ["still-in-flight"]),
        (COPY + COMMIT + WAIT + "st.global.u32 [%own], 7;\n", []),
        (
            init(32)
            + BLOCK
            + COPY
            + "cp.async.mbarrier.arrive.noinc.shared.b64 [bar];\n"
            + wait(0)
            + USE_OTHER,
            [],
        ),
        (init(1) + BLOCK + expect(512) + BULK_IN + wait(0) + USE_OTHER, []),
        (init(1) + BLOCK + BULK_IN + expect(512) + wait(0) + USE_OTHER, []),
        (init(1) + BLOCK + expect(512) + BULK_IN + BLOCK + USE_OWN + wait(0), ["still-in-flight"]),
        (init(1) + BLOCK + expect(512) + BULK_IN, ["exit-during-copy"]),
        (init(1) + expect(512) + BULK_IN + wait(0), ["unordered"]),
        (wait(0), ["mbarrier-uninitialised"]),
        ("cp.async.cg.shared.global [%mine], [%own], 16, %t;\n", ["source-size"]),
        ("min.u32 %r1, %t, 16; cp.async.cg.shared.global [%mine], [%own], 16, %r1;\n", []),
        (ONE_PHASE + BLOCK + ONE_PHASE, []),
        (ONE_PHASE + WARP + INVALIDATE + ONE_PHASE, []),
        (ONE_PHASE + ONE_PHASE, ["unordered"]),
        (init(2) + expect(0) + BLOCK + init(2), ["mbarrier-in-use"]),
        (init(2) + expect(0) + BLOCK + INVALIDATE + init(2), []),
        (init(1) + expect(512) + BULK_IN + BLOCK + init(1), ["exit-during-copy", "mbarrier-in-use"]),
        (init(1) + "@%first st.shared.u32 [bar], 0;\n" + BLOCK + wait(1), ["mbarrier-uninitialised"]),
        (init(1) + BLOCK + expect(512) + BULK_IN + BLOCK + TRY_ONCE + USE_OWN + wait(0), ["still-in-flight"]),
        (init(1) + BLOCK + "@%first mbarrier.arrive.shared.b64 _, [bar], 2;\n", ["mbarrier-bad-count"]),
        (FILL + PROXY + BLOCK + by_first(BULK_OUT + "cp.async.bulk.wait_group 0;"), []),
        (FILL + BLOCK + by_first(PROXY + BULK_OUT + "cp.async.bulk.wait_group.read 0;"), []),
        (FILL + PROXY + BLOCK + BULK_OUT + "cp.async.bulk.wait_group 0;", []),
        (
            FILL + by_first(PROXY) + BLOCK + by_first(BULK_OUT + "cp.async.bulk.wait_group 0;"),
            ["no-proxy-fence"],
        ),
        (
            FILL + "fence.proxy.async.global;\n" + BLOCK + by_first(BULK_OUT + "cp.async.bulk.wait_group 0;"),
            ["no-proxy-fence"],
        ),
        (
            FILL
            + PROXY
            + BLOCK
            + by_first(BULK_OUT + "cp.async.bulk.wait_group.read 0;\nst.global.u32 [%g+8192], 9;"),
            ["still-in-flight"],
        ),
    ],
)
def test_verdicts(body, causes):
    done = run(body)
    assert (done.causes, done.results.gaps) == (causes, [])


@settings(max_examples=15)
@given(later_groups=st.integers(0, 3), left_pending=st.integers(0, 3))
def test_a_wait_covers_all_but_the_newest_groups(later_groups, left_pending):
    done = run(COPY + COMMIT * (1 + later_groups) + f"cp.async.wait_group {left_pending};\n" + USE_OWN)
    assert done.causes == (["still-in-flight"] if left_pending > later_groups else [])


def test_a_short_copy_is_filled_with_zeros():
    copy = "and.b32 %r3, %t, 15; cp.async.ca.shared.global [%mine], [%own], 16, %r3;\ncp.async.wait_all;\n"
    done = run(copy + USE_OWN)
    assert done.causes == []
    assert done.words[2048:2176:4] == [(4 * lane + 1) * (lane % 16 > 4) for lane in range(32)]


def test_a_bulk_reduction_adds_each_element():
    reduce = "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%g], [tile], 512;"
    finish = "\ncp.async.bulk.commit_group;\ncp.async.bulk.wait_group 0;"
    done = run(FILL + PROXY + BLOCK + by_first(reduce + finish), blocks=3)
    assert done.causes == []
    assert done.words[:128] == [index + (3 if index % 4 == 3 else 3 * (index // 4)) for index in range(128)]


@pytest.mark.parametrize(("expected", "missing"), [(1024, 512), (256, -256)])
def test_a_hang_says_how_many_bytes_are_missing(expected, missing):
    done = run(init(1) + BLOCK + expect(expected) + BULK_IN + wait(0), blocks=1000)
    assert done.facts == {"phase": 0, "parity": 0, "pending": 0, "expected": 1, "bytes": missing}


@pytest.mark.parametrize(
    ("body", "causes"),
    [
        (FILL + CLUSTER + REMOTE_READ + CLUSTER, []),
        (FILL + CLUSTER + REMOTE_READ + RELAXED_CLUSTER, []),
        (FILL + "fence.acq_rel.cluster;\n" + RELAXED_CLUSTER + REMOTE_READ + CLUSTER, []),
        (FILL + RELAXED_CLUSTER + REMOTE_READ + CLUSTER, ["unordered"]),
        (FILL + CLUSTER + REMOTE_READ, ["remote-block-exited"]),
        (PEER + "mapa.shared::cluster.u32 %r4, %mine, %r3;\nst.shared::cluster.u32 [%r4], 1;\n" + CLUSTER,
         ["remote-block-not-started"]),
        ("barrier.cluster.wait;\n", ["endless-wait"]),
        ("@%second exit;\n" + FILL + ALIGNED + ALIGNED, []),
        ("@%first bra OTHER;\n" + CLUSTER + "ret; OTHER:\n" + CLUSTER, []),
        ("@%first bra OTHER;\n" + ALIGNED + "ret; OTHER:\n" + ALIGNED, ["lane-never-arrives"]),
        (init(1) + CLUSTER + REMOTE_BAR + wait(1).replace("[bar]", "[%r6]") + CLUSTER, ["remote-wait"]),
        ("shr.u32 %r1, %b, 1; mad.wide.u32 %d1, %r1, 4, %g;\nred.cluster.global.add.u32 [%d1], 1;\n", []),
        ("red.cluster.global.add.u32 [%g], 1;\n", ["unordered"]),
    ],
)  # fmt: skip
def test_clusters(body, causes):
    done = run(body, blocks=4, cluster=2)
    assert (done.causes, done.results.gaps) == (causes, [])


def test_remote_shared_memory_holds_the_other_blocks_values():
    done = run(FILL + CLUSTER + REMOTE_READ + CLUSTER, blocks=4, cluster=2)
    assert done.words[: 4 * 128 : 128] == [1, 0, 3, 2]


@pytest.mark.parametrize(
    ("publish", "scope", "causes"),
    [
        (CLUSTER, ".release.cluster", []),
        ("fence.mbarrier_init.release.cluster;\n" + RELAXED_CLUSTER, ".release.cluster", []),
        (
            "fence.mbarrier_init.release.cluster;\n" + init(1) + RELAXED_CLUSTER,
            ".release.cluster",
            ["unordered"],
        ),
        (BLOCK + RELAXED_CLUSTER, ".release.cluster", ["unordered"]),
        (CLUSTER, "", ["remote-default-scope"]),
    ],
)
def test_remote_arrivals(publish, scope, causes):
    arrive = f"@%first mbarrier.arrive{scope}.shared::cluster.b64 _, [%r6];\n"
    assert (
        run(init(1) + publish + REMOTE_BAR + arrive + wait(0, ".acquire.cluster"), blocks=2, cluster=2).causes
        == causes
    )


def test_a_multicast_reaches_every_block():
    load = "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
    issue = f"setp.eq.and.u32 %p2, %b, 0, %first;\n@%p2 {load} [tile], [%g], 512, [bar], 3;\n"
    done = run(init(1) + CLUSTER + expect(512) + issue + wait(0) + USE_OWN, blocks=2, cluster=2)
    assert done.causes == []
    assert done.words[2048:2304:4] == [4 * lane + 1 for lane in range(32)] * 2


def test_an_asynchronous_store_is_seen_through_its_mbarrier():
    target = "mapa.shared::cluster.u32 %r4, %mine, %r3; add.u32 %r4, %r4, 4;\n"
    store = "st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 [%r4], %b, [%r6];\n"
    start = init(1) + CLUSTER + expect(128) + REMOTE_BAR + target + store
    done = run(start + wait(0, ".acquire.cluster") + USE_OWN, blocks=2, cluster=2)
    assert (done.causes, done.words[2048:2304:128]) == ([], [1, 0])
    assert "still-in-flight" in run(start + CLUSTER + USE_OWN + wait(0), blocks=2, cluster=2).causes


OPERANDS = (
    FILL + PROXY + BLOCK + "shr.u32 %r1, %tile, 4; cvt.u64.u32 %d1, %r1; or.b64 %d1, %d1, 0x1000080000;\n"
)
FENCE = "wgmma.fence.sync.aligned;\n"
MULTIPLY = (
    "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%r4, %r5, %r6, %r7}, %d1, %d1, 0, 1, 1, 0, 0;\n"
)
MULTIPLY += "wgmma.commit_group.sync.aligned;\n"
FINISH, RESULT = "wgmma.wait_group.sync.aligned 0;\n", "st.global.u32 [%own], %r4;\n"
SIGNAL = "@%first mbarrier.arrive.shared.b64 _, [bar];\nbar.warp.sync -1;\n"
SCALE = "mul.f32 %r8, %r4, %r5; mov.b32 %r4, %r8;\n"
LOAD_A = "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r8, %r9, %r10, %r11}, [%mine];\n"
FROM_A = MULTIPLY.replace("%d1, %d1, 0, 1, 1, 0", "{%r8, %r9, %r10, %r11}, %d1, 0, 1, 1")
REFILL = "@%first st.shared.u32 [tile], 5;\n"


@pytest.mark.parametrize(
    ("body", "causes"),
    [
        (FENCE + MULTIPLY + FINISH + RESULT + BLOCK + REFILL, []),
        (MULTIPLY + FINISH + RESULT, ["no-wgmma-fence"]),
        (FENCE + MULTIPLY + FINISH + SCALE + MULTIPLY + FINISH + RESULT, ["no-wgmma-fence"]),
        (FENCE + MULTIPLY + FINISH + SCALE + FENCE + MULTIPLY + FINISH + RESULT, []),
        (FENCE + MULTIPLY + FINISH + FENCE + SCALE + MULTIPLY + FINISH + RESULT, []),
        (FENCE + MULTIPLY + FINISH + MULTIPLY + FINISH + RESULT, []),
        (LOAD_A + FENCE + FROM_A + FINISH + RESULT, []),
        (FENCE + LOAD_A + FROM_A + FINISH + RESULT, ["no-wgmma-fence"]),
        (FENCE + MULTIPLY + RESULT + FINISH, ["accumulator-in-flight"]),
        (FENCE + MULTIPLY + BLOCK + REFILL + FINISH, ["still-in-flight"]),
        (FENCE + MULTIPLY + FINISH + REFILL, ["still-in-flight"]),
        (init(1) + BLOCK + FENCE + MULTIPLY + FINISH + expect(512) + BULK_IN + wait(0), ["still-in-flight"]),
        (
            init(2) + BLOCK + FENCE + MULTIPLY + FINISH + SIGNAL + expect(512) + BULK_IN + wait(0),
            ["one-warp-waited"],
        ),
        (FENCE + MULTIPLY + "ld.global.u32 %r4, [%own];\n" + FINISH + RESULT, ["accumulator-in-flight"]),
        ("setp.lt.u32 %p1, %t, 96; @!%p1 exit;\n" + FENCE + MULTIPLY + FINISH, ["different-wgmma"]),
    ],
)
def test_wgmma(body, causes):
    done = run(OPERANDS + body, threads=128)
    assert (done.causes, done.results.gaps) == (causes, [])


@pytest.mark.parametrize("read_first", [True, False])
def test_one_warp_may_release_what_its_group_read_before_a_wgmma(read_first):
    start = "@%first st.shared.u32 [tile+3072], 0;\n" + init(1) + OPERANDS
    start += "setp.ge.u32 %p2, %t, 128; @%p2 bra PRODUCER;\n"
    read, product = "ld.shared.u32 %r9, [tile+3072];\n", FENCE + MULTIPLY + FINISH
    work = (read + product if read_first else product + read) + "st.global.u32 [%own+8192], %r9;\n"
    refill = "ret; PRODUCER: setp.eq.u32 %first, %t, 128;\n" + wait(0) + WARP + PROXY + expect(512)
    refill += BULK_IN.replace("[tile]", "[tile+3072]") + wait(1)
    causes = run(start + work + WARP + SIGNAL + refill, threads=129).causes
    assert causes == ["one-warp-waited"] if read_first else {"unordered", "still-in-flight"} & set(causes)


def test_a_matrix_load_needs_the_whole_warp():
    load = "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r1}, [%mine];\n"
    assert run(FILL + BLOCK + load).causes == []
    assert run(FILL + BLOCK + "@%second exit;\n" + load).causes == ["lane-never-arrives"]
