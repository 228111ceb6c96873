"""The words of each kernel language. Findings are worded in CUDA's, and a language lists where it differs."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from warpsan.model.findings import Finding
from warpsan.model.parties import Lack
from warpsan.report.data import Diagnostic
from warpsan.source import text

FENCE_FLAGS = {"shared": "CLK_LOCAL_MEM_FENCE", "global": "CLK_GLOBAL_MEM_FENCE"}


class Vocabulary(NamedTuple):
    block_barrier: str = "__syncthreads()"  # `{flag}` stands for the fence flag of the racing memory
    warp_barrier: str | None = "__syncwarp()"  # None: programs may not count on a size of warp
    cures: Mapping[Lack, str] = {}  # for an instruction that almost orders a race
    spellings: Mapping[str, str] = {}  # any text, code included; replaced first
    terms: Mapping[str, str] = {}  # whole words, outside backquotes

    def barrier_for(self, finding: Finding) -> str:
        space = finding.memory.space if finding.memory else ""
        return self.block_barrier.format(flag=FENCE_FLAGS.get(space, " | ".join(FENCE_FLAGS.values())))

    def respelt(self, words: str) -> str:
        for cuda, own in self.spellings.items():
            words = words.replace(cuda, own)
        if not self.terms:
            return words
        terms = "|".join(map(re.escape, sorted(self.terms, key=len, reverse=True)))
        return re.sub(
            rf"`[^`]*`|(?<![\w-])(?:{terms})\b", lambda found: self.terms.get(found[0], found[0]), words
        )

    def with_own_advice(self, diagnostic: Diagnostic) -> Diagnostic:
        return diagnostic._replace(
            why=self.respelt(diagnostic.why), cures=tuple(map(self.respelt, diagnostic.cures))
        )


def _with_plurals(**terms: str) -> dict[str, str]:
    return {cuda + ending: own + ending for cuda, own in terms.items() for ending in ("", "s")}


_DEVICE_FENCE = "`atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_{}, memory_scope_device)`"
CUDA = Vocabulary()
OPENCL = Vocabulary(
    block_barrier="barrier({flag})",
    warp_barrier=None,
    cures={
        Lack.WEAK_POLL: "poll with `atomic_load_explicit(flag, memory_order_acquire)`",
        Lack.WEAK_FLAG_STORE: "set the flag with `atomic_store_explicit(flag, value, memory_order_release)`",
        Lack.NO_RELEASE: "set the flag with `memory_order_release`, or put a fence before it: "
        f"across work-groups, {_DEVICE_FENCE.format('release')}",
        Lack.NO_ACQUIRE: "read the flag with `memory_order_acquire`, or put a fence after it: "
        f"across work-groups, {_DEVICE_FENCE.format('acquire')}",
        Lack.NARROW_SCOPE: "give it a scope that holds both work-items: across work-groups, "
        "`memory_scope_device` (`mem_fence` has only a work-group's; use `atomic_work_item_fence`)",
    },
    spellings={
        "`__syncthreads()`": "`barrier`",
        "`atomicAdd`": "`atomic_add`",
        "`cudaMalloc`": "`clCreateBuffer`",
        "`cudaMemset`, `cudaMemcpy`": "`clEnqueueFillBuffer`, `clEnqueueWriteBuffer`",
        "PTX calls": "OpenCL calls",
        "launch with `cudaLaunchCooperativeKernel`, or split": "split",
        "size the grid with `cudaOccupancyMaxActiveBlocksPerMultiprocessor`, and launch with "
        "`cudaLaunchCooperativeKernel`": "split the kernel in two at the wait",
        "an ordinary launch does": "OpenCL does",
        "compute the mask with `__ballot_sync` before the branch, or let": "let",
        "; `__activemask()` only tells which lanes happen to be together": "",
        "has exited, or is outside the mask,": "has ended, is elsewhere or does not exist",
    },
    terms={
        **_with_plurals(thread="work-item", block="work-group", warp="sub-group", lane="work-item"),
        "shared memory": "local memory",
        "local memory": "private memory",
        "grid": "range",
    },
)
_AGENT = "__HIP_MEMORY_SCOPE_AGENT"
HIP = Vocabulary(
    cures={
        Lack.WEAK_POLL: f"poll with an acquire load: `__hip_atomic_load(flag, __ATOMIC_ACQUIRE, {_AGENT})`",
        Lack.WEAK_FLAG_STORE: "set the flag with a release store: "
        f"`__hip_atomic_store(flag, value, __ATOMIC_RELEASE, {_AGENT})`",
        Lack.NO_RELEASE: "put `__threadfence()` before the flag is set, or set it with `__ATOMIC_RELEASE`",
        Lack.NO_ACQUIRE: "put `__threadfence()` after the flag is seen, or read it with `__ATOMIC_ACQUIRE`",
        Lack.NARROW_SCOPE: f"give it the device's scope: no `_block` suffix, or `{_AGENT}`",
    },
    spellings={
        "`cuda": "`hip",
        "compute the mask with `__ballot_sync` before the branch, or let": "pass `__ballot` of the branch's "
        "condition as any mask, or let",
        "; `__activemask()` only tells which lanes happen to be together": "",
        "has exited, or is outside the mask,": "has exited, is elsewhere or does not exist",
    },
)


def _of_ir(barrier: str, warp_barrier: str | None, device: str) -> Vocabulary:
    return Vocabulary(
        block_barrier=barrier,
        warp_barrier=warp_barrier,
        cures={
            Lack.WEAK_POLL: "poll with `load atomic ... acquire`",
            Lack.WEAK_FLAG_STORE: "set the flag with `store atomic ... release`",
            Lack.NO_RELEASE: "set the flag with `release`, or put `fence release` before it",
            Lack.NO_ACQUIRE: "read the flag with `acquire`, or put `fence acquire` after it",
            Lack.NARROW_SCOPE: f'give it a scope that holds both: across blocks, `syncscope("{device}")`',
        },
        spellings={"the same `__syncthreads()`": "the same barrier", "`atomicAdd`": "`atomicrmw add`"},
    )


NVPTX_IR = _of_ir("llvm.nvvm.barrier.cta.sync.aligned.all", "llvm.nvvm.bar.warp.sync", "device")
AMDGPU_IR = _of_ir("llvm.amdgcn.s.barrier", None, "agent")
_HEADERS = (".h", ".clh", ".inc", ".inl")
_OPENCL_KERNEL = re.compile(r"\b(?:__)?kernel\s+(?:void|__attribute__)\b")
_INCLUDES_HIP = re.compile(r"""include\s*[<"]hip(cub)?/|\bhip(Malloc|LaunchKernelGGL)\b""")
_BY_SUFFIX = {".cl": OPENCL, ".hip": HIP}
_BY_TRIPLE = {"spir": OPENCL, "nvptx": NVPTX_IR, "amdg": AMDGPU_IR}  # for LLVM IR, by how its target starts


