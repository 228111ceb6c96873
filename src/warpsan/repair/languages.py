"""How each language spells what a repair adds."""

import re
from typing import NamedTuple

from warpsan.markers import Strength


class Language(NamedTuple):
    name: str
    block_barrier: str
    warp_barrier: str | None  # None where a warp's width, or the call, depends on the device
    fence: str
    load: str  # a strong one. `place` is an element, and `address` is what atomic functions take for it
    store: str
    atomic: str  # `operation` is such as add, and `Operation` such as Add
    ballot: str | None = None
    full_mask: str = "0xffffffff"
    mask_type: str = "unsigned"
    module: str = ""  # through which Numba's functions are reached

    @property
    def is_python(self) -> bool:
        return self.name == "Numba"

    def statement(self, expression: str) -> str:
        return expression if self.is_python else f"{expression};"

    def barrier(self, strength: Strength, flags: str = "") -> str:
        call = self.block_barrier if strength is Strength.BLOCK else self.warp_barrier
        assert call
        return self.statement(call.format(flags=flags))


_ATOMIC_REF = "cuda::atomic_ref<{type}, cuda::thread_scope_{scope}>({place})"

CUDA = Language(
    "CUDA",
    "__syncthreads()",
    "__syncwarp()",
    "__threadfence()",
    _ATOMIC_REF + ".load(cuda::memory_order_acquire)",
    _ATOMIC_REF + ".store({value}, cuda::memory_order_release)",
    "atomic{Operation}({address}, {value})",
    "__ballot_sync",
)
HIP = CUDA._replace(
    name="HIP",
    warp_barrier=None,
    load="atomicAdd({address}, 0)",
    store="atomicExch({address}, {value})",
    full_mask="~0ull",
    mask_type="unsigned long long",
)
OPENCL = Language(
    "OpenCL",
    "barrier({flags})",
    None,
    "mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)",
    "atomic_add({address}, 0)",
    "atomic_xchg({address}, {value})",
    "atomic_{operation}({address}, {value})",
)


def language_of(name: str, text: str) -> Language:
    if name != "Python":
        return {one.name: one for one in (CUDA, HIP, OPENCL)}[name]
    used = re.search(r"([\w.]+)\.(threadIdx|syncthreads|shared\.array|grid\()", text)
    cuda = used[1] if used else "cuda"
    return Language(
        "Numba",
        f"{cuda}.syncthreads()",
        f"{cuda}.syncwarp()",
        f"{cuda}.threadfence()",
        cuda + ".atomic.add({address}, 0)",
        cuda + ".atomic.exch({address}, {value})",
        cuda + ".atomic.{operation}({address}, {value})",
        f"{cuda}.ballot_sync",
        module=cuda,
    )
