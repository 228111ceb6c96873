"""How clang is to compile OpenCL C to an AMD target's assembly, whose waits can then be checked."""

import os

from warpsan.compilers import clang
from warpsan.errors import BadInput
from warpsan.languages.amdgpu.targets import Target

# libclc's barrier has no fences, and it knows nothing of 2.0. `nodebug` leaves the caller's line.
_FUNCTION = "__attribute__((overloadable, always_inline, nodebug)) static void {}({}) {{ {}; }}\n"
_FENCE = 'if (flags) __builtin_amdgcn_fence(__ATOMIC_{}, "workgroup")'
_BARRIER = f"{_FENCE.format('RELEASE')}; __builtin_amdgcn_s_barrier(); {_FENCE.format('ACQUIRE')}"
_FLAGS = "cl_mem_fence_flags flags"
_SCOPE = "__warpsan_second(0, ##__VA_ARGS__, memory_scope_device)"
_UPDATES = (
    "store",
    "exchange",
    *(f"fetch_{one}" for one in ("add", "sub", "or", "xor", "and", "min", "max")),
)
_SWAPS = ("compare_exchange_strong", "compare_exchange_weak")


def _atomic(name: str, operands: str, orders: str = "order") -> str:
    """Both spellings of one of 2.0's atomics, as clang's own built-in."""
    strongest = ", ".join("memory_order_seq_cst" for _ in orders.split(","))
    return (
        f"#define atomic_{name}_explicit({operands}, {orders}, ...) "
        f"__opencl_atomic_{name}({operands}, {orders}, {_SCOPE})\n"
        f"#define atomic_{name}({operands}) atomic_{name}_explicit({operands}, {strongest})\n"
    )


_HEADER = "".join(
    (
        _FUNCTION.format("barrier", _FLAGS, _BARRIER),
        _FUNCTION.format("wait_group_events", "int count, event_t* events", "barrier(CLK_LOCAL_MEM_FENCE)"),
        "#if __OPENCL_C_VERSION__ >= 200\n",
        _FUNCTION.format("work_group_barrier", _FLAGS, _BARRIER),
        _FUNCTION.format("work_group_barrier", f"{_FLAGS}, memory_scope scope", _BARRIER),
        "#define __warpsan_second(first, second, ...) second\n",
        "#define atomic_init __opencl_atomic_init\n",
        "#define atomic_flag_test_and_set(flag) atomic_exchange(flag, 1)\n",
        "#define atomic_flag_test_and_set_explicit(at, ...) atomic_exchange_explicit(at, 1, __VA_ARGS__)\n",
        "#define atomic_flag_clear(flag) atomic_store(flag, 0)\n",
        "#define atomic_flag_clear_explicit(flag, ...) atomic_store_explicit(flag, 0, __VA_ARGS__)\n",
        _FUNCTION.format(
            "atomic_work_item_fence",
            f"{_FLAGS}, memory_order order, memory_scope scope",
            _FENCE.format("SEQ_CST"),
        ),
        _atomic("load", "object"),
        *(_atomic(name, "object, value") for name in _UPDATES),
        *(_atomic(name, "object, expected, value", "success, failure") for name in _SWAPS),
        "#endif\n",
    )
)
# Those that clang gives only to SPIR by default.
_FEATURES = (
    *("__opencl_c_work_group_collective_functions", "__opencl_c_atomic_order_seq_cst"),
    *("__opencl_c_atomic_scope_device", "__opencl_c_atomic_scope_all_devices"),
    *("cl_khr_subgroup_shuffle", "cl_khr_subgroup_shuffle_relative", "cl_khr_subgroup_ballot"),
    *("cl_khr_subgroup_non_uniform_vote", "cl_khr_subgroup_non_uniform_arithmetic"),
)


def flags(target: Target, folder: str) -> list[str]:
    library = clang.find_libclc("amdgcn--amdhsa.bc")
    if library is None:
        raise BadInput(f"OpenCL C for an AMD target needs libclc; {clang.INSTALL_LIBCLC}")
    header = os.path.join(folder, "barrier.h")
    with open(header, "w", encoding="utf-8") as file:
        file.write(_HEADER)
    return [
        *("-target", "amdgcn-amd-amdhsa", *target.clang_flags, "-nogpulib", "-O3", "-S", "-include", header),
        *("-Xclang", "-cl-ext=+all", *(f"-D{feature}=1" for feature in _FEATURES)),
        *clang.linking(library),
    ]
