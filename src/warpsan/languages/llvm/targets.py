"""The targets that a module may be written for, and what each means by an address space."""

import re
from typing import NamedTuple

from warpsan.errors import BadInput
from warpsan.source.ir import IrOutline

TRIPLE = "nvptx64-nvidia-cuda"


class Triple(NamedTuple):
    family: str
    generic_spaces: tuple[int, ...]  # those that become NVPTX's generic space; the rest mean the same there
    short_pointers: bool = False  # shared and private pointers have 32 bits
    is_32_bit: bool = False
    wave_size: int = 32

    @property
    def layout(self) -> str:
        short = "-p3:32:32-p4:32:32-p5:32:32" * self.short_pointers
        return f"e{short}-i64:64-i128:128-v16:16-v32:32-n16:32:64"


def target_of(ir: IrOutline, path: str) -> Triple:
    triple = setting(ir, "triple")
    processor = triple.partition("-")[0]
    if processor in ("", "unknown"):
        processor = "amdgcn" if re.search(r"\bamdgpu_kernel\b|@llvm\.amdgcn\.", ir.code) else "nvptx64"
        processor = "spir64" if re.search(r"\bspir_kernel\b", ir.code) else processor
    if processor in ("nvptx", "nvptx64"):
        # Unless it optimises, the back end gives a wrong address to a variable that is made in space 5.
        private = (5,) if re.search(r"\balloca .*, addrspace\(5\)", ir.code) else ()
        return Triple("nvptx", private, "p3:32" in setting(ir, "datalayout"), processor == "nvptx")
    if processor.startswith(("amdgcn", "amdgpu")):
        is_narrow = re.search(r'\+wavefrontsize32|"target-cpu"="gfx1\d|"amdgpu1\d', ir.text)
        width = 32 if is_narrow and "+wavefrontsize64" not in ir.text else 64
        return Triple("amdgpu", (4, 5, 6), short_pointers=True, wave_size=width)
    if re.fullmatch(r"spir(64)?|spirv(32|64)(v[\d.]+)?", processor):
        return Triple("spir", (2, 4), is_32_bit="64" not in processor)
    raise BadInput(f"{path} is IR for {triple}; warpsan reads device code for NVPTX, AMDGPU and SPIR")


def setting(ir: IrOutline, name: str) -> str:
    found = re.search(rf'\btarget\s+{name}\s*=\s*("[^"]*")', ir.code)
    return ir.name(*found.span(1)) if found else ""


def for_nvptx(ir: IrOutline, target: Triple) -> str:
    old = re.finditer(r'\btarget\s+(?:triple|datalayout)\s*=\s*"[^"]*"', ir.code)
    # OpenCL lets a kernel call another, in a convention for which today's LLVM allows no call.
    calls = re.finditer(r"(?<=\bcall )(?:spir|amdgpu|ptx)_kernel\b", ir.code)
    rest = ir.edited(ir.erased(*found.span()) for found in (*old, *calls))
    return f'target datalayout = "{target.layout}" target triple = "{TRIPLE}" {rest}'
