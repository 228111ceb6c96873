"""The one place that decides whether what was found is a hazard, a note, or a reason to give no verdict.

Other code only states facts: a finding's cause, its circumstances, and what was not modelled.
docs/findings.md gives users the same rules.
"""

from collections.abc import Collection

from warpsan.model import causes
from warpsan.model.findings import Circumstance, Finding
from warpsan.model.parties import Lack
from warpsan.model.qualifiers import Space
from warpsan.options import Options

_DEFAULTS = Options()


def judged(finding: Finding) -> Finding | str:
    """The finding under the cause that it is reported with, or else why the verdict is inconclusive."""
    if finding.unmodelled:
        return finding.unmodelled
    given = finding.circumstances
    if Circumstance.EQUAL_VALUES in given:
        return finding._replace(cause=causes.SameValue())
    if not isinstance(finding.cause, causes.Unordered):
        return finding
    if finding.repeated_indices:
        return finding._replace(
            cause=causes.DuplicateIndices(buffers=finding.repeated_indices), near_misses=()
        )
    if Circumstance.REPLICATED_LANES in given and _is_read_then_write_in_a_warp(finding):
        return finding._replace(cause=causes.WarpReadThenWrite(), near_misses=())
    if Circumstance.IN_TOOLKIT in given and _is_read_before_a_relaxed_flag(finding):
        return finding._replace(cause=causes.RelaxedInLibrary())
    return finding


def is_only_counted(finding: Finding) -> bool:
    """Whether it is a note that a report only counts, since it lies in code that no user wrote."""
    given = finding.circumstances
    if Circumstance.IN_FRAMEWORK in given:
        return finding.cause.is_note or Circumstance.COMPILERS_MEMORY in given
    if Circumstance.COMPILERS_MEMORY in given:
        return finding.cause.is_note or _is_one_store(finding)
    return False


def is_listed(finding: Finding, options: Options) -> bool:
    return options.strict or not is_only_counted(finding)


def is_allowed(cause: "causes.Cause | type[causes.Cause]", options: Options) -> bool:
    return cause.kind in options.allow or cause.slug in options.allow


def cause_counts(cause: "causes.Cause | type[causes.Cause]", options: Options) -> bool:
    return (options.strict or not cause.is_note) and not is_allowed(cause, options)


def counts(finding: Finding, options: Options = _DEFAULTS) -> bool:
    """Whether it fails the check, unless it is suppressed. With no options, whether it is no mere note."""
    return is_listed(finding, options) and cause_counts(finding.cause, options)


def distinct(found: Collection[Finding], options: Options) -> list[Finding]:
    """The findings to list. One that is only a symptom of a race is reported as that race."""
    listed = [finding for finding in found if is_listed(finding, options)]
    races = [one for one in listed if _has_symptoms(one) and counts(one, options)]
    return [finding for finding in listed if not any(is_symptom(finding, race) for race in races)]


def is_symptom(finding: Finding, race: Finding) -> bool:
    """Whether this is the same race, seen with its two accesses in the other order."""
    if isinstance(finding.cause, causes.Unordered):
        same_lines = {party.stack for party in finding.parties} == {party.stack for party in race.parties}
        return isinstance(race.cause, causes.StillInFlight) and same_lines
    if finding.cause.kind != "uninitialised-read" or not _has_symptoms(race):
        return False
    load = finding.parties[0]
    loads = [party for party in race.parties if (party.stack, party.action) == (load.stack, load.action)]
    return len(loads) == 1 and race.parties[0].stack != race.parties[1].stack


def _has_symptoms(finding: Finding) -> bool:
    return isinstance(finding.cause, causes.Unordered | causes.StillInFlight)


def _is_read_then_write_in_a_warp(finding: Finding) -> bool:
    """Any update in place of a block smaller than a warp has this shape, since lanes hold copies."""
    warps = {(party.block, party.warp) for party in finding.parties}
    effects = (party.effect for party in finding.parties)
    are_weak = all(
        one.is_access and one.space is Space.GLOBAL and not one.semantics.strong for one in effects
    )
    return len(warps) == 1 and are_weak and [party.action for party in finding.parties] == ["read", "write"]


def _is_read_before_a_relaxed_flag(finding: Finding) -> bool:
    """In place, CUB trusts a dependency to keep a load before a relaxed flag. No user can mend that."""
    lacks = {miss.lack for miss in finding.near_misses}
    return bool(lacks) and lacks <= {Lack.NO_RELEASE, Lack.NO_ACQUIRE} and finding.parties[0].action == "read"


def _is_one_store(finding: Finding) -> bool:
    """Every thread stores its copy of a reduction, and fused rounding can make the copies differ."""
    stores = {(party.action, party.stack, party.opcode, party.block) for party in finding.parties}
    return (
        isinstance(finding.cause, causes.Unordered)
        and len(stores) == 1
        and finding.parties[0].action == "write"
        and not finding.parties[0].effect.is_asynchronous
    )