def vocabulary_of(finding: Finding) -> Vocabulary:
    """That of the file which holds the kernel."""
    frames = [finding.kernel_frame, *(party.stack[-1] for party in finding.parties if party.stack)]
    for file in (frame.file for frame in frames if frame):
        if found := _of_file(file, text.read(file)):
            return found
    return OPENCL if any(".opencl" in party.opcode for party in finding.parties) else CUDA


@lru_cache(maxsize=64)  # a large file may have thousands of findings
def _of_file(file: str, contents: str) -> Vocabulary | None:
    if file.endswith(".ll"):
        triple = re.search(r'^target triple = "(.*)"', contents, re.MULTILINE)
        return next(
            (one for start, one in _BY_TRIPLE.items() if triple and triple[1].startswith(start)), CUDA
        )
    if found := _BY_SUFFIX.get(file[file.rfind(".") :]):
        return found
    if file.endswith(_HEADERS) and _OPENCL_KERNEL.search(text.code(file)):
        return OPENCL
    return HIP if _INCLUDES_HIP.search(contents) and "<cuda" not in contents else None


def spoken(diagnostic: Diagnostic, finding: Finding) -> Diagnostic:
    """In the language of the finding's kernel."""
    vocabulary = vocabulary_of(finding)
    return vocabulary.with_own_advice(diagnostic)._replace(
        message=vocabulary.respelt(diagnostic.message),
        labels=tuple(label._replace(text=vocabulary.respelt(label.text)) for label in diagnostic.labels),
    )
