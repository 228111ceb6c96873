"""Wording for data races."""

import re

from warpsan.model.findings import Cause, Finding
from warpsan.model.parties import Lack, NearMiss, Party
from warpsan.report import near_misses, opencl
from warpsan.report.data import Label
from warpsan.report.insertion import barrier_between
from warpsan.report.phrases import Wording, access_label, listed, operation
from warpsan.report.places import NamedMemory
from warpsan.report.vocabulary import OPENCL, Vocabulary, vocabulary_of
from warpsan.source.text import code_line, user_frames

_NOUNS = {
    "read": "read",
    "poll": "read",
    "write": "write",
    "atomic": "atomic update",
    "init": "initialisation",
    "arrive": "arrival",
    "wait": "wait",
}


def word(finding: Finding, place: NamedMemory) -> Wording:
    earlier, later = finding.parties
    labels = (access_label(later), access_label(earlier))
    nouns = [_NOUNS.get(party.action, f"`{party.action}`") for party in finding.parties]
    pair = f"{nouns[0]}s" if nouns[0] == nouns[1] else " and ".join(nouns)
    headline = f"unordered {pair} of {place}"
    match finding.cause:
        case Cause.BETWEEN_STREAMS:
            streams = " and ".join(map(str, listed(finding, "streams")))
            why = f"they were issued to {streams}, and no event or synchronisation lies between them"
            cure = (
                "use one stream, or call `cudaEventRecord` after the first "
                "and `cudaStreamWaitEvent` before the second"
            )
        case Cause.BEFORE_DEPENDENCY_WAIT:
            why = "programmatic stream serialisation lets this kernel start before the previous one has ended"
            cure = "call `cudaGridDependencySynchronize()` before this access"
        case Cause.STALE_READ_ONLY_LOAD | Cause.READ_ONLY_DATA_WRITTEN | Cause.READ_ONLY_DATA_OVERWRITTEN:
            order = "after" if finding.cause is Cause.STALE_READ_ONLY_LOAD else "before"
            headline = f"read-only load of {place} {order} it is written"
            why = (
                "`ld.global.nc` may be served from a cache that no barrier or fence updates, "
                "so its data must stay unwritten for the whole launch"
            )
            cure = "load it normally: drop `__ldg`, or the `__restrict__` of the const pointer"
            if any(party.opcode.startswith(("tex.", "tld4.")) for party in finding.parties):
                why = why.replace("`ld.global.nc`", "a texture fetch")
                cure = "read it through a surface or a pointer, or fetch it in a later launch"
        case Cause.RELAXED_IN_LIBRARY:
            why = "NVIDIA's library relies on relaxed flags to order these, which PTX does not promise"
            cure = "give the algorithm separate input and output ranges, if you need the guarantee"
        case Cause.SAME_VALUE:
            headline += ", with one value"
            why = "PTX calls this a race, though every order leaves the same value"
            cure = "let one thread store it, or use an atomic store"
        case Cause.WARP_READ_THEN_WRITE:
            headline += ", within one warp"
            why = "PTX calls this a race, though Triton has a whole warp issue the read before the write"
            cure = "to be safe, put `tl.debug_barrier()` between the two accesses"
        case Cause.DUPLICATE_INDICES:
            names = " or ".join(f"`{name}`" for name in listed(finding, "buffers"))
            headline = f"{pair} of {place} race if {names} has duplicates"
            why = "the address comes from loaded values; there was no race while they were all distinct"
            cure = "if values can repeat, use an atomic operation"
        case _:
            return _unordered(finding, place, Wording(headline, labels, "", ()))
    return Wording(headline, labels, why, (cure,))


