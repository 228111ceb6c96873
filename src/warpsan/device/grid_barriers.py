"""Recognises the findings that concern a barrier across the grid, whether home-made or warpsan's own."""

from math import prod

from warpsan.device.transaction import Transaction
from warpsan.lowering.program import Program, Site
from warpsan.model import causes
from warpsan.model.findings import Circumstance, Finding
from warpsan.model.qualifiers import Space
from warpsan.source.frames import Frame, Stack
from warpsan.source.text import in_library, user_frames

_SHIPPED = ("warpsan/grid_barrier.cuh", "warpsan/gridsync/triton.py", "warpsan/gridsync/numba.py")
_COUNTER_BYTES = 8


def _is_shipped(stack: Stack) -> bool:
    return any(frame.file.endswith(_SHIPPED) for frame in stack)


def needs_cooperative_launch(program: Program) -> bool:
    return "%envreg1" in program.specials or any(_is_shipped(site.stack) for site in program.sites.values())


def marked(transaction: Transaction, findings: list[Finding]) -> list[Finding]:
    wait = _home_made_wait(transaction, findings)

    def mark(finding: Finding) -> Finding:
        if _is_wait(finding) and _is_shipped(finding.parties[0].stack):
            return finding.given(Circumstance.IN_GRID_BARRIER)
        if wait and _may_concern_barrier(finding):
            return finding._replace(grid_wait=wait)
        return finding

    return [mark(finding) for finding in findings]


def _home_made_wait(transaction: Transaction, findings: list[Finding]) -> Frame | None:
    """A poll of the user's own, in a launch that needs all its blocks at once or that counts them."""
    linked, launch = transaction.linked, transaction.launch
    if prod(launch.grid) == 1 or needs_cooperative_launch(linked.program):
        return None
    reached = [
        (site, linked.access(site))
        for site in linked.program.sites.values()
        if site.action in ("read", "atomic") and site.handler and site.stack in transaction.kernel.reached
    ]
    accesses = [(site, op) for site, op in reached if op.space != Space.SHARED]
    # By place, since Triton's loop polls the shared memory through which it hands out an atomic's result.
    places = {site.stack for site, op in reached if op.polls}
    polls = [site for site, _ in accesses if site.stack in places]
    if not (launch.cooperative or any(finding.cause.kind == "residency" for finding in findings)):
        # A ticket's result is used, and it is not compared with the size of the grid.
        knows_grid = "%nctaid.x" in linked.program.specials
        counting = (site for site, op in accesses if _adds(site) and (knows_grid or not op.observed))
        if all(site in polls for site in counting):
            return None
        polls = [site for site in polls if site.action == "read" or _adds(site)]  # the others take locks
    frames = (frame for site in polls for frame in user_frames(site.stack)[:1])
    return next((frame for frame in frames if not in_library(frame.file)), None)


def _is_wait(finding: Finding) -> bool:
    return isinstance(finding.cause, causes.EndlessWait | causes.Residency)


def _adds(site: Site) -> bool:
    from warpsan.model.effects.decoder import effect_of  # a clean, warm check does not need it

    return effect_of(site.opcode).operation in ("add", "inc")


def _may_concern_barrier(finding: Finding) -> bool:
    """A hang, a race between blocks, or a race on a shared scalar such as the count to wait for."""
    memory = finding.memory
    if _is_wait(finding):
        return True
    if not isinstance(finding.cause, causes.Unordered) or memory is None:
        return False
    if memory.space == "shared":
        return memory.size is not None and memory.size <= _COUNTER_BYTES
    return finding.parties[0].block != finding.parties[1].block
