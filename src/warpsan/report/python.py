"""A finding in the terms of the Python framework that launched the kernel."""

import re

from warpsan.model.findings import Cause, Finding
from warpsan.model.origins import Array, Origin
from warpsan.model.parties import Lack
from warpsan.report.data import Diagnostic
from warpsan.report.near_misses import ATOMIC_REF
from warpsan.report.phrases import position
from warpsan.report.vocabulary import Vocabulary

_CONFIGURATIONS_LISTED = 8
_THREAD = r"thread \((\d+),0,0\) of block (\(\d+,\d+,\d+\))"
# CUDA C++'s spelling, and the framework's.
_SPELLINGS = {
    "Triton": {
        "__syncthreads()": "tl.debug_barrier()",
        "cudaLaunchCooperativeKernel": "launch_cooperative_grid=True",
    },
    "Numba": {
        "__syncthreads": "cuda.syncthreads",
        "__syncwarp": "cuda.syncwarp",
        "__threadfence": "cuda.threadfence",
        "__ballot_sync": "cuda.ballot_sync",
        "__activemask": "cuda.activemask",
        "atomicAdd": "cuda.atomic.add",
        "atomicExch": "cuda.atomic.exch",
        ", or set it with `cuda::memory_order_release`": "",
        ", or read it with `cuda::memory_order_acquire`": "",
        f"an acquire load: `{ATOMIC_REF}.load(cuda::memory_order_acquire)`; cache hints such as `__ldcg` "
        "order nothing": "`cuda.atomic.add(flag, 0, 0)`, and then call `cuda.threadfence()`",
        f"with a release store: `{ATOMIC_REF}.store(value, cuda::memory_order_release)`, or ": "",
        "`cudaMemset`, `cudaMemcpy`": "`copy_to_device`",
        "cudaEventRecord": "event.record",
        "cudaStreamWaitEvent": "event.wait",
    },
}
_TRITON_RELEASE = 'set the flag with an atomic whose `sem` is "release", after `tl.debug_barrier()`'
_TRITON_ACQUIRE = 'read the flag with an atomic whose `sem` is "acquire"'
_TRITON_CURES = {
    Lack.WEAK_POLL: _TRITON_ACQUIRE,
    Lack.NO_ACQUIRE: _TRITON_ACQUIRE,
    Lack.WEAK_FLAG_STORE: _TRITON_RELEASE,
    Lack.NO_RELEASE: _TRITON_RELEASE,
    Lack.NARROW_SCOPE: 'give the atomic `scope="gpu"`',
}


def element(array: Array, offset: int) -> str:
    """Such as `x[3, 4]`. What no index of the array reaches is counted from its first element."""
    rest, index = offset - offset % array.element_size, [0] * len(array.shape)
    for axis in sorted(range(len(index)), key=lambda axis: -array.strides[axis]):
        if array.strides[axis] > 0 and rest > 0:
            index[axis] = min(rest // array.strides[axis], array.shape[axis] - 1)
            rest -= index[axis] * array.strides[axis]
    if rest or not index:
        return f"element {offset // array.element_size} of `{array.name}`"
    return f"`{array.name}[{', '.join(map(str, index))}]`"


def reword(diagnostic: Diagnostic, finding: Finding, origin: Origin) -> Diagnostic:
    diagnostic = diagnostic._replace(
        details=(*diagnostic.details, *_provenance(origin)),
        compiler=origin.compiler,
        configurations=origin.configurations,
    )
    if origin.framework not in _SPELLINGS:  # its kernels are CUDA C++
        return diagnostic
    vocabulary = Vocabulary(spellings=_SPELLINGS[origin.framework])
    diagnostic = vocabulary.with_own_advice(diagnostic)._replace(suggestion=None)
    return _for_triton(diagnostic, finding) if origin.framework == "Triton" else diagnostic


def _provenance(origin: Origin) -> list[str]:
    launched = f" and launched at {position(origin.call)}" if origin.call else ""
    lines = [f"with {configuration}" for configuration in origin.configurations[:_CONFIGURATIONS_LISTED]]
    if more := len(origin.configurations) - len(lines):
        lines.append(f"and with {more} more (JSON lists all)")
    return [f"compiled by {origin.compiler}{launched}", *lines]


def _for_triton(diagnostic: Diagnostic, finding: Finding) -> Diagnostic:
    labels = tuple(
        label._replace(text=re.sub(_THREAD, r"thread \1 of program \2", label.text))
        for label in diagnostic.labels
    )
    why = diagnostic.why.replace(
        "different blocks, where a block barrier", "different programs, where a barrier"
    )
    return diagnostic._replace(labels=labels, why=why, cures=_triton_cures(finding) or diagnostic.cures)


def _triton_cures(finding: Finding) -> tuple[str, ...]:
    if finding.memory and finding.memory.space == "shared":
        return ("outside Gluon, Triton itself manages shared memory: try another version, and report this",)
    if finding.cause is Cause.OUT_OF_BOUNDS:
        return ("give the access a `mask` that leaves these elements out",)
    if finding.cause is Cause.SAME_VALUE:
        return ("mask the store so that one program makes it",)
    if finding.cause is not Cause.UNORDERED:
        return ()
    if cures := [_TRITON_CURES[miss.lack] for miss in finding.near_misses if miss.lack in _TRITON_CURES]:
        return tuple(dict.fromkeys(cures))
    earlier, later = finding.parties
    if earlier.block != later.block:
        return ("give each program its own elements, use an atomic such as `tl.atomic_add`, or launch twice",)
    if earlier.stack == later.stack:
        return ("give each element of the block its own address, or use an atomic such as `tl.atomic_add`",)
    return ("put `tl.debug_barrier()` between the two accesses; Triton adds none for global memory",)
