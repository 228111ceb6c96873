"""Wording for the rules that only OpenCL has. It uses CUDA's terms, which `vocabulary` then replaces."""

from warpsan.model.findings import Cause, Finding
from warpsan.model.parties import Lack, NearMiss, Party
from warpsan.report.data import Label
from warpsan.report.phrases import Wording, access_label, label, listed, number, who
from warpsan.report.places import NamedMemory
from warpsan.report.vocabulary import AMDGPU_IR, FENCE_FLAGS, Vocabulary

SPACES = {Lack.NO_LOCAL_FLAG: "shared", Lack.NO_GLOBAL_FLAG: "global"}
_FLAG_BITS = (*FENCE_FLAGS.values(), "CLK_IMAGE_MEM_FENCE")


def is_copy(party: Party) -> bool:
    return ".in_flight" in party.opcode or party.opcode.startswith("event.")


def why_flags_matter(words: Vocabulary) -> str:
    if words is AMDGPU_IR:
        return "`s.barrier` orders no memory by itself"
    return "OpenCL orders shared memory and global memory separately"


def explain_flag(miss: NearMiss, words: Vocabulary) -> tuple[Label, str]:
    space = SPACES[miss.lack]
    flag, what = FENCE_FLAGS[space], {"bar": "barrier", "fence": "fence"}.get(miss.opcode.partition(".")[0])
    if words is AMDGPU_IR:
        text = f"no fence at this {what or 'atomic'} covers {space} memory"
        cure = 'put `fence syncscope("workgroup") release` before it, and the same with `acquire` after it'
    elif what:
        text = f"this {what} lacks `{flag}`, so it does not order {space} memory"
        cure = f"add `{flag}` to the flags of the {what}"
    else:
        text = f"this atomic orders only its own address space, and not {space} memory"
        cure = f"give the atomic `memory_order_seq_cst`, or add an `atomic_work_item_fence` with `{flag}`"
    return Label(text, miss.stack, "near-miss", miss.opcode), cure


def narrow_scope(near_miss: Label) -> Label:
    group = "warp" if ".sub_group" in near_miss.opcode else "block"
    what = "fence" if near_miss.opcode.startswith("fence") else "atomic"
    return near_miss._replace(
        text=f"this {what} has {group} scope and the other thread is in another {group}"
    )


def _spelt(flags: int | str) -> str:
    return " | ".join(name for bit, name in enumerate(_FLAG_BITS) if int(flags) >> bit & 1) or "0"


def word_divergence(finding: Finding) -> Wording:
    first = finding.parties[0]
    group = "warp" if ".warp" in first.opcode else "block"
    what = f"{group} function" if ".implicit" in first.opcode else "barrier"
    texts = ["reached by {}"] * len(finding.parties)
    why = f"if one thread of a {group} reaches a {what}, all must reach that same one; a device may hang"
    cure = f"move the {what} out of the branch, or make the condition the same for the whole {group}"
    match finding.cause:
        case Cause.ENDED_BEFORE_BARRIER:
            headline = f"some threads end without reaching a {what}"
            ended = ",".join(map(str, listed(finding, "ended")))
            share = f"{number(finding, 'arrived'):,} of {number(finding, 'expected'):,} threads"
            texts = [f"reached by {share}, such as {{}}; thread ({ended}) has ended"]
            cure = f"let every thread reach the {what}: guard the work around it, and do not return early"
        case Cause.DIFFERENT_ITERATIONS:
            headline = f"threads reach one {what} on different trips of a loop"
            texts = ["reached by {}", "reached on another trip by {}"]
            cure = f"let every thread of the {group} call the {what} on every trip"
        case Cause.DIFFERENT_FLAGS:
            headline = "threads give different flags to one barrier"
            texts = [f"reached with `{_spelt(flags)}` by {{}}" for flags in listed(finding, "flags")]
            why = f"all threads of a {group} must give a barrier the same flags"
            cure = "give it every flag that any thread needs"
        case Cause.DIFFERENT_ARGUMENTS:
            headline = f"threads give different arguments to one {what}"
            texts = ["called by {}", "called with other arguments by {}"]
            why = f"the {group} makes this call as one, so the result is undefined unless all agree"
            cure = "compute the arguments without `get_local_id` or `get_global_id`"
        case _:
            headline = f"threads of one {group} wait at different {what}s"
    labels = (
        label(party, text.format(who(party))) for party, text in zip(finding.parties, texts, strict=True)
    )
    return Wording(headline, tuple(labels)[::-1], why, (cure,))


def word_copy(finding: Finding, place: NamedMemory) -> Wording:
    if finding.cause is Cause.EXIT_DURING_COPY:
        return Wording(
            "the kernel ends without waiting for an asynchronous copy",
            (label(finding.parties[0], "nothing waits for the event of this copy"),),
            "the copy may be cut short, or go on in shared memory that another block has been given",
            ("call `wait_group_events` on the event before the kernel ends",),
        )
    copy, other = finding.parties
    why = (
        "a copy has ended only when `wait_group_events` returns for its event; a barrier does not wait for it"
    )
    cure = "call `wait_group_events` on the event of this copy before the access"
    if copy.block != other.block:
        why = "the copy is another block's, and nothing orders the two"
        cure = "give each block its own part of the buffer, or split the kernel in two"
    headline = f"{place} is used while an asynchronous copy of it may be under way"
    return Wording(headline, (access_label(other), access_label(copy)), why, (cure,))
