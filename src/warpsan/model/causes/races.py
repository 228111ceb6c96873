"""Data races between ordinary accesses."""

import re

from warpsan.markers import Strength
from warpsan.model.causes.near_misses import with_near_misses
from warpsan.model.causes.record import ACCESS, Cause, Wording
from warpsan.model.causes.scene import Scene, is_group_copy, operation
from warpsan.model.effects.effect import Kind
from warpsan.model.parties import UNFENCED, Party
from warpsan.source.frames import lines_of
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


class _Race(Cause):
    kind = "data-race"
    parties = (ACCESS, ACCESS)
    headline = "unordered {pair} of {place}"

    def names(self, scene: Scene) -> dict[str, object]:
        first, second = (_NOUNS.get(party.action, f"`{party.action}`") for party in scene.parties)
        reads = any(party.action in ("read", "poll") for party in scene.parties)
        return {
            "pair": f"{first}s" if first == second else f"{first} and {second}",
            "effect": "the read may see either value" if reads else "either value may be the one that stays",
        }


class Unordered(_Race, slug="unordered"):
    summary = "the usual case"
    is_racing_load = True
    has_flags: bool = False  # whether the kernel synchronises by flags at all

    def wording(self, scene: Scene) -> Wording:
        if scene.near_misses:
            why = "the synchronisation between these {thread}s falls short, so {effect}"
            if all(miss.lack in UNFENCED for miss in scene.near_misses):
                why = "{why_unfenced}, so {effect}"
            return with_near_misses(self.say(scene, why, "")._replace(cures=()), scene)
        earlier, later = scene.parties
        own_cure = scene.words.race_cure(earlier, later) if scene.words.race_cure else ""
        if special := _of_mbarrier_or_copy(earlier, later):
            return self.say(scene, special[0], own_cure or special[1])
        why, cure, call = self._by_distance(scene)
        if own_cure:
            cure = own_cure
        elif "atomic" in (earlier.action, later.action):
            cure = "make both accesses atomic and of one size, or " + cure
        elif lines_of(user_frames(earlier.stack)) == lines_of(user_frames(later.stack)):
            apart = f"read into a variable, call `{call}`, then write" if call else cure
            cure = _cure_on_one_line(scene, apart)
        else:
            return self.say(scene, why, cure)._replace(barrier=call and scene.words.statement(call))
        return self.say(scene, why, cure)

    def _by_distance(self, scene: Scene) -> tuple[str, str, str | None]:
        """Why, the cure, and the barrier that reaches both threads if there is one."""
        (earlier, later), words = scene.parties, scene.words
        if earlier.block != later.block and scene.space == "shared":
            return (
                "no cluster barrier orders these two blocks, so {effect}",
                "put `cluster.sync()` between the two accesses, where every thread of the cluster reaches it",
                "cluster.sync()",
            )
        if earlier.block != later.block and self.has_flags:
            return (
                "no release that follows the first access reaches an acquire before the second, so {effect}",
                "wait for a flag that the first {block} sets afterwards; if one {thread} signals or waits "
                "for its {block}, put `{barrier}` before its fence or after its wait",
                None,
            )
        if earlier.block != later.block:
            return "{why_apart}, so {effect}", "{cure_apart}", None
        if earlier.warp != later.warp or not words.warp_barrier:
            return (
                "no barrier or release/acquire pair orders these {thread}s, so {effect}",
                "put `{barrier}` between the two accesses, where every {thread} of the {block} reaches it",
                words.barrier(Strength.BLOCK, [scene.space]),
            )
        return (
            "the {lane}s of a {warp} do not move in step, and nothing orders these two, so {effect}",
            "put `{warp_barrier}` between the two accesses, or `{barrier}` if other {warp}s share the data",
            words.warp_barrier,
        )


def _of_mbarrier_or_copy(earlier: Party, later: Party) -> tuple[str, str] | None:
    if later.action == "init" and earlier.action in ("wait", "arrive"):
        return (
            "the mbarrier is reset here, and nothing shows that the other thread has finished with it",
            "put a barrier between its last use and the reset",
        )
    if "init" in (earlier.action, later.action):
        return (
            "an mbarrier's initialisation is an ordinary write, and nothing orders it before this use",
            "put a barrier after `mbarrier.init`: `cluster.sync()` if other blocks use it",
        )
    if is_group_copy(later) and earlier.block == later.block:
        why = "an asynchronous copy waits for no {thread}, and any of them may start it"
        return why, "put `{barrier}` before the copy"
    if operation(later) and not is_group_copy(later):
        return (
            "a {operation} follows only what its issuer has seen, "
            "and nothing orders the other access before it",
            "before the {operation} is issued, wait until every thread has finished with this data",
        )
    return None


