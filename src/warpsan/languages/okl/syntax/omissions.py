"""Why no barrier stands between the two accesses of a race."""

import os

from warpsan.languages.okl.syntax.ast import BarrierSite, Parallel, Statement
from warpsan.languages.okl.syntax.kernels import OklKernel
from warpsan.languages.okl.syntax.sites import Placement, names_shared
from warpsan.markers import Strength
from warpsan.model import causes
from warpsan.model.findings import Finding
from warpsan.model.origins import Advice
from warpsan.source.frames import Frame

_ADD = "put `@barrier();` after that loop"
# By reason: why, and the cure.
_OMISSIONS = {
    "global": ("OCCA adds no barrier after {loop}, as it names no `@shared` variable", _ADD),
    "pointer": (
        "OCCA adds no barrier after {loop}, as it reaches shared memory only through a pointer",
        _ADD,
    ),
    "last-in-block": ("OCCA adds no barrier after {loop}, as it is the last of its block", _ADD),
    "nested": ("OCCA adds no barrier after {loop}, as it lies inside another `@inner` loop", _ADD),
    "outside": (
        "line {line} lies outside the `@inner` loops, so every thread of the block runs it",
        "move it into an `@inner` loop, under an `if` that picks one thread",
    ),
    "nobarrier": ("`@nobarrier` takes away the barrier after {loop}", "remove that `@nobarrier`"),
    "switched-off": ("OCCA's own barriers are off, and none is written after {loop}", _ADD),
    "warp": ("the barrier after {loop} orders only the threads of one warp", "make it `@barrier();`"),
    "bypassed": ("no barrier lies on the path that these threads took from {loop}", _ADD),
    "same-loop": (
        "both accesses are in {loop}, whose iterations run at once",
        "give each iteration its own element, use `@atomic`, or split the loop in two",
    ),
}


def _advice(reason: str, line: int) -> Advice:
    why, cure = _OMISSIONS[reason]
    return Advice(why.format(loop=f"the `@inner` loop on line {line}", line=line), cure)


def omission(finding: Finding, kernel: OklKernel, placement: Placement, *, automatic: bool) -> Advice | None:
    """`automatic`: OCCA's barriers are on."""
    parties = finding.parties
    if not isinstance(finding.cause, causes.Unordered) or parties[0].block != parties[1].block:
        return None
    order = list(kernel.loop.walk())
    nests = [_loops_around(party.stack[-1], kernel.loop) if party.stack else [] for party in parties]
    for party, nest in zip(parties, nests, strict=True):
        if party.stack and not nest and party.action == "write":
            return _advice("outside", party.stack[-1].line)
    if not all(nests):
        return None
    apart = next((pair for pair in zip(*nests, strict=False) if pair[0] is not pair[1]), None)
    first, second = sorted(apart or (nests[0][0], nests[1][0]), key=order.index)
    between = [one for one in order[order.index(first) : order.index(second)] if isinstance(one, BarrierSite)]
    in_serial_loop = {site.follows for site in kernel.sites if site.depth}
    if first is second:
        if first not in in_serial_loop or _barrier_after(first, order, placement):
            return _advice("same-loop", first.frame.line)
    elif any(placement.get(site) is Strength.BLOCK for site in between) and second in in_serial_loop:
        first = second  # the race goes round the serial loop
    if strength := _barrier_after(first, order, placement):
        reason = "warp" if strength is Strength.WARP else "bypassed"
    elif not automatic:
        reason = "switched-off"
    else:
        reason = _by_rule(first, finding) if first in (nest[0] for nest in nests) else "nested"
    return _advice(reason, first.frame.line)


def _loops_around(frame: Frame, statement: Statement) -> list[Parallel]:
    """The @inner loops, outermost first, round the last statement to begin on this line or before it."""
    begun = [
        one
        for one in statement.children()
        if not isinstance(one, BarrierSite)
        and one.frame.line <= frame.line
        and os.path.abspath(one.frame.file) == os.path.abspath(frame.file)
    ]
    own = [statement] if isinstance(statement, Parallel) and statement.inner else []
    return own + (_loops_around(frame, begun[-1]) if begun else [])


def _barrier_after(loop: Parallel, order: list[Statement], placement: Placement) -> Strength:
    """The strongest before the next @inner loop."""
    strength, inside = Strength.NONE, set(loop.walk())
    for statement in (one for one in order[order.index(loop) :] if one not in inside):
        if isinstance(statement, Parallel):
            break
        if isinstance(statement, BarrierSite):
            strength = max(strength, placement.get(statement, Strength.NONE))
    return strength


def _by_rule(loop: Parallel, finding: Finding) -> str:
    if loop.nobarrier:
        return "nobarrier"
    if names_shared(loop):
        return "last-in-block"
    return "pointer" if finding.space == "shared" else "global"
