"""Why no barrier stands between the two accesses of a race."""

import os

from warpsan.languages.okl.syntax.kernels import OklKernel
from warpsan.languages.okl.syntax.model import BarrierSite, Parallel, Statement
from warpsan.languages.okl.syntax.sites import Placement, names_shared
from warpsan.markers import Strength
from warpsan.model.findings import Cause, Facts, Finding
from warpsan.source.frames import Frame


def omission(finding: Finding, kernel: OklKernel, placement: Placement, *, automatic: bool) -> Facts:
    """The fact `omission`: a reason, and the line that it speaks of. `automatic`: OCCA's barriers are on."""
    parties = finding.parties
    if finding.cause is not Cause.UNORDERED or parties[0].block != parties[1].block:
        return ()
    order = list(kernel.loop.walk())
    nests = [_loops_around(party.stack[-1], kernel.loop) if party.stack else [] for party in parties]
    for party, nest in zip(parties, nests, strict=True):
        if party.stack and not nest and party.action == "write":
            return (("omission", ("outside", party.stack[-1].line)),)
    if not all(nests):
        return ()
    apart = next((pair for pair in zip(*nests, strict=False) if pair[0] is not pair[1]), None)
    first, second = sorted(apart or (nests[0][0], nests[1][0]), key=order.index)
    between = [one for one in order[order.index(first) : order.index(second)] if isinstance(one, BarrierSite)]
    if first is second:
        if not _in_serial_loop(first, order) or _barrier_after(first, order, placement):
            return (("omission", ("same-loop", first.frame.line)),)
    elif any(placement.get(site) is Strength.BLOCK for site in between) and _in_serial_loop(second, order):
        first = second  # the race goes round the serial loop
    if strength := _barrier_after(first, order, placement):
        reason = "warp" if strength is Strength.WARP else "bypassed"
    elif not automatic:
        reason = "switched-off"
    else:
        reason = _by_rule(first, finding) if first in (nest[0] for nest in nests) else "nested"
    return (("omission", (reason, first.frame.line)),)


def _loops_around(frame: Frame, statement: Statement) -> list[Parallel]:
    """The @inner loops, outermost first, round the last statement to begin on this line or before it."""
    begun = [
        one
        for body in statement.bodies()
        for one in body.statements
        if not isinstance(one, BarrierSite)
        and one.frame.line <= frame.line
        and os.path.abspath(one.frame.file) == os.path.abspath(frame.file)
    ]
    own = [statement] if isinstance(statement, Parallel) and statement.inner else []
    return own + (_loops_around(frame, begun[-1]) if begun else [])


def _in_serial_loop(loop: Parallel, order: list[Statement]) -> bool:
    return any(isinstance(one, BarrierSite) and one.follows is loop and one.depth for one in order)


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
    return "pointer" if finding.memory and finding.memory.space == "shared" else "global"