def _cure_on_one_line(scene: Scene, apart: str) -> str:
    earlier, later = scene.parties
    if earlier.action == later.action == "write":
        return "let one {thread} write it, give each {thread} its own element, or use {an_atomic}"
    if earlier.block == later.block and _names_several_elements(later, scene.place.name):
        return (
            "if the read is for the new value, as in a loop's next round, put `{barrier}` after this "
            "statement, where every {thread} reaches it; if for the old one, also read into a variable and "
            "put another before the write. `warpsan fix` can place them"
        )
    return "to accumulate, use {an_atomic_add}; otherwise " + apart


def _names_several_elements(party: Party, name: str | None) -> bool:
    """As `s[t] += s[t + k]` does, which no atomic would cure."""
    code = "".join("".join(code_line(frame).split()) for frame in user_frames(party.stack)[:1])
    return name is not None and len(set(re.findall(rf"{re.escape(name)}((?:\[[^]]*\])+)", code))) > 1


class BetweenStreams(_Race, slug="between-streams"):
    summary = "launches or copies in streams that nothing orders"
    earlier: str
    later: str
    why = (
        "they were issued to {self.earlier} and {self.later}, "
        "and no event or synchronisation lies between them"
    )
    cure = "use one stream, or call `{record_event}` after the first and `{wait_event}` before the second"


class BeforeDependencyWait(_Race, slug="before-dependency-wait"):
    summary = "a dependent launch touches data before cudaGridDependencySynchronize()"
    why = "programmatic stream serialisation lets this kernel start before the previous one has ended"
    cure = "call `cudaGridDependencySynchronize()` before this access"


class _ReadOnly(_Race):
    headline = "read-only load of {place} before it is written"

    def wording(self, scene: Scene) -> Wording:
        load, cure = "`ld.global.nc`", "load it normally: {plain_load}"
        if any(party.effect.kind is Kind.TEXTURE for party in scene.parties):
            load = "a texture fetch"
            cure = "read it through a surface or a pointer, or fetch it in a later launch"
        why = (
            f"{load} may be served from a cache that no barrier or fence updates, "
            "so its data must stay unwritten for the whole launch"
        )
        return self.say(scene, why, cure)


class StaleReadOnlyLoad(_ReadOnly, slug="stale-read-only-load"):
    summary = "__ldg, a const __restrict__ load or a texture fetch of data that the launch wrote"
    is_racing_load = True
    headline = "read-only load of {place} after it is written"


class ReadOnlyDataOverwritten(_ReadOnly, slug="read-only-data-overwritten"):
    summary = "after a read-only load, another thread writes the data in the same launch"


class ReadOnlyDataWritten(_ReadOnly, slug="read-only-data-written", is_note=True):
    summary = "after a read-only load, the same thread writes the data"


class RelaxedInLibrary(_Race, slug="relaxed-in-library", is_note=True):
    summary = "CUB or Thrust works in place behind relaxed flags"
    why = "NVIDIA's library relies on relaxed flags to order these, which PTX does not promise"
    cure = "give the algorithm separate input and output ranges, if you need the guarantee"


class SameValue(_Race, slug="same-value", is_note=True):
    summary = "unordered stores that all write one value"
    is_racing_load = True
    headline = "unordered {pair} of {place}, with one value"
    why = "{standard} calls this a race, though every order leaves the same value"
    cure = "let one {thread} store it, or use an atomic store"


class WarpReadThenWrite(_Race, slug="warp-read-then-write", is_note=True):
    summary = "one warp of a Triton program reads an element, then overwrites it"
    headline = "unordered {pair} of {place}, within one warp"
    why = "PTX calls this a race, though Triton has a whole warp issue the read before the write"
    cure = "to be safe, put `{barrier}` between the two accesses"


class DuplicateIndices(_Race, slug="duplicate-indices", is_note=True):
    summary = "a bare kernel races only if an index buffer repeats a value"
    buffers: tuple[str, ...]
    headline = "{pair} of {place} race if {buffers} has duplicates"
    why = "the address comes from loaded values; there was no race while they were all distinct"
    cure = "if values can repeat, use {an_atomic}"

    def names(self, scene: Scene) -> dict[str, object]:
        return super().names(scene) | {"buffers": " or ".join(f"`{name}`" for name in self.buffers)}
