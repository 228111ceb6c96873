"""The barrier's two halves as inline assembly, for a compiler that can link no CUDA C++."""

import re
from typing import NamedTuple

from warpsan.compilers.toolchain import compile_ptx
from warpsan.gridsync import HEADER, SIZE_CHECK
from warpsan.options import Options

# nvcc passes the OPERAND names through, and they become the assembly's operands.
_KERNELS = """
static __device__ __forceinline__ warpsan::GridBarrier* barrier() {
  warpsan::GridBarrier* given;
  asm("mov.b64 %0, OPERAND1;" : "=l"(given));
  return given;
}
extern "C" __global__ void arrive() {
  asm volatile("mov.b32 OPERAND0, %0;" ::"r"(barrier()->arrive().before));
}
extern "C" __global__ void wait_for() {
  unsigned before;
  asm("mov.b32 %0, OPERAND2;" : "=r"(before));
  barrier()->wait({before});
  asm volatile("mov.b32 OPERAND0, 0;");
}
"""


class Halves(NamedTuple):
    """`$1` is the barrier's address. `$0` of `arrive` is the arrival, which is `$2` of `wait`."""

    arrive: str
    wait: str


def halves(arch: str) -> Halves:
    ptx = compile_ptx(HEADER, Options(arch=arch), SIZE_CHECK + _KERNELS)
    return Halves(_body(ptx, "arrive"), _body(ptx, "wait_for"))


def _body(ptx: str, kernel: str) -> str:
    """A kernel's statements in a scope of their own, with no name that could hide an operand."""
    [body] = re.findall(rf"\.entry {kernel}\(.*?^{{(.*?)^}}", ptx, re.DOTALL | re.MULTILINE)
    body = re.sub(r"//.*|^\s*\.loc\s.*", "", body, flags=re.MULTILINE)
    body = re.sub(r"%(?=(p|r|rs|rd)[\d<])|\$", "barrier_", body)
    body = re.sub(r"\bret;", "bra barrier_end;", body).replace("OPERAND", "$")
    return "\n".join(["{", *filter(None, map(str.strip, body.splitlines())), "barrier_end:", "}"])
