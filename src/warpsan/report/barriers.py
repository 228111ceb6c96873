"""Wording for misused block barriers and warp masks."""

from warpsan.model.findings import Cause, Finding
from warpsan.report import opencl
from warpsan.report.phrases import Wording, label, listed, number, who
from warpsan.report.places import NamedMemory

_CALLS = {
    "syncwarp": "`__syncwarp`",
    "shuffle": "shuffle",
    "vote": "vote",
    "match": "match",
    "redux": "warp reduction",
    "matrix": "matrix instruction",
    "barrier": "warp-aligned cluster barrier",
}
_USES = {"branch": "decides a branch", "address": "forms an address", "store": "reaches global memory"}


def word(finding: Finding, place: NamedMemory) -> Wording:
    return (_mask if finding.cause.kind == "warp-mask" else _barrier)(finding, place)


def use_of_value(action: str) -> str:
    return f"the value {_USES.get(action, 'is used')} here"


def _barrier(finding: Finding, _: NamedMemory) -> Wording:
    if any(".opencl" in party.opcode for party in finding.parties):
        return opencl.word_divergence(finding)
    texts = ["reached by {}"] * len(finding.parties)
    match finding.cause:
        case Cause.DIFFERENT_BARRIERS:
            headline = "threads of one block wait at different barriers"
            why = (
                "all threads must reach the same `__syncthreads()`; otherwise a GPU may hang or let some pass"
            )
            cure = "move the barrier out of the branch, or make the condition the same for the whole block"
        case Cause.DIFFERENT_ITERATIONS:
            headline = "threads reach one barrier on different trips of a loop"
            texts = ["reached by {}", "reached on another trip by {}"]
            why = "some threads skipped the barrier, so it pairs up work from different iterations"
            cure = "let every thread of the block call the barrier on every trip"
        case Cause.DIFFERENT_COUNTS:
            headline = f"threads give different counts for barrier {number(finding, 'barrier')}"
            texts = [f"reached with a count of {count} by {{}}" for count in listed(finding, "counts")]
            why = "every thread that takes part in one round of a barrier must give the same count"
            cure = "pass the number of threads that arrive and wait, together, at every use"
        case Cause.MIXED_REDUCTION:
            headline = f"barrier {number(finding, 'barrier')} is used both with and without a reduction"
            why = "`bar.red` cannot share a round with `bar.sync` or `bar.arrive`"
            cure = "let every thread call the same form, such as `__syncthreads_count`"
        case Cause.ARRIVED_TWICE:
            headline = f"a warp uses barrier {number(finding, 'barrier')} again before it has completed"
            texts = ["first arrival, by {}", "second arrival, by {}"]
            why = "the second arrival may be counted in place of a warp that has not come yet"
            cure = "wait on a second barrier for the other side, before arriving again"
        case Cause.DIFFERENT_WGMMA:
            headline = "the warps of a warpgroup disagree on a wgmma"
            why = "all four must issue the same wgmma instructions, with the same descriptors"
            cure = "make the branch and the descriptors the same for all 128 threads"
        case Cause.INVALID_BARRIER:
            headline = f"invalid barrier {number(finding, 'barrier')} with count {number(finding, 'count')}"
            why = "a block has barriers 0 to 15, and a count must be a positive multiple of 32"
            cure = "use a barrier in that range, and count whole warps"
        case _:
            headline = "some threads exit without reaching a barrier"
            texts = ["the rest of the block waits here"]
            why = "this is legal since sm_70, but the barrier does not publish what the exited threads wrote"
            cure = "to be safe, guard the work rather than return early"
    labels = tuple(
        label(party, text.format(who(party))) for party, text in zip(finding.parties, texts, strict=True)
    )
    return Wording(headline, labels[::-1], why, (cure,))


def _mask(finding: Finding, _: NamedMemory) -> Wording:
    caller, *others = finding.parties
    call = _CALLS.get(caller.action, caller.action)
    mask, lane = f"{number(finding, 'mask'):#010x}", number(finding, "lane")
    elsewhere = f"lane {lane} is here instead"
    cure = "compute the mask with `__ballot_sync` before the branch, or let the whole warp make the call"
    match finding.cause:
        case Cause.CALLER_NOT_IN_MASK:
            headline = f"lane {lane} calls a {call} whose mask leaves it out"
            why = "the result is undefined unless every caller is in its own mask"
            cure = "add the lane to the mask, or keep it from making the call"
        case Cause.SHUFFLE_WIDTH:
            headline = f"a shuffle has a width of {number(finding, 'width')}"
            why = "the result is undefined unless the width is a power of two, up to 32"
            cure = "round the width up to a power of two, and give the spare lanes a neutral value"
        case Cause.LANE_NEVER_ARRIVES:
            headline = f"the mask of a {call} names lane {lane}, which never makes the call"
            why = "every live lane in the mask must make the same call, so a GPU may hang here"
        case Cause.MASKS_DISAGREE:
            headline = f"lanes give different masks to one {call}"
            elsewhere = f"lane {lane} gives mask {number(finding, 'other_mask'):#010x}"
            why = "every lane named in a mask must give that same mask"
        case _:
            headline = f"a shuffle reads lane {lane}, which takes no part in it"
            elsewhere = use_of_value(others[0].action) if others else ""
            why = "the value from a lane that has exited, or is outside the mask, is undefined"
            cure += "; `__activemask()` only tells which lanes happen to be together"
    labels = (
        label(caller, f"called with mask {mask} by {who(caller)}"),
        *(label(p, elsewhere) for p in others),
    )
    return Wording(headline, labels, why, (cure,))
