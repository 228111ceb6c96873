"""Where mbarriers, proxy fences and cluster barriers meet fences, flags and single lanes."""

import pytest
from ptx_bench import run
from test_asynchronous import (
    BLOCK,
    BULK_IN,
    BULK_OUT,
    CLUSTER,
    COPY,
    FILL,
    PEER,
    PROXY,
    RELAXED_CLUSTER,
    REMOTE_BAR,
    REMOTE_READ,
    USE_OTHER,
    by_first,
    expect,
    init,
    wait,
)

ARRIVE = "mbarrier.arrive.shared.b64 _, [bar];\n"
ARRIVE_RELAXED = "mbarrier.arrive.relaxed.cta.shared.b64 _, [bar];\n"
ARRIVE_REMOTELY = "mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%r6];\n"
ARRIVE_REMOTELY_RELAXED = ARRIVE_REMOTELY.replace("release", "relaxed")
EXPECT_REMOTELY = "mbarrier.expect_tx.relaxed.cluster.shared::cluster.b64 [%r6], 16;\n"
AFTER_COPIES = "cp.async.mbarrier.arrive.noinc.shared.b64 [bar];\n"
SEND = by_first(BULK_OUT + "cp.async.bulk.wait_group 0;")
REMOTE_STORE = PEER + "mapa.shared::cluster.u32 %r4, %mine, %r3;\nst.shared::cluster.u32 [%r4], 1;\n"


def polls(order):
    return f"{{ POLL: ld.{order}.shared.u32 %r1, [tile]; setp.eq.u32 %p1, %r1, 0; @%p1 bra POLL; }}\n"


@pytest.mark.parametrize(
    ("body", "causes"),
    [
        # One fence makes a pattern, though the kernel has no fence or flag of the other kind.
        (init(32) + BLOCK + FILL + "fence.release.cta;\n" + ARRIVE_RELAXED + wait(0) + USE_OTHER, []),
        (init(32) + BLOCK + FILL + ARRIVE + wait(0, ".relaxed.cta") + "fence.acquire.cta;\n" + USE_OTHER, []),
        (init(32) + BLOCK + FILL + ARRIVE_RELAXED + wait(0) + USE_OTHER, ["unordered"]),
        # A relaxed wait acquires nothing, but the copy has ended.
        (init(1) + BLOCK + expect(512) + BULK_IN + wait(0, ".relaxed.cta"), []),
        # Each lane's proxy fence counts only where the path runs through it.
        (init(32) + BLOCK + FILL + PROXY + ARRIVE + wait(0) + SEND, []),
        (init(32) + BLOCK + FILL + ARRIVE + wait(0) + PROXY + SEND, []),
        (init(32) + BLOCK + FILL + ARRIVE + PROXY + wait(0) + SEND, ["no-proxy-fence"]),
        # An arrival that waits for copies is an arrival all the same.
        (init(1) + BLOCK + expect(16) + COPY + by_first(AFTER_COPIES), ["mbarrier-bad-count"]),
        (init(32) + BLOCK + AFTER_COPIES * 3, ["phase-not-seen"]),
        (init(0) + "bar.warp.sync -1;\nst.global.u32 [%g], %t;\n", ["mbarrier-bad-count"]),
    ],
)
def test_in_one_block(body, causes):
    done = run(body)
    assert (done.causes, done.results.gaps) == (causes, [])


@pytest.mark.parametrize(("fence", "causes"), [(PROXY, []), ("", ["no-proxy-fence"])])
def test_an_observed_store_needs_only_the_readers_proxy_fence(fence, causes):
    giving = "@%second st.relaxed.cta.shared.u32 [tile], 1;\n@!%first exit;\n"
    body = "st.shared.v4.b32 [%mine], {0, 0, 0, 0};\n" + PROXY + BLOCK + giving + polls("relaxed.cta")
    assert run(body + fence + SEND).causes == causes


