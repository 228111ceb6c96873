"""CUDA C++'s words and cures. CuPy's and TVM's kernels have them too."""

from warpsan.model.parties import Lack
from warpsan.model.words import Words

_ATOMIC_REF = "cuda::atomic_ref<{type}, cuda::thread_scope_{scope}>({place})"
_LOAD = _ATOMIC_REF + ".load(cuda::memory_order_acquire)"
_STORE = _ATOMIC_REF + ".store({value}, cuda::memory_order_release)"
_FLAG = {"type": "T", "scope": "device", "place": "flag", "value": "value"}

CUDA = Words(
    block_barrier="__syncthreads()",
    warp_barrier="__syncwarp()",
    fence="__threadfence()",
    load=_LOAD,
    store=_STORE,
    atomic="atomic{Operation}({address}, {value})",
    ballot="__ballot_sync",
    active_mask="__activemask()",
    full_mask="0xffffffff",
    mask_type="unsigned",
    allocate="cudaMalloc",
    cooperative_launch="cudaLaunchCooperativeKernel",
    occupancy="cudaOccupancyMaxActiveBlocksPerMultiprocessor",
    record_event="cudaEventRecord",
    wait_event="cudaStreamWaitEvent",
    a_barrier="`__syncthreads()`",
    an_atomic_add="an atomic such as `atomicAdd`",
    fills="`cudaMemset`, `cudaMemcpy`",
    plain_load="drop `__ldg`, or the `__restrict__` of the const pointer",
    grid_barrier="`warpsan::GridBarrier` from <warpsan/grid_barrier.cuh>",
    resident_launch="launch with `warpsan::launch_resident`, "
    "which sizes the grid to fit and launches cooperatively",
    near_miss_cures={
        Lack.WEAK_POLL: f"poll with an acquire load: `{_LOAD.format_map(_FLAG)}`; "
        "cache hints such as `__ldcg` order nothing",
        Lack.WEAK_FLAG_STORE: f"set the flag with a release store: `{_STORE.format_map(_FLAG)}`, "
        "or with `{fence}` and then `atomicExch`",
        Lack.NO_RELEASE: "put `{fence}` before the flag is set, or set it with `cuda::memory_order_release`",
        Lack.NO_ACQUIRE: "put `{fence}` after the flag is seen, or read it with `cuda::memory_order_acquire`",
        Lack.NARROW_SCOPE: "give the {instruction} device scope: no `_block` suffix, "
        "or `cuda::thread_scope_device`",
        (Lack.NARROW_SCOPE, "fence"): "use `{fence}`, which has device scope",
    },
)
