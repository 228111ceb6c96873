"""A launch may be spread over workers, and tracked only in part. Its findings and results are the same."""

import numpy
import pytest
from ptx_bench import run

from warpsan.device import transaction, worker_pool
from warpsan.device.transaction import Transaction

BLOCKS = 16
FILLED = "st.shared.u32 [%mine], %t; bar.sync 0;\n"
NEIGHBOUR = "xor.b32 %r1, %t, {apart}; mad.lo.u32 %r1, %r1, 16, %tile;\n"
IN_BLOCK = "setp.eq.u32 %p1, %b, {block};\n"
USED = "st.global.u32 [%own], %r2;\n"
OVERWRITE = "add.u32 %r3, %t, 100;\nst.shared.u32 [%mine], %r3;\n"
READ_THEN_WRITE = FILLED + NEIGHBOUR.format(apart=1) + "ld.shared.u32 %r2, [%r1];\n" + OVERWRITE
LATE = IN_BLOCK.format(block=13) + "bar.sync 0;\n"
BODIES = {
    "a used load": (READ_THEN_WRITE + USED, ["unordered"]),
    "an unused load": (READ_THEN_WRITE, []),
    "an unused uninitialised load": ("ld.shared.u32 %r2, [%mine];\nst.shared.u32 [%mine+4], %r2;\n", []),
    "a load used late": (READ_THEN_WRITE + LATE + "@%p1 " + USED, ["unordered"]),
    "a second race late": (
        READ_THEN_WRITE + USED + LATE + "@%p1 ld.shared.u32 %r2, [%r1];\nst.shared.u32 [%mine], %b;\n" + USED,
        ["unordered"],
    ),
    "an uninitialised load late": (
        READ_THEN_WRITE + USED + LATE + "@%p1 ld.shared.u32 %r2, [%mine+4];\nadd.u32 %r2, %r2, 1;\n" + USED,
        ["uninitialised", "unordered"],
    ),
    "threads further apart late": (
        FILLED
        + IN_BLOCK.format(block=11)
        + "selp.u32 %r4, 32, 1, %p1;\n"
        + NEIGHBOUR.format(apart="%r4")
        + "st.shared.u32 [%r1], %b;\n"
        + OVERWRITE,
        ["unordered"],
    ),
    "one value within blocks": (
        "mad.wide.u32 %d1, %b, 4, %g;\nst.global.u32 [%d1], %b;\n",
        ["same-value"],
    ),
    "two values across blocks late": (
        "min.u32 %r1, %b, 14; mad.wide.u32 %d1, %r1, 4, %g;\nst.global.u32 [%d1], %b;\n",
        ["same-value", "unordered"],
    ),
}
# Long enough for every worker to get some blocks.
DELAY = "mov.u32 %r9, 0;\nagain: add.u32 %r9, %r9, 1; setp.lt.u32 %p7, %r9, 20000; @%p7 bra again;\n"


@pytest.mark.parametrize("name", BODIES)
@pytest.mark.parametrize("jobs", [1, 4])
def test_findings_are_those_of_one_tracked_worker(monkeypatch, name, jobs):
    body, causes = BODIES[name]
    monkeypatch.setattr(worker_pool, "SHORT_LAUNCH", 0)
    quick = run(DELAY + body, threads=64, blocks=BLOCKS, jobs=jobs)
    monkeypatch.setattr(transaction, "FEWEST_SAMPLED_BLOCKS", BLOCKS + 1)
    plain = run(DELAY + body, threads=64, blocks=BLOCKS, jobs=1)
    assert quick.causes == causes
    assert list(quick.results.findings.values()) == list(plain.results.findings.values())
    assert quick.words == plain.words


def test_a_certain_race_is_not_tracked_to_the_end(monkeypatch):
    last, commit = [], Transaction.commit

    def noting(self):
        last.append((self.run.tracking, self.pool.finished_blocks, len(self.pool.active)))
        commit(self)

    monkeypatch.setattr(Transaction, "commit", noting)
    assert run(DELAY + READ_THEN_WRITE + USED, threads=64, blocks=BLOCKS, jobs=2).causes == ["unordered"]
    assert last == [(0, BLOCKS, 2)]


@pytest.mark.parametrize("count", [2, 4])
def test_a_warp_of_vectors_keeps_its_order(count):
    registers = [f"%r{number}" for number in range(1, count + 1)]
    body = f"""mad.wide.u32 %d1, %t, {4 * count}, %g;
    ld.global.v{count}.u32 {{{", ".join(registers)}}}, [%d1+16];
    st.global.v{count}.u32 [%d1+2064], {{{", ".join([*registers[1:], registers[0]])}}};"""
    rotated = [4 + word - word % count + (word + 1) % count for word in range(32 * count)]
    assert run(body).words[515 : 517 + 32 * count] == [515, *rotated, 516 + 32 * count]


SUM = """add.u32 %r1, %r0, 1; cvt.rn.f32.u32 %r1, %r1; rcp.rn.f32 %r1, %r1;
red.global.add.f32 [%g], %r1;
red.global.add.u32 [%g+4], %t;
"""


def test_sums_are_made_in_the_order_of_blocks_by_any_number_of_workers():
    total = numpy.cumsum(1 / numpy.arange(1, 1 + 32 * 64, dtype="float32"))[-1]
    for jobs in (1, 4):
        done = run(DELAY + SUM, blocks=64, jobs=jobs)
        assert (done.causes, done.words[:2]) == ([], [total.view("uint32"), 1 + 64 * sum(range(32))])


def test_a_late_reader_sees_the_atomics_before_it():
    reader = (
        IN_BLOCK.format(block=60)
        + "@%p1 ld.relaxed.gpu.u32 %r2, [%g+4];\n@%p1 st.relaxed.gpu.u32 [%g+8], %r2;"
    )
    assert run(DELAY + SUM + reader, blocks=64, jobs=4).words[2] == 1 + 61 * sum(range(32))
