"""OKL's words and cures."""

from warpsan.languages.cuda.words import CUDA

OKL = CUDA._replace(
    block_barrier="@barrier()",
    warp_barrier='@barrier("warp")',
    a_barrier="`@barrier()`",
    an_atomic="`@atomic`",
    an_atomic_add="`@atomic`",
    plain_load="drop the `@restrict` of the const pointer",
    grid_barrier="",
    cure_apart="write to a separate buffer, or split the `@outer` loop in two",
    suggests_lines=False,
)