@pytest.mark.parametrize(
    ("body", "causes"),
    [
        (FILL + "fence.release.cluster;\n" + RELAXED_CLUSTER + REMOTE_READ + CLUSTER, []),
        # What a block's own threads released needs no wider fence because another block arrived too.
        (init(64) + CLUSTER + FILL + ARRIVE + REMOTE_BAR + ARRIVE_REMOTELY + wait(0, ".relaxed.cluster")
         + "fence.acquire.cta;\n" + USE_OTHER, []),
        # What another block released does, even if it came by a fence and a relaxed arrival.
        (init(32) + CLUSTER + FILL + "fence.release.cluster;\n" + REMOTE_BAR + ARRIVE_REMOTELY_RELAXED
         + wait(0, ".relaxed.cluster") + "fence.acquire.cta;\n" + REMOTE_READ + CLUSTER, ["unordered"]),
        (init(32) + CLUSTER + FILL + "fence.release.cluster;\n" + REMOTE_BAR + ARRIVE_REMOTELY_RELAXED
         + wait(0) + REMOTE_READ + CLUSTER, ["remote-default-scope"]),
        # Every remote arrival must precede the exit, and not only the last.
        (init(32) + CLUSTER + REMOTE_BAR + ARRIVE_REMOTELY + "@%second exit;\n" + RELAXED_CLUSTER,
         ["remote-block-exited"]),
        (init(32) + CLUSTER + REMOTE_BAR + ARRIVE_REMOTELY + RELAXED_CLUSTER, []),
        # So must a change to the bytes that it expects. The end of that phase shows it.
        (init(32) + CLUSTER + REMOTE_BAR + EXPECT_REMOTELY, ["remote-block-exited"]),
        (init(32) + CLUSTER + REMOTE_BAR + EXPECT_REMOTELY + RELAXED_CLUSTER, []),
        (init(32) + CLUSTER + REMOTE_BAR + EXPECT_REMOTELY + ARRIVE_REMOTELY_RELAXED
         + EXPECT_REMOTELY.replace("expect_tx", "complete_tx") + wait(0, ".relaxed.cluster"), []),
        # One lane's wait at the cluster barrier tells the others nothing, until they follow that lane.
        ("barrier.cluster.arrive.relaxed;\n@%first barrier.cluster.wait;\n" + REMOTE_STORE,
         ["remote-block-exited", "remote-block-not-started"]),
        ("barrier.cluster.arrive.relaxed;\n@%first barrier.cluster.wait;\n" + BLOCK + REMOTE_STORE,
         ["remote-block-exited"]),
        (init(32) + "fence.mbarrier_init.release.cluster;\nbarrier.cluster.arrive.relaxed;\n"
         + "@%first barrier.cluster.wait;\n" + ARRIVE, ["unordered"]),
    ],
)  # fmt: skip
def test_in_a_cluster(body, causes):
    done = run(body, blocks=2, cluster=2)
    assert (done.causes, done.results.gaps) == (causes, [])


def test_a_warp_follows_the_cluster_barrier_that_another_waited_for():
    opening = "barrier.cluster.arrive.relaxed;\n@%first barrier.cluster.wait;\n" + BLOCK
    body = init(64) + "fence.mbarrier_init.release.cluster;\n" + opening + REMOTE_BAR + ARRIVE_REMOTELY
    assert run(body + wait(0, ".acquire.cluster"), threads=64, blocks=2, cluster=2).causes == []


def test_lanes_that_may_pass_the_cluster_barrier_do_not_wait_for_those_that_may_not():
    body = "barrier.cluster.arrive;\n@%first barrier.cluster.wait;\n@%first barrier.cluster.arrive;\n"
    assert run(body + "barrier.cluster.wait;\n", blocks=2, cluster=2).causes == []


@pytest.mark.parametrize(("release", "acquire"), [("release", "acquire"), ("relaxed", "relaxed")])
def test_a_block_outlives_a_remote_flag_that_it_has_seen(release, acquire):
    body = "@!%first exit;\nst.shared.u32 [tile], 0;\n" + CLUSTER + PEER
    body += "mapa.shared::cluster.u32 %r4, %tile, %r3;\n"
    body += f"red.{release}.cluster.shared::cluster.add.u32 [%r4], 1;\n"
    assert run(body + polls(f"{acquire}.cluster"), blocks=2, cluster=2).causes == []


def test_an_unused_load_that_races_with_a_refill_does_not_hide_the_unfenced_one_before_it():
    body = f"""{FILL + PROXY + init(1) + BLOCK}setp.lt.u32 %p2, %t, 32; @%p2 bra REFILL;
    mov.u32 %r2, 0;
    LOOP: ld.shared.u32 %r1, [tile]; add.u32 %r2, %r2, 1; setp.eq.u32 %p3, %r2, 1;
    @%p3 bar.arrive 1, 64;
    @%p3 bra LOOP;
    exit;
    REFILL: bar.sync 1, 64;
    {expect(512) + BULK_IN + wait(0)}"""
    assert run(body, threads=64, schedules=1).causes == ["no-proxy-fence-after-read"]


STORE_ONE = "st.global.v4.u32 [%own], {1, 1, 1, 1};\n"
IN_FIRST_BLOCK = "setp.ne.u32 %p2, %b, 0; @%p2 bra LATER;\n"
SEND_ONES = "st.shared.v4.b32 [%mine], {1, 1, 1, 1};\n" + PROXY + BLOCK + SEND


@pytest.mark.parametrize(
    ("earlier", "equal_stores"),
    [
        (COPY + "cp.async.wait_all;\n", STORE_ONE),
        (
            "ld.global.u32 %r1, [%own+8192]; st.global.u32 [%own], %r1;\n" + PROXY + BLOCK,
            SEND_ONES,
        ),
    ],
    ids=["a copy, then stores", "a load, then bulk stores"],
)
def test_equal_stores_do_not_hide_a_race_with_what_came_before_one_of_them(earlier, equal_stores):
    same_bytes = "cvt.u64.u32 %own, %t; mad.lo.u64 %own, %own, 16, %g;\n"
    done = run(same_bytes + IN_FIRST_BLOCK + earlier + "LATER:\n" + equal_stores, blocks=2, schedules=1)
    assert "same-value" in done.causes and {"unordered", "still-in-flight"} & set(done.causes)
