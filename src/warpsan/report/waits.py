"""Wording for waits and cache invalidations that AMDGPU code lacks."""

from warpsan.model.findings import Cause, Finding
from warpsan.model.parties import Party
from warpsan.report.data import Suggestion
from warpsan.report.phrases import Wording, label, listed, number, position
from warpsan.report.places import NamedMemory
from warpsan.source import text
from warpsan.source.frames import Frame

_FENCES = (
    'put `__builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup")` before a bare '
    "`__builtin_amdgcn_s_barrier()`, and the acquire fence after it"
)


def word(finding: Finding, _place: NamedMemory) -> Wording:
    barrier, earlier, later = finding.parties
    target, space, counter, missing = (
        listed(finding, name)[0] for name in ("target", "space", "counter", "cure")
    )
    add = f"add `{missing}` {'before' if counter else 'after'} `{barrier.opcode}`"
    at_barrier = f"no `{missing}` {'before' if counter else 'after'} this barrier"
    at_earlier = (
        f"`{earlier.opcode}` may still be in flight" if counter else f"`{earlier.opcode}` writes here"
    )
    at_later = f"another wave may then {_does(later)}"
    match finding.cause:
        case Cause.NO_INVALIDATE:
            headline = "a load after a barrier may see stale global memory"
            why = (
                f"on {target} the waves of a workgroup may run on CUs with separate caches, "
                "and on some path nothing invalidates this one's between the barrier and the load"
            )
        case Cause.BEFORE_BARRIER_WAIT:
            headline = f"{space} is used between the two halves of a split barrier"
            at_barrier, at_earlier = (
                "this only signals that the wave has come",
                f"`{earlier.opcode}` writes here",
            )
            at_later = f"`{later.opcode}` runs before any `s_barrier_wait`"
            why = "other waves may not have signalled yet, and no access follows the wait"
            add = f"put `s_barrier_wait -1` before `{later.opcode}`"
        case Cause.IN_FLIGHT_IN_CU_MODE:
            headline = "a global store may be in flight at a barrier"
            why = (
                f"on {target} the workgroup's own waves see it in order; "
                "it matters only if one of them then releases it to other workgroups"
            )
        case Cause.LDS_ONLY_BARRIER:
            headline = "a barrier orders LDS, but not the global memory that is used on both sides of it"
            why = f"on {target} that is right only if waves touch different bytes, which is not proved"
            add = f"if waves exchange global data here, {add}"
        case Cause.PIPELINED_COPY:
            headline = "a global-to-LDS load stays in flight across a barrier"
            why = (
                "an earlier copy is complete, and this one has a later barrier, as in a pipeline; "
                "that is right only if they fill different parts of LDS, which is not proved"
            )
            add = f"if its data is read before the next barrier, {add}"
        case _:
            headline = f"an access to {space} may still be in flight at a barrier"
            why = (
                f"on {target} a barrier does not wait for memory, and on some path "
                f"no wait on `{counter}` covers `{earlier.opcode}` before `{barrier.opcode}`"
            )
    labels = (label(barrier, at_barrier), label(earlier, at_earlier), label(later, at_later))
    if number(finding, "compiled"):
        fault = f"if the barrier has its fences, the compiler is at fault; {_inline(missing, counter)}"
        return Wording(headline, labels, why, (fault, _FENCES))
    source = listed(finding, "source")
    details = (f"the barrier comes from {position(Frame(str(source[0]), int(source[1])))}",) if source else ()
    plain = finding.cause in (Cause.NOT_WAITED_FOR, Cause.NO_INVALIDATE)
    suggestion = _suggestion(barrier.stack[0], str(missing), before=bool(counter)) if plain else None
    return Wording(headline, labels, why, (add,), details, suggestion)


def _does(party: Party) -> str:
    return "use it after this return" if party.opcode.startswith("s_setpc") else f"run `{party.opcode}`"


def _inline(missing: int | str, counter: int | str) -> str:
    return f'add `__asm__ volatile("{missing}" ::: "memory")` {"before" if counter else "after"} it'


def _suggestion(barrier: Frame, code: str, *, before: bool) -> Suggestion | None:
    head = text.line(barrier)[: barrier.column - 1]
    if head.strip():  # a label, which a line put above would not follow
        return None
    return Suggestion(Frame(barrier.file, barrier.line + (not before)), head.expandtabs(4) + code)
