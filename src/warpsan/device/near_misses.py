"""Why a race is not ordered: the launch is run again with instructions strengthened, to see which matter."""

from collections.abc import Iterator
from typing import NamedTuple

from warpsan.device.program import ACCESSES, Linked, patched
from warpsan.device.transaction import PROBE_STEPS, Transaction, finding_lines
from warpsan.engine.core.ops import GLOBAL_FLAG, LOCAL_FLAG, AccessOp, FenceOp, Op, OrderingOp
from warpsan.engine.library import engine
from warpsan.lowering.program import Site
from warpsan.model import causes
from warpsan.model.effects.decoder import effect_of
from warpsan.model.findings import Circumstance, Finding
from warpsan.model.parties import UNFENCED, Lack, NearMiss
from warpsan.model.qualifiers import Scope
from warpsan.native.guard import address_of_function
from warpsan.source.frames import Stack
from warpsan.source.text import in_library

MOST_PROBES = 64
# Where two cures would do, the later one here is named: it is closer to what the author meant.
CURES: dict[Lack, dict[str, int]] = {
    Lack.NO_ACQUIRE: {"acquires": 1},
    Lack.NO_RELEASE: {"releases": 1},
    Lack.WRITER_EXITED: {},
    Lack.NARROW_SCOPE: {"scope": Scope.DEVICE},
    Lack.WEAK_FLAG_STORE: {"strong": 1, "scope": Scope.DEVICE},
    Lack.WEAK_POLL: {"strong": 1, "scope": Scope.DEVICE, "read_only": 0},
    Lack.NO_LOCAL_FLAG: {"own_space": 0},
    Lack.NO_GLOBAL_FLAG: {"own_space": 0},
}
FLAGS = {Lack.NO_LOCAL_FLAG: LOCAL_FLAG, Lack.NO_GLOBAL_FLAG: GLOBAL_FLAG}


class Candidate(NamedTuple):
    lack: Lack
    site: Site


def _lacks(linked: Linked, site: Site, flag_stores: set[Stack]) -> Iterator[Lack]:
    if site.handler == "memory_fence" and FenceOp(linked.address + site.ops[0]).scope != Scope.DEVICE:
        yield Lack.NARROW_SCOPE
    if site.action not in ACCESSES or not site.handler:
        return
    op = linked.access(site)
    if not op.strong:
        if not (op.polls if op.reads else site.stack in flag_stores):
            return
        yield Lack.WEAK_POLL if op.reads else Lack.WEAK_FLAG_STORE
    elif op.scope != Scope.DEVICE:
        yield Lack.NARROW_SCOPE
    if op.writes and not op.releases:
        yield Lack.NO_RELEASE
    if op.reads and not op.acquires and (op.observed or not op.writes):
        yield Lack.NO_ACQUIRE


def _may_lack(linked: Linked, site: Site, flag: int) -> bool:
    """Whether the user chose what this orders, and the flag is not known to be part of it."""
    effect = effect_of(site.opcode)
    if not effect.opencl or effect.has("implicit") or not site.action:
        return False
    return _is_access(site) or any(not OrderingOp(linked.address + at).spaces & flag for at in site.ops)


def _is_access(site: Site) -> bool:
    return site.action not in ("fence", "barrier")


def _candidates(linked: Linked, reached: set[Stack], findings: list[Finding]) -> list[Candidate]:
    sites = [site for site in linked.program.sites.values() if site.stack in reached]
    polls = {site.stack for site in sites if site.action in ("read", "atomic") and linked.access(site).polls}
    races = [one for one in findings if isinstance(one.cause, causes.Unordered)]
    pairs = [{party.stack for party in race.parties} for race in races]
    flag_stores = {stack for pair in pairs if pair & polls for stack in pair}
    found = [Candidate(lack, site) for site in sites for lack in _lacks(linked, site, flag_stores)]
    exits = {one.parties[0].stack for one in findings if isinstance(one.cause, causes.ExitBeforeBarrier)}
    missed = [site for site in sites if site.action == "barrier" and site.stack in exits]
    found += [Candidate(Lack.WRITER_EXITED, site) for site in missed[:1]]
    for lack, flag in FLAGS.items():
        if any(race.memory and race.memory.space == UNFENCED[lack] for race in races):
            found += [Candidate(lack, site) for site in sites if _may_lack(linked, site, flag)]
    return sorted(found, key=lambda candidate: list(CURES).index(candidate.lack))


