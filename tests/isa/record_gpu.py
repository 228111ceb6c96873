"""Records a GPU's answers for every form in the tables. Needs ptxas 13.5, NumPy and an sm_90 GPU.

    python tests/isa/record_gpu.py tests/isa/sm_90.json.xz

Exact instructions are kept as a fingerprint of their results, and approximate ones as numbers.
"""

import ctypes
import json
import lzma
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from isa_cases import KEPT_OF_APPROXIMATE, LOOK_UP_TABLE, THREADS, Case, all_cases, fingerprint

COLUMN_BYTES = 8 * THREADS
FIRST_RESULT = 4  # columns before this one hold the sources
BLOCK = 256

KERNEL = """.version 9.5
.target sm_90
.address_size 64
.visible .entry run(.param .u64 columns) {{
.shared .align 8 .b8 cells[2048];
.reg .b32 thread, block, cell, spare;
.reg .b64 own;
ld.param.u64 own, [columns];
mov.u32 thread, %tid.x;
mov.u32 block, %ctaid.x;
mov.u32 cell, cells;
mad.lo.u32 cell, thread, 8, cell;
mad.lo.u32 thread, block, 256, thread;
mad.wide.u32 own, thread, 8, own;
{}
ret;
}}
"""


def depends_on_layout(case: Case) -> bool:
    """Where the GPU puts its address windows is its own affair."""
    return case.opcode.startswith(("cvta", "isspacep"))


def atomic(case: Case) -> list[str]:
    bits, shared = case.sources[0].type.bits, "shared" in case.opcode
    space, place = ("shared", "[cell]") if shared else ("global", f"[own+{FIRST_RESULT * COLUMN_BYTES}]")
    opcode = case.opcode if shared else case.opcode.replace("atom", "atom.global")
    if "noftz" in opcode and "add" not in opcode:  # only as vectors
        head, _, type = opcode.rpartition(".")
        action = f"{head}.v2.{type} {{d0, other}}, {place}, {{s1, s1}};"
    else:
        action = f"{opcode} d0, {place}, {', '.join(f's{n}' for n in range(1, len(case.sources)))};"
    return [
        f".reg .b{bits} other;",
        f"st.volatile.{space}.b{bits} {place}, s0;",
        action,
        f"ld.volatile.{space}.b{bits} d0, {place};",
        f"st.volatile.global.b64 [own+{FIRST_RESULT * COLUMN_BYTES}], 0;",
    ]


def instruction(case: Case) -> list[str]:
    names = [f"d{n}" for n, slot in enumerate(case.destinations) if not slot.is_carry]
    names += [f"s{n}" for n, slot in enumerate(case.sources) if not slot.is_carry]
    if case.opcode.startswith("lop3"):
        names[-1] = str(LOOK_UP_TABLE)
    operands = []
    for size in case.layout:
        group, names = names[:size], names[size:]
        is_vector = size > 1 and case.opcode.startswith("mov")
        operands.append(f"{{{', '.join(group)}}}" if is_vector else "|".join(group))
    return [f"{case.opcode} {', '.join(operands)};"]


def ptx(case: Case) -> str:
    before, after = [], []
    for n, slot in enumerate(case.sources):
        bits, place = slot.type.bits, f"[own+{n * COLUMN_BYTES}]"
        if slot.is_carry:
            before.append(f"ld.global.b32 spare, {place}; add.cc.u32 spare, spare, -1;")
        elif bits == 1:
            before.append(f".reg .pred s{n}; ld.global.b32 spare, {place}; setp.ne.b32 s{n}, spare, 0;")
        else:
            before.append(f".reg .b{bits} s{n}; ld.global.b{bits} s{n}, {place};")
    for n, slot in enumerate(case.destinations):
        bits, place = case.register_bits(slot), f"[own+{(FIRST_RESULT + n) * COLUMN_BYTES}]"
        before.append(f".reg .{'pred' if bits == 1 else f'b{bits}'} d{n};")
        if bits == 1:
            after.append("addc.u32 spare, 0, 0;" if slot.is_carry else f"selp.b32 spare, 1, 0, d{n};")
        after.append(f"st.global.b32 {place}, spare;" if bits == 1 else f"st.global.b{bits} {place}, d{n};")
    action = atomic(case) if case.opcode.startswith("atom") else instruction(case)
    return KERNEL.format("\n".join((*before, *action, *after)))


def assemble(case: Case) -> bytes | None:
    """None if ptxas rejects the form."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.ptx").write_text(ptx(case))
        command = ["ptxas", "-arch=sm_90", "k.ptx", "-o", "k.cubin"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if done.returncode:
            print(case.key, done.stderr.splitlines()[0], file=sys.stderr)
            return None
        return Path(folder, "k.cubin").read_bytes()


class Gpu:
    def __init__(self) -> None:
        self.driver = ctypes.CDLL("libcuda.so.1")
        context, self.memory = ctypes.c_void_p(), ctypes.c_uint64()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self.call("cuCtxSetCurrent", context)
        self.call("cuMemAlloc_v2", ctypes.byref(self.memory), ctypes.c_size_t(8 * COLUMN_BYTES))

    def call(self, name: str, *arguments: object) -> None:
        if status := getattr(self.driver, name)(*arguments):
            raise RuntimeError(f"{name} gave error {status}")

    def run(self, case: Case, cubin: bytes) -> np.ndarray:
        columns = np.zeros((8, THREADS), np.uint64)
        columns[: len(case.sources)] = case.operands()
        host, size = ctypes.c_void_p(columns.ctypes.data), ctypes.c_size_t(columns.nbytes)
        module, kernel = ctypes.c_void_p(), ctypes.c_void_p()
        parameters = (ctypes.c_void_p * 1)(ctypes.addressof(self.memory))
        self.call("cuModuleLoadData", ctypes.byref(module), cubin)
        self.call("cuModuleGetFunction", ctypes.byref(kernel), module, b"run")
        self.call("cuMemcpyHtoD_v2", self.memory, host, size)
        self.call("cuLaunchKernel", kernel, THREADS // BLOCK, 1, 1, BLOCK, 1, 1, 0, None, parameters, None)
        self.call("cuMemcpyDtoH_v2", host, self.memory, size)
        self.call("cuModuleUnload", module)
        return columns[FIRST_RESULT : FIRST_RESULT + len(case.destinations)]


def measure() -> list[tuple[Case, np.ndarray]]:
    cases, gpu = [case for case in all_cases() if not depends_on_layout(case)], Gpu()
    with ThreadPoolExecutor() as pool:
        cubins = zip(cases, pool.map(assemble, cases), strict=True)
        return [(case, gpu.run(case, cubin)) for case, cubin in cubins if cubin]


def save(measured: list[tuple[Case, np.ndarray]], path: str) -> None:
    answers = {
        case.key: results[0, KEPT_OF_APPROXIMATE].tolist() if case.is_approximate else fingerprint(results)
        for case, results in measured
    }
    Path(path).write_bytes(lzma.compress(json.dumps(answers).encode()))


if __name__ == "__main__":
    save(measure(), sys.argv[1])
