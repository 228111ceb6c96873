"""OpenCL C's words and cures."""

from warpsan.languages.cuda.words import CUDA
from warpsan.model.parties import UNFENCED, Lack
from warpsan.source.text import Grammar

_AT_AN_ATOMIC = [(lack, "atomic") for lack in UNFENCED]
_DEVICE_FENCE = "`atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_{}, memory_scope_device)`"

OPENCL = CUDA._replace(
    grammar=Grammar.OPENCL_C,
    block_barrier="barrier({flags})",
    warp_barrier=None,
    places_warp_barriers=False,
    fence="mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)",
    fence_flags={"shared": "CLK_LOCAL_MEM_FENCE", "global": "CLK_GLOBAL_MEM_FENCE"},
    load="atomic_add({address}, 0)",
    store="atomic_xchg({address}, {value})",
    atomic="atomic_{operation}({address}, {value})",
    ballot=None,
    allocate="clCreateBuffer",
    a_barrier="`barrier`",
    an_atomic_add="an atomic such as `atomic_add`",
    fills="`clEnqueueFillBuffer`, `clEnqueueWriteBuffer`",
    grid_barrier="",
    thread="work-item",
    block="work-group",
    warp="sub-group",
    lane="work-item",
    grid="range",
    shared="local",
    local="private",
    numbered_block="work-group",
    standard="OpenCL",
    ordinary_launch="OpenCL",
    absent_lane="has ended, is elsewhere or does not exist",
    why_apart="the work-items are in different work-groups, where a work-group barrier cannot help",
    why_unfenced="OpenCL orders local memory and global memory separately",
    mask_cure="let the whole sub-group make the call",
    cures=dict.fromkeys(
        ("waits-for-later-block", "grid-does-not-fit"), "split the kernel in two at the wait"
    ),
    near_miss_labels={
        Lack.NARROW_SCOPE: "this {what} has {scope} scope and the other work-item is in another {scope}",
        **dict.fromkeys(UNFENCED, "this {what} lacks `{flag}`, so it does not order {space} memory"),
        **dict.fromkeys(
            _AT_AN_ATOMIC, "this atomic orders only its own address space, and not {space} memory"
        ),
    },
    near_miss_cures={
        Lack.WEAK_POLL: "poll with `atomic_load_explicit(flag, memory_order_acquire)`",
        Lack.WEAK_FLAG_STORE: "set the flag with `atomic_store_explicit(flag, value, memory_order_release)`",
        Lack.NO_RELEASE: "set the flag with `memory_order_release`, or put a fence before it: "
        f"across work-groups, {_DEVICE_FENCE.format('release')}",
        Lack.NO_ACQUIRE: "read the flag with `memory_order_acquire`, or put a fence after it: "
        f"across work-groups, {_DEVICE_FENCE.format('acquire')}",
        Lack.NARROW_SCOPE: "give it a scope that holds both work-items: across work-groups, "
        "`memory_scope_device` (`mem_fence` has only a work-group's; use `atomic_work_item_fence`)",
        **dict.fromkeys(UNFENCED, "add `{flag}` to the flags of the {what}"),
        **dict.fromkeys(
            _AT_AN_ATOMIC,
            "give the atomic `memory_order_seq_cst`, or add an `atomic_work_item_fence` with `{flag}`",
        ),
    },
)
