"""LLVM IR's words and cures, for each target."""

import re
from functools import lru_cache

from warpsan.languages.cuda.words import CUDA
from warpsan.model.parties import UNFENCED, Lack
from warpsan.model.words import ByNearMiss, Words

_CURES: ByNearMiss = {
    Lack.WEAK_POLL: "poll with `load atomic ... acquire`",
    Lack.WEAK_FLAG_STORE: "set the flag with `store atomic ... release`",
    Lack.NO_RELEASE: "set the flag with `release`, or put `fence release` before it",
    Lack.NO_ACQUIRE: "read the flag with `acquire`, or put `fence acquire` after it",
}
_SCOPE = 'give it a scope that holds both: across blocks, `syncscope("{}")`'

NVPTX = CUDA._replace(
    block_barrier="llvm.nvvm.barrier.cta.sync.aligned.all",
    warp_barrier="llvm.nvvm.bar.warp.sync",
    a_barrier="barrier",
    an_atomic_add="an atomic such as `atomicrmw add`",
    grid_barrier="",
    near_miss_cures={**_CURES, Lack.NARROW_SCOPE: _SCOPE.format("device")},
)
AMDGPU = NVPTX._replace(
    block_barrier="llvm.amdgcn.s.barrier",
    warp_barrier=None,
    why_unfenced="`s.barrier` orders no memory by itself",
    near_miss_cures={
        **_CURES,
        Lack.NARROW_SCOPE: _SCOPE.format("agent"),
        **dict.fromkeys(
            UNFENCED,
            'put `fence syncscope("workgroup") release` before it, and the same with `acquire` after it',
        ),
    },
)


@lru_cache(maxsize=64)  # a large file may have thousands of findings
def for_target(module: str) -> Words:
    triple = re.search(r'(?m)^target triple = "(nvptx|amdg)', module)
    return {"nvptx": NVPTX, "amdg": AMDGPU}[triple[1]] if triple else CUDA._replace(grid_barrier="")
