"""Sets a run up to watch the threads of some races, and reads what it logged."""

import ctypes
import struct
from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from warpsan.device.launch import Launch
from warpsan.device.memory import Storage
from warpsan.device.program import ACCESSES, Linked, patched
from warpsan.engine.core.ops import Op
from warpsan.engine.core.records import HashTable
from warpsan.engine.core.watch_state import LOG_LENGTH, Logged, LogReason, Side, Watch
from warpsan.engine.library import engine
from warpsan.lowering.program import Site
from warpsan.model.findings import Finding
from warpsan.model.parties import Party
from warpsan.native.dialect import U8, U32, Ptr, size_of
from warpsan.native.guard import address_of_function

PLAIN_HANDLERS = ("access", "load_shared", "store_shared", "volatile_shared", "load_global")


class LogEntry(NamedTuple):
    """Its fields are those of `Logged`."""

    order: int
    op: int
    times: int
    execution: int
    low: int
    high: int
    value: int


def identity(one: Site | Party) -> object:
    return one.stack, one.opcode, one.action


def sites_of(linked: Linked) -> dict[int, Site]:
    """With the exits, which no finding names, as step 0."""
    exits = [8 * word for word in linked.program.handlers["exit_threads"]]
    return linked.program.sites | {0: Site((), "exit", "exit", "exit_threads", exits)}


def is_plain(linked: Linked, party: Party) -> bool:
    """Whether the thread itself makes this access, and not an asynchronous operation."""
    sites = linked.program.sites.values()
    return all(site.handler in PLAIN_HANDLERS for site in sites if identity(site) == identity(party))


def _role(linked: Linked, site: Site, flags: set[object]) -> LogReason:
    if site.handler == "block_barrier":
        return LogReason.BARRIER
    if site.handler == "collective":
        return LogReason.COLLECTIVE if site.action in ("syncwarp", "barrier") else LogReason.NONE
    if site.handler.startswith("mbarrier_"):
        return LogReason.MBARRIER
    if site.action in ACCESSES:
        op = linked.access(site)
        is_flag = op.strong or op.polls or (site.stack, site.opcode) in flags
        return LogReason.FLAG if is_flag and site.handler in PLAIN_HANDLERS else LogReason.NONE
    is_event = site.action in ("barrier", "fence", "wait", "exit")
    return LogReason.OTHER if is_event and site.handler else LogReason.NONE


class Watcher:
    """Serves as a transaction's `watched`. Given `example`, it reverses its one finding."""

    def __init__(
        self, launch: Launch, findings: Sequence[Finding], example: Side | None = None, **settings: int
    ) -> None:
        self._parties = [party for finding in findings for party in finding.parties]
        self._threads = [
            launch.number_of(party.block, party.thread)
            for party in self._parties
            if party.block and party.thread
        ]
        self._flags: set[object] = {miss[1:] for finding in findings for miss in finding.near_misses}
        self._example, self._settings = example, settings
        self._logs = [Storage((LOG_LENGTH + 1) * size_of(Logged), huge=False) for _ in self._parties]

    def _reset(self, linked: Linked) -> None:
        sites = sites_of(linked)
        numbers = {identity(site): step for step, site in sites.items()}
        self._sites, self._roles = array("I", [0] * (max(sites) + 1)), array("B", [0] * (max(sites) + 1))
        for step, site in sites.items():
            self._sites[step] = numbers[identity(site)]
            self._roles[step] = LogReason.NONE if self._example else _role(linked, site, self._flags)
        self._sides = Storage(len(self._parties) * size_of(Side))
        self._tables = HashTable.new(), HashTable.new()
        self.watch = watch = Watch.new()
        watch.sides, watch.side_count = Ptr[Side](self._sides.address), len(self._parties)
        watch.raced, watch.samples = self._tables
        watch.sites = Ptr[U32](self._sites.buffer_info()[0])
        watch.roles = Ptr[U8](self._roles.buffer_info()[0])
        for name, value in self._settings.items():
            setattr(watch, name, value)
        for index, party in enumerate(self._parties):
            side = watch.sides[index]
            side.thread, side.site = self._threads[index], numbers[identity(party)]
            side.log = Ptr[Logged](self._logs[index].address)
            if example := self._example:
                side.space, side.low, side.high, watch.reverses = example.space, example.low, example.high, 1

    @contextmanager
    def __call__(self, linked: Linked) -> Iterator[Watch]:
        self._reset(linked)
        watch, racing = self.watch, set(map(identity, self._parties))
        watched, reversing, general = (
            address_of_function(engine()[name]) for name in ("watched", "reversing", "access")
        )
        handlers = Storage(len(linked.program.words))
        watch.handlers = handlers.address
        changes = []
        for step, site in sites_of(linked).items():
            if (self._roles[step] > LogReason.FLAG or identity(site) in racing) and site.handler:
                is_access = site.handler in PLAIN_HANDLERS
                for offset in site.ops:
                    op = Op(linked.address + offset)
                    Op(handlers.address + offset).handler = general if is_access else op.handler
                    changes.append((op, "handler", reversing if watch.hold and is_access else watched))
        with patched(changes):
            yield watch

    def log(self, index: int) -> list[LogEntry]:
        side = self.watch.sides[index]
        data = ctypes.string_at(side.log.address, side.length * size_of(Logged))
        return list(map(LogEntry._make, struct.iter_unpack(f"<{len(LogEntry._fields)}q", data)))
