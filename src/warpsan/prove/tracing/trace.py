"""The accesses and synchronisation of one symbolic thread, each with the condition that it happens."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from warpsan.markers import Strength
from warpsan.model.qualifiers import Scope
from warpsan.prove.symbolic.terms import FALSE, TRUE, Leaf, Term, number

SHARED_FLAG, GLOBAL_FLAG = 1, 2  # of an OpenCL barrier
ALL_LANES = number(0xFFFFFFFF)


@dataclass(eq=False, slots=True)
class SummarisedLoop:
    """One that is summarised. What happens inside it is a function of its counter."""

    counter: Leaf
    first: int  # positions among the trace's `syncs`
    end: int = 0


class Object(NamedTuple):
    space: str  # shared, global, local or const; or any, for a generic address that could not be traced
    name: str | None  # None if the pointer could not be traced


class SymbolicAccess(NamedTuple):
    step: int
    position: int  # how many `syncs` precede it
    loops: tuple[SummarisedLoop, ...]
    guard: Term
    target: Object
    offset: Term  # in bytes
    size: int
    action: str  # read, write or atomic
    scope: Scope | None = None  # of a strong access
    value: Term | None = None  # that a store stores, or that an atomic adds
    result: Term | None = None  # of an atomic addition
    unordered: bool = False  # ld.global.nc, which no barrier makes safe
    by_warp: bool = False  # any lane of the warp may be the one that makes it


class Sync(NamedTuple):
    """A barrier, a marker, or an instruction for which the lanes of a warp meet."""

    step: int
    loops: tuple[SummarisedLoop, ...]
    guard: Term
    strength: Strength  # with which it orders memory
    is_place: bool
    members: Term | None = None  # the mask, if lanes meet
    spaces: int = SHARED_FLAG | GLOBAL_FLAG  # that it orders
    needs_all: bool = False  # a thread that has exited is not excused
    agreed: Term | None = None  # a value that the threads must agree on
    source: Term | None = None  # the lane that a shuffle reads
    faulty: Term = FALSE


_Event = TypeVar("_Event", SymbolicAccess, Sync)


@dataclass(slots=True)
class Trace:
    accesses: list[SymbolicAccess] = field(default_factory=list)
    syncs: list[Sync] = field(default_factory=list)
    misuses: list[Sync] = field(default_factory=list)  # of a shuffle's result, under their guards
    facts: list[Term] = field(default_factory=list)  # that hold if no assert fails and nothing overflows
    assumed: set[str] = field(default_factory=set)  # the kinds of assumption that were used
    read_as_constant: set[Object] = field(default_factory=set)
    obstacles: dict[int, str] = field(default_factory=dict)  # by step: why no proof can be given
    is_rough: bool = False  # a loop was summarised that unrolling would show more exactly
    # Where the thread is now.
    loops: tuple[SummarisedLoop, ...] = ()
    inside: Term = TRUE  # that it is in this trip of those loops

    def mark(self) -> tuple[int, ...]:
        return len(self.accesses), len(self.syncs), len(self.facts), len(self.misuses)

    def forget(self, mark: tuple[int, ...]) -> None:
        del self.accesses[mark[0] :], self.syncs[mark[1] :], self.facts[mark[2] :], self.misuses[mark[3] :]

    def rewrite(self, mark: tuple[int, ...], change: Callable[[Term], Term]) -> None:
        """Changes every term that has been recorded since the mark."""

        def changed(event: _Event) -> _Event:
            return type(event)(*(change(item) if isinstance(item, Term) else item for item in event))  # type: ignore[arg-type]

        self.accesses[mark[0] :] = map(changed, self.accesses[mark[0] :])
        self.syncs[mark[1] :] = map(changed, self.syncs[mark[1] :])
        self.facts[mark[2] :] = map(change, self.facts[mark[2] :])
        self.misuses[mark[3] :] = map(changed, self.misuses[mark[3] :])
