"""What may come before and after each barrier, over all paths."""

from collections.abc import Iterable
from enum import IntEnum, auto
from functools import cached_property
from typing import NamedTuple, TypeVar

from warpsan.languages.amdgpu.assembly.effects import (
    GLOBAL,
    LDS,
    BarrierEffect,
    QueuedOp,
    WaitCount,
    WaveAccess,
)
from warpsan.languages.amdgpu.assembly.graph import AsmBlock, AsmGraph

Key = TypeVar("Key")

_OLDEST = 64  # more than any counter holds
COMPLETE = _OLDEST + 1


class Fact(NamedTuple):
    """Where paths meet, the fact of lower rank is kept."""

    rank: int  # of an earlier access: how many have followed it in its queue, or COMPLETE
    place: int = 0
    other: int = 0  # the wait that completed an earlier access; where the barrier is passed, for a later one


class CopyAge(IntEnum):
    OLDEST = auto()  # its rank is minus the age of the oldest global-to-LDS load in flight
    LANDED = auto()  # its rank is one of the three below


# On every path a copy has completed: not so; before a barrier, and no LDS has been read since; just now.
NONE_LANDED, _PUBLISHED, _FRESH = range(3)


class When(IntEnum):
    NEXT = auto()  # before the wave next passes a barrier
    AFTER = auto()  # between that barrier and the one after it
    CACHED = auto()  # a load with no invalidation before it
    CACHED_AFTER = auto()  # the same, counted from where the wave next passes a barrier


Earlier = dict[WaveAccess | CopyAge, Fact]  # accesses since the last barrier, and older ones still in flight
# A counter's name stands for a wait for 0 on it that an LDS read follows.
Later = dict[tuple[When, WaveAccess | BarrierEffect | str], Fact]
Accesses = list[tuple[WaveAccess, Fact]]

_BEYOND = {When.NEXT: When.AFTER, When.CACHED: When.CACHED_AFTER}


class AsmBarrier(NamedTuple):
    place: int
    block: AsmBlock
    earlier: Earlier
    later: Later

    def before(self, space: str) -> Accesses:
        return _accesses(self.earlier.items(), space)

    def after(self, space: str, when: When = When.AFTER) -> Accesses:
        return _after(self.later, space, when)


def _accesses(facts: Iterable[tuple[object, Fact]], space: str) -> Accesses:
    return [(key, fact) for key, fact in facts if isinstance(key, WaveAccess) and key.space == space]


def _after(later: Later, space: str, when: When) -> Accesses:
    return _accesses(((key, fact) for (time, key), fact in later.items() if time is when), space)


class BarrierPaths:
    def __init__(self, graph: AsmGraph) -> None:
        self._graph = graph
        start: Earlier = {CopyAge.LANDED: Fact(NONE_LANDED)}
        end: Later = {}
        entries = graph.solve(start, _forwards, _join)
        exits = graph.solve(end, _backwards, _join, backwards=True)
        self.barriers: list[AsmBarrier] = []
        self._bits: dict[AsmBlock, int] = {}  # a bit for each barrier in the block
        for block in graph.blocks:
            if places := [place for place, effect in block.steps if effect is BarrierEffect.SIGNAL]:
                earlier: list[Earlier] = []
                later: list[Later] = []
                _forwards(block, entries[block], earlier)
                _backwards(block, exits[block], later)
                self._bits[block] = (1 << len(places)) - 1 << len(self.barriers)
                for place, before, after in zip(places, earlier, reversed(later), strict=True):
                    self.barriers.append(AsmBarrier(place, block, before, after))

    def elsewhere(self, index: int, space: str) -> Accesses:
        """The accesses after barriers on other branches, where other waves may meet this one."""
        block = self.barriers[index].block
        unrelated = ~(self._behind[block] | self._bits[block] | self._ahead[block])
        return [
            (access, self.barriers[(bits & unrelated).bit_length() - 1].later[When.AFTER, access])
            for access, bits in self._followed_by.items()
            if access.space == space and bits & unrelated
        ]

    def lds_read_after_a_later_barrier(self, index: int) -> bool:
        block = self.barriers[index].block
        ahead = self._ahead[block] | self._bits[block] >> index + 1 << index + 1
        return any(bits & ahead for one, bits in self._followed_by.items() if one.space == LDS and one.reads)

    @cached_property
    def _followed_by(self) -> dict[WaveAccess, int]:
        found: dict[WaveAccess, int] = {}
        for index, barrier in enumerate(self.barriers):
            for access, _ in (*barrier.after(LDS), *barrier.after(GLOBAL)):
                found[access] = found.get(access, 0) | 1 << index
        return found

    @cached_property
    def _behind(self) -> dict[AsmBlock, int]:
        return self._reached(backwards=False)

    @cached_property
    def _ahead(self) -> dict[AsmBlock, int]:
        return self._reached(backwards=True)

    def _reached(self, backwards: bool) -> dict[AsmBlock, int]:
        return self._graph.solve(
            0,
            lambda block, bits: bits | self._bits[block] if block in self._bits else bits,
            lambda old, new: None if (both := old | new) == old else both,
            backwards=backwards,
        )


