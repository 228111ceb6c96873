"""The instruction that almost orders a racing pair: what it lacks, and the cure."""

import re

from warpsan.model.parties import Lack, NearMiss
from warpsan.report.data import Label

ATOMIC_REF = "cuda::atomic_ref<T, cuda::thread_scope_device>(flag)"

_WORDING = {
    Lack.WEAK_POLL: (
        "the flag is polled by a weak load ({opcode})",
        f"poll with an acquire load: `{ATOMIC_REF}.load(cuda::memory_order_acquire)`; "
        "cache hints such as `__ldcg` order nothing",
    ),
    Lack.WEAK_FLAG_STORE: (
        "the flag is set by a weak store ({opcode})",
        f"set the flag with a release store: `{ATOMIC_REF}.store(value, cuda::memory_order_release)`, "
        "or with `__threadfence()` and then `atomicExch`",
    ),
    Lack.NO_RELEASE: (
        "this sets the flag, but no release or fence comes between the data and it",
        "put `__threadfence()` before the flag is set, or set it with `cuda::memory_order_release`",
    ),
    Lack.NO_ACQUIRE: (
        "this sees the flag, but the release has no matching acquire",
        "put `__threadfence()` after the flag is seen, or read it with `cuda::memory_order_acquire`",
    ),
    Lack.WRITER_EXITED: (
        "the earlier thread exited without reaching this barrier, so it orders nothing for that thread",
        "let that thread reach the barrier before it returns",
    ),
}


def explain(miss: NearMiss) -> tuple[Label, str]:
    """The label for its line, and the cure."""
    lack, cure = _narrow_scope(miss.opcode) if miss.lack is Lack.NARROW_SCOPE else _WORDING[miss.lack]
    opcode = re.sub(r"\.(global|shared(::\w+)?|v\d|[subf]\d+)\b", "", miss.opcode)
    return Label(lack.format(opcode=opcode), miss.stack, "near-miss", miss.opcode), cure


def _narrow_scope(opcode: str) -> tuple[str, str]:
    name, *modifiers = opcode.split(".")
    scope = "cluster" if "cluster" in modifiers else "block"
    what = {"fence": "fence", "membar": "fence", "ld": "load", "st": "store"}.get(name, "atomic")
    lack = f"this {what} has {scope} scope and the other thread is in another {scope}"
    if what == "fence":
        return lack, "use `__threadfence()`, which has device scope"
    return lack, f"give the {what} device scope: no `_block` suffix, or `cuda::thread_scope_device`"