def _unordered(finding: Finding, place: NamedMemory, wording: Wording) -> Wording:
    earlier, later = finding.parties
    effect, words = _effect(earlier, later), vocabulary_of(finding)
    if finding.near_misses:
        labels, cures = zip(*(_explain(miss, words) for miss in finding.near_misses), strict=True)
        why = f"the synchronisation between these threads falls short, so {effect}"
        if all(miss.lack in opencl.SPACES for miss in finding.near_misses):
            why = f"{opencl.why_flags_matter(words)}, so {effect}"
        return wording._replace(labels=wording.labels + labels, why=why, cures=tuple(dict.fromkeys(cures)))
    if later.action == "init" and earlier.action in ("wait", "arrive"):
        why = "the mbarrier is reset here, and nothing shows that the other thread has finished with it"
        return wording._replace(why=why, cures=("put a barrier between its last use and the reset",))
    if "init" in (earlier.action, later.action):
        why = "an mbarrier's initialisation is an ordinary write, and nothing orders it before this use"
        cure = "put a barrier after `mbarrier.init`: `cluster.sync()` if other blocks use it"
        return wording._replace(why=why, cures=(cure,))
    barrier = words.barrier_for(finding)
    if opencl.is_copy(later) and earlier.block == later.block:
        why = "an asynchronous copy waits for no thread, and any of them may start it"
        return wording._replace(why=why, cures=(f"put `{barrier}` before the copy",))
    if (what := operation(later)) and not opencl.is_copy(later):
        why = f"a {what} follows only what its issuer has seen, and nothing orders the other access before it"
        cure = f"before the {what} is issued, wait until every thread has finished with this data"
        return wording._replace(why=why, cures=(cure,))
    if earlier.block != later.block and finding.memory and finding.memory.space == "shared":
        call = "cluster.sync();"
        why = f"no cluster barrier orders these two blocks, so {effect}"
        cure = "put `cluster.sync()` between the two accesses, where every thread of the cluster reaches it"
    elif earlier.block != later.block and "has_flags" in dict(finding.facts):
        call = None
        why = f"no release that follows the first access reaches an acquire before the second, so {effect}"
        cure = (
            "wait for a flag that the first block sets afterwards; if one thread signals or waits for its "
            f"block, put `{barrier}` before its fence or after its wait"
        )
    elif earlier.block != later.block:
        call = None
        why = f"the threads are in different blocks, where a block barrier cannot help, so {effect}"
        cure = "write to a separate buffer, split the kernel in two, or pass the data by release and acquire"
    elif earlier.warp != later.warp or not words.warp_barrier:
        call = f"{barrier};"
        why = f"no barrier or release/acquire pair orders these threads, so {effect}"
        cure = f"put `{barrier}` between the two accesses, where every thread of the block reaches it"
    else:
        call = f"{words.warp_barrier};"
        why = f"the lanes of a warp do not move in step, and nothing orders these two, so {effect}"
        cure = f"put `{call[:-1]}` between the two accesses, or `{barrier}` if other warps share the data"
    actions = {earlier.action, later.action}
    if "atomic" in actions:
        return wording._replace(why=why, cures=(f"make both accesses atomic and of one size, or {cure}",))
    if _lines(earlier) != _lines(later):
        suggestion = barrier_between(earlier, later, call) if call else None
        return wording._replace(why=why, cures=(cure,), suggestion=suggestion)
    if actions == {"write"}:
        cure = "let one thread write it, give each thread its own element, or use an atomic operation"
    elif earlier.block == later.block and _names_several_elements(later, place):
        cure = (
            f"if the read is for the new value, as in a loop's next round, put `{barrier}` after this "
            "statement, where every thread reaches it; if for the old one, also read into a variable and put "
            "another before the write. `warpsan fix` can place them"
        )
    else:
        apart = f"read into a variable, call `{call[:-1]}`, then write" if call else cure
        cure = f"to accumulate, use an atomic such as `atomicAdd`; otherwise {apart}"
    return wording._replace(why=why, cures=(cure,))


def _explain(miss: NearMiss, words: Vocabulary) -> tuple[Label, str]:
    if miss.lack in opencl.SPACES:
        return opencl.explain_flag(miss, words)
    label, cure = near_misses.explain(miss)
    if miss.lack is Lack.NARROW_SCOPE and words is OPENCL:
        label = opencl.narrow_scope(label)
    return label, words.cures.get(miss.lack, cure)


def _names_several_elements(party: Party, place: NamedMemory) -> bool:
    """As `s[t] += s[t + k]` does, which no atomic would cure."""
    code = "".join("".join(code_line(frame).split()) for frame in user_frames(party.stack)[:1])
    uses = re.findall(rf"{re.escape(place.name or '')}((?:\[[^]]*\])+)", code) if place.name else []
    return len(set(uses)) > 1


def _lines(party: Party) -> list[tuple[str, int]]:
    return [frame[:2] for frame in user_frames(party.stack)]


def _effect(earlier: Party, later: Party) -> str:
    if {earlier.action, later.action} & {"read", "poll"}:
        return "the read may see either value"
    return "either value may be the one that stays"