def _join(old: dict[Key, Fact], new: dict[Key, Fact]) -> dict[Key, Fact] | None:
    lower = {key: fact for key, fact in new.items() if key not in old or fact.rank < old[key].rank}
    return old | lower if lower else None


def _forwards(block: AsmBlock, state: Earlier, at_barriers: list[Earlier] | None = None) -> Earlier:
    state = dict(state) if block.steps else state
    for place, effect in block.steps:
        if isinstance(effect, QueuedOp):
            _issue(state, place, effect)
        elif isinstance(effect, WaitCount):
            _complete(state, place, effect)
        elif effect is BarrierEffect.SIGNAL:
            if at_barriers is not None:
                at_barriers.append(state)
            state = {key: fact for key, fact in state.items() if fact.rank != COMPLETE}
            state[CopyAge.LANDED] = min(state[CopyAge.LANDED], Fact(_PUBLISHED))
    return state


def _issue(state: Earlier, place: int, operation: QueuedOp) -> None:
    copy_ages = False
    for key, fact in state.items() if operation.queue else ():
        if isinstance(key, WaveAccess) and key.queue == operation.queue and fact.rank < _OLDEST:
            state[key] = Fact(fact.rank + 1, fact.place)
            copy_ages |= key.copy
    if copy_ages and CopyAge.OLDEST in state:
        state[CopyAge.OLDEST] = Fact(max(state[CopyAge.OLDEST].rank - 1, -_OLDEST))
    for access in operation.accesses:
        state[access] = Fact(0, place)
        if access.copy:
            state.setdefault(CopyAge.OLDEST, Fact(0))
        elif access.space == LDS and access.reads and state[CopyAge.LANDED].rank == _PUBLISHED:
            state[CopyAge.LANDED] = Fact(NONE_LANDED)


def _complete(state: Earlier, place: int, wait: WaitCount) -> None:
    """A wait for N completes whatever has N or more operations behind it in its own queue."""
    copy_limit = None
    for key, fact in state.items():
        if isinstance(key, WaveAccess) and key.counter in wait.limits and fact.rank != COMPLETE:
            limit = wait.limits[key.counter]
            if fact.rank >= limit:
                state[key] = Fact(COMPLETE, fact.place, place)
            if key.copy:
                copy_limit = limit if fact.rank < limit else 0
    if copy_limit is not None and -state.get(CopyAge.OLDEST, Fact(0)).rank >= copy_limit:
        state[CopyAge.LANDED] = Fact(_FRESH)
        state.pop(CopyAge.OLDEST, None)
        if copy_limit:
            state[CopyAge.OLDEST] = Fact(1 - copy_limit)


def _backwards(block: AsmBlock, state: Later, at_barriers: list[Later] | None = None) -> Later:
    state = dict(state) if block.steps else state
    for place, effect in reversed(block.steps):
        if isinstance(effect, QueuedOp):
            for access in effect.accesses:
                state[When.NEXT, access] = Fact(0, place)
                if access.cached:
                    state[When.CACHED, access] = Fact(0, place)
                state.pop((When.NEXT, BarrierEffect.INVALIDATE), None)  # it is no part of the barrier's fence
        elif isinstance(effect, WaitCount):
            if any(access.reads for access, _ in _after(state, LDS, When.NEXT)):
                drained = (name for name, limit in effect.limits.items() if not limit)
                state.update({(When.NEXT, name): Fact(0, place) for name in drained})
        elif effect is BarrierEffect.INVALIDATE:
            state = {key: fact for key, fact in state.items() if key[0] is not When.CACHED}
            state[When.NEXT, BarrierEffect.INVALIDATE] = Fact(0, place)
        elif effect is BarrierEffect.PASS:
            beyond = {
                (_BEYOND[when], key): Fact(0, fact.place, place)
                for (when, key), fact in state.items()
                if when in _BEYOND
            }
            state = {key: fact for key, fact in state.items() if key[0] is When.CACHED} | beyond
        elif effect is BarrierEffect.SIGNAL:
            if at_barriers is not None:
                at_barriers.append(state)
            state = {key: fact for key, fact in state.items() if key[0] in _BEYOND}
    return state
