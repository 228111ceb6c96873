"""A modifier that the model does not know is never passed over."""

import pytest
from ptx_bench import HEAD, run

from warpsan.errors import Unsupported
from warpsan.options import Options
from warpsan.prove.interface import Prover

LINES = (
    "ld.global.novel.u32 %r1, [%own];",
    "fence.proxy.novel;",
    "barrier.cluster.arrive.novel;",
    "mbarrier.init.novel.shared.b64 [bar], 1;",
    "cp.async.cg.shared.global.novel [%mine], [%own], 16;",
    "shfl.sync.idx.novel.b32 %r1, %t, 0, 31, -1;",
    "ldmatrix.sync.aligned.m8n8.x1.novel.shared.b16 {%r1}, [%mine];",
)


@pytest.mark.parametrize("line", LINES)
def test_it_is_a_gap_if_a_thread_reaches_it(line):
    (gap,) = run(line).results.gaps
    assert f"`{line.split()[0].rstrip(';')}` is not supported" in gap
    assert not run(f"setp.gt.u32 %p1, %t, 99; @%p1 {line}").results.gaps


@pytest.mark.parametrize("line", LINES)
def test_the_prover_refuses_it(line):
    with pytest.raises(Unsupported, match="novel"):
        Prover(f"{HEAD}{line}\nret;\n}}\n", "probe.ptx", "probe", Options(block=(32, 1, 1))).unresolved()
