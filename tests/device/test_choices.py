"""A branch that only chooses between computations passes taint on, and is not itself a use."""

import pytest
from ptx_bench import run

ARMS = {
    "skipped": "mov.u32 %r2, 1; @%p1 bra END; add.u32 %r2, %r2, 2; END:",
    "either": "@%p1 bra ELSE; mov.u32 %r2, 3; bra END; ELSE: mov.u32 %r2, 1; END:",
    "nested": "mov.u32 %r2, 1; @%second bra END; @%p1 bra END; add.u32 %r2, %t, 2; END:",
    "predicate": "setp.eq.u32 %p2, %t, %t; @%p1 bra END; not.pred %p2, %p2; END: selp.u32 %r2, 1, 2, %p2;",
}
SOURCES = {"uninitialised": "ld.shared.u32 %r1, [%mine];", "unordered": "ld.global.u32 %r1, [%g];"}


@pytest.mark.parametrize("arms", ARMS.values(), ids=ARMS)
@pytest.mark.parametrize("comparison", ["eq", "ne"])
@pytest.mark.parametrize("cause", SOURCES)
def test_a_choice_counts_only_if_its_result_is_used(arms, comparison, cause):
    chosen = f"{SOURCES[cause]}\nsetp.{comparison}.u32 %p1, %r1, 0;\n{arms}\n@%first st.global.u32 [%g], 7;\n"
    ending = "setp.gt.u32 %p3, %t, {}; @%p3 st.global.u32 [%own+4], %r2;\nst.global.u32 [%own+8], %t;"
    assert run(chosen + ending.format(64), threads=64).causes == []
    assert run(chosen + ending.format(32), threads=64).causes == [cause]


def test_a_branch_round_a_store_is_a_use():
    body = f"{SOURCES['uninitialised']} setp.eq.u32 %p1, %r1, 0; @%p1 bra END; st.global.u32 [%own], 1; END:"
    assert run(body).causes == ["uninitialised"]
