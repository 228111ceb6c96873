import contextlib

import torch
import triton
import triton.language as tl


@triton.jit
def meet(count):
    tl.atomic_add(count, 1)
    while tl.atomic_add(count, 0) < tl.num_programs(0):  # meet
        pass


@triton.jit
def never_unlock(lock):
    while tl.atomic_cas(lock, 0, 1) == 1:  # never_unlock
        pass


meet[(4,)](torch.zeros(1, dtype=torch.int32, device="cuda"))
with contextlib.suppress(RuntimeError):
    never_unlock[(2,)](torch.zeros(1, dtype=torch.int32, device="cuda"))
