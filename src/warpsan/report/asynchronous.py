"""Wording for races that involve asynchronous copies, wgmma, or another block's shared memory."""

from warpsan.model.findings import Cause, Finding
from warpsan.report import opencl
from warpsan.report.phrases import Wording, access_label, label, number, operation, who
from warpsan.report.places import NamedMemory

_PROXY_FENCE = "`fence.proxy.async`"


def word(finding: Finding, place: NamedMemory) -> Wording:
    match finding.cause:
        case Cause.STILL_IN_FLIGHT:
            return _in_flight(finding, place)
        case (
            Cause.NO_PROXY_FENCE
            | Cause.NO_PROXY_FENCE_AFTER_READ
            | Cause.NO_TENSOR_MAP_FENCE
            | Cause.ONE_WARP_WAITED
        ):
            return _fence(finding, place)
        case Cause.ACCUMULATOR_IN_FLIGHT | Cause.NO_WGMMA_FENCE:
            return _registers(finding, place)
        case _:
            return _lifetime(finding, place)


def _in_flight(finding: Finding, place: NamedMemory) -> Wording:
    earlier, later = finding.parties
    if opencl.is_copy(earlier):
        return opencl.word_copy(finding, place)
    what, facts = operation(earlier) or "copy", dict(finding.facts)
    doing = "reading" if earlier.action == "read" else "writing"
    wait = {
        "wgmma": "wgmma.wait_group",
        "copy": "cp.async.wait_group",
    }.get(what, "cp.async.bulk.wait_group")
    if "phase" in facts:
        phase = number(finding, "phase")
        why = f"it completes in phase {phase} of its mbarrier, and this thread has not seen that phase end"
        cure = (
            f"wait on that mbarrier with parity {phase % 2} first; the parity flips with each use of a stage"
        )
    elif wait == "cp.async.bulk.wait_group" and doing == "writing" and not facts.get("waited"):
        why = f"no wait covers it yet: `{wait}.read` frees only the source, and N groups stay in flight"
        cure = f"commit it and call `{wait} 0`; other threads need a barrier after that"
    elif facts.get("waited"):
        why = f"its issuer has waited for it, but `{wait}` shows the result to that thread alone"
        cure = f"put a barrier after `{wait}`, before other threads use the data"
    else:
        why = f"no wait covers it yet: `{wait} N` leaves the newest N groups, and uncommitted work, in flight"
        cure = f"commit it and wait with a small enough N; other threads need a barrier after the `{wait}`"
    headline = f"a {what} may still be {doing} {place}"
    return Wording(headline, (access_label(later), access_label(earlier)), why, (cure,), _stage(place))


def _fence(finding: Finding, place: NamedMemory) -> Wording:
    earlier, later = finding.parties
    what = operation(later) or "copy"
    match finding.cause:
        case Cause.NO_TENSOR_MAP_FENCE:
            headline = f"a tensor map is used without both fences after a write to {place}"
            why = "tensor maps are read through a proxy of their own, which ordinary fences do not order"
            cure = (
                "put `fence.proxy.tensormap::generic.release` after the write, "
                "and its `.acquire` form in the thread that issues the copy"
            )
        case Cause.NO_PROXY_FENCE:
            headline = f"no proxy fence between a write and a {what} of {place}"
            why = (
                f"a {what} goes through the async proxy, and barriers do not order ordinary writes before it"
            )
            cure = f"let each writer call {_PROXY_FENCE} before the barrier that precedes the {what}"
        case Cause.NO_PROXY_FENCE_AFTER_READ:
            headline = f"no proxy fence before a {what} of {place}"
            why = (
                "PTX asks for one after reads and `cp.async` too, though NVIDIA's own libraries leave it out"
            )
            cure = f"call {_PROXY_FENCE} before the stage is handed over"
        case _:
            headline = f"only one warp waited for a wgmma before the refill of {place}"
            why = "`wgmma.wait_group` holds only its own warp, so the others may still be reading the operand"
            cure = "let every warp of the warpgroup wait and then signal"
    return Wording(headline, (access_label(later), access_label(earlier)), why, (cure,), _stage(place))


def _registers(finding: Finding, _: NamedMemory) -> Wording:
    wgmma, *uses = finding.parties
    labels = (*(label(use, f"used by {who(use)}") for use in uses), label(wgmma, f"issued by {who(wgmma)}"))
    if finding.cause is Cause.NO_WGMMA_FENCE:
        headline = "no `wgmma.fence` before a wgmma"
        why = "without it, the wgmma is not ordered after other accesses to its accumulator and A registers"
        cure = "call `wgmma.fence` before the first wgmma, and again after any other use of those registers"
    else:
        headline = "the registers of a wgmma are used while it may be in flight"
        why = "they are undefined until a `wgmma.wait_group` covers it"
        cure = "call `wgmma.commit_group` and `wgmma.wait_group` first"
    return Wording(headline, labels, why, (cure,))


def _lifetime(finding: Finding, place: NamedMemory) -> Wording:
    (party,) = finding.parties
    if opencl.is_copy(party):
        return opencl.word_copy(finding, place)
    used = str(place) if finding.memory else "its shared memory"
    match finding.cause:
        case Cause.EXIT_DURING_COPY:
            headline = "a block exits while its bulk copy may be in flight"
            why = "the block's shared memory can pass to another block while the copy still uses it"
            cure = "wait before the kernel ends, with `cp.async.bulk.wait_group` or on the copy's mbarrier"
        case Cause.REMOTE_BLOCK_NOT_STARTED:
            headline = (
                f"the block of rank {number(finding, 'rank')} may not have started by this use of {used}"
            )
            why = "a block's shared memory exists only while it runs, and nothing shows that it has begun"
            cure = "call `cluster.sync()` before the first access to another block"
        case Cause.REMOTE_BLOCK_EXITED:
            headline = (
                f"the block of rank {number(finding, 'rank')} may have exited before this use of {used}"
            )
            why = "a block's shared memory exists only while it runs, and nothing keeps it from ending"
            cure = "call `cluster.sync()` after the last access to another block, before any block exits"
        case _:
            what = "wait" if party.action == "wait" else "arrival"
            headline = f"this {what} has only block scope, on an mbarrier that another block shares"
            why = "PTX then orders nothing between the blocks, though NVIDIA's own libraries rely on it"
            cure = "arrive with `.release.cluster`, and wait with `.acquire.cluster`"
    return Wording(headline, (access_label(party),), why, (cure,))


def _stage(place: NamedMemory) -> tuple[str, ...]:
    return () if place.stage is None else (f"this is stage {place.stage} of `{place.name}`",)
