"""HIP's words and cures."""

from warpsan.languages.cuda.words import CUDA
from warpsan.model.parties import Lack

_AGENT = "__HIP_MEMORY_SCOPE_AGENT"

HIP = CUDA._replace(
    load="atomicAdd({address}, 0)",
    store="atomicExch({address}, {value})",
    full_mask="~0ull",
    mask_type="unsigned long long",
    allocate="hipMalloc",
    cooperative_launch="hipLaunchCooperativeKernel",
    occupancy="hipOccupancyMaxActiveBlocksPerMultiprocessor",
    record_event="hipEventRecord",
    wait_event="hipStreamWaitEvent",
    fills="`hipMemset`, `hipMemcpy`",
    grid_barrier="",
    absent_lane="has exited, is elsewhere or does not exist",
    mask_cure="pass `__ballot` of the branch's condition as any mask, or let the whole warp make the call",
    near_miss_cures={
        Lack.WEAK_POLL: f"poll with an acquire load: `__hip_atomic_load(flag, __ATOMIC_ACQUIRE, {_AGENT})`",
        Lack.WEAK_FLAG_STORE: "set the flag with a release store: "
        f"`__hip_atomic_store(flag, value, __ATOMIC_RELEASE, {_AGENT})`",
        Lack.NO_RELEASE: "put `{fence}` before the flag is set, or set it with `__ATOMIC_RELEASE`",
        Lack.NO_ACQUIRE: "put `{fence}` after the flag is seen, or read it with `__ATOMIC_ACQUIRE`",
        Lack.NARROW_SCOPE: f"give it the device's scope: no `_block` suffix, or `{_AGENT}`",
    },
    places_warp_barriers=False,  # a wavefront's width depends on the device
)