def _cures(linked: Linked, candidates: list[Candidate]) -> Iterator[tuple[Op, str, int]]:
    general = address_of_function(engine()["access"])
    for lack, site in candidates:
        is_access = _is_access(site)
        for offset in site.ops:
            op = (AccessOp if is_access else FenceOp)(linked.address + offset)
            cure = CURES[lack]
            if is_access:
                cure = cure | {"handler": general}
            elif lack in FLAGS:
                cure = {"spaces": OrderingOp(op.address).spaces | FLAGS[lack]}
            yield from ((op, field, value) for field, value in cure.items())


class NearMissSearch:
    def __init__(self, transaction: Transaction, findings: list[Finding]) -> None:
        self.transaction, self.linked = transaction, transaction.kernel.linked(False)
        self.candidates = _candidates(self.linked, transaction.kernel.reached, findings)
        self._races: dict[tuple[int, int, frozenset[int]], set[frozenset[object]] | None] = {}
        self._steps = 0

    def _is_ordered(
        self, lines: frozenset[object], seed: int, budget: int, cures: frozenset[int]
    ) -> bool | None:
        key = (seed, budget, cures)
        if key not in self._races:
            if len(self._races) == MOST_PROBES or self._steps > PROBE_STEPS:
                return None
            chosen = [self.candidates[index] for index in cures]
            with patched(_cures(self.linked, chosen)):
                exits_publish = any(candidate.lack == Lack.WRITER_EXITED for candidate in chosen)
                self._races[key] = self.transaction.probe(seed, budget, exits_publish=exits_publish)
            self._steps += self.transaction.pool.active[0].steps
        races = self._races[key]
        return None if races is None else lines not in races

    def explain(self, finding: Finding, budget: int) -> tuple[NearMiss, ...]:
        """A weak poll in the pair itself is a near miss whatever else is."""
        stacks = [party.stack for party in finding.parties]
        own = ((at, lack) for at, (lack, site) in enumerate(self.candidates) if site.stack in stacks)
        polls = {at for at, lack in own if lack == Lack.WEAK_POLL}
        chosen = [self.candidates[at] for at in sorted(polls | self._needed(finding, budget), reverse=True)]
        return tuple(NearMiss(lack, site.stack, site.opcode) for lack, site in chosen)

    def _only_accumulates(self, candidate: Candidate) -> bool:
        if candidate.lack != Lack.NO_RELEASE or candidate.site.action != "atomic":
            return False
        return not self.linked.access(candidate.site).observed

    def _needed(self, finding: Finding, budget: int) -> frozenset[int]:
        """The cures that the pair cannot do without. Out of probes, it claims none."""
        lines = finding_lines(finding)
        everything = frozenset(range(len(self.candidates)))
        # A release on every update of an array of totals is slow to follow, and is seldom the cure.
        likely = frozenset(at for at in everything if not self._only_accumulates(self.candidates[at]))
        for needed in (likely, everything):
            if needed and self._is_ordered(lines, finding.seed, budget, needed):
                break
        else:
            return frozenset()
        groups = [sorted(needed)]
        while groups:
            group = groups.pop()
            ordered = self._is_ordered(lines, finding.seed, budget, needed.difference(group))
            if ordered is None:
                return frozenset()
            if ordered:
                needed = needed.difference(group)
            elif half := len(group) // 2:
                groups += [group[half:], group[:half]]
        return needed


def with_near_misses(finding: Finding, misses: tuple[NearMiss, ...]) -> Finding:
    in_toolkit = all(party.stack and in_library(party.stack[-1].file) for party in finding.parties)
    return finding._replace(near_misses=misses).given(Circumstance.IN_TOOLKIT, in_toolkit)
