"""Tries one cure after another, until a draft compiles and has no hazard."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain

from warpsan.errors import BadInput, Unsupported
from warpsan.model import causes
from warpsan.model.findings import Finding
from warpsan.repair import barriers
from warpsan.repair.barriers import Aim
from warpsan.repair.drafts import Draft
from warpsan.repair.placement.search import MISPLACED, RACES, may_need_a_barrier
from warpsan.repair.places import placing
from warpsan.repair.rewrites.atomics import made_atomic
from warpsan.repair.rewrites.masks import mask_cures
from warpsan.repair.rewrites.openings import opened
from warpsan.repair.rewrites.orderings import ordering_cures
from warpsan.source.edits import Edit, applied
from warpsan.source.mangling import function_name

MOST_DRAFTS = 24


class Mender:
    def __init__(self, *, trim: bool) -> None:
        self.trim = trim
        self.stuck: list[Finding] = []  # what the last attempt left, on the user's own lines
        self.rejected: list[str] = []  # what was wrong with the last draft that had no hazard
        self.gave_up: str | None = None  # why barriers could not be trimmed
        self._tried: set[str] = set()
        self._is_thorough = False  # the prover's hazards have had their turn

    def mended(self, draft: Draft) -> Draft | None:
        hazards = draft.hazards
        if not hazards and not self._is_sound(draft):
            return None
        if not hazards and not self.trim:
            return self._for_other_inputs(draft, draft)
        before = _symptoms(draft)
        for changed in self._drafts(draft, chain(ordering_cures(draft, hazards), mask_cures(draft, hazards))):
            if not before <= _symptoms(changed) and (found := self.mended(changed)):
                return found
        if hazards and not any(isinstance(finding.cause, (*RACES, *MISPLACED)) for finding in hazards):
            return None
        found = self._with_barriers(draft, barriers.scope_of(draft, [] if self.trim else hazards), Aim.CLEAN)
        return self._for_other_inputs(draft, found) if found else None if hazards else draft

    def _for_other_inputs(self, draft: Draft, clean: Draft) -> Draft:
        """`clean` came from `draft`. If the prover finds that it lacks barriers, the search starts again."""
        findings = clean.proof.findings.values() if clean.is_bare and not self._is_thorough else ()
        if not any(may_need_a_barrier(finding) and clean.counts(finding) for finding in findings):
            return clean
        self._is_thorough, self._tried = True, set()
        return self._with_barriers(draft, barriers.scope_of(draft, []), Aim.OTHER_INPUTS) or clean

    def _is_sound(self, draft: Draft) -> bool:
        """A patch must not make the check stop short, or the program fail."""
        results, first = draft.results, draft.first.results
        if draft is draft.first:
            return True
        is_proved = results.gaps and _is_proved(draft)
        self.rejected = ([] if is_proved else results.gaps) + ([] if first.failures else results.failures)
        return not self.rejected

    def _is_new(self, text: str) -> bool:
        is_new = text not in self._tried and len(self._tried) < MOST_DRAFTS
        self._tried.add(text)
        return is_new

    def _drafts(self, draft: Draft, cures: Iterable[Iterable[Edit]]) -> Iterator[Draft]:
        """Those that are new and compile."""
        for edits in cures:
            text = applied(draft.text, edits)
            if text != draft.text and self._is_new(text) and _runs(changed := draft.changed(text)):
                yield changed

    def _with_barriers(self, draft: Draft, scope: barriers.SearchScope, aim: Aim) -> Draft | None:
        places, solution = barriers.search(draft, scope, aim, trim=self.trim)
        self.gave_up = solution.gave_up
        if not (solution.stuck or solution.blocked):
            found = self._placed(draft, list(placing(draft.syntax, places, solution)))
        else:
            self.stuck = [draft.in_original(finding) for finding in solution.stuck]
            if atomic := self._made_atomic(draft, solution.stuck):
                return self.mended(atomic)
            # With barriers in place, a race may show what else it lacks.
            cures = ordering_cures(draft, [one for one in solution.stuck if one.near_misses])
            found = next(filter(None, map(self.mended, self._drafts(draft, cures))), None)
        if found or not (solution.stuck or solution.misplaced):
            return found
        if (text := opened(draft, places, solution)) != draft.text and self._is_new(text):
            with suppress(Unsupported):  # the rewrite does not compile
                return self._with_barriers(draft.changed(text), scope, aim)
        return None

    def _placed(self, draft: Draft, edits: list[Edit]) -> Draft | None:
        placed = draft.changed(applied(draft.text, edits)) if edits else draft
        if not _runs(placed):
            return None
        self.stuck = [placed.in_original(finding) for finding in placed.hazards]
        if not placed.hazards:
            return placed if self._is_sound(placed) else None
        # Those races may have hidden other faults.
        return self.mended(placed) if edits and self._is_new(placed.text) else None

    def _made_atomic(self, draft: Draft, stuck: Sequence[Finding]) -> Draft | None:
        kernels = dict.fromkeys(_kernel(finding) for finding in stuck if not finding.near_misses)
        cures = {name: made_atomic(draft, [one for one in stuck if _kernel(one) == name]) for name in kernels}
        for changed in self._drafts(draft, [[edit for edits in cures.values() for edit in edits]]):
            # An atomic that leaves its kernel with a hazard is no repair: the `+=` was meant for one thread.
            if not any(cures.get(_kernel(finding)) for finding in changed.hazards):
                return changed
        return None


def provable(clean: Draft, *, trim: bool) -> Draft:
    """With any barriers that are all it lacks for a proof, though no run shows what they order.

    A racing load whose value goes unused is no finding, and some kernels cannot be run by themselves.
    """
    if not clean.is_bare or clean.proof.findings or not (clean.proof.gaps and clean.results.launches):
        return clean
    with suppress(Unsupported):
        places, solution = barriers.search(clean, barriers.scope_of(clean, []), Aim.PROVED, trim=trim)
        placed = clean.changed(applied(clean.text, placing(clean.syntax, places, solution)))
        if solution.proved and _runs(placed) and not placed.hazards and _is_proved(placed):
            return placed
    return clean


def _is_proved(draft: Draft) -> bool:
    return draft.is_bare and bool(draft.proof.proved) and not (draft.proof.gaps or draft.proof.findings)


def _kernel(finding: Finding) -> str:
    """A mangled name may depend on the path of the draft."""
    return function_name(finding.kernel).qualified


def _runs(draft: Draft) -> bool:
    with suppress(BadInput):
        return bool(draft.results.launches)
    return False


def _symptoms(draft: Draft) -> set[object]:
    found = [draft.in_original(finding) for finding in draft.hazards]
    return {
        (draft.results.key(finding), frozenset(miss.lack for miss in finding.near_misses))
        for finding in found
        if not isinstance(finding.cause, causes.Uninitialised)
    }
