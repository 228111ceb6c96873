import pytest
from ptx_bench import run

BLOCKS = 8
BARRIER = """
red.release.gpu.global.add.u32 [%g], 1;
wait{n}: ld.acquire.gpu.global.u32 %r1, [%g]; setp.lt.u32 %p0, %r1, {count}; @%p0 bra wait{n};
"""
UNTIL_CONVERGED = "again: {} ld.relaxed.gpu.global.u32 %r3, [%g+4]; setp.eq.u32 %p2, %r3, 0; @%p2 bra again;"
WRITE = "setp.eq.u32 %p1, %b, {}; @%p1 st.global.u32 [%g+400], 7;"
READ = "setp.eq.u32 %p1, %b, {}; @%p1 ld.global.u32 %r2, [%g+400]; @%p1 st.global.u32 [%g+800], %r2;"


def causes(*phases, around="{}", cooperative=True):
    """Under the first schedule alone, which is all that a long launch gets in full."""
    body = "".join(phase + BARRIER.format(n=n, count=(n + 1) * BLOCKS) for n, phase in enumerate(phases))
    results = run(
        f"@!%first ret; {around.format(body)}", blocks=BLOCKS, cooperative=cooperative, seed=0
    ).results
    assert not results.gaps
    return [finding.cause.slug for finding in results.findings.values() if finding.cause.kind != "residency"]


@pytest.mark.parametrize(("writer", "reader"), [(0, 3), (3, 0), (7, 0), (0, 7), (6, 7)])
@pytest.mark.parametrize("form", [{}, {"around": UNTIL_CONVERGED}, {"cooperative": False}])
def test_arriving_at_the_next_grid_barrier_hides_no_race(writer, reader, form):
    write, read = WRITE.format(writer), READ.format(reader)
    assert causes("", write + read, **form) == ["unordered"]
    assert causes("", write, read, **form) == []
